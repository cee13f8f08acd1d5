//! The decision tree of a bit-field instruction set, read in place from a pack.
//!
//! [`DecodeTable::decode`] is the whole truth: it offers each encoding that a word matches to the
//! caller's hooks, in order of precedence. [`DecodeTable::quick`] is a short cut for the usual case. It
//! yields finished operands from look-up tables and takes no branch that depends on the instruction, as
//! one mispredicted branch costs as much as all the rest. It finds the encoding in one step, as the
//! processor can overlap only a few instructions' worth of dependent loads.

pub mod layout;
mod predicates;
mod view;

use zerocopy::FromBytes;
use zerocopy::little_endian::{I32, U16, U32};

use layout::{Candidate, Entry, Header, Leaf, Node, Operand, Piece, Sum};
pub use predicates::Enabled;
pub use view::{EncodingView, OperandView};

/// What a hook makes of an encoding that the word matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict<T> {
    /// The word is this instruction.
    Accept(T),
    /// Try the next encoding: the failing hook has `hasCompleteDecoder = 0`.
    Decline,
    /// Give up on this decoder namespace, and go on with the tree's next one.
    Fail,
}

/// The bits of a word by which the quick path finds the encoding to try.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    /// The length in bits of the encodings that it serves.
    pub width: u32,
    /// The lowest bit and the length of each run of bits.
    pub runs: &'static [(u32, u32)],
}

impl Key {
    /// The number of its values. The shortcuts of each key follow those of the keys before it.
    #[inline(always)]
    pub fn count(self) -> usize {
        self.of(u32::MAX) + 1
    }

    /// Its value in `word`, with the first run highest.
    #[inline(always)]
    pub fn of(self, word: u32) -> usize {
        let append = |key: u32, &(start, length): &(u32, u32)| {
            key << length | word >> start & !(u32::MAX << length)
        };
        self.runs.iter().fold(0, append) as usize
    }
}

/// The result of [`DecodeTable::quick`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quick {
    /// LLVM's number of the instruction.
    pub opcode: u16,
    /// The number of operands.
    pub count: u8,
    /// Bit `n` is set if operand `n` is a register.
    pub registers: u8,
}

/// A table that `exegete_decodergen::pack_table` wrote.
#[derive(Clone, Copy, Debug)]
pub struct DecodeTable<'a> {
    shortcuts: &'a [U16],
    retries: &'a [U16],
    nodes: &'a [Node],
    leaves: &'a [Leaf],
    slots: &'a [U16],
    candidates: &'a [Candidate],
    entries: &'a [Entry],
    operands: &'a [Operand],
    pieces: &'a [Piece],
    predicates: &'a [U16],
    /// Runs on into the other arrays, so that any 16-bit index is within it.
    lookups: &'a [I32; layout::LOOKUP_REACH],
    sums: &'a [Sum],
}

impl<'a> DecodeTable<'a> {
    /// Views `bytes` in constant time. `None` if they are cut short.
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        fn take<'a, T: FromBytes + zerocopy::Immutable>(
            bytes: &mut &'a [u8],
            count: U32,
        ) -> Option<&'a [T]> {
            let (items, rest) =
                <[T]>::ref_from_prefix_with_elems(bytes, count.get() as usize).ok()?;
            *bytes = rest;
            Some(items)
        }
        let (header, mut rest) = Header::ref_from_prefix(bytes).ok()?;
        let rest = &mut rest;
        let (lookups, _) = FromBytes::ref_from_prefix(rest).ok()?;
        take::<I32>(rest, header.lookups)?;
        Some(Self {
            shortcuts: take(rest, header.shortcuts)?,
            retries: take(rest, header.retries)?,
            nodes: take(rest, header.nodes)?,
            leaves: take(rest, header.leaves)?,
            slots: take(rest, header.slots)?,
            candidates: take(rest, header.candidates)?,
            entries: take(rest, header.entries)?,
            operands: take(rest, header.operands)?,
            pieces: take(rest, header.pieces)?,
            predicates: take(rest, header.predicates)?,
            lookups,
            sums: take(rest, header.sums)?,
        })
    }

    /// Every encoding, sorted by opcode. An opcode's own encoding precedes its additional ones.
    pub fn encodings(&self) -> impl ExactSizeIterator<Item = EncodingView<'_>> {
        self.entries.iter().map(|entry| self.view(entry))
    }

    /// The encoding to write `opcode` with.
    pub fn encoding_of(&self, opcode: u16) -> Option<EncodingView<'_>> {
        let index = self.entries.partition_point(|e| e.opcode.get() < opcode);
        let entry = self.entries.get(index)?;
        (entry.opcode.get() == opcode).then(|| self.view(entry))
    }

    /// Offers `hooks` each enabled encoding that `word` matches, until one is accepted.
    ///
    /// Bits beyond an encoding's size are ignored, so `word` may hold the bytes that follow it.
    #[inline]
    pub fn decode<T>(
        &self,
        word: u64,
        enabled: &Enabled,
        mut hooks: impl FnMut(EncodingView<'_>) -> Verdict<T>,
    ) -> Option<T> {
        let first = self.walk(word)?;
        let mut failed = None;
        for candidate in self.candidates.get(first..)? {
            // The list ends with an index that no entry has.
            let entry = self.entries.get(usize::from(candidate.entry.get()))?;
            if (word ^ entry.value.get()) & entry.mask.get() != 0
                || !enabled.contains(entry.predicate.get())
                || failed == Some(candidate.namespace)
            {
                continue;
            }
            match hooks(self.view(entry)) {
                Verdict::Accept(result) => return Some(result),
                Verdict::Decline => {}
                Verdict::Fail => failed = Some(candidate.namespace),
            }
        }
        None
    }

    /// Decodes `word` from look-up tables alone, and hands each operand's index and value to `put`.
    /// `shortcut` is the value of the word's [`Key`], plus the counts of the keys before that one.
    ///
    /// `None` means only that [`decode`](Self::decode) must decide. `put` may see any index below
    /// 8, whatever the result, and an index twice: the later value counts.
    #[inline(always)]
    pub fn quick(
        &self,
        shortcut: usize,
        word: u32,
        enabled: &Enabled,
        mut put: impl FnMut(usize, i32),
    ) -> Option<Quick> {
        let at = |index: &U16| self.leaves.get(usize::from(index.get()));
        let matches = |leaf: &&Leaf| {
            word & leaf.mask.get() == leaf.value.get() && enabled.contains(leaf.predicate.get())
        };
        let mut leaf = at(self.shortcuts.get(shortcut)?)?;
        if !matches(&leaf) {
            let field =
                word.wrapping_shr(leaf.retry_shift.into()) as usize % (1 << layout::RETRY_BITS);
            let row = usize::from(leaf.retries.get()) << layout::RETRY_BITS;
            leaf = at(self.retries.get(row + field)?).filter(matches)?;
        }
        let form = &leaf.form;
        let mut refused = 0;
        for (index, lane) in form.lanes.iter().enumerate() {
            let field = word.wrapping_shr(lane.shift.into()) & u32::from(lane.mask.get());
            let at = lane.base.get().wrapping_add(field as u16);
            let value = self.lookups[usize::from(at)].get();
            refused |= value;
            put(index, value);
            if index + 1 == layout::LANES {
                put(layout::LANES, value);
            }
        }
        let sum = self.sums.get(usize::from(form.sum.get()))?;
        let terms = sum.iter().zip(word.to_le_bytes());
        let total = terms.fold(0i32, |total, (terms, byte)| {
            total.wrapping_add(terms[usize::from(byte)].get())
        });
        put(usize::from(form.sum_at % 8), total);
        (refused >= 0 && total != form.refused_sum.get()).then_some(Quick {
            opcode: leaf.opcode.get(),
            count: form.count,
            registers: form.registers,
        })
    }

    /// The first candidate for `word`.
    #[inline]
    fn walk(&self, word: u64) -> Option<usize> {
        let mut node = self.nodes.last()?;
        // Each switch uses up a bit: the bound only keeps a damaged table from looping.
        for _ in 0..=u64::BITS {
            if node.low_mask.get() == 0 {
                return Some(node.slots.get() as usize);
            }
            node = self
                .nodes
                .get(usize::from(self.slots.get(node.slot(word))?.get()))?;
        }
        None
    }

    #[inline]
    fn view(&self, entry: &'a Entry) -> EncodingView<'_> {
        EncodingView { table: self, entry }
    }
}

impl Node {
    #[inline(always)]
    fn slot(&self, word: u64) -> usize {
        let low = word.wrapping_shr(self.low_shift.into()) & u64::from(self.low_mask.get());
        let high = word.wrapping_shr(self.high_shift.into()) & u64::from(self.high_mask.get());
        self.slots.get() as usize + (low | high) as usize
    }
}
