//! `bits` values, held as runs: each is a slice of a constant, of `?`, or of an expression.
//!
//! Runs are merged greedily from bit 0, so equal values have equal runs.

use super::value::SMALL_WIDTH;
use super::{Needs, Op, Res, Store, Ty, Val};
use crate::limits;

/// A run's start and length share one operand. With this many bits each, it reads as no string or node.
const EXTENT_BITS: u32 = 13;
const _: () = assert!(limits::BITS == (1 << EXTENT_BITS) - 1);

/// The bits `start..start + len` of `source`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Run {
    pub source: Val,
    pub start: u32,
    pub len: u32,
}

impl Run {
    pub fn new(source: Val, start: u32, len: u32) -> Self {
        Self { source, start, len }
    }

    /// Reads two operands of a [`Op::Bits`] node.
    pub fn unpack([source, extent]: [Val; 2]) -> Self {
        Self {
            source,
            start: extent.0 >> EXTENT_BITS,
            len: extent.0 & limits::BITS as u32,
        }
    }

    fn pack(self) -> [Val; 2] {
        [self.source, Val(self.start << EXTENT_BITS | self.len)]
    }

    /// Its bit `index`, if it is a slice of a constant.
    pub fn known(self, index: u32) -> Option<bool> {
        self.source
            .as_small_bits()
            .map(|(number, _)| number >> (self.start + index) & 1 == 1)
    }
}

/// A `bits` value that is being built on the store's stack, from bit 0 up.
pub struct BitsBuilder {
    base: usize,
    width: usize,
}

impl Store {
    pub fn start_bits(&self) -> BitsBuilder {
        BitsBuilder {
            base: self.stack.len(),
            width: 0,
        }
    }

    pub fn finish_bits(&mut self, bits: BitsBuilder) -> Res<Val> {
        let value = match self.stack[bits.base..] {
            [] => Val::small_bits(0, 0),
            [source, _] if source.as_small_bits().is_some() => source,
            _ => return self.pop_node(Op::Bits, Ty::bits(bits.width as u32), bits.base),
        };
        self.stack.truncate(bits.base);
        Ok(value)
    }

    /// The bits of `run` as a value of their own.
    pub fn bits_of(&mut self, run: Run) -> Res<Val> {
        if let Some(number) = self
            .as_int(run.source)
            .filter(|_| run.start == 0 && run.len <= SMALL_WIDTH)
        {
            return Ok(Val::small_bits(number as u32, run.len));
        }
        let mut bits = self.start_bits();
        self.push_bits(&mut bits, run, None)?;
        self.finish_bits(bits)
    }

    /// Appends the bits of `run`. Where they are unset, those of `fallback` take their place.
    #[inline]
    pub fn push_bits(
        &mut self,
        bits: &mut BitsBuilder,
        run: Run,
        fallback: Option<Run>,
    ) -> Res<()> {
        bits.width += run.len as usize;
        self.within(bits.width, limits::BITS, "bits in a value")?;
        let constant = run
            .source
            .as_small_bits()
            .map(|(number, _)| number)
            .or(run.source.as_bit().map(u32::from));
        match constant {
            Some(number) => self.push_constant(bits, number.into(), run),
            None => self.push_compound(bits, run, fallback)?,
        }
        Ok(())
    }

    fn push_compound(&mut self, bits: &BitsBuilder, run: Run, fallback: Option<Run>) -> Res<()> {
        if run.source == Val::UNSET {
            self.push_run(bits, fallback.unwrap_or(run));
        } else if let Some(number) = self.as_int(run.source) {
            self.push_constant(bits, number as u64, run);
        } else if let Some(node) = self.node_if(run.source, Op::Bits) {
            self.charge(node.len / 2)?;
            let (mut at, end) = (0, run.start + run.len);
            for index in (0..node.len).step_by(2) {
                let inner = Run::unpack([
                    self.nodes.operand(node, index),
                    self.nodes.operand(node, index + 1),
                ]);
                let (low, high) = (at.max(run.start), end.min(at + inner.len));
                if low < high {
                    let part = Run::new(inner.source, inner.start + low - at, high - low);
                    match (part.source.as_small_bits(), fallback) {
                        (Some((number, _)), _) => self.push_constant(bits, number.into(), part),
                        (_, Some(other)) if part.source == Val::UNSET => {
                            self.push_run(
                                bits,
                                Run::new(other.source, other.start + low - run.start, part.len),
                            );
                        }
                        _ => self.push_run(bits, part),
                    }
                }
                at += inner.len;
            }
            // `!if` can yield a value that is narrower than its type.
            self.push_constant(
                bits,
                0,
                Run::new(Val::UNSET, 0, end.saturating_sub(at.max(run.start))),
            );
        } else if let Some(&[source, index]) = self.operands_if(run.source, Op::BitOf) {
            self.push_run(bits, Run::new(source, index.to_index() as u32, 1));
            self.push_constant(bits, 0, Run::new(Val::UNSET, 0, run.len.saturating_sub(1)));
        } else if run.source.is_open() {
            self.push_run(bits, run);
        } else {
            return Err(self.fail(format!("`{}` has no bits", self.excerpt(run.source))));
        }
        Ok(())
    }

    /// Appends the bits of `number` that `extent` covers.
    #[inline]
    fn push_constant(&mut self, bits: &BitsBuilder, number: u64, extent: Run) {
        let (mut number, mut len) = (number.checked_shr(extent.start).unwrap_or(0), extent.len);
        if let [.., source, last_extent] = &mut self.stack[bits.base..]
            && let Some((low, width)) = source.as_small_bits()
        {
            let taken = len.min(SMALL_WIDTH - width);
            [*source, *last_extent] = Run::new(
                Val::small_bits(low | (number as u32) << width, width + taken),
                0,
                width + taken,
            )
            .pack();
            (number, len) = (number >> taken, len - taken);
        }
        while len > 0 {
            let taken = len.min(SMALL_WIDTH);
            self.stack
                .extend(Run::new(Val::small_bits(number as u32, taken), 0, taken).pack());
            (number, len) = (number >> taken, len - taken);
        }
    }

    /// Appends a run of `?` or of an expression.
    fn push_run(&mut self, bits: &BitsBuilder, run: Run) {
        let unset = run.source == Val::UNSET;
        if let [.., source, extent] = &mut self.stack[bits.base..] {
            let last = Run::unpack([*source, *extent]);
            if last.source == run.source && (unset || last.start + last.len == run.start) {
                [*source, *extent] = Run {
                    len: last.len + run.len,
                    ..last
                }
                .pack();
                return;
            }
        }
        if run.len > 0 {
            self.stack.extend(
                Run {
                    start: if unset { 0 } else { run.start },
                    ..run
                }
                .pack(),
            );
        }
    }

    /// Bit `index` of `value`, as a value of type `bit`.
    pub fn bit_of(&mut self, value: Val, index: u32) -> Res<Val> {
        let mut bits = self.start_bits();
        self.push_bits(&mut bits, Run::new(value, index, 1), None)?;
        let run = Run::unpack([self.stack[bits.base], self.stack[bits.base + 1]]);
        self.stack.truncate(bits.base);
        match run.known(0) {
            Some(bit) => Ok(Val::bit(bit)),
            None if self.type_of(run.source).is_none_or(|ty| ty == Ty::BIT) => Ok(run.source),
            None => self.node(
                Op::BitOf,
                Ty::BIT,
                &[run.source, Val::index(run.start as usize)],
            ),
        }
    }

    /// The width, if `value` is a `bits` literal, whether or not its bits are known.
    #[inline]
    pub fn width(&self, value: Val) -> Option<u32> {
        value
            .as_small_bits()
            .map(|(_, width)| width)
            .or_else(|| self.node_if(value, Op::Bits)?.ty.width())
    }

    /// The runs of a `bits` literal, from bit 0 up.
    pub fn runs(&self, value: Val) -> impl DoubleEndedIterator<Item = Run> {
        let small = value
            .as_small_bits()
            .map(|(_, width)| Run::new(value, 0, width));
        let packed = self
            .operands_if(value, Op::Bits)
            .unwrap_or_default()
            .as_chunks()
            .0;
        small
            .into_iter()
            .chain(packed.iter().copied().map(Run::unpack))
    }

    /// Each bit of a `bits` literal as a run of its own, from bit 0 up.
    pub fn single_bits(&self, value: Val) -> impl DoubleEndedIterator<Item = Run> {
        self.runs(value).flat_map(|run| {
            (0..run.len).map(move |index| Run::new(run.source, run.start + index, 1))
        })
    }

    /// The low 64 bits of a `bits` literal whose bits are all known.
    #[inline]
    pub fn low_bits(&self, value: Val) -> Option<u64> {
        if let Some((number, _)) = value.as_small_bits() {
            return Some(number.into());
        }
        self.node_if(value, Op::Bits)
            .filter(|node| !value.is_open() && !node.needs.meets(Needs::UNSET_BIT))?;
        // Every run of a constant but the last is full.
        let pieces = self
            .runs(value)
            .filter_map(|run| run.source.as_small_bits());
        Some(
            (0..64)
                .step_by(SMALL_WIDTH as usize)
                .zip(pieces)
                .map(|(shift, (piece, _))| u64::from(piece) << shift)
                .sum(),
        )
    }
}
