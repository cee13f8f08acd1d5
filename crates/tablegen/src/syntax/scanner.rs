//! Splits one file into tokens.

use memchr::{memchr2, memchr3, memmem};

use super::sources::Source;
use super::token::{KEYWORDS, Token};
use crate::limits;
use crate::store::{Op, Res, Span, Stop, Store, Sym};

const IS_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 256 {
        table[byte] = (byte as u8).is_ascii_alphanumeric() || byte as u8 == b'_';
        byte += 1;
    }
    table
};

pub fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_'
}

pub fn is_word(byte: u8) -> bool {
    IS_WORD[usize::from(byte)]
}

/// A position in a file.
pub struct Scanner {
    pub source: Source,
    pub at: usize,
}

impl Scanner {
    pub fn new(source: Source) -> Self {
        let text = source.file.text();
        Self {
            at: text.len() - text.trim_start_matches('\u{FEFF}').len(),
            source,
        }
    }

    #[inline]
    pub fn text(&self) -> &str {
        self.source.file.text()
    }

    #[inline]
    pub fn rest(&self) -> &[u8] {
        &self.text().as_bytes()[self.at..]
    }

    #[inline]
    pub fn span_from(&self, start: usize) -> Span {
        Span {
            start: self.source.base + start as u32,
            end: self.source.base + self.at as u32,
        }
    }

    /// An error at the `len` bytes from `start`.
    pub fn fail(
        &self,
        store: &mut Store,
        start: usize,
        len: usize,
        message: impl Into<String>,
    ) -> Stop {
        let start = self.source.base + start as u32;
        store.fail_at(
            Span {
                start,
                end: start + len as u32,
            },
            message,
        )
    }

    #[inline]
    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &str {
        let (start, rest) = (self.at, self.rest());
        self.at += rest
            .iter()
            .position(|&byte| !wanted(byte))
            .unwrap_or(rest.len());
        &self.text()[start..self.at]
    }

    /// Moves to the end of the line.
    pub fn skip_line(&mut self) {
        self.at += memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len());
    }

    /// Skips blanks and comments, and tells whether that led to a new line.
    #[inline]
    pub fn skip_space(&mut self, store: &mut Store, across_lines: bool) -> Res<bool> {
        let mut new_line = false;
        loop {
            match self.rest() {
                [b' ' | b'\t', ..] => _ = self.take_while(|byte| byte == b' ' || byte == b'\t'),
                [b'\n' | b'\r', ..] if across_lines => (self.at, new_line) = (self.at + 1, true),
                [b'/', b'/', ..] => self.skip_line(),
                [b'/', b'*', ..] => self.skip_block_comment(store)?,
                _ => return Ok(new_line),
            }
        }
    }

    fn skip_block_comment(&mut self, store: &mut Store) -> Res<()> {
        let (start, mut depth) = (self.at, 0);
        loop {
            match self.rest() {
                [b'/', b'*', ..] => (self.at, depth) = (self.at + 2, depth + 1),
                [b'*', b'/', ..] => (self.at, depth) = (self.at + 2, depth - 1),
                [_, rest @ ..] => self.at += 1 + memchr2(b'*', b'/', rest).unwrap_or(rest.len()),
                [] => return Err(self.fail(store, start, 2, "this comment never ends")),
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// Reads the token that starts here.
    #[inline]
    pub fn token(&mut self, store: &mut Store) -> Res<Token> {
        let start = self.at;
        match *self.rest() {
            [] => Ok(Token::End),
            [first, ..] if starts_word(first) => Ok(self.word(store)),
            [b'0'..=b'9', ..] | [b'-' | b'+', b'0'..=b'9', ..] => self.number(store),
            [b'"', ..] => self.string(store),
            [b'[', b'{', ..] => self.code(store),
            [b'$', first, ..] if starts_word(first) => {
                self.at += 1;
                Ok(Token::DagName(
                    store.strings.intern(self.take_while(is_word)),
                ))
            }
            [b'!', ..] => {
                self.at += 1;
                let op = Op::named(self.take_while(|byte| byte.is_ascii_alphabetic()));
                op.map(Token::Operator).ok_or_else(|| {
                    store.fail_at(
                        self.span_from(start),
                        format!("unknown operator `{}`", &self.text()[start..self.at]),
                    )
                })
            }
            [b'.', b'.', b'.', ..] => {
                self.at += 3;
                Ok(Token::Ellipsis)
            }
            [b'.', b'.', ..] => Err(self.fail(store, start, 2, "a range is written with `...`")),
            [
                byte @ (b':' | b';' | b',' | b'<' | b'>' | b'[' | b']' | b'{' | b'}' | b'(' | b')'
                | b'=' | b'?' | b'#' | b'.' | b'-' | b'+'),
                ..,
            ] => {
                self.at += 1;
                Ok(Token::Punct(byte))
            }
            [b'$', ..] => Err(self.fail(store, start, 1, "expected a name after `$`")),
            _ => {
                let found = self.text()[start..].chars().next().unwrap_or_default();
                Err(self.fail(store, start, 1, format!("unexpected character {found:?}")))
            }
        }
    }

    #[inline]
    fn word(&mut self, store: &mut Store) -> Token {
        let sym = store.strings.intern(self.take_while(is_word));
        KEYWORDS
            .get(sym.0 as usize - 1)
            .map_or(Token::Name(sym), |&(keyword, _)| Token::Keyword(keyword))
    }

    /// A number, or a name that starts with digits.
    fn number(&mut self, store: &mut Store) -> Res<Token> {
        let (start, first) = (self.at, self.rest()[0]);
        self.at += 1;
        self.take_while(|byte| byte.is_ascii_digit());
        let radix = match *self.rest() {
            _ if !first.is_ascii_digit() => 10,
            [b'x', digit, ..] if digit.is_ascii_hexdigit() => 16,
            [b'b', b'0' | b'1', ..] => 2,
            [next, ..] if starts_word(next) => {
                self.at = start;
                return Ok(self.word(store));
            }
            _ => 10,
        };
        let token = if radix != 10 && first == b'0' && self.at == start + 1 {
            self.at += 1;
            let digits = self.take_while(|byte| char::from(byte).is_digit(radix));
            let number = u64::from_str_radix(digits, radix)
                .ok()
                .filter(|_| digits.len() <= limits::BITS);
            number.map(|number| {
                if radix == 2 {
                    Token::Binary(number, digits.len() as u32)
                } else {
                    Token::Int(number as i64)
                }
            })
        } else {
            let digits = &self.text()[start..self.at];
            digits
                .parse()
                .ok()
                .or_else(|| digits.parse::<u64>().ok().map(|number| number as i64))
                .map(Token::Int)
        };
        token.ok_or_else(|| {
            store.fail_at(self.span_from(start), "this number does not fit in 64 bits")
        })
    }

    fn literal(&self, store: &mut Store, start: usize, text: &str) -> Res<Sym> {
        if self.source.damaged && text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(store.fail_at(
                self.span_from(start),
                "this string is not UTF-8; save the file as UTF-8",
            ));
        }
        store
            .string(text)
            .map(|value| value.to_sym())
            .map_err(|stop| store.locate(stop, self.span_from(start)))
    }

    fn string(&mut self, store: &mut Store) -> Res<Token> {
        let start = self.at;
        let mut unescaped = String::new();
        self.at += 1;
        loop {
            let piece = self.at;
            self.at += memchr3(b'"', b'\\', b'\n', self.rest()).unwrap_or(self.rest().len());
            let piece = piece..self.at;
            let escaped = match *self.rest() {
                [b'"', ..] => {
                    self.at += 1;
                    let piece = &self.text()[piece];
                    return if unescaped.is_empty() {
                        self.literal(store, start, piece)
                    } else {
                        self.literal(store, start, &(unescaped + piece))
                    }
                    .map(Token::String);
                }
                [b'\\', byte @ (b'\\' | b'\'' | b'"'), ..] => char::from(byte),
                [b'\\', b't', ..] => '\t',
                [b'\\', b'n', ..] => '\n',
                [b'\\', _, ..] => {
                    return Err(self.fail(
                        store,
                        self.at,
                        2,
                        r#"unknown escape; a string may hold \\, \', \", \t and \n"#,
                    ));
                }
                _ => {
                    return Err(self.fail(store, start, 1, "this string does not end on its line"));
                }
            };
            unescaped.push_str(&self.text()[piece]);
            unescaped.push(escaped);
            self.at += 2;
        }
    }

    fn code(&mut self, store: &mut Store) -> Res<Token> {
        let start = self.at;
        let len = memmem::find(&self.rest()[2..], b"}]")
            .ok_or_else(|| self.fail(store, start, 2, "this code block never ends"))?;
        self.at += len + 4;
        let text = &self.text()[start + 2..self.at - 2];
        if text.contains('\r') {
            self.literal(store, start, &text.replace("\r\n", "\n"))
        } else {
            self.literal(store, start, text)
        }
        .map(Token::Code)
    }
}
