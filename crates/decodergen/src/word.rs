//! The bits of one instruction.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitXor, Not, Range};

/// The length of the longest instruction.
pub const MAX_BITS: u32 = 512;
const LIMBS: usize = MAX_BITS as usize / 64;

/// An instruction word, or a set of positions in one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Word(pub [u64; LIMBS]);

impl Word {
    /// No bit set.
    pub const ZERO: Self = Self([0; LIMBS]);

    /// The word with exactly the bits in `range` set.
    pub fn ones(range: Range<u32>) -> Self {
        Self(std::array::from_fn(|limb| {
            let from = |bit: u32| u64::MAX.unbounded_shl(bit.saturating_sub(64 * limb as u32));
            from(range.start) & !from(range.end)
        }))
    }

    /// The word whose lowest byte is the first of `bytes`. Those that do not fit are dropped.
    pub fn from_le_bytes(bytes: &[u8]) -> Self {
        let mut word = Self::ZERO;
        for (index, &byte) in bytes.iter().take(8 * LIMBS).enumerate() {
            word.0[index / 8] |= u64::from(byte) << (index % 8 * 8);
        }
        word
    }

    /// The bytes that hold its low `width` bits, from the lowest.
    pub fn to_le_bytes(self, width: u32) -> Vec<u8> {
        (0..width)
            .step_by(8)
            .map(|bit| self.field(bit, 8) as u8)
            .collect()
    }

    /// Whether no bit is set.
    pub fn is_zero(self) -> bool {
        self == Self::ZERO
    }

    /// The number of set bits.
    pub fn count(self) -> u32 {
        self.0.iter().map(|limb| limb.count_ones()).sum()
    }

    /// Whether every bit of `other` is set here.
    pub fn contains(self, other: Self) -> bool {
        (other & !self).is_zero()
    }

    /// Sets one bit, which is below [`MAX_BITS`].
    pub fn set(&mut self, bit: u32) {
        self.0[bit as usize / 64] |= 1 << (bit % 64);
    }

    /// The `width` bits from `start`, at most 64.
    pub fn field(&self, start: u32, width: u32) -> u64 {
        let limb = |index: u32| u128::from(self.0.get(index as usize).copied().unwrap_or(0));
        let pair = limb(start / 64 + 1) << 64 | limb(start / 64);
        (pair >> (start % 64)) as u64 & !u64::MAX.unbounded_shl(width)
    }

    /// The position of the lowest set bit.
    pub(crate) fn lowest(self) -> Option<u32> {
        let limb = self.0.iter().position(|&limb| limb != 0)?;
        Some(64 * limb as u32 + self.0[limb].trailing_zeros())
    }

    /// The runs of set bits, from the lowest.
    pub(crate) fn runs(mut self) -> impl Iterator<Item = Range<u32>> {
        std::iter::from_fn(move || {
            let start = self.lowest()?;
            let end = (!(self | Self::ones(0..start))).lowest();
            let end = end.unwrap_or(MAX_BITS);
            self = self & !Self::ones(0..end);
            Some(start..end)
        })
    }

    /// Its low `width` bits in hexadecimal, with `0x` and leading zeros.
    pub fn hex(self, width: u32) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            f.write_str("0x")?;
            let word = self & Self::ones(0..width);
            (0..width.div_ceil(4))
                .rev()
                .try_for_each(|digit| write!(f, "{:X}", word.field(4 * digit, 4)))
        })
    }
}

impl From<u64> for Word {
    fn from(low: u64) -> Self {
        let mut word = Self::ZERO;
        word.0[0] = low;
        word
    }
}

macro_rules! bitwise {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Word {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                Self(std::array::from_fn(|limb| self.0[limb].$method(other.0[limb])))
            }
        }
    )*};
}
bitwise!(BitAnd bitand, BitOr bitor, BitXor bitxor);

impl Not for Word {
    type Output = Self;
    fn not(self) -> Self {
        Self(self.0.map(|limb| !limb))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_and_fields_cross_limbs() {
        let word = Word::ones(3..5) | Word::ones(60..130) | Word::ones(255..256);
        assert_eq!(word.runs().collect::<Vec<_>>(), [3..5, 60..130, 255..256]);
        assert_eq!(word.field(58, 8), 0b1111_1100);
        assert_eq!(word.field(250, 64), 0b10_0000);
        assert_eq!(word.hex(68).to_string(), "0xFF000000000000018");
    }
}
