//! What the ModRM and SIB bytes say of an address, as tables.

use exegete_model::Reg;
use exegete_model::x86::Bank;
use exegete_model::x86::decoding::Split;

use crate::x86::banks::{Banks, RIP, RIZ};

/// Codes for a base or an index. Those below 8 are the low bits of a register's number.
pub const NO_BASE: u8 = 16;
const RIP_BASE: u8 = 17;
/// The index field is 4, which is no index unless a prefix extends it.
pub const NO_INDEX: u8 = 18;
/// The same, in a SIB byte that was not needed. LLVM shows that as `riz`.
pub const RIZ_INDEX: u8 = 19;
/// There is no SIB byte.
pub const NO_SIB: u8 = 20;

/// The parts of an address.
#[derive(Clone, Copy)]
#[repr(align(8))]
pub struct Layout {
    pub base: u8,
    pub index: u8,
    pub scale: u8,
    /// The bytes of ModRM and SIB.
    pub head: u8,
    /// How far to shift the bytes from ModRM on, so that the displacement ends in the top bit.
    left: u8,
    /// How far to shift that back, with its sign.
    right: u8,
    /// -1, or 0 if there is no displacement.
    keep: i8,
    pub displacement_bytes: u8,
}

impl Layout {
    /// The layout of the address in `word`, which starts with ModRM.
    #[inline(always)]
    pub fn of(word: u64) -> &'static Self {
        let ModRm {
            first, sib_mask, ..
        } = MODRM[usize::from(word as u8)];
        &LAYOUTS[(usize::from(first) + usize::from((word >> 8) as u8 & sib_mask)) % LAYOUTS.len()]
    }

    #[inline(always)]
    pub fn displacement(&self, word: u64) -> i64 {
        (word.wrapping_shl(self.left.into()) as i64).wrapping_shr(self.right.into())
            & i64::from(self.keep)
    }

    const fn new(mode: u8, rm: u8, sib: u8) -> Self {
        let has_sib = mode != 3 && rm == 4;
        let (mut base, mut index, mut scale) = (rm, NO_SIB, 1);
        if has_sib {
            (base, index, scale) = (sib & 7, sib >> 3 & 7, 1 << (sib >> 6));
        }
        let mut displacement_bytes = [0, 1, 4, 0][mode as usize];
        if mode == 0 && base == 5 {
            (base, displacement_bytes) = (if has_sib { NO_BASE } else { RIP_BASE }, 4);
        }
        if index == 4 {
            index = if scale == 1 && (base == 4 || base == NO_BASE) {
                NO_INDEX
            } else {
                RIZ_INDEX
            };
        }
        let head = 1 + has_sib as u8;
        let (left, right) = (
            64 - 8 * (head + displacement_bytes),
            64 - 8 * displacement_bytes,
        );
        Self {
            base,
            index,
            scale,
            head,
            left,
            right,
            keep: -((displacement_bytes != 0) as i8),
            displacement_bytes,
        }
    }
}

/// The bytes of ModRM, SIB and displacement in `word`. It waits for one load, and
/// [`Layout::of`] for two.
#[inline(always)]
pub fn length(word: u64) -> usize {
    usize::from(MODRM[usize::from(word as u8)].length) + 4 * usize::from(word & 0x07c7 == 0x0504)
}

/// [`Split::choice`], for the split with this number.
#[inline(always)]
pub fn choice(split: u8, modrm: u8) -> usize {
    MODRM[usize::from(modrm)].choices[usize::from(split % 4)].into()
}

/// The register of a base or index code, given the bits that prefixes add to its number.
#[inline(always)]
pub fn register(banks: Banks, code: u8, extension: u8, is_32: bool) -> Reg {
    let general = if is_32 { Bank::Gpr32 } else { Bank::Gpr64 };
    match code {
        0..8 => banks.register(general, code | extension),
        NO_INDEX | RIZ_INDEX if extension != 0 => banks.register(general, 4 | extension),
        RIP_BASE => banks.register(Bank::Address, RIP + u8::from(is_32)),
        RIZ_INDEX => banks.register(Bank::Address, RIZ + u8::from(is_32)),
        _ => Reg::NONE,
    }
}

#[derive(Clone, Copy)]
#[repr(align(8))]
struct ModRm {
    /// The index of its layout, before the SIB byte is added.
    first: u16,
    sib_mask: u8,
    /// Without the displacement of a SIB byte that has no base.
    length: u8,
    choices: [u8; 4],
}

/// By mod and SIB; those with mod 3, which has no SIB, are by mod and r/m.
static LAYOUTS: [Layout; 1024] = {
    let mut layouts = [Layout::new(3, 0, 0); _];
    let mut index = 0;
    while index < 3 * 256 + 32 {
        let (mode, low) = ((index >> 8) as u8, index as u8);
        layouts[index] = if mode < 3 {
            Layout::new(mode, 4, low)
        } else {
            Layout::new(low >> 3, low & 7, 0)
        };
        index += 1;
    }
    layouts
};

static MODRM: [ModRm; 256] = {
    let mut table = [ModRm {
        first: 0,
        sib_mask: 0,
        length: 0,
        choices: [0; 4],
    }; _];
    let mut index = 0;
    while index < table.len() {
        let (modrm, mode, rm) = (index as u8, index as u16 >> 6, index as u16 & 7);
        let layout = Layout::new(mode as u8, rm as u8, 0);
        let has_sib = layout.head == 2;
        table[index] = ModRm {
            first: if has_sib {
                mode << 8
            } else {
                3 << 8 | mode << 3 | rm
            },
            sib_mask: if has_sib { 0xff } else { 0 },
            length: layout.head + layout.displacement_bytes,
            choices: [
                0,
                Split::Mod.choice(modrm),
                Split::Reg.choice(modrm),
                Split::Full.choice(modrm),
            ],
        };
        index += 1;
    }
    table
};
