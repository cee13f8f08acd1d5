//! The digits of a number, eight at a time.

/// A number whose first digits are converted. Nearly always they are all that it has.
#[derive(Clone, Copy)]
pub(crate) struct Digits {
    /// The first one to eight digits, and then any bytes.
    pub lead: [u8; 8],
    pub lead_len: usize,
    pub hex: bool,
    value: u64,
}

impl Digits {
    #[inline(always)]
    pub fn new(value: u64, hex: bool) -> Self {
        let (base, mut top) = (base(hex), value);
        while top >= base {
            top /= base;
        }
        let characters = characters(top, hex);
        let zeros = match hex {
            // This count does not wait for the conversion.
            true => (top as u32 | 1).leading_zeros() / 4,
            false => ((characters ^ ZEROS) | 1 << 56).trailing_zeros() / 8,
        };
        Self {
            lead: (characters >> (8 * zeros)).to_le_bytes(),
            lead_len: 8 - zeros as usize,
            hex,
            value,
        }
    }

    /// Hands `put` each group of eight digits that follows the lead.
    #[inline(always)]
    pub fn rest(self, mut put: impl FnMut([u8; 8])) {
        let (base, value) = (base(self.hex), self.value);
        if value >= base {
            if value / base >= base {
                put(characters(value / base % base, self.hex).to_le_bytes());
            }
            put(characters(value % base, self.hex).to_le_bytes());
        }
    }
}

/// The least number that has more than eight digits.
#[inline(always)]
fn base(hex: bool) -> u64 {
    if hex { 1 << 32 } else { 100_000_000 }
}

/// The eight characters of a number below [`base`], the most significant in the lowest byte.
#[inline(always)]
fn characters(value: u64, hex: bool) -> u64 {
    if hex {
        let pair = |byte: u8| u64::from(TWO_DIGITS[usize::from(byte)]);
        let bytes = (value as u32).to_le_bytes().into_iter();
        bytes.fold(0, |text, byte| text << 16 | pair(byte))
    } else {
        let four = |group: u32| u64::from(FOUR_DIGITS.get(group as usize).copied().unwrap_or(0));
        four(value as u32 / 10_000) | four(value as u32 % 10_000) << 32
    }
}

const ZEROS: u64 = u64::from_le_bytes(*b"00000000");

/// The two hexadecimal characters of each byte, the most significant in the lower half.
static TWO_DIGITS: [u16; 256] = {
    let (mut table, mut n, digits) = ([0; _], 0, b"0123456789abcdef");
    while n < 256 {
        table[n] = u16::from_le_bytes([digits[n / 16], digits[n % 16]]);
        n += 1;
    }
    table
};

/// The four characters of each number below 10,000, one in each byte, the most significant in the lowest.
static FOUR_DIGITS: [u32; 10_000] = {
    let (mut table, mut n) = ([0; _], 0);
    while n < 10_000 {
        table[n as usize] =
            ZEROS as u32 | (n / 1000) | (n / 100 % 10) << 8 | (n / 10 % 10) << 16 | (n % 10) << 24;
        n += 1;
    }
    table
};
