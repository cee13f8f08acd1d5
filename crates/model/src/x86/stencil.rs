//! The tables for encoding the commonest instructions: those with legacy prefixes and at most a REX.
//!
//! Each register that an instruction names gives a [`Term`], and their union with that of the
//! opcode's [`Stencil`] holds every bit that the operands decide.

use crate::container::{U16, U32, U64};
use crate::{byte_enum, rows};

/// The section of [`OpcodeStencil`]s, by opcode number.
pub const OPCODE_STENCILS: &str = "x86.stencil-of";
/// The reach of [`Stencil`]s.
pub const STENCILS: &str = "x86.stencils";
/// The section of one [`Terms`].
pub const TERMS: &str = "x86.terms";

/// A power of two above every register's number.
pub const VALUES: usize = 512;

/// For each [`Place`], the term of each value.
pub type Terms = [[Term; VALUES]; Place::ALL.len()];

byte_enum! {
    /// Where a register, or a scale, is.
    #[allow(missing_docs)]
    pub enum Place { Reg, Rm, Base, Scale, Index, Segment, }
}

/// The bits of [`Term::address`], which decide the form of an address. They add up by `|`.
pub mod address {
    /// The displacement takes a byte at least.
    pub const BYTE: u8 = 0b1;
    /// It takes four.
    pub const FULL: u8 = 0b11;
    /// No general-purpose register is the base.
    pub const BASELESS: u8 = 1 << 2 | FULL;
    /// There is a SIB byte.
    pub const SIB: u8 = 1 << 3;
    /// The base is `rip`.
    pub const RELATIVE: u8 = 1 << 4 | BASELESS;
    /// How many unions there are.
    pub const COUNT: usize = 1 << 5;

    /// What a base with this number asks for: the low bits 4 and 5 otherwise stand for a SIB byte
    /// and for no base.
    pub const fn of_base(number: u8) -> u8 {
        match number & 7 {
            4 => SIB,
            5 => BYTE,
            _ => 0,
        }
    }
}

rows! {
    /// Some bits of an instruction.
    pub struct Term {
        /// Those of the ModRM byte or, if there is none, of the opcode byte.
        pub modrm: u8,
        /// Those of the SIB byte.
        pub sib: u8,
        /// A REX prefix, or 0.
        pub rex: u8,
        /// A segment prefix, or 0.
        pub segment: u8,
        /// See [`address`].
        pub address: u8,
        /// 1 if only the general encoder knows what to make of it.
        pub is_declined: u8,
        /// For the reg and the r/m field: 1 more than the [`Bank`](super::Bank) of its register.
        pub banks: [u8; 2],
    }

    /// The encoding of an opcode. An operand that it lacks has slot 0 and a mask of 0.
    pub struct Stencil {
        /// Its own bits, and the banks that its registers must be in.
        pub term: Term,
        /// The least immediate.
        pub least: U64,
        /// How far above that the greatest is.
        pub range: U64,
        /// As in [`Head`](crate::Head), with no prefixes after them.
        pub registers: U32,
        /// The number of operands.
        pub count: u8,
        /// The prefixes before REX.
        pub prefixes: [u8; 2],
        /// The escapes after it.
        pub escapes: [u8; 2],
        /// How many of each there are.
        pub lengths: [u8; 2],
        /// 1 if there is a ModRM byte.
        pub has_modrm: u8,
        /// The bits of the opcode byte that lie where ModRM's go: all, if there is no ModRM byte.
        pub shared_bits: u8,
        /// The operands for the reg and the r/m field.
        pub slots: [u8; 2],
        /// The bits of those operands that count.
        pub masks: [U16; 2],
        /// Two operands that must be equal.
        pub tie: [u8; 2],
        /// The first operand of the address.
        pub memory_slot: u8,
        /// -1 if there is one.
        pub memory_mask: i8,
        /// The operand for the immediate.
        pub immediate_slot: u8,
        /// Its size.
        pub immediate_bytes: u8,
        /// The operand for the low half of the opcode byte.
        pub condition_slot: u8,
        /// -1 if there is one.
        pub condition_mask: i8,
    }

    /// The stencil of an opcode, and what sets it apart from others that have the same.
    pub struct OpcodeStencil {
        /// An index into [`STENCILS`].
        pub stencil: U16,
        /// The opcode byte.
        pub byte: u8,
    }
}

impl Term {
    /// That of an operand which only the general encoder can place.
    pub const DECLINED: Self = Self {
        is_declined: 1,
        ..Self::from_bits(0)
    };

    /// Itself as a number, whose union with others is a term again.
    #[inline(always)]
    pub const fn bits(self) -> u64 {
        u64::from_le_bytes(zerocopy::transmute!(self))
    }

    /// The inverse of [`Self::bits`].
    #[inline(always)]
    pub const fn from_bits(bits: u64) -> Self {
        zerocopy::transmute!(bits.to_le_bytes())
    }
}
