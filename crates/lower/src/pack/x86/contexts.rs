//! The prefixes under which each opcode is decoded.
//!
//! Where the manuals call a combination invalid and LLVM decodes it anyway, these rules follow LLVM.

use exegete_decodergen::subsets;
use exegete_model::x86::decoding::Context;
use exegete_model::x86::{Attributes, Map, Prefix, Space};

use super::encoding::Encoding;

/// The contexts in which the bits of `mask` equal those of `value`.
#[derive(Clone, Copy, Default)]
pub struct Pattern {
    mask: u16,
    value: u16,
    /// Where opcodes compete for the same bytes, the highest rank wins.
    pub rank: u8,
}

impl Pattern {
    fn with(self, mask: u16, value: u16) -> Self {
        Self {
            mask: self.mask | mask,
            value: self.value & !mask | value & mask,
            ..self
        }
    }

    fn set(self, bits: u16) -> Self {
        self.with(bits, bits)
    }

    fn clear(self, bits: u16) -> Self {
        self.with(bits, 0)
    }

    fn prefix(self, prefix: Prefix) -> Self {
        self.with(Context::PREFIX, Context::prefix(prefix))
    }

    /// Itself, or if `condition` holds with `bits` required and a rank higher by `weight`.
    fn needing(self, condition: bool, bits: u16, weight: u8) -> Self {
        if condition {
            Self {
                rank: self.rank + weight,
                ..self.set(bits)
            }
        } else {
            self
        }
    }

    /// The bits of each context that it matches.
    pub fn matches(self, space: Space) -> impl Iterator<Item = u16> {
        let free = Context::all_bits(space) & !self.mask;
        subsets(free.into()).map(move |bits| bits as u16 | self.value)
    }
}

pub fn patterns(encoding: &Encoding<'_>) -> Vec<Pattern> {
    match encoding.space {
        Space::Legacy => legacy(encoding),
        Space::Vex | Space::Xop => vec![vector(encoding, Context::L)],
        Space::Evex => evex(encoding),
    }
}

/// Whether a legacy opcode has a `66` prefix.
pub fn has_66(encoding: &Encoding<'_>) -> bool {
    encoding.prefix == Prefix::P66 || encoding.operand_bits == 16
}

/// A legacy opcode ignores the prefixes that it does not need, unless another opcode needs them.
fn legacy(encoding: &Encoding<'_>) -> Vec<Pattern> {
    let repeat = matches!(encoding.prefix, Prefix::PF3 | Prefix::PF2);
    let mut pattern = Pattern {
        rank: 1 + u8::from(encoding.requires("In64BitMode")),
        ..Pattern::default()
    }
    .needing(encoding.address_bits == 32, Context::ADDRESS_SIZE, 2)
    .needing(has_66(encoding), Context::OPERAND_SIZE, 4)
    .needing(encoding.has(Attributes::W), Context::W, 8)
    .needing(repeat, Context::prefix(encoding.prefix), 16)
    .needing(encoding.has(Attributes::REX2), Context::REX2, 32);
    if encoding.address_bits == 64 {
        pattern = pattern.clear(Context::ADDRESS_SIZE);
    }
    // W outweighs `66`, also where no opcode has a W.
    if encoding.operand_bits == 16 {
        pattern = pattern.clear(Context::W);
    }
    if encoding.has(Attributes::PREFIX_ONLY) {
        pattern = pattern.clear(Context::REX2);
    }
    match encoding.prefix {
        Prefix::None if !encoding.forbids_prefixes => vec![pattern],
        Prefix::None => {
            let lenient = Pattern {
                rank: 0,
                ..pattern.set(Context::W)
            };
            let strict = pattern.clear(Context::PREFIX | Context::OPERAND_SIZE);
            if encoding.has(Attributes::W) {
                vec![strict]
            } else {
                vec![strict, lenient]
            }
        }
        Prefix::P66 => vec![pattern.clear(Context::PREFIX)],
        prefix => vec![pattern.prefix(prefix)],
    }
}

/// The prefix, W and length of a VEX or EVEX opcode. `lengths` are the bits that hold the length.
fn vector(encoding: &Encoding<'_>, lengths: u16) -> Pattern {
    let mut pattern = Pattern {
        rank: 2,
        ..Pattern::default()
    }
    .prefix(encoding.prefix);
    pattern = pattern.needing(encoding.has(Attributes::W), Context::W, 4);
    if !encoding.has(Attributes::W | Attributes::IGNORES_W) {
        pattern = pattern.clear(Context::W);
    }
    let may_round =
        encoding.has(Attributes::EVEX_B) && matches!(encoding.form, "MRMSrcReg" | "MRMDestReg");
    match encoding.vector_length {
        _ if may_round => pattern,
        0 if encoding.has(Attributes::IGNORES_L) => pattern,
        0 => pattern.clear(lengths),
        1 => pattern.clear(lengths).needing(true, Context::L, 8),
        _ => pattern.needing(true, Context::L2, 8),
    }
}

fn evex(encoding: &Encoding<'_>) -> Vec<Pattern> {
    let flag = |attributes| {
        if encoding.has(attributes) {
            u16::MAX
        } else {
            0
        }
    };
    let mut pattern = vector(encoding, Context::L | Context::L2);
    if encoding.has(Attributes::NF) {
        pattern.mask &= Context::W | Context::PREFIX;
    }
    if encoding.address_bits == 32 {
        let any = Pattern::default().prefix(encoding.prefix);
        return vec![any.needing(true, Context::ADDRESS_SIZE, 16)];
    }
    // In this row, `67` makes `movdir64b` or `enqcmd` of any opcode.
    if encoding.map == Map::Map4 && encoding.opcode == 0xf8 {
        pattern = pattern.clear(Context::ADDRESS_SIZE);
    }
    pattern = pattern.with(Context::B, flag(Attributes::EVEX_B));

    if encoding.has(Attributes::NF) {
        let pattern = pattern.set(Context::NF);
        let prefixes: &[Prefix] = match encoding.prefix {
            _ if encoding.map != Map::Map4 => &[encoding.prefix],
            _ if encoding.has(Attributes::W) => Prefix::ALL,
            Prefix::None => &[Prefix::None, Prefix::PF3, Prefix::PF2],
            _ => &[encoding.prefix],
        };
        let mut patterns: Vec<_> = prefixes
            .iter()
            .map(|&prefix| pattern.prefix(prefix))
            .collect();
        if encoding.has(Attributes::IGNORES_W) && encoding.map == Map::Map4 {
            patterns.push(pattern.set(Context::W).prefix(Prefix::P66));
        }
        return patterns;
    }
    pattern = pattern
        .with(Context::CLEAR_U, flag(Attributes::CLEAR_U))
        .with(Context::Z, flag(Attributes::ZEROING));
    if encoding.has(Attributes::ZEROING) {
        return vec![pattern];
    }
    if encoding.has(Attributes::MASKED) {
        return vec![
            pattern.set(Context::MASK),
            pattern.clear(Context::MASK).set(Context::NF),
        ];
    }
    pattern = match encoding.map {
        _ if encoding.has_source_condition => pattern,
        Map::Map4 => pattern.clear(Context::NF),
        _ => pattern.clear(Context::MASK | Context::NF),
    };
    let mut patterns = vec![pattern];
    // W outweighs the operand-size prefix, as it does in legacy encodings.
    let has_w = encoding.has(Attributes::W | Attributes::IGNORES_W);
    if has_w && encoding.prefix == Prefix::None && pattern.value & (Context::L | Context::L2) == 0 {
        let short = pattern.clear(Context::L | Context::L2).set(Context::W);
        patterns.push(Pattern {
            rank: pattern.rank - 1,
            ..short.prefix(Prefix::P66)
        });
    }
    patterns
}
