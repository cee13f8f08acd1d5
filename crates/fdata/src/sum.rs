//! Reads fdata. Lines are summed by the text before their counts, so a repeated one is not parsed.

use std::hash::BuildHasher;
use std::io::Read;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::FxBuildHasher;

use crate::entry::{self, Place, Shape, parse_place};
use crate::error::{Error, quote};
use crate::lines::{self, Lines};
use crate::profile::{Builder, Counts, Header, Kind, Profile};

/// How many lines ahead of the last one the next is looked for, before it is looked up.
const LOOKAHEAD: usize = 4;
/// How many lines in no known order are looked up at once, so that their cache misses overlap.
const BATCH: usize = 32;
/// After this many stray lines in a row, a file is taken to have an order of its own.
const MOST_STRAYS: usize = 8;
const NO_LINE: u32 = u32::MAX;

/// The running sum of fdata files. After an error, its counts are meaningless.
#[derive(Debug, Default)]
pub struct Sum {
    header: Header,
    builder: Builder,
    /// The distinct keys, one after another.
    keys: Vec<u8>,
    lines: Vec<Line>,
    /// What each line's key says.
    places: Vec<Place>,
    index: HashTable<Slot>,
}

/// With the hash at hand the table grows without reading keys, and a key is fetched beside its line.
#[derive(Debug)]
struct Slot {
    hash: u32,
    position: u32,
    key_start: usize,
}

impl Slot {
    #[inline]
    fn is(&self, key: &[u8], shape: Shape, keys: &[u8], lines: &[Line]) -> bool {
        let line = &lines[self.position as usize];
        (line.key_length as usize, line.shape) == (key.len(), shape)
            && keys[self.key_start..].starts_with(key)
    }
}

fn hash(key: &[u8]) -> u32 {
    FxBuildHasher.hash_one(key) as u32
}

/// The table wants hash bits at both ends of a word.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[derive(Debug)]
struct Line {
    key_start: usize,
    key_length: u32,
    /// Files from one tool list their lines in one order. This is the next line in it.
    next: u32,
    shape: Shape,
    counts: Counts,
}

impl Line {
    #[inline]
    fn key<'a>(&self, keys: &'a [u8]) -> &'a [u8] {
        &keys[self.key_start..][..self.key_length as usize]
    }
}

/// What is known of the file that is being read.
#[derive(Default)]
struct File {
    header: Header,
    /// The position of its latest entry among the lines.
    latest: Option<u32>,
    /// How many entries in a row, up to that one, were known but not next in the known order.
    strays: usize,
}

impl Sum {
    /// Adds one file, and returns that file's own header.
    pub fn read(&mut self, input: impl Read) -> Result<Header, Error> {
        let (mut lines, mut file) = (Lines::new(input), File::default());
        while lines.next(|line| self.add(line, &mut file))? {
            let (Some(latest), kind) = (file.latest.as_mut(), file.header.kind) else {
                continue;
            };
            if file.strays < MOST_STRAYS {
                lines.skim(|text| {
                    let rest = self.add_expected(text, latest, kind)?;
                    file.strays = 0;
                    Some((1, rest))
                });
            } else {
                // Only one batch, so that an order is noticed when it sets in.
                let mut once = Some(());
                lines.skim(|text| once.take().map(|()| self.add_known(text, latest, kind)));
            }
        }
        let mut header = file.header;
        if file.latest.is_some() {
            header.bolted.get_or_insert(false);
        }
        self.header.merge(&header)?;
        Ok(header)
    }

    /// The positions of the lines that are likeliest to follow the one at `position`.
    #[inline]
    fn followers(&self, position: u32) -> impl Iterator<Item = u32> {
        let next = |&at: &u32| Some(self.lines[at as usize].next).filter(|&next| next != NO_LINE);
        std::iter::successors(next(&position), next).take(LOOKAHEAD)
    }

    /// Adds the line that `text` starts with, if it is one of those expected and is spelt as tools
    /// spell it. Returns the text after it.
    #[inline]
    fn add_expected<'a>(
        &mut self,
        text: &'a [u8],
        latest: &mut u32,
        kind: Option<Kind>,
    ) -> Option<&'a [u8]> {
        let (position, rest) = self.followers(*latest).find_map(|position| {
            let key = self.lines[position as usize].key(&self.keys);
            let (start, rest) = text.split_at_checked(key.len())?;
            Some((position, rest.strip_prefix(b" ").filter(|_| start == key)?))
        })?;
        let line = &mut self.lines[position as usize];
        let (mispredicted, rest) = match (line.shape, kind) {
            (Shape::Branch, Some(Kind::Branches)) => lines::leading_count(rest, b' ')?,
            (Shape::Sample, Some(Kind::Basic)) | (Shape::Access, _) => (0, rest),
            _ => return None,
        };
        let (taken, rest) = lines::leading_count(rest, b'\n')?;
        line.counts += Counts {
            taken,
            mispredicted,
        };
        *latest = position;
        Some(rest)
    }

    /// Adds the first lines of `text`, up to one that is new. Returns their number and the text after them.
    fn add_known<'a>(
        &mut self,
        text: &'a [u8],
        latest: &mut u32,
        kind: Option<Kind>,
    ) -> (usize, &'a [u8]) {
        let (mut batch, mut start) = (Vec::with_capacity(BATCH), 0);
        let parse = |end: usize| {
            let line = text[std::mem::replace(&mut start, end + 1)..end].trim_ascii_end();
            let shape =
                Shape::of(line, kind).filter(|&shape| kind.is_some() || shape == Shape::Access)?;
            let (key, counts) = entry::split(line, shape).ok()?;
            Some((key, shape, counts, hash(key), end + 1))
        };
        batch.extend(
            memchr::memchr_iter(b'\n', text)
                .take(BATCH)
                .map_while(parse),
        );
        let mut slots = [None; BATCH];
        for (slot, &(.., hash, _)) in slots.iter_mut().zip(&batch) {
            *slot = self.index.find(widen(hash), |slot| slot.hash == hash);
        }
        // Brings every key into the cache before the first is compared.
        for slot in slots.iter().flatten() {
            let line = &self.lines[slot.position as usize];
            let key = &self.keys[slot.key_start..][..line.key_length as usize];
            std::hint::black_box((key.first().copied(), key.last().copied()));
        }
        let (mut count, mut rest) = (0, text);
        for (slot, (key, shape, counts, _, end)) in slots.into_iter().zip(batch) {
            let Some(slot) = slot.filter(|slot| slot.is(key, shape, &self.keys, &self.lines))
            else {
                break;
            };
            self.lines[slot.position as usize].counts += counts;
            (*latest, count, rest) = (slot.position, count + 1, &text[end..]);
        }
        (count, rest)
    }

    fn add(&mut self, line: &[u8], file: &mut File) -> Result<(), String> {
        let Some(shape) = Shape::of(line, file.header.kind) else {
            return read_header(line, file);
        };
        let (key, counts) = entry::split(line, shape)?;
        if shape == Shape::Branch {
            file.header.kind = Some(Kind::Branches);
        }
        let known = self.lines.len() as u32;
        let position = self.find(key, shape)?;
        self.lines[position as usize].counts += counts;
        if let Some(latest) = file.latest.replace(position) {
            if position == known {
                let after = std::mem::replace(&mut self.lines[latest as usize].next, position);
                self.lines[position as usize].next = after;
            }
            let is_next = self.lines[latest as usize].next == position;
            file.strays = if is_next { 0 } else { file.strays + 1 };
        }
        Ok(())
    }

    /// The position of the line with `key`, which is added if it is new.
    fn find(&mut self, key: &[u8], shape: Shape) -> Result<u32, String> {
        let Self { keys, lines, .. } = self;
        let hash = hash(key);
        let is_same = |slot: &Slot| slot.is(key, shape, keys, lines);
        match self
            .index
            .entry(widen(hash), is_same, |slot| widen(slot.hash))
        {
            Entry::Occupied(entry) => Ok(entry.get().position),
            Entry::Vacant(entry) => {
                let position = u32::try_from(lines.len()).ok().filter(|&at| at != NO_LINE);
                let position = position.ok_or("there are too many distinct lines")?;
                self.places
                    .push(parse_place(key, shape, &mut self.builder)?);
                lines.push(Line {
                    key_start: keys.len(),
                    key_length: key.len() as u32,
                    next: NO_LINE,
                    shape,
                    counts: Counts::default(),
                });
                entry.insert(Slot {
                    hash,
                    position,
                    key_start: keys.len(),
                });
                keys.extend_from_slice(key);
                Ok(position)
            }
        }
    }

    pub fn finish(self) -> Profile {
        drop((self.keys, self.index));
        let mut builder = self.builder;
        for (Line { counts, .. }, place) in self.lines.into_iter().zip(self.places) {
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

/// A header may come again, as in files that were joined, but it cannot change what counts mean.
fn read_header(line: &[u8], file: &mut File) -> Result<(), String> {
    let (text, header) = (String::from_utf8_lossy(line), &mut file.header);
    let mut words = text.split_ascii_whitespace();
    match words.next().filter(|_| !line.contains(&b'\r')) {
        Some("boltedcollection") if file.latest.is_none() || header.bolted.is_some() => {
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
