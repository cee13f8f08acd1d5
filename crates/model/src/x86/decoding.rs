//! The tables that the x86 decoder reads.
//!
//! The prefixes make a [`Context`], which picks a row of 256 [`Cell`]s; the opcode byte picks the
//! cell; the ModRM byte picks one of the cell's [`Choice`]s; and the choice's [`Recipe`] says where
//! each field goes among the operands.

use super::{Map, Prefix, Space};
use crate::container::{U16, U64};
use crate::{Head, byte_enum, rows};

/// The section of row numbers, by [`Context::index`].
pub const CONTEXTS: &str = "x86.contexts";
/// The section of rows: for each high half of the opcode byte, the number of a block.
pub const ROWS: &str = "x86.rows";
/// The section of blocks of 16 [`Cell`]s, by the low half of the opcode byte.
pub const CELLS: &str = "x86.cells";
/// The section of [`Choice`]s.
pub const CHOICES: &str = "x86.choices";
/// The section of [`Recipe`]s. The first is for bytes that are no instruction.
pub const RECIPES: &str = "x86.recipes";

/// The operand slot that a recipe names for a field that its opcode lacks.
pub const SPARE_SLOT: u8 = 11;

/// The bits of the prefixes that bear on which opcode follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context {
    /// The family of prefixes. XOP counts as VEX, since their maps differ.
    pub space: Space,
    /// The opcode map.
    pub map: Map,
    /// The constants of this type.
    pub bits: u16,
}

impl Context {
    /// The W bit.
    pub const W: u16 = 1 << 0;
    /// VEX.pp, or the legacy `F3` or `F2`: see [`Context::prefix`].
    pub const PREFIX: u16 = 3 << 1;
    /// A `67` prefix.
    pub const ADDRESS_SIZE: u16 = 1 << 3;
    /// A legacy `66` prefix.
    pub const OPERAND_SIZE: u16 = 1 << 4;
    /// A REX2 prefix.
    pub const REX2: u16 = 1 << 5;
    /// VEX.L and EVEX.L.
    pub const L: u16 = 1 << 4;
    /// EVEX.L'.
    pub const L2: u16 = 1 << 5;
    /// EVEX.b.
    pub const B: u16 = 1 << 6;
    /// EVEX.z.
    pub const Z: u16 = 1 << 7;
    /// Either of the two low bits of EVEX.aaa.
    pub const MASK: u16 = 1 << 8;
    /// The high bit of EVEX.aaa, which APX uses as NF.
    pub const NF: u16 = 1 << 9;
    /// EVEX.U is clear, with EVEX.b set and a register in ModRM.r/m.
    pub const CLEAR_U: u16 = 1 << 10;

    /// The number of indices.
    pub const COUNT: usize = 2 * Map::ALL.len() * 64 + (8 << 11);

    /// The contexts of nearly all compiled code: at most one of `66`, `F3` and `F2`, then REX, then
    /// `0F`. The index is `prefix * 4 + w * 2 + map`.
    pub const COMMON: [Self; 16] = {
        let mut all = [Self {
            space: Space::Legacy,
            map: Map::OneByte,
            bits: 0,
        }; 16];
        let mut index = 0;
        while index < all.len() {
            let prefix = index as u16 / 4;
            all[index].bits = (index as u16 >> 1 & 1)
                | if prefix == 1 {
                    Self::OPERAND_SIZE
                } else {
                    prefix << 1
                };
            all[index].map = Map::ALL[index % 2];
            index += 1;
        }
        all
    };

    /// The bits that stand for a mandatory prefix.
    #[inline]
    pub const fn prefix(prefix: Prefix) -> u16 {
        (prefix as u16) << 1
    }

    /// The bits that a space has.
    pub fn all_bits(space: Space) -> u16 {
        match space {
            Space::Legacy => 0x3f,
            Space::Vex | Space::Xop => 0x1f,
            Space::Evex => 0x7ff,
        }
    }

    /// Its place in [`CONTEXTS`].
    #[inline]
    pub fn index(self) -> usize {
        let (map, maps) = (self.map as usize, Map::ALL.len());
        let start = match self.space {
            Space::Legacy => map * 64,
            Space::Vex | Space::Xop => (maps + map) * 64,
            Space::Evex => 2 * maps * 64 + (map << 11),
        };
        start + usize::from(self.bits)
    }
}

byte_enum! {
    /// How the ModRM byte picks among a cell's choices.
    pub enum Split {
        /// There is one choice.
        Whole,
        /// Memory, then register.
        Mod,
        /// Eight for memory by the reg field, then eight for registers.
        Reg,
        /// Eight for memory by the reg field, then 64 for registers.
        Full,
    }
}

impl Split {
    /// The index of the choice for a ModRM byte.
    pub const fn choice(self, modrm: u8) -> u8 {
        let is_register = modrm >= 0xc0;
        match self {
            Self::Whole => 0,
            Self::Mod => is_register as u8,
            Self::Full if is_register => 8 + (modrm & 0x3f),
            Self::Reg | Self::Full => 8 * is_register as u8 + (modrm >> 3 & 7),
        }
    }

    /// A ModRM byte for each choice, in order.
    pub fn modrms(self) -> impl Iterator<Item = u8> {
        let mut next = 0;
        (0..0x40).chain(0xc0..=0xff).filter(move |&modrm| {
            let is_new = self.choice(modrm) == next;
            next += u8::from(is_new);
            is_new
        })
    }
}

/// The bits of [`Recipe::prefixes`], and of an instruction's prefixes.
pub mod spare {
    /// A REX.W that changes nothing.
    pub const REX_W: u16 = 1 << 7;
    /// A `66` that changes nothing.
    pub const DATA16: u16 = 1 << 8;
}

rows! {
    /// The instructions that have one opcode byte in one context.
    pub struct Cell {
        /// The index of the first choice.
        pub choices: U16,
        /// A [`Split`]. Only [`Split::Whole`] has no ModRM byte.
        pub split: u8,
    }

    /// An opcode.
    pub struct Choice {
        /// Its number; 0 for bytes that are no instruction.
        pub opcode: U16,
        /// An index into [`RECIPES`].
        pub recipe: U16,
    }

    /// Where a register field goes.
    pub struct RegisterSlots {
        /// The operands that take it: two if it is tied.
        pub slots: [u8; 2],
        /// A [`Bank`](super::Bank).
        pub bank: u8,
        /// 1 if the bank changes to the next one under a REX prefix.
        pub rex_step: u8,
    }

    /// Where the fields of an instruction go among its flat operands.
    pub struct Recipe {
        /// The bits of the immediate.
        pub immediate_mask: U64,
        /// Its sign bit, or 0 if it is not sign-extended.
        pub immediate_sign: U64,
        /// Bit `n` is set if operand `n` is a register.
        pub registers: U16,
        /// Prefixes that the context has and the opcode does not need: see [`spare`].
        pub prefixes: U16,
        /// The number of operands.
        pub count: u8,
        /// The bytes of the immediate.
        pub immediate_bytes: u8,
        /// 1 if it is a prefix byte alone.
        pub is_prefix: u8,
        /// 1 if it has fields that the recipe does not place.
        pub has_rare_fields: u8,
        /// ModRM.reg.
        pub reg: RegisterSlots,
        /// ModRM.r/m or, with no ModRM byte, the low bits of the opcode byte.
        pub rm: RegisterSlots,
        /// VEX.vvvv.
        pub vvvv: RegisterSlots,
        /// EVEX.aaa.
        pub mask: RegisterSlots,
        /// The first slot of the address.
        pub memory: u8,
        /// The slot of the immediate.
        pub immediate: u8,
        /// The slot of the low four bits of the opcode byte.
        pub condition: u8,
        /// The bank of the address's index.
        pub index_bank: u8,
        /// The power of two that scales an 8-bit displacement.
        pub disp8_shift: u8,
        /// 1 if the address must have a SIB byte.
        pub needs_sib: u8,
        /// The bits of V':vvvv that no operand uses, and that must be 0.
        pub unused_vvvv: u8,
        /// 1 if the opcode itself says that addresses have 32 bits.
        pub is_address32: u8,
    }
}

impl Recipe {
    /// The head of an instruction that `choice` names, but for its size.
    #[inline(always)]
    pub fn head(&self, choice: Choice) -> Head {
        Head {
            opcode: choice.opcode,
            registers: self.registers,
            prefixes: self.prefixes,
            count: self.count,
            size: 0,
        }
    }
}
