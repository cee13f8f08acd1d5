//! Little-endian fields from untrusted bytes. Reading past the end gives `None`.

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn at(bytes: &'a [u8], offset: u64) -> Option<Self> {
        bytes.get(usize::try_from(offset).ok()?..).map(Cursor)
    }

    #[inline]
    pub fn bytes(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*first)
    }

    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// The value of a LEB128 number, and how many bits it was written with.
    fn leb(&mut self) -> Option<(u64, u32)> {
        let mut value = 0;
        for shift in (0..70).step_by(7) {
            let byte = self.u8()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some((value, shift + 7));
            }
        }
        None
    }

    pub fn uleb(&mut self) -> Option<u64> {
        Some(self.leb()?.0)
    }

    pub fn sleb(&mut self) -> Option<i64> {
        let (value, bits) = self.leb()?;
        Some(sign_extend(value, bits.min(64)))
    }

    /// Text up to a zero byte, which is consumed, or to the end.
    pub fn text(&mut self) -> &'a [u8] {
        let (text, rest) = self
            .0
            .split_at(memchr::memchr(0, self.0).unwrap_or(self.0.len()));
        self.0 = rest.get(1..).unwrap_or(rest);
        text
    }
}

pub(crate) fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
