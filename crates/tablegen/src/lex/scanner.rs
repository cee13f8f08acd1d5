//! Splits one file into tokens.

use std::ops::Range;

use memchr::{memchr2, memmem};

use super::Lexed;
use super::sources::Source;
use super::token::{KEYWORDS, Token};
use crate::store::{Op, Span, Strings, Sym};
use crate::{Diagnostic, Location, limits};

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

    pub fn locate(&self, range: Range<usize>) -> Location {
        Location::new(self.source.file.clone(), range)
    }

    #[cold]
    pub fn error(&self, range: Range<usize>, message: impl Into<String>) -> Box<Diagnostic> {
        Diagnostic::error(message)
            .label(self.locate(range), "")
            .into()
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
    pub fn skip_space(&mut self, across_lines: bool) -> Lexed<bool> {
        let mut new_line = false;
        loop {
            match self.rest() {
                [b' ' | b'\t', ..] => _ = self.take_while(|byte| byte == b' ' || byte == b'\t'),
                [b'\n' | b'\r', ..] if across_lines => (self.at, new_line) = (self.at + 1, true),
                [b'/', b'/', ..] => self.skip_line(),
                [b'/', b'*', ..] => self.skip_block_comment()?,
                _ => return Ok(new_line),
            }
        }
    }

    fn skip_block_comment(&mut self) -> Lexed<()> {
        let (start, mut depth) = (self.at, 0);
        loop {
            match self.rest() {
                [b'/', b'*', ..] => (self.at, depth) = (self.at + 2, depth + 1),
                [b'*', b'/', ..] => (self.at, depth) = (self.at + 2, depth - 1),
                [_, rest @ ..] => self.at += 1 + memchr2(b'*', b'/', rest).unwrap_or(rest.len()),
                [] => return Err(self.error(start..start + 2, "this comment never ends")),
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// Reads the token that starts here.
    #[inline]
    pub fn token(&mut self, strings: &mut Strings) -> Lexed<Token> {
        let start = self.at;
        match *self.rest() {
            [] => Ok(Token::End),
            [first, ..] if starts_word(first) => self.word(strings),
            [b'0'..=b'9', ..] | [b'-' | b'+', b'0'..=b'9', ..] => self.number(strings),
            [b'"', ..] => self.string(strings),
            [b'[', b'{', ..] => self.code(strings),
            [b'$', first, ..] if starts_word(first) => {
                self.at += 1;
                Ok(Token::DagName(strings.intern(self.take_while(is_word))))
            }
            [b'!', ..] => {
                self.at += 1;
                let op = Op::named(self.take_while(|byte| byte.is_ascii_alphabetic()));
                op.map(Token::Operator).ok_or_else(|| {
                    self.error(
                        start..self.at,
                        format!("unknown operator `{}`", &self.text()[start..self.at]),
                    )
                })
            }
            [b'.', b'.', b'.', ..] => {
                self.at += 3;
                Ok(Token::Ellipsis)
            }
            [b'.', b'.', ..] => Err(self.error(start..start + 2, "a range is written with `...`")),
            [
                byte @ (b':' | b';' | b',' | b'<' | b'>' | b'[' | b']' | b'{' | b'}' | b'(' | b')'
                | b'=' | b'?' | b'#' | b'.' | b'-' | b'+'),
                ..,
            ] => {
                self.at += 1;
                Ok(Token::Punct(byte))
            }
            [b'$', ..] => Err(self.error(start..start + 1, "expected a name after `$`")),
            _ => Err(self.unexpected_character()),
        }
    }

    #[cold]
    fn unexpected_character(&self) -> Box<Diagnostic> {
        let found = self.text()[self.at..].chars().next().unwrap_or_default();
        let error = self.error(
            self.at..self.at + 1,
            format!("unexpected character {found:?}"),
        );
        if found.is_whitespace() {
            error
                .help("it only looks like a space; put a plain one in its place")
                .into()
        } else {
            error
        }
    }

    #[inline]
    fn word(&mut self, strings: &mut Strings) -> Lexed<Token> {
        let sym = strings.intern(self.take_while(is_word));
        // Otherwise the parser would first complain of half a name.
        if let [0x80..=0xFF, ..] = self.rest() {
            return Err(self.unexpected_character());
        }
        let keyword = KEYWORDS.get(sym.0 as usize - 1);
        Ok(keyword.map_or(Token::Name(sym), |&(keyword, _)| Token::Keyword(keyword)))
    }

    /// A number, or a name that starts with digits.
    fn number(&mut self, strings: &mut Strings) -> Lexed<Token> {
        let (start, first) = (self.at, self.rest()[0]);
        self.at += 1;
        self.take_while(|byte| byte.is_ascii_digit());
        let radix = match *self.rest() {
            _ if !first.is_ascii_digit() => 10,
            [b'x', digit, ..] if digit.is_ascii_hexdigit() => 16,
            [b'b', b'0' | b'1', ..] => 2,
            [next, ..] if starts_word(next) => {
                self.at = start;
                return self.word(strings);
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
        token.ok_or_else(|| self.error(start..self.at, "this number does not fit in 64 bits"))
    }

    fn literal(&self, strings: &mut Strings, start: usize, text: &str) -> Lexed<Sym> {
        if self.source.damaged && text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(self.error(
                start..self.at,
                "this string is not UTF-8; save the file as UTF-8",
            ));
        }
        if text.len() > limits::STRING_BYTES {
            return Err(self.error(
                start..start + 1,
                limits::exceeded(limits::STRING_BYTES, "bytes in a string"),
            ));
        }
        Ok(strings.intern(text))
    }

    fn string(&mut self, strings: &mut Strings) -> Lexed<Token> {
        let start = self.at;
        let mut unescaped = String::new();
        self.at += 1;
        loop {
            let piece = self.at;
            self.take_while(|byte| !matches!(byte, b'"' | b'\\' | b'\n' | b'\r'));
            let piece = piece..self.at;
            let escaped = match *self.rest() {
                [b'"', ..] => {
                    self.at += 1;
                    let piece = &self.text()[piece];
                    return if unescaped.is_empty() {
                        self.literal(strings, start, piece)
                    } else {
                        self.literal(strings, start, &(unescaped + piece))
                    }
                    .map(Token::String);
                }
                [b'\\', byte @ (b'\\' | b'\'' | b'"'), ..] => char::from(byte),
                [b'\\', b't', ..] => '\t',
                [b'\\', b'n', ..] => '\n',
                [b'\\', _, ..] => {
                    return Err(self.error(
                        self.at..self.at + 2,
                        r#"unknown escape; a string may hold \\, \', \", \t and \n"#,
                    ));
                }
                _ => {
                    return Err(
                        self.error(start..start + 1, "this string does not end on its line")
                    );
                }
            };
            unescaped.push_str(&self.text()[piece]);
            unescaped.push(escaped);
            self.at += 2;
        }
    }

    fn code(&mut self, strings: &mut Strings) -> Lexed<Token> {
        let start = self.at;
        let len = memmem::find(&self.rest()[2..], b"}]")
            .ok_or_else(|| self.error(start..start + 2, "this code block never ends"))?;
        self.at += len + 4;
        let text = &self.text()[start + 2..self.at - 2];
        if text.contains('\r') {
            self.literal(
                strings,
                start,
                &text.replace("\r\n", "\n").replace('\r', "\n"),
            )
        } else {
            self.literal(strings, start, text)
        }
        .map(Token::Code)
    }
}
