//! A line of assembly, built with no allocation.

use std::fmt;

use exegete_model::container::Span;
use exegete_model::schema::STRING_PADDING as BLOCK;

use crate::digits::Digits;

/// The text of one instruction. It holds 255 bytes, more than any instruction needs.
///
/// Text is appended in blocks of a fixed size, of which only the start is kept: that takes no
/// branch on the length.
#[derive(Clone)]
pub struct Text {
    bytes: [u8; 256 + BLOCK],
    len: u8,
}

impl Default for Text {
    #[inline]
    fn default() -> Self {
        Self {
            bytes: [0; 256 + BLOCK],
            len: 0,
        }
    }
}

impl Text {
    /// The text, as ASCII.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }

    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).unwrap_or_default()
    }

    /// Empties it, and gives the means to write it anew.
    #[inline]
    pub(crate) fn rewrite(&mut self) -> Writer<'_> {
        Writer { text: self, len: 0 }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// Appends to a [`Text`]. It keeps the length apart, so that the length can stay in a register.
pub(crate) struct Writer<'a> {
    text: &'a mut Text,
    len: u8,
}

impl Drop for Writer<'_> {
    #[inline]
    fn drop(&mut self) {
        self.text.len = self.len;
    }
}

impl Writer<'_> {
    /// Appends the first `len` bytes of `block`.
    #[inline(always)]
    pub fn block<const N: usize>(&mut self, block: &[u8; N], len: usize) {
        self.text.bytes[self.len.into()..][..N].copy_from_slice(block);
        self.len = self.len.wrapping_add(len as u8);
    }

    /// Appends all of `bytes`.
    #[inline(always)]
    pub fn bytes<const N: usize>(&mut self, bytes: &[u8; N]) {
        self.block(bytes, N);
    }

    /// Appends `bytes` if `condition` holds, with no branch.
    #[inline(always)]
    pub fn bytes_if<const N: usize>(&mut self, condition: bool, bytes: &[u8; N]) {
        self.block(bytes, usize::from(condition) * N);
    }

    /// The length so far.
    #[inline(always)]
    pub fn position(&self) -> u8 {
        self.len
    }

    /// Takes back what follows `position` if `condition` holds, with no branch.
    #[inline(always)]
    pub fn rewind_if(&mut self, condition: bool, position: u8) {
        self.len = std::hint::select_unpredictable(condition, position, self.len);
    }

    /// Appends text of any length.
    #[inline]
    pub fn str(&mut self, text: &str) {
        self.slice(text.as_bytes());
    }

    /// Appends bytes of any number.
    #[inline]
    pub fn slice(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.bytes(&[byte]));
    }

    /// Appends a span of a pack's strings.
    #[inline(always)]
    pub fn span(&mut self, strings: &[u8], span: Span) {
        match strings
            .get(span.start()..)
            .and_then(<[u8]>::first_chunk::<BLOCK>)
        {
            Some(block) if span.len() <= BLOCK => self.block(block, span.len()),
            _ => self.str(span.text(strings)),
        }
    }

    /// Appends a number with its sign, in decimal or as `0x1f`.
    #[inline(always)]
    pub fn signed(&mut self, value: i64, hex: bool) {
        self.bytes_if(value < 0, b"-");
        self.unsigned(value.unsigned_abs(), hex);
    }

    /// Appends a number, in decimal or as `0x1f`.
    #[inline(always)]
    pub fn unsigned(&mut self, value: u64, hex: bool) {
        self.digits(Digits::new(value, hex));
    }

    /// Appends a number that was converted beforehand.
    #[inline(always)]
    pub fn digits(&mut self, digits: Digits) {
        if digits.hex {
            self.bytes(b"0x");
        }
        self.block(&digits.lead, digits.lead_len);
        digits.rest(|group| self.bytes(&group));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_print_as_the_standard_library_prints_them() {
        let powers = (0..20).map(|n| 10u64.pow(n)).chain((0..64).map(|n| 1 << n));
        let edges = powers.flat_map(|power| [power - 1, power, power + power / 3]);
        let mut text = Text::default();
        for value in (0..20_000).chain(edges).chain([u64::MAX]) {
            text.rewrite().unsigned(value, false);
            assert_eq!(text.as_str(), value.to_string());
            text.rewrite().unsigned(value, true);
            assert_eq!(text.as_str(), format!("{value:#x}"));
        }
        text.rewrite().signed(i64::MIN, false);
        assert_eq!(text.as_str(), i64::MIN.to_string());
    }
}
