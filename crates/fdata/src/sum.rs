//! Reads fdata. Lines are summed by the text before their counts, so a repeated one is not parsed.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::io::Read;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::FxBuildHasher;

use crate::error::{Error, quote};
use crate::lines;
use crate::profile::{Builder, Counts, Header, Kind, Location, Profile};

/// The running sum of fdata files. After an error, its counts are meaningless.
#[derive(Debug, Default)]
pub struct Sum {
    header: Header,
    builder: Builder,
    /// The distinct keys, one after another.
    keys: Vec<u8>,
    lines: Vec<Line>,
    /// Each line's hash and position. With the hash at hand, the table grows without reading keys.
    index: HashTable<(u64, usize)>,
}

#[derive(Debug)]
struct Line {
    key: std::ops::Range<usize>,
    place: Place,
    counts: Counts,
}

#[derive(Clone, Copy, Debug)]
enum Place {
    Branch(Location, Location),
    Sample(Location),
    Access(Location, Location),
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Branch,
    Sample,
    Access,
}

impl Place {
    fn shape(self) -> Shape {
        match self {
            Place::Branch(..) => Shape::Branch,
            Place::Sample(..) => Shape::Sample,
            Place::Access(..) => Shape::Access,
        }
    }
}

impl Sum {
    /// Adds one file, and returns that file's own header.
    pub fn read(&mut self, input: impl Read) -> Result<Header, Error> {
        let mut header = Header::default();
        let mut has_entries = false;
        let mut expected = 0;
        lines::for_each(input, |line| {
            let shape = match line[0] {
                b'0'..=b'2' if header.kind == Some(Kind::Basic) => Shape::Sample,
                b'0'..=b'2' => Shape::Branch,
                b'3'..=b'5' => Shape::Access,
                _ => return read_header(line, &mut header),
            };
            if shape == Shape::Branch {
                header.kind = Some(Kind::Branches);
            }
            has_entries = true;
            let (mut key, taken) = split_count(line)?;
            let mut counts = Counts::taken(taken);
            if shape == Shape::Branch {
                (key, counts.mispredicted) = split_count(key)?;
            }
            let found = self.find(key, shape, expected)?;
            self.lines[found].counts += counts;
            expected = found + 1;
            Ok(())
        })?;
        if has_entries {
            header.bolted.get_or_insert(false);
        }
        self.header.merge(&header)?;
        Ok(header)
    }

    /// Files from one tool list their lines in one order, so the `expected` line is tried first.
    #[inline]
    fn find(&mut self, key: &[u8], shape: Shape, expected: usize) -> Result<usize, String> {
        let Self { keys, lines, .. } = self;
        let is_same = |line: &Line| keys[line.key.clone()] == *key && line.place.shape() == shape;
        if lines.get(expected).is_some_and(is_same) {
            return Ok(expected);
        }
        let hash = FxBuildHasher.hash_one(key);
        match self
            .index
            .entry(hash, |&(_, line)| is_same(&lines[line]), |entry| entry.0)
        {
            Entry::Occupied(entry) => Ok(entry.get().1),
            Entry::Vacant(entry) => {
                lines.push(Line {
                    key: keys.len()..keys.len() + key.len(),
                    place: parse_place(key, shape, &mut self.builder)?,
                    counts: Counts::default(),
                });
                keys.extend_from_slice(key);
                Ok(entry.insert((hash, lines.len() - 1)).get().1)
            }
        }
    }

    pub fn finish(self) -> Profile {
        drop((self.keys, self.index));
        let mut builder = self.builder;
        for Line { place, counts, .. } in self.lines {
            match place {
                Place::Branch(from, to) => builder.branch(from, to, counts),
                Place::Sample(at) => builder.sample(at, counts.taken),
                Place::Access(at, data) => builder.access(at, data, counts.taken),
            }
        }
        let mut profile = builder.finish();
        profile.header = self.header;
        profile
    }
}

fn read_header(line: &[u8], header: &mut Header) -> Result<(), String> {
    let text = String::from_utf8_lossy(line);
    let mut words = text.split_ascii_whitespace();
    match words.next().filter(|_| !line.contains(&b'\r')) {
        Some("boltedcollection") if header.kind != Some(Kind::Branches) => {
            header.bolted = Some(true)
        }
        Some("no_lbr") if header.kind != Some(Kind::Branches) => {
            header.kind = Some(Kind::Basic);
            header.events.extend(words.map(str::to_owned));
        }
        Some("boltedcollection" | "no_lbr") => return Err("a header follows the counts".into()),
        _ => return Err(format!("expected an fdata entry, found {}", quote(line))),
    }
    Ok(())
}

#[inline]
fn split_count(text: &[u8]) -> Result<(&[u8], u64), String> {
    let space = text.iter().rposition(u8::is_ascii_whitespace);
    let (rest, field) = text.split_at(space.map_or(0, |at| at + 1));
    Ok((rest.trim_ascii_end(), lines::count(field)?))
}

fn parse_place(mut key: &[u8], shape: Shape, builder: &mut Builder) -> Result<Place, String> {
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
