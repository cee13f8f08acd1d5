//! How instructions print.
//!
//! An opcode has variants: its aliases in order of preference, then its own form. A [`Selector`]
//! picks one, and its [`Line`] and [`Format`] print it. Both have a fixed shape, with unused places that do
//! nothing, so that printing takes almost no branch that depends on the instruction.

pub use zerocopy::little_endian::I64;

use super::I32;
use crate::container::{PackError, Span, U16, U32};
use crate::reach::{Reach, ReachPool};
use crate::{byte_enum, rows};

/// The section of the first opcode that has variants, as one [`U16`].
pub const FIRST_OPCODE: &str = "bits.first-opcode";
/// The section of [`Variants`]: one for each opcode from that one on, then those that they lead to.
pub const VARIANTS: &str = "bits.variants";
/// The reach of [`Selector`]s.
pub const SELECTORS: &str = "bits.selectors";
/// The section of [`Lookup`]s that test operands.
pub const TESTS: &str = "bits.tests";
/// The reach of what tests find, as [`U16`]: a bit for each variant that passes.
pub const MASKS: &str = "bits.masks";
/// The reach of [`Line`]s.
pub const LINES: &str = "bits.lines";
/// The reach of [`Format`]s.
pub const FORMATS: &str = "bits.formats";
/// The reach of what their look-ups find, as [`Phrase`]s.
pub const PHRASES: &str = "bits.phrases";
/// The reach of the bytes of all phrases.
pub const LETTERS: &str = "bits.letters";
/// The reach of [`Number`]s.
pub const NUMBERS: &str = "bits.numbers";
/// The section of [`Name`]s.
pub const NAMES: &str = "bits.names";

/// An index that no row has.
pub const NO_ROW: u16 = u16::MAX;
/// The most variants that one selector chooses between.
pub const GROUP: usize = 16;
/// The [`Comparison`]s of a selector.
pub const COMPARISONS: usize = 4;
/// The longest text in a usual [`Format`].
pub const SHORT_TEXT: usize = 16;

rows! {
    /// A group of an opcode's variants.
    pub struct Variants {
        /// Its [`Selector`]. The one at 0 picks nothing, for an opcode with no assembly.
        pub selector: U16,
        /// The [`Line`] of its first variant. The others follow it.
        pub lines: U16,
        /// Likewise its [`Format`].
        pub formats: U16,
        /// The number of all its usual formats that have one. Being known before the variant is, it
        /// is converted while that is chosen.
        pub number: NumberOf,
    }

    /// Picks the first variant that passes every test.
    pub struct Selector {
        /// The tests that nearly always suffice.
        pub comparisons: [Comparison; COMPARISONS],
        /// Rows of [`TESTS`].
        pub more_tests: Span,
        /// The [`Variants`] to try if none passes.
        pub next: U16,
    }

    /// Tests an operand for one value.
    pub struct Comparison {
        /// The value.
        pub value: I32,
        /// A bit for each variant that passes: if they differ, and if they are equal.
        pub masks: [U16; 2],
        /// The flat operand.
        pub operand: u8,
    }

    /// A table indexed by `operands[first] + operands[second] * factor - lowest`.
    pub struct Lookup {
        /// Its first entry, for decimal and for hexadecimal style.
        pub starts: [U16; 2],
        /// The key of its first entry.
        pub lowest: I32,
        /// The index of its last entry, which stands for every key without one.
        pub last: U16,
        /// A flat operand.
        pub first: u8,
        /// Another, or any if `factor` is 0.
        pub second: u8,
        /// The weight of `second`.
        pub factor: i8,
    }

    /// Up to 255 bytes of [`LETTERS`].
    pub struct Phrase(U32);

    /// What a variant does not share with those of other opcodes.
    pub struct Line {
        /// The text at its start.
        pub head: Phrase,
        /// What the variant needs.
        pub condition: U16,
    }

    /// Prints three look-ups, a number and a fourth look-up. Punctuation is part of the text that
    /// is looked up.
    pub struct Format {
        /// Only the last has a `second` operand.
        pub lookups: [Lookup; 4],
        /// Its number.
        pub number: NumberOf,
        /// 1 if it has one.
        pub has_number: u8,
        /// The format that continues it, or [`NO_ROW`].
        pub next: U16,
        /// 1 if it and its line have only short texts, no `next`, and no number but that of its
        /// [`Variants`]. That is plain: it has no names or spare bits, and is decimal in decimal
        /// style, and in the style's base unless it is relative.
        pub is_usual: u8,
    }

    /// An operand that prints as a number.
    pub struct NumberOf {
        /// A row of [`NUMBERS`].
        pub number: U16,
        /// The flat operand.
        pub operand: u8,
    }

    /// An operand with too many values to list. It prints as `operand * scale + bias`.
    pub struct Number {
        /// What the operand is multiplied by.
        pub scale: I64,
        /// What is then added.
        pub bias: I64,
        /// The first of the [`NAMES`] that take the place of some values.
        pub names: U16,
        /// How many there are.
        pub name_count: U16,
        /// The high bits that are no part of the value.
        pub spare_bits: u8,
        /// Whether it is hexadecimal, in decimal and in hexadecimal style.
        pub is_hex: [u8; 2],
        /// If it is the distance to an address, the bits of the instruction's address that it counts
        /// from. Otherwise 0.
        pub page_mask: I32,
        /// 1 if `#` precedes it, unless it prints as a name or an address.
        pub is_marked: u8,
        /// A [`Notation`].
        pub notation: u8,
    }

    /// The name of a value, such as a system register. They are sorted by value, then by preference.
    pub struct Name {
        /// The name.
        pub text: Phrase,
        /// The value.
        pub value: U16,
        /// What the name needs.
        pub condition: U16,
    }
}

impl Phrase {
    /// With the start in the highest bits, one shift gives an index that needs no mask.
    const SHIFT: u32 = u32::BITS - crate::reach::BYTES.ilog2();

    /// The phrase of `text`, adding it to `letters` if it is new.
    pub fn new(text: &str, letters: &mut ReachPool<u8>) -> Result<Self, PackError> {
        let len = u8::try_from(text.len()).map_err(|_| PackError::TooLarge)?;
        let start = letters.place(text.as_bytes()) as u32;
        Ok(Self(U32::new(start << Self::SHIFT | u32::from(len))))
    }

    /// The first `N` bytes from its start, and its length.
    #[inline(always)]
    pub fn block<const N: usize>(self, letters: Reach<'_, u8>) -> (&[u8; N], usize) {
        let bits = self.0.get();
        (
            letters.run((bits >> Self::SHIFT) as usize),
            usize::from(bits as u8),
        )
    }
}

byte_enum! {
    /// What a [`Number`] stands for. All but the first are AArch64's.
    pub enum Notation {
        /// Itself, with its sign.
        Plain,
        /// A [`bitmask`](super::bitmask), as unsigned.
        Bitmask,
        /// A bitmask, as signed.
        SignedBitmask,
        /// A bitmask that fills a vector: decimal only if it fits 16 bits.
        VectorBitmask,
        /// A system register, as `S3_0_C15_C2_0` if it has no name.
        SystemRegister,
    }
}
