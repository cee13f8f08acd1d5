//! BOLT's pre-aggregated text, in which collectors other than perf hand over counts by address.

use std::io::Read;

use crate::error::{Error, quote};
use crate::lines::{self, Lines};
use crate::profile::Counts;

/// An offset into the object with the given build id, or into the main binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<'a> {
    /// Hexadecimal, or `X` for an object that the collector does not know.
    pub object: Option<&'a [u8]>,
    pub offset: u64,
}

/// How control reached the start of a [`Record::Trace`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin<'a> {
    /// `B` and `T`: by a branch at this address.
    Branch(Address<'a>),
    /// `R`: by a return at this address.
    Return(Address<'a>),
    /// `F`: from within the function.
    Internal,
    /// `f`: from outside the function.
    External,
    /// `r`: by a return in another object.
    ExternalReturn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record<'a> {
    /// `E`: the event of the records that follow.
    Event(&'a [u8]),
    /// `S`: basic samples.
    Sample(Address<'a>, u64),
    /// Control reached `start`, and ran straight on to `end` if that is known.
    Trace {
        origin: Origin<'a>,
        start: Address<'a>,
        end: Option<Address<'a>>,
        counts: Counts,
    },
}

/// Calls `visit` with each record of `input`.
pub fn read(input: impl Read, mut visit: impl FnMut(Record<'_>)) -> Result<(), Error> {
    let mut lines = Lines::new(input);
    while lines.next(|line| parse(line).map(&mut visit))? {}
    Ok(())
}

fn parse(line: &[u8]) -> Result<Record<'_>, String> {
    let mut words = [&line[..0]; 6];
    let found = line
        .split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty());
    let count = words
        .iter_mut()
        .zip(found)
        .map(|(slot, word)| *slot = word)
        .count();
    let trace = |origin, start, end, count| {
        Ok(Record::Trace {
            origin,
            start: address(start)?,
            end: Some(address(end)?).filter(|end| end.offset != u64::MAX),
            counts: Counts::taken(lines::count(count)?),
        })
    };
    match words[..count] {
        [b"E", name] => Ok(Record::Event(name)),
        [b"S", at, count] => Ok(Record::Sample(address(at)?, lines::count(count)?)),
        [b"B", from, to, taken, mispredicted] => Ok(Record::Trace {
            origin: branch(from)?,
            start: address(to)?,
            end: None,
            counts: Counts {
                taken: lines::count(taken)?,
                mispredicted: lines::count(mispredicted)?,
            },
        }),
        [b"T", from, start, end, count] => trace(branch(from)?, start, end, count),
        [b"R", from, start, end, count] => trace(Origin::Return(address(from)?), start, end, count),
        [b"F", start, end, count] => trace(Origin::Internal, start, end, count),
        [b"f", start, end, count] => trace(Origin::External, start, end, count),
        [b"r", start, end, count] => trace(Origin::ExternalReturn, start, end, count),
        _ => Err(format!(
            "expected `E EVENT`, `S ADDRESS COUNT`, `B FROM TO COUNT MISPREDICTED`, \
             `T|R FROM TO END COUNT` or `F|f|r START END COUNT`, found {}",
            quote(line)
        )),
    }
}

/// BOLT holds `F`, `f` and `r` as branches from the last three addresses, and reads those so too.
fn branch(field: &[u8]) -> Result<Origin<'_>, String> {
    let from = address(field)?;
    Ok(match !from.offset {
        0 => Origin::Internal,
        1 => Origin::External,
        2 => Origin::ExternalReturn,
        _ => Origin::Branch(from),
    })
}

fn address(field: &[u8]) -> Result<Address<'_>, String> {
    let colon = memchr::memchr(b':', field);
    Ok(Address {
        object: colon.map(|at| &field[..at]).filter(|id| !id.is_empty()),
        offset: lines::offset(&field[colon.map_or(0, |at| at + 1)..])?,
    })
}
