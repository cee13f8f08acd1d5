//! Reads fdata. Lines are summed by the text before their counts, so a repeated one is not parsed.

use std::hash::BuildHasher;
use std::io::Read;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::entry::{self, Shape};
use crate::error::{Error, quote};
use crate::lines::{self, Lines};
use crate::profile::{Builder, Counts, Header, Kind, Profile};

/// How many lines ahead of the last one the next is looked for, before it is looked up.
const LOOKAHEAD: usize = 4;
/// How many lines in no known order are looked up at once, so that their cache misses overlap.
const BATCH: usize = 32;
/// After this many stray lines in a row, a file is taken to have an order of its own.
const MOST_STRAYS: usize = 8;
/// The lines of a first file are seldom repeated within it, so this many are taken with no look-up.
const MOST_UNINDEXED: usize = 1 << 16;
const NO_LINE: u32 = u32::MAX;

/// The running sum of fdata files. After an error, its counts are meaningless.
#[derive(Debug, Default)]
pub struct Sum {
    header: Header,
    /// An entry for each line, in their order.
    builder: Builder,
    /// The distinct keys, one after another.
    keys: Vec<u8>,
    lines: Vec<Line>,
    /// Either empty, or with a line for each key.
    index: HashTable<Slot>,
}

/// With the hash at hand the table grows without reading keys.
#[derive(Debug)]
struct Slot {
    hash: u32,
    position: u32,
}

impl Slot {
    fn insert(self, index: &mut HashTable<Self>) {
        index.insert_unique(widen(self.hash), self, |slot| widen(slot.hash));
    }
}

#[inline]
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

    #[inline]
    fn is(&self, key: &[u8], shape: Shape, keys: &[u8]) -> bool {
        self.shape == shape && self.key(keys) == key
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
        self.start_index();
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
                lines.skim(|text| once.take().map(|()| self.add_batch(text, latest, kind)));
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

    /// Adds the first lines of `text`, up to one that is no valid entry. Returns their number and the text after them.
    fn add_batch<'a>(
        &mut self,
        text: &'a [u8],
        latest: &mut u32,
        kind: Option<Kind>,
    ) -> (usize, &'a [u8]) {
        // Each step has its own loop, so that a wrong guess in one does not stall the others.
        let (mut ends, mut whole) = ([0; BATCH], 0);
        for (end, at) in ends.iter_mut().zip(memchr::memchr_iter(b'\n', text)) {
            (*end, whole) = (at + 1, whole + 1);
        }
        let mut batch = [(&text[..0], Shape::Branch, Counts::default(), 0); BATCH];
        let (mut length, mut start) = (0, 0);
        for (parsed, &end) in batch.iter_mut().zip(&ends[..whole]) {
            let line = text[std::mem::replace(&mut start, end)..end - 1].trim_ascii_end();
            let is_settled = |&shape: &Shape| kind.is_some() || shape == Shape::Access;
            let Some(shape) = Shape::of(line, kind).filter(is_settled) else {
                break;
            };
            let Ok((key, counts)) = entry::split(line, shape) else {
                break;
            };
            (*parsed, length) = ((key, shape, counts, 0), length + 1);
        }
        let batch = &mut batch[..length];
        batch
            .iter_mut()
            .for_each(|parsed| parsed.3 = hash(parsed.0));
        let mut positions = [NO_LINE; BATCH];
        for (position, &(.., hash)) in positions.iter_mut().zip(&*batch) {
            let slot = self.index.find(widen(hash), |slot| slot.hash == hash);
            *position = slot.map_or(NO_LINE, |slot| slot.position);
        }
        // Brings every key into the cache before the first is compared.
        for line in positions
            .iter()
            .filter_map(|&at| self.lines.get(at as usize))
        {
            let key = line.key(&self.keys);
            std::hint::black_box((key.first().copied(), key.last().copied()));
        }
        let mut count = 0;
        for (&position, &(key, shape, counts, _)) in positions.iter().zip(&*batch) {
            let line = self.lines.get(position as usize);
            let known = line.is_some_and(|line| line.is(key, shape, &self.keys));
            let Some(position) = known
                .then_some(position)
                .or_else(|| self.find(key, shape).ok())
            else {
                break;
            };
            self.lines[position as usize].counts += counts;
            (*latest, count) = (position, count + 1);
        }
        (count, &text[ends[..count].last().map_or(0, |&end| end)..])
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

    /// The position of a line with `key`, which is added if none is found.
    fn find(&mut self, key: &[u8], shape: Shape) -> Result<u32, String> {
        if self.lines.len() == MOST_UNINDEXED {
            self.start_index();
        }
        let hash = (!self.index.is_empty()).then(|| hash(key));
        if let Some(position) = hash.and_then(|hash| self.look_up(key, shape, hash)) {
            return Ok(position);
        }
        let position = u32::try_from(self.lines.len())
            .ok()
            .filter(|&at| at != NO_LINE);
        let position = position.ok_or("there are too many distinct lines")?;
        entry::declare(key, shape, &mut self.builder)?;
        self.lines.push(Line {
            key_start: self.keys.len(),
            key_length: key.len() as u32,
            next: NO_LINE,
            shape,
            counts: Counts::default(),
        });
        self.keys.extend_from_slice(key);
        if let Some(hash) = hash {
            Slot { hash, position }.insert(&mut self.index);
        }
        Ok(position)
    }

    #[inline]
    fn look_up(&self, key: &[u8], shape: Shape, hash: u32) -> Option<u32> {
        let is_same = |slot: &Slot| {
            slot.hash == hash && self.lines[slot.position as usize].is(key, shape, &self.keys)
        };
        Some(self.index.find(widen(hash), is_same)?.position)
    }

    /// Indexes the lines so far. Of those with equal keys one is found, and `finish` sums them all.
    fn start_index(&mut self) {
        if !self.index.is_empty() {
            return;
        }
        self.index = HashTable::with_capacity(self.lines.len() * 5 / 4);
        for (position, line) in (0..).zip(&self.lines) {
            let key = line.key(&self.keys);
            let hash = hash(key);
            if self.look_up(key, line.shape, hash).is_none() {
                Slot { hash, position }.insert(&mut self.index);
            }
        }
    }

    pub fn finish(self) -> Profile {
        drop((self.keys, self.index));
        let mut builder = self.builder;
        for shape in [Shape::Branch, Shape::Sample, Shape::Access] {
            let lines = self.lines.iter().filter(|line| line.shape == shape);
            builder.set_counts(shape, lines.map(|line| line.counts));
        }
        drop(self.lines);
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
