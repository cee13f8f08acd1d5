//! What the generator is told about an instruction set.

use std::fmt;

use crate::Word;

/// An index into [`InstructionSet::encodings`].
pub type EncodingId = u32;

/// An index into [`InstructionSet::hooks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HookId(pub u32);

/// An index into [`InstructionSet::predicates`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PredicateId(pub u32);

/// All the encodings of a target.
#[derive(Clone, Debug, Default)]
pub struct InstructionSet<'a> {
    /// The target's name, which is also the C++ namespace of its features.
    pub name: &'a str,
    /// The encodings.
    pub encodings: Vec<Encoding<'a>>,
    /// The encodings that are told apart from each other.
    pub tables: Vec<Table<'a>>,
    /// The names of the functions that decode operands or instructions, as C++ spells them.
    pub hooks: Vec<String>,
    /// The distinct conditions that encodings depend on.
    pub predicates: Vec<Predicate<'a>>,
    /// Hooks that the C++ output itself defines.
    pub mode_hooks: Vec<ModeHook>,
    /// The number of opcodes, with those that have no encoding.
    pub opcode_count: u32,
    /// Whether one table holds encodings of several lengths, whose bits are fetched as they are needed.
    pub variable_length: bool,
}

impl<'a> InstructionSet<'a> {
    /// The encoding with this index.
    pub fn encoding(&self, id: EncodingId) -> &Encoding<'a> {
        &self.encodings[id as usize]
    }

    /// The name of a hook.
    pub fn hook(&self, id: HookId) -> &str {
        &self.hooks[id.0 as usize]
    }

    /// The condition with this index.
    pub fn predicate(&self, id: PredicateId) -> &Predicate<'a> {
        &self.predicates[id.0 as usize]
    }
}

/// The encodings of one decoder namespace, hardware mode and width.
#[derive(Clone, Debug, Default)]
pub struct Table<'a> {
    /// The `DecoderNamespace`.
    pub namespace: &'a str,
    /// The hardware mode, unless it is the default one.
    pub mode: Option<&'a str>,
    /// The length in bits of its encodings, or of the target's longest if lengths vary.
    pub width: u32,
    /// Its encodings, in the order of their opcodes.
    pub encodings: Vec<EncodingId>,
}

impl Table<'_> {
    /// Whether it is worth a quick path: other namespaces and modes mostly hold extensions.
    pub(crate) fn is_main(&self) -> bool {
        self.namespace.is_empty() && self.mode.is_none() && self.width <= u64::BITS
    }

    /// Its name in LLVM's C++, such as `DecoderTableFallback32`.
    pub fn name(&self) -> String {
        let mode = self.mode.map(|mode| format!("_{mode}")).unwrap_or_default();
        format!("DecoderTable{}{mode}{}", self.namespace, self.width)
    }
}

/// One way to write an instruction as bits.
#[derive(Clone, Debug, Default)]
pub struct Encoding<'a> {
    /// The instruction's name.
    pub name: &'a str,
    /// The instruction's number.
    pub opcode: u32,
    /// The length in bits.
    pub width: u32,
    /// The bits that a word must match.
    pub mask: Word,
    /// The bits that it should match: a word that does not still decodes, as a soft failure.
    pub soft_mask: Word,
    /// The values of the bits in both masks. All others are 0.
    pub value: Word,
    /// What the processor must have.
    pub predicate: Option<PredicateId>,
    /// Decodes the whole instruction, in place of the operands' hooks.
    pub hook: Option<Hook>,
    /// The operands, in LLVM's order.
    pub operands: Vec<Operand<'a>>,
}

impl Encoding<'_> {
    /// Whether `word` has this encoding's fixed bits.
    pub fn matches(&self, word: Word) -> bool {
        ((word ^ self.value) & self.mask).is_zero()
    }

    /// Whether `word` has a wrong soft-fail bit.
    pub fn soft_fails(&self, word: Word) -> bool {
        !((word ^ self.value) & self.soft_mask).is_zero()
    }

    /// Whether some word matches both encodings.
    pub fn overlaps(&self, other: &Self) -> bool {
        ((self.value ^ other.value) & self.mask & other.mask).is_zero()
    }

    /// The hooks that decoding calls, in order, each with its operand.
    pub fn calls(&self) -> impl Iterator<Item = (Hook, Option<&Operand<'_>>)> {
        let operands = self.operands.iter().filter(|_| self.hook.is_none());
        let own = self.hook.map(|hook| (hook, None));
        own.into_iter()
            .chain(operands.filter_map(|operand| Some((operand.hook?, Some(operand)))))
    }

    /// Whether a hook may pass a matching word on to other encodings.
    pub(crate) fn may_decline(&self) -> bool {
        self.calls().any(|(hook, _)| hook.may_decline)
    }

    /// How tables name its predicate: from 1, or 0 for none.
    pub(crate) fn predicate_number(&self) -> u32 {
        self.predicate.map_or(0, |id| id.0 + 1)
    }

    /// Its bits from the highest, with `.` for those that are free.
    pub fn pattern(&self) -> String {
        let digit = |bit| match (self.mask.field(bit, 1), self.value.field(bit, 1)) {
            (0, _) => '.',
            (_, 0) => '0',
            _ => '1',
        };
        (0..self.width).rev().map(digit).collect()
    }
}

/// A function of the target's own that decoding calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hook {
    /// Which function.
    pub id: HookId,
    /// Whether the search goes on when it fails (`hasCompleteDecoder = 0`).
    pub may_decline: bool,
}

/// One operand of an encoding.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand<'a> {
    /// Its name, without the `$`.
    pub name: &'a str,
    /// Turns the raw value into operands. With none, the value is an immediate.
    pub hook: Option<Hook>,
    /// Where the raw value is. With none, the hook supplies an implicit operand.
    pub field: Option<Field>,
}

/// The raw value of an operand: a constant, and pieces of the word ORed into it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Field {
    /// The bits that the encoding fixes at 1.
    pub constant: u64,
    /// The pieces, none of which reaches past bit 63 of the value.
    pub pieces: Vec<Piece>,
}

impl Field {
    /// Its value in `word`.
    pub fn extract(&self, word: Word) -> u64 {
        self.pieces.iter().fold(self.constant, |value, piece| {
            value | word.field(piece.start, piece.width) << piece.offset
        })
    }

    /// The bits of the word that it reads.
    pub fn mask(&self) -> Word {
        self.pieces.iter().fold(Word::ZERO, |mask, piece| {
            mask | Word::ones(piece.start..piece.start + piece.width)
        })
    }
}

/// A run of the word's bits that belongs to an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    /// Its lowest bit in the word.
    pub start: u32,
    /// Its length.
    pub width: u32,
    /// Its lowest bit in the operand.
    pub offset: u32,
}

/// A condition on a processor's features.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Predicate<'a> {
    /// It has the `SubtargetFeature` with this record name.
    Feature(&'a str),
    /// The condition does not hold.
    Not(Box<Self>),
    /// All of one or more conditions hold.
    All(Vec<Self>),
    /// At least one of one or more conditions holds.
    Any(Vec<Self>),
}

impl<'a> Predicate<'a> {
    /// Whether it holds on a processor.
    pub fn holds(&self, has_feature: &impl Fn(&str) -> bool) -> bool {
        match self {
            Self::Feature(name) => has_feature(name),
            Self::Not(inner) => !inner.holds(has_feature),
            Self::All(terms) => terms.iter().all(|term| term.holds(has_feature)),
            Self::Any(terms) => terms.iter().any(|term| term.holds(has_feature)),
        }
    }

    /// The features that it names, with repeats.
    pub fn features(&self) -> Vec<&'a str> {
        match self {
            Self::Feature(name) => vec![name],
            Self::Not(inner) => inner.features(),
            Self::All(terms) | Self::Any(terms) => terms.iter().flat_map(Self::features).collect(),
        }
    }

    /// The expression as C++ and Rust both write it, with `feature` spelling each test.
    pub(crate) fn expression(&self, feature: &impl Fn(&str) -> String) -> String {
        let term = |term: &Self| match term {
            Self::All(_) | Self::Any(_) => format!("({})", term.expression(feature)),
            _ => term.expression(feature),
        };
        match self {
            Self::Feature(name) => feature(name),
            Self::Not(inner) => format!("!{}", term(inner)),
            Self::All(terms) => terms.iter().map(term).collect::<Vec<_>>().join(" && "),
            Self::Any(terms) => terms.iter().map(term).collect::<Vec<_>>().join(" || "),
        }
    }
}

impl fmt::Display for Predicate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.expression(&str::to_owned))
    }
}

/// The hook of a register class that depends on the hardware mode.
#[derive(Clone, Debug)]
pub struct ModeHook {
    /// The hook to define.
    pub id: HookId,
    /// The number of each mode, and the hook that it calls.
    pub cases: Vec<(u32, HookId)>,
}
