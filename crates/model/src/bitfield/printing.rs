//! How instructions print.
//!
//! An opcode has variants: its aliases in order of preference, then its own form. A [`Selector`]
//! picks one, and its [`Line`] prints it. Both have a fixed shape, with unused places that do
//! nothing, so that printing takes almost no branch that depends on the instruction.

pub use zerocopy::little_endian::I64;

use super::I32;
use crate::container::{Span, U16, U32};
use crate::{byte_enum, rows};

/// The section of [`Variants`]: one for each opcode, then those that they lead to.
pub const VARIANTS: &str = "bits.variants";
/// The section of [`Selector`]s.
pub const SELECTORS: &str = "bits.selectors";
/// The section of [`Lookup`]s that test operands.
pub const TESTS: &str = "bits.tests";
/// The section of what tests find, as [`U16`]: a bit for each variant that passes.
pub const MASKS: &str = "bits.masks";
/// The section of [`Line`]s.
pub const LINES: &str = "bits.lines";
/// The section of [`Lookup`]s that print operands.
pub const LOOKUPS: &str = "bits.lookups";
/// The section of what those find, as [`Span`]s of text.
pub const TEXTS: &str = "bits.texts";
/// The section of [`Number`]s.
pub const NUMBERS: &str = "bits.numbers";
/// The section of [`Name`]s.
pub const NAMES: &str = "bits.names";

/// An index that no row has.
pub const NO_ROW: u16 = u16::MAX;
/// The most variants that one selector chooses between.
pub const GROUP: usize = 16;
/// The longest text in a usual [`Line`].
pub const SHORT_TEXT: usize = 16;

rows! {
    /// A group of an opcode's variants.
    pub struct Variants {
        /// Its [`Selector`], or [`NO_ROW`] for an opcode with no assembly.
        pub selector: U16,
        /// The [`Line`] of its first variant. The others follow it.
        pub lines: U16,
    }

    /// Picks the first variant that passes every test.
    pub struct Selector {
        /// The first tests. Only the first of them has a `second` operand.
        pub tests: [Lookup; 3],
        /// Rows of [`TESTS`].
        pub more_tests: Span,
        /// The [`Variants`] to try if none passes.
        pub next: U16,
        /// Makes the size quick to multiply by.
        pub padding: [u8; 10],
    }

    /// A table indexed by `operands[first] + operands[second] * factor - lowest`.
    pub struct Lookup {
        /// Its first entry, for decimal and for hexadecimal style.
        pub starts: [U16; 2],
        /// The key of its first entry.
        pub lowest: I32,
        /// The index of its last entry, which stands for every key without one.
        pub last: U32,
        /// A flat operand.
        pub first: u8,
        /// Another, or any if `factor` is 0.
        pub second: u8,
        /// The weight of `second`.
        pub factor: i8,
        /// Makes the size quick to multiply by.
        pub padding: u8,
    }

    /// Prints `head`, three look-ups, a number and a fourth look-up. Punctuation is part of the
    /// text that is looked up.
    pub struct Line {
        /// The text at its start.
        pub head: Span,
        /// Rows of [`LOOKUPS`]. Only the last has a `second` operand.
        pub lookups: [U16; 4],
        /// A row of [`NUMBERS`].
        pub number: U16,
        /// What its variant needs.
        pub condition: U16,
        /// The line that continues it, or [`NO_ROW`].
        pub next: U16,
        /// 1 if it has only short texts, no `next`, and a plain number: one with no names or spare
        /// bits, which is decimal in decimal style, and in the style's base unless it is relative.
        pub is_usual: u8,
        /// 1 if its third look-up prints nothing, and its last has no `second` operand.
        pub is_narrow: u8,
    }

    /// An operand with too many values to list. It prints as `operand * scale + bias`.
    pub struct Number {
        /// What the operand is multiplied by; 0 if there is no number.
        pub scale: I64,
        /// What is then added.
        pub bias: I64,
        /// The first of the [`NAMES`] that take the place of some values.
        pub names: U16,
        /// How many there are.
        pub name_count: U16,
        /// The flat operand.
        pub operand: u8,
        /// The high bits that are no part of the value.
        pub spare_bits: u8,
        /// Whether it is hexadecimal, in decimal and in hexadecimal style.
        pub is_hex: [u8; 2],
        /// 1 if it is the distance to an address.
        pub is_relative: u8,
        /// The bits of the instruction's address that the distance counts from.
        pub page_mask: I32,
        /// 1 if `#` precedes it, unless it prints as a name or an address.
        pub is_marked: u8,
        /// A [`Notation`].
        pub notation: u8,
        /// Makes the size quick to multiply by.
        pub padding: u8,
    }

    /// The name of a value, such as a system register. They are sorted by value, then by preference.
    pub struct Name {
        /// The name.
        pub text: Span,
        /// The value.
        pub value: U16,
        /// What the name needs.
        pub condition: U16,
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
