//! The tables for the commonest instructions: `[66|F3|F2] [REX] [0F] opcode`.
//!
//! They say what [`decoding`](super::decoding) says, with more worked out beforehand. All but the
//! entries are one struct, so that the decoder finds them from one pointer.

use crate::container::{U16, U64};
use crate::{Head, byte_enum, rows};

/// The section of one [`Tables`].
pub const TABLES: &str = "x86.plain";
/// The reach of [`Entry`]s.
pub const ENTRIES: &str = "x86.plain-entries";

/// The correction of bytes that the general tables must decode.
pub const NOT_PLAIN: i8 = i8::MIN;

byte_enum! {
    /// What the first byte of an instruction is. Those that come before [`First::P66`] are
    /// numbered by the bytes that they put before the opcode.
    #[allow(missing_docs)]
    pub enum First {
        Opcode, Rex, P66, PF3, PF2,
        /// Another prefix that is common.
        Prefix,
    }
}

/// Declares structs that are rows, and too large to have a default.
macro_rules! tables {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::Immutable)]
        #[derive(zerocopy::KnownLayout, zerocopy::Unaligned)]
        #[repr(C)]
        $item
    )*};
}

tables! {
    /// The tables of a fixed size.
    pub struct Tables {
        /// The [`First`] of each byte.
        pub firsts: [u8; 256],
        /// By the byte where a REX could be.
        pub leads: [Summary; 256],
        /// By the byte where a ModRM could be.
        pub modrms: [Summary; 256],
        /// By the same: the bytes of ModRM, SIB and displacement, unless the SIB byte has no base.
        pub modrm_lengths: [u8; 256],
        /// By the same: 255 if a SIB byte follows.
        pub sib_masks: [u8; 256],
        /// The registers of some banks. Each has sixteen for no REX, then sixteen for any.
        pub registers: [U16; 256],
        /// By the mandatory prefix and the map.
        pub opcodes: [[Opcodes; 2]; 4],
        /// By `xb * 1024` and the index of the address's [`Layout`](super::modrm::Layout).
        /// Rows that no layout has serve the opcodes with no ModRM byte: their base is a jump's condition.
        pub addresses: [Address; 4096],
    }

    /// The opcode bytes of one map.
    pub struct Opcodes {
        /// The bytes of the escape, the opcode and, in most of its instructions, the immediate.
        pub lengths: [u8; 256],
        /// 255 if a ModRM byte follows.
        pub modrm_masks: [u8; 256],
        /// What each adds to a summary.
        pub terms: [Summary; 256],
        /// The bits of the next byte's summary that count: none, unless that is a ModRM byte.
        pub masks: [Summary; 256],
    }
}

rows! {
    /// What the REX, the opcode byte and the ModRM byte say. It is the sum of a term for each, and
    /// no field carries into the next, so that all are added at once as one 64-bit number.
    pub struct Summary {
        /// The numbers of two registers: r/m, or else the one in the opcode byte, and reg.
        pub numbers: [u8; 2],
        /// Makes it one number.
        pub padding: [u8; 2],
        /// The index of its address, before the SIB byte is added.
        pub address: U16,
        /// The index of its entry.
        pub entry: U16,
    }

    /// An address, but for its displacement.
    pub struct Address {
        /// The base register.
        pub base: U16,
        /// The index register.
        pub index: U16,
        /// The scale.
        pub scale: u8,
        /// The bytes of a displacement that only the SIB byte tells of, or [`NOT_PLAIN`].
        pub correction: i8,
        /// The shift that moves the displacement to the top of a word that starts with a zero byte
        /// and the ModRM byte. If there is none, it moves the zero there.
        pub left: u8,
        /// The shift that then moves it to the bottom.
        pub right: u8,
    }

    /// An opcode, with one opcode byte.
    ///
    /// Its first register goes to slots 0 and 1. The other fields are then stored in the order of
    /// their slots here, and an absent one goes past the operands or to the address's slot.
    #[allow(missing_docs)]
    pub struct Entry {
        pub head: Head,
        /// The bits that remain of the immediate after its sign is extended.
        pub immediate_mask: U64,
        /// How far from the end the immediate starts. That of `cmov` and `set` is the opcode byte.
        pub immediate_start: u8,
        /// How much longer it is than [`Opcodes::lengths`] says, or [`NOT_PLAIN`].
        pub correction: i8,
        /// 64 less the bits of the immediate.
        pub immediate_shift: u8,
        /// 8 if its first register is the summary's second.
        pub rotation: u8,
        /// Where the two registers' banks start in [`Tables::registers`], one in each byte.
        pub banks: U16,
        pub second_slot: u8,
        pub immediate_slot: u8,
        pub memory_slot: u8,
    }
}

impl Summary {
    /// All its fields as one number.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        u64::from_le_bytes(zerocopy::transmute!(self))
    }

    /// The fields of such a number.
    #[inline(always)]
    pub fn from_bits(bits: u64) -> Self {
        zerocopy::transmute!(bits.to_le_bytes())
    }
}
