//! The words and numbers of a statement.

/// What is left of a statement. Each method takes something from its start, or gives `None`.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    /// What is left of the mnemonic, until the operands are reached.
    mnemonic: Option<&'a [u8]>,
    operands: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn new(mnemonic: &'a str, operands: &'a str) -> Self {
        Self {
            mnemonic: Some(mnemonic.as_bytes()),
            operands,
        }
    }

    pub fn is_at_end(self) -> bool {
        self.mnemonic.is_none_or(<[u8]>::is_empty) && self.operands.is_empty()
    }

    /// Some text of a template. Blanks may differ, but not split a word.
    pub fn literal(&mut self, text: &[u8]) -> Option<()> {
        for &byte in text {
            match (self.mnemonic, byte) {
                (Some([]), b' ') => self.mnemonic = None,
                (Some([first, rest @ ..]), _) if *first == byte => self.mnemonic = Some(rest),
                (Some(_), _) => return None,
                (None, b' ') => self.operands = self.operands.trim_ascii_start(),
                (None, b',') => self.comma()?,
                (None, _) => self.operands = self.operands.strip_prefix(char::from(byte))?,
            }
        }
        Some(())
    }

    /// Takes `text` if it is there.
    pub fn skip(&mut self, text: &[u8]) -> bool {
        let mut ahead = *self;
        ahead.literal(text).map(|()| *self = ahead).is_some()
    }

    fn comma(&mut self) -> Option<()> {
        let rest = self.operands.trim_ascii_start().strip_prefix(',')?;
        self.operands = rest.trim_ascii_start();
        Some(())
    }

    /// Letters and digits, perhaps none.
    pub fn word(&mut self) -> &'a str {
        let length = self
            .operands
            .bytes()
            .take_while(u8::is_ascii_alphanumeric)
            .count();
        let word;
        (word, self.operands) = self.operands.split_at(length);
        word
    }

    /// All the rest.
    pub fn rest(&mut self) -> &'a str {
        std::mem::take(&mut self.operands)
    }

    /// A decimal or hexadecimal number.
    pub fn number(&mut self) -> Option<i64> {
        let is_negative = self.skip(b"-");
        let word = self.word();
        let value: u64 = match word.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok()?,
            // A leading zero means octal.
            None if word.len() > 1 && word.starts_with('0') => return None,
            None => word.parse().ok()?,
        };
        let value = value.cast_signed();
        Some(if is_negative {
            value.wrapping_neg()
        } else {
            value
        })
    }
}
