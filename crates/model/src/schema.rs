//! The rows that every target's pack has, for the code that writes packs and the engines that
//! read them. Others use the views.
//!
//! A text [`Span`] is in [`STRINGS`]; a span of registers or features is in [`LISTS`].

use crate::container::{Span, U16, U32};
use crate::rows;

/// The section of one [`MetaRow`].
pub const META: &str = "meta";
/// The section of all text. It ends in [`STRING_PADDING`] spare bytes.
pub const STRINGS: &str = "strings";
/// The section of all lists of 16-bit numbers.
pub const LISTS: &str = "lists";
/// The section of [`OpcodeRow`]s, by opcode number.
pub const OPCODES: &str = "opcodes";
/// The section of opcode numbers, sorted by upper-case name and then by name.
pub const OPCODES_BY_NAME: &str = "opcodes.by-name";
/// The section of [`ShapeRow`]s.
pub const SHAPES: &str = "shapes";
/// The section of [`WordsRow`]s.
pub const WORDS: &str = "words";
/// The section of [`OperandRow`]s.
pub const OPERANDS: &str = "operands";
/// The section of [`RegisterRow`]s, by register number.
pub const REGISTERS: &str = "registers";
/// The section of [`ClassRow`]s.
pub const CLASSES: &str = "classes";
/// The section of [`FeatureRow`]s.
pub const FEATURES: &str = "features";
/// The section of [`CpuRow`]s, sorted by name.
pub const CPUS: &str = "cpus";
/// The section of [`AliasRow`]s.
pub const CPU_ALIASES: &str = "cpus.aliases";
/// The section of x86's [`Template`]s: for each opcode, one for each syntax.
pub const TEMPLATES: &str = "templates";
/// The section of [`Piece`]s.
pub const PIECES: &str = "pieces";

/// Printers copy text in blocks of this size, past its end.
pub const STRING_PADDING: usize = 32;
/// In a list of required features: the next feature will do as well as this one.
pub const OR_NEXT: u16 = 1 << 15;
/// In a list of required features: this one must be absent.
pub const ABSENT: u16 = 1 << 14;
/// [`OperandRow::tie`] of an operand with no tie.
pub const NO_TIE: u8 = u8::MAX;
/// [`OperandRow::class`] of an operand with no register class.
pub const NO_CLASS: u16 = u16::MAX;

rows! {
    /// What a pack describes.
    pub struct MetaRow {
        /// The architecture's name.
        pub arch: Span,
        /// The version of LLVM that the facts come from.
        pub llvm_version: Span,
    }

    /// An opcode.
    pub struct OpcodeRow {
        /// LLVM's name.
        pub name: Span,
        /// An index into [`WORDS`].
        pub words: U16,
        /// An index into [`SHAPES`].
        pub shape: U16,
    }

    /// What the forms of one instruction mostly have in common.
    pub struct WordsRow {
        /// The mnemonic.
        pub mnemonic: Span,
        /// Its assembly string up to the first operand.
        pub asm_start: Span,
        /// The required features: see [`OR_NEXT`] and [`ABSENT`].
        pub features: Span,
    }

    /// What many opcodes have in common.
    pub struct ShapeRow {
        /// The bits of [`Flags`](crate::Flags).
        pub flags: U32,
        /// Indices into [`OPERANDS`], in [`LISTS`].
        pub operands: Span,
        /// The registers read implicitly.
        pub uses: Span,
        /// The registers written implicitly.
        pub defs: Span,
        /// The flat operands that must be equal, in [`LISTS`]: each pair has one in each byte.
        pub ties: Span,
        /// Bit `n` is set if flat operand `n` is written.
        pub outputs: U16,
        /// The number of flat operands.
        pub flat_count: u8,
        /// A [`Flow`](crate::Flow).
        pub flow: u8,
        /// The logical operand that is relative to the instruction, or one past the last.
        pub label: u8,
        /// The first logical operand that is an address or its base, or one past the last.
        pub first_address: u8,
    }

    /// A logical operand.
    pub struct OperandRow {
        /// Its name, such as `src1`.
        pub name: Span,
        /// LLVM's name for its type, such as `u8imm`.
        pub type_name: Span,
        /// The class of a register, or of a vector index; else [`NO_CLASS`].
        pub class: U16,
        /// The bytes of an immediate or of a memory access; 0 if there is no one size.
        pub bytes: U16,
        /// A [`Kind`].
        pub kind: u8,
        /// The index of its first flat operand.
        pub first: u8,
        /// The number of its flat operands.
        pub count: u8,
        /// The logical operand that it is tied to, or [`NO_TIE`].
        pub tie: u8,
        /// 1 if it is written.
        pub is_def: u8,
        /// 1 if it is written before all inputs are read.
        pub early_clobber: u8,
        /// Where it is encoded, in the architecture's own terms.
        pub field: u8,
        /// How it is encoded there, in the architecture's own terms.
        pub coding: u8,
    }

    /// A register.
    pub struct RegisterRow {
        /// LLVM's name.
        pub name: Span,
        /// The name in assembly.
        pub asm_name: Span,
        /// All that it contains, sorted.
        pub subs: Span,
        /// All that contain it, sorted.
        pub supers: Span,
        /// All that share a bit with it, itself included, sorted.
        pub overlaps: Span,
        /// The number that instructions hold.
        pub encoding: U16,
        /// The width of the widest class that it is in.
        pub bits: U16,
    }

    /// A register class.
    pub struct ClassRow {
        /// LLVM's name.
        pub name: Span,
        /// Its registers, in allocation order.
        pub members: Span,
        /// The width of its values.
        pub bits: U16,
    }

    /// A feature.
    pub struct FeatureRow {
        /// The name that `-mattr` takes.
        pub name: Span,
        /// The name of its record; empty if LLVM lacks the feature.
        pub record: Span,
        /// All the features that it implies.
        pub implies: Span,
    }

    /// A CPU.
    pub struct CpuRow {
        /// The name that `-mcpu` takes.
        pub name: Span,
        /// Its features, with all that they imply.
        pub features: Span,
        /// Its tuning features, with all that they imply.
        pub tuning: Span,
    }

    /// Another name of a CPU.
    pub struct AliasRow {
        /// That name.
        pub alias: Span,
        /// The CPU's own.
        pub name: Span,
    }

    /// How an opcode prints: `head`, then each piece.
    pub struct Template {
        /// The text before the first operand.
        pub head: Span,
        /// Rows of [`PIECES`].
        pub pieces: Span,
    }

    /// An operand to print, and the text after it.
    pub struct Piece {
        /// The text after it.
        pub text: Span,
        /// How it prints, in the architecture's own terms.
        pub codec: U16,
        /// The index of its first flat operand.
        pub operand: u8,
        /// A parameter of the codec.
        pub argument: u8,
    }
}

/// Declares an enum that rows hold as one byte.
#[macro_export]
macro_rules! byte_enum {
    ($($(#[$meta:meta])* pub enum $name:ident {
        $(#[$first_meta:meta])* $first:ident, $($(#[$variant_meta:meta])* $variant:ident,)*
    })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $name {
            $(#[$first_meta])* #[default] $first,
            $($(#[$variant_meta])* $variant,)*
        }

        impl $name {
            /// Every value, in the order of their numbers.
            pub const ALL: &[Self] = &[Self::$first, $(Self::$variant),*];

            /// The value with this number, or else the first.
            #[inline]
            pub fn from_byte(byte: u8) -> Self {
                match byte {
                    $(_ if byte == Self::$variant as u8 => Self::$variant,)*
                    _ => Self::$first,
                }
            }
        }
    )*};
}

byte_enum! {
    /// The variants of [`OperandKind`](crate::OperandKind), without their data.
    #[allow(missing_docs)]
    pub enum Kind {
        Other, Register, Immediate, PcRelative, Memory, Address, Absolute, SourceIndex,
        DestinationIndex,
    }
}
