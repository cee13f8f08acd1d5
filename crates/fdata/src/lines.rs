//! Lines and numbers of the text formats, read in constant memory.

use std::io::{BufRead, BufReader, Read};

use crate::error::{Error, quote};

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

const BUFFER: usize = 1 << 16;
const LONGEST_LINE: usize = 1 << 24;

pub struct Lines<R> {
    input: BufReader<R>,
    /// Holds a line that spans two buffers.
    spilled: Vec<u8>,
    /// How many lines were taken.
    number: usize,
}

impl<R: Read> Lines<R> {
    pub fn new(input: R) -> Self {
        Self {
            input: BufReader::with_capacity(BUFFER, input),
            spilled: Vec::new(),
            number: 0,
        }
    }

    /// Passes the lines that `take` deals with, until it declines. It gets the text that is at hand,
    /// from the start of a line, and returns how many whole lines it took and what follows them.
    #[inline]
    pub fn skim(&mut self, mut take: impl FnMut(&[u8]) -> Option<(usize, &[u8])>) {
        let mut text = self.input.buffer();
        while let Some((count, rest)) = take(text) {
            text = rest;
            self.number += count;
        }
        let taken = self.input.buffer().len() - text.len();
        self.input.consume(taken);
    }

    /// Calls `visit` with the next line, trimmed, unless it is blank or a comment. Returns false
    /// at the end.
    #[inline]
    pub fn next(&mut self, visit: impl FnOnce(&[u8]) -> Result<(), String>) -> Result<bool, Error> {
        self.number += 1;
        let line = self.number;
        let syntax = |cause| Error::Syntax { line, cause };
        if let Some(end) = memchr::memchr(b'\n', self.input.buffer()) {
            accept(&self.input.buffer()[..end], visit).map_err(syntax)?;
            self.input.consume(end + 1);
            return Ok(true);
        }
        self.spilled.clear();
        let mut input = self.input.by_ref().take(LONGEST_LINE as u64);
        let length = input.read_until(b'\n', &mut self.spilled)?;
        if length == LONGEST_LINE {
            let most = LONGEST_LINE >> 20;
            return Err(syntax(format!("the line is longer than {most} MiB")));
        }
        accept(&self.spilled, visit).map_err(syntax)?;
        Ok(length > 0)
    }
}

#[inline]
fn accept(line: &[u8], visit: impl FnOnce(&[u8]) -> Result<(), String>) -> Result<(), String> {
    match line
        .strip_prefix(BYTE_ORDER_MARK)
        .unwrap_or(line)
        .trim_ascii()
    {
        [] | [b'#', ..] if !is_several(line) => Ok(()),
        text => visit(text).map_err(|cause| match is_several(text) {
            true => "lines end in a carriage return alone; save it with line feeds".into(),
            false => cause,
        }),
    }
}

fn is_several(line: &[u8]) -> bool {
    line.trim_ascii().contains(&b'\r')
}

/// The count that `text` starts with and what follows its `end`, if it is written plainly.
#[inline]
pub fn leading_count(text: &[u8], end: u8) -> Option<(u64, &[u8])> {
    const MOST_DIGITS: usize = 18;
    let mut value = 0;
    for (at, &byte) in text.iter().take(MOST_DIGITS + 1).enumerate() {
        if !byte.is_ascii_digit() {
            return (byte == end && at > 0).then(|| (value, &text[at + 1..]));
        }
        value = value * 10 + u64::from(byte - b'0');
    }
    None
}

#[inline]
pub fn number(field: &[u8], radix: u32) -> Option<u64> {
    let digits = field.iter().map(|&byte| char::from(byte).to_digit(radix));
    let append = |value: u64, digit: Option<u32>| {
        value.checked_mul(radix.into())?.checked_add(digit?.into())
    };
    { digits }.try_fold(0, append).filter(|_| !field.is_empty())
}

#[inline]
pub fn count(field: &[u8]) -> Result<u64, String> {
    number(field, 10).ok_or_else(|| format!("expected a count, found {}", quote(field)))
}

pub fn offset(field: &[u8]) -> Result<u64, String> {
    let digits = field.strip_prefix(b"0x").or(field.strip_prefix(b"0X"));
    number(digits.unwrap_or(field), 16)
        .ok_or_else(|| format!("expected a hexadecimal offset, found {}", quote(field)))
}
