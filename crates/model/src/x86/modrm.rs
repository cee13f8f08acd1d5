//! What the ModRM and SIB bytes say of an address.

use super::Bank;
use super::decoding::Split;

/// Codes for a base or an index. Those below 8 are the low bits of a register's number.
pub const NO_BASE: u8 = 16;
const RIP_BASE: u8 = 17;
/// The index field is 4, which is no index unless a prefix extends it.
pub const NO_INDEX: u8 = 18;
/// The same, in a SIB byte that was not needed. LLVM shows that as `riz`.
pub const RIZ_INDEX: u8 = 19;
/// There is no SIB byte.
pub const NO_SIB: u8 = 20;

/// The place of `rip` in [`Bank::Address`]. `eip` follows it.
pub const RIP: u8 = 0;
/// The place of `riz` in [`Bank::Address`]. `eiz` follows it.
pub const RIZ: u8 = 2;

/// The parts of an address.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The code of the base.
    pub base: u8,
    /// The code of the index.
    pub index: u8,
    /// 1, 2, 4 or 8.
    pub scale: u8,
    /// The bytes of ModRM and SIB.
    pub head: u8,
    /// 0, 1 or 4.
    pub displacement_bytes: u8,
}

/// By mod and SIB; those with mod 3, which has no SIB, are by mod and r/m.
pub static LAYOUTS: [Layout; 1024] = {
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

impl Layout {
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
        Self {
            base,
            index,
            scale,
            head: 1 + has_sib as u8,
            displacement_bytes,
        }
    }
}

/// What a ModRM byte means.
#[derive(Clone, Copy, Debug)]
pub struct ModRmFacts {
    /// The index of its layout, before the SIB byte is added.
    pub first_layout: u16,
    /// 255 if a SIB byte follows.
    pub sib_mask: u8,
    /// The bytes of ModRM, SIB and displacement, unless the SIB byte has no base.
    pub length: u8,
    /// Its choice under each [`Split`].
    pub choices: [u8; 4],
}

/// By the byte.
pub static MODRMS: [ModRmFacts; 256] = {
    let (mut all, mut byte) = ([ModRmFacts::new(0); _], 0);
    while byte < all.len() {
        all[byte] = ModRmFacts::new(byte as u8);
        byte += 1;
    }
    all
};

impl ModRmFacts {
    const fn new(modrm: u8) -> Self {
        let layout = Layout::new(modrm >> 6, modrm & 7, 0);
        let (mode, has_sib) = (modrm as u16 >> 6, layout.head == 2);
        Self {
            first_layout: if has_sib {
                mode << 8
            } else {
                3 << 8 | mode << 3 | modrm as u16 & 7
            },
            sib_mask: if has_sib { 0xff } else { 0 },
            length: layout.head + layout.displacement_bytes,
            choices: [
                Split::Whole.choice(modrm),
                Split::Mod.choice(modrm),
                Split::Reg.choice(modrm),
                Split::Full.choice(modrm),
            ],
        }
    }

    /// The index in [`LAYOUTS`] of the address in `word`, which starts with this ModRM byte.
    #[inline(always)]
    pub fn layout(&self, word: u64) -> usize {
        usize::from(self.first_layout) + usize::from((word >> 8) as u8 & self.sib_mask)
    }

    /// The bytes of ModRM, SIB and displacement in `word`.
    #[inline(always)]
    pub fn bytes(&self, word: u64) -> usize {
        usize::from(self.length) + 4 * usize::from(word & 0x07c7 == 0x0504)
    }
}

/// The bank and number of a base or index code, given the bits that prefixes add to its number.
#[inline(always)]
pub fn register(code: u8, extension: u8, is_32: bool) -> Option<(Bank, u8)> {
    let general = if is_32 { Bank::Gpr32 } else { Bank::Gpr64 };
    match code {
        0..8 => Some((general, code | extension)),
        NO_INDEX | RIZ_INDEX if extension != 0 => Some((general, 4 | extension)),
        RIP_BASE => Some((Bank::Address, RIP + u8::from(is_32))),
        RIZ_INDEX => Some((Bank::Address, RIZ + u8::from(is_32))),
        _ => None,
    }
}
