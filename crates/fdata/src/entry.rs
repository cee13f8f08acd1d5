//! One line of fdata: a key that says where, and then its counts.

use std::borrow::Cow;

use crate::lines;
use crate::profile::{Builder, Counts, Kind, Location};

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Branch(Location, Location),
    Sample(Location),
    Access(Location, Location),
}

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
#[inline]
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

#[inline]
fn split_count(text: &[u8]) -> Result<(&[u8], u64), String> {
    let space = text.iter().rposition(u8::is_ascii_whitespace);
    let (rest, field) = text.split_at(space.map_or(0, |at| at + 1));
    Ok((rest.trim_ascii_end(), lines::count(field)?))
}

pub fn parse_place(mut key: &[u8], shape: Shape, builder: &mut Builder) -> Result<Place, String> {
    let mut location = |no_symbol: u8| {
        let (kind, name, offset) = (field(&mut key), field(&mut key), field(&mut key));
        let is_symbol = match *kind {
            [kind] if !offset.is_empty() && kind.wrapping_sub(no_symbol) < 3 => kind != no_symbol,
            _ => return Err(expectation(shape)),
        };
        let (name, offset) = (builder.name(&name), lines::offset(&offset)?);
        Ok(Location {
            name,
            is_symbol,
            offset,
        })
    };
    let place = match shape {
        Shape::Branch => Place::Branch(location(b'0')?, location(b'0')?),
        Shape::Sample => Place::Sample(location(b'0')?),
        Shape::Access => Place::Access(location(b'3')?, location(b'3')?),
    };
    if key.is_empty() {
        Ok(place)
    } else {
        Err(expectation(shape))
    }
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

/// Takes the next field from `text`, without its escapes.
fn field<'a>(text: &mut &'a [u8]) -> Cow<'a, [u8]> {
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
