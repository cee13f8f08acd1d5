//! The tables for the commonest instructions: `[66|F3|F2] [REX] [0F] opcode`.
//!
//! They say what [`decoding`](super::decoding) says, with more worked out beforehand. All but the
//! entries are one struct, so that the decoder finds them from one pointer.

use super::decoding::Cell;
use crate::container::{U16, U64};
use crate::rows;

/// The section of one [`Tables`].
pub const TABLES: &str = "x86.plain";
/// The section of [`Entry`]s.
pub const ENTRIES: &str = "x86.plain-entries";

/// [`Entry::immediate_bytes`] of bytes that the general tables must decode.
pub const NOT_PLAIN: u8 = u8::MAX;

/// The tables of a fixed size.
#[derive(
    Clone,
    Copy,
    zerocopy::FromBytes,
    zerocopy::IntoBytes,
    zerocopy::Immutable,
    zerocopy::KnownLayout,
    zerocopy::Unaligned,
)]
#[repr(C)]
pub struct Tables {
    /// By the byte where a REX could be.
    pub leads: [Lead; 256],
    /// By the byte where a ModRM could be.
    pub modrms: [ModRmFacts; 256],
    /// The registers of some banks, sixteen of each.
    pub registers: [U16; 256],
    /// By `prefix * 1024 + w * 512 + map * 256 + opcode`. Their choices are entries.
    pub cells: [Cell; 4096],
    /// By `xb * 1024` and the index of the address's [`Layout`](super::modrm::Layout).
    pub addresses: [Address; 4096],
}

rows! {
    /// What a byte means at the start of an instruction.
    pub struct Lead {
        /// `w * 512`, if it is a REX.
        pub cells: U16,
        /// `xb * 1024`, if it is a REX.
        pub addresses: U16,
        /// 1 if it is a REX.
        pub is_rex: u8,
        /// 8 if it is a REX with R.
        pub r: u8,
        /// 8 if it is a REX with B.
        pub b: u8,
        /// Its number as a mandatory [`Prefix`](super::Prefix).
        pub prefix: u8,
    }

    /// What a ModRM byte means.
    pub struct ModRmFacts {
        /// The index of its layout, before the SIB byte is added.
        pub first_layout: U16,
        /// 255 if a SIB byte follows.
        pub sib_mask: u8,
        /// The bytes of ModRM, SIB and displacement, unless the SIB byte has no base.
        pub length: u8,
        /// Its choice under each [`Split`](super::decoding::Split).
        pub choices: [u8; 4],
    }

    /// An address, but for its displacement.
    pub struct Address {
        /// The base register.
        pub base: U16,
        /// The index register.
        pub index: U16,
        /// The scale.
        pub scale: u8,
        /// The bytes of ModRM and SIB.
        pub head: u8,
        /// 64 less the bits of the displacement.
        pub shift: u8,
        /// -1, or 0 if there is no displacement.
        pub keep: i8,
    }

    /// An opcode, with one opcode byte. The slots are as in a [`Recipe`](super::decoding::Recipe).
    #[allow(missing_docs)]
    pub struct Entry {
        pub opcode: U16,
        pub registers: U16,
        pub prefixes: U16,
        pub count: u8,
        /// The bytes of the immediate, or [`NOT_PLAIN`].
        pub immediate_bytes: u8,
        /// The bits that remain of the immediate after its sign is extended.
        pub immediate_mask: U64,
        /// 64 less the bits of the immediate.
        pub immediate_shift: u8,
        /// The index in [`Tables::registers`] for a reg field of 0: without a REX, and with one.
        pub reg_bank: [u8; 2],
        /// The same for r/m, or for the register in the opcode byte.
        pub rm_bank: [u8; 2],
        /// 7, or 0 if there is no ModRM byte.
        pub rm_mask: u8,
        pub reg_slots: [u8; 2],
        pub rm_slots: [u8; 2],
        pub memory_slot: u8,
        pub immediate_slot: u8,
        pub condition_slot: u8,
        pub condition: u8,
        pub padding: [u8; 2],
    }
}
