//! Lines and numbers of the text formats, read in constant memory.

use std::io::{ErrorKind, Read};

use crate::error::{Error, quote};

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

const FIRST_BUFFER: usize = 1 << 16;
const LONGEST_LINE: usize = 1 << 24;

/// Calls `visit` with each line that is not blank, trimmed. Its error gets the line's number.
pub fn for_each(
    mut input: impl Read,
    mut visit: impl FnMut(&[u8]) -> Result<(), String>,
) -> Result<(), Error> {
    let mut line = 0;
    let mut accept = |text: &[u8]| {
        line += 1;
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        match text.trim_ascii() {
            [] => Ok(line),
            text => visit(text)
                .map(|()| line)
                .map_err(|cause| match text.contains(&b'\r') {
                    true => "lines end in a carriage return alone; save it with line feeds".into(),
                    false => cause,
                })
                .map_err(|cause| Error::Syntax { line, cause }),
        }
    };
    let mut buffer = vec![0; FIRST_BUFFER];
    let (mut filled, mut lines_done) = (0, 0);
    loop {
        let added = match input.read(&mut buffer[filled..]) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            result => result?,
        };
        if added == 0 {
            return accept(&buffer[..filled]).map(drop);
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &buffer[filled..filled + added]) {
            lines_done = accept(&buffer[start..filled + end])?;
            start = filled + end + 1;
        }
        filled = filled + added - start;
        if start > 0 {
            buffer.copy_within(start..start + filled, 0);
        } else if filled == LONGEST_LINE {
            return Err(Error::Syntax {
                line: lines_done + 1,
                cause: format!("the line is longer than {} MiB", LONGEST_LINE >> 20),
            });
        } else if filled == buffer.len() {
            buffer.resize(filled * 2, 0);
        }
    }
}

fn number(field: &[u8], radix: u32) -> Option<u64> {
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
    number(field.strip_prefix(b"0x").unwrap_or(field), 16)
        .ok_or_else(|| format!("expected a hexadecimal offset, found {}", quote(field)))
}
