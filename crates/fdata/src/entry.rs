//! One line of fdata: a key that says where, and then its counts.

use std::borrow::Cow;

use crate::profile::{Builder, Counts, Kind, Location};
use crate::{digits, lines};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Branch,
    Sample,
    Access,
}

impl Shape {
    /// Of a line that is an entry, in a file of that `kind`.
    #[inline]
    pub fn of(line: &[u8], kind: Option<Kind>) -> Option<Self> {
        match line.first()? {
            b'0'..=b'2' if kind == Some(Kind::Basic) => Some(Shape::Sample),
            b'0'..=b'2' => Some(Shape::Branch),
            b'3'..=b'5' => Some(Shape::Access),
            _ => None,
        }
    }
}

/// The key of a trimmed line, and its counts.
#[inline(always)]
pub fn split(line: &[u8], shape: Shape) -> Result<(&[u8], Counts), String> {
    let (key, taken) = split_count(line)?;
    let (key, mispredicted) = match shape {
        Shape::Branch => split_count(key)?,
        Shape::Sample | Shape::Access => (key, 0),
    };
    Ok((
        key,
        Counts {
            taken,
            mispredicted,
        },
    ))
}

#[inline(always)]
fn split_count(text: &[u8]) -> Result<(&[u8], u64), String> {
    match digits::short_trailing_decimal(text) {
        Some((rest, count)) => Ok((rest.trim_ascii_end(), count)),
        None => split_any_count(text),
    }
}

#[cold]
fn split_any_count(text: &[u8]) -> Result<(&[u8], u64), String> {
    let space = text.iter().rposition(u8::is_ascii_whitespace);
    let (rest, field) = text.split_at(space.map_or(0, |at| at + 1));
    Ok((rest.trim_ascii_end(), lines::count(field)?))
}

/// Adds the entry that `key` names to `builder`, with no counts.
pub fn declare(mut key: &[u8], shape: Shape, builder: &mut Builder) -> Result<(), String> {
    let no_symbol = if shape == Shape::Access { b'3' } else { b'0' };
    let mut location = || {
        let (kind, name, offset) = (field(&mut key), name(&mut key), field(&mut key));
        let is_symbol = match *kind {
            [kind] if !offset.is_empty() && kind.wrapping_sub(no_symbol) < 3 => kind != no_symbol,
            _ => return Err(expectation(shape)),
        };
        let (name, offset) = (builder.name(&name), lines::offset(offset)?);
        Ok(Location {
            name,
            is_symbol,
            offset,
        })
    };
    let first = location()?;
    let second = if shape == Shape::Sample {
        first
    } else {
        location()?
    };
    match shape {
        _ if !key.is_empty() => return Err(expectation(shape)),
        Shape::Branch => builder.branch(first, second, Counts::default()),
        Shape::Sample => builder.sample(first, 0),
        Shape::Access => builder.access(first, second, 0),
    }
    Ok(())
}

fn expectation(shape: Shape) -> String {
    let text = match shape {
        Shape::Branch => {
            "a branch, `1 NAME OFFSET 1 NAME OFFSET MISPREDICTED COUNT`; basic samples need a `no_lbr` line first"
        }
        Shape::Sample => "a basic sample, `1 NAME OFFSET COUNT`, as the file has a `no_lbr` line",
        Shape::Access => "a memory event, `4 NAME OFFSET 4 NAME OFFSET COUNT`",
    };
    format!("expected {text}")
}

/// Takes the next field from `text`, which is short.
#[inline]
fn field<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let end = text.iter().position(|byte| matches!(byte, b' ' | b'\t'));
    let (field, rest) = text.split_at(end.unwrap_or(text.len()));
    *text = rest.trim_ascii_start();
    field
}

/// Takes the next field from `text`, without its escapes.
#[inline]
fn name<'a>(text: &mut &'a [u8]) -> Cow<'a, [u8]> {
    let mut unescaped = Vec::new();
    loop {
        let end = memchr::memchr3(b' ', b'\t', b'\\', text).unwrap_or(text.len());
        let (plain, rest) = text.split_at(end);
        if let [b'\\', escaped, rest @ ..] = rest {
            unescaped.extend_from_slice(plain);
            unescaped.push(*escaped);
            *text = rest;
            continue;
        }
        *text = rest.trim_ascii_start();
        if unescaped.is_empty() {
            return plain.into();
        }
        unescaped.extend_from_slice(plain);
        return unescaped.into();
    }
}
