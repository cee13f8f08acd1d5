//! The file format of every pack: named sections, each an array of little-endian rows.
//!
//! Rows have no alignment, so they are read in place wherever the bytes lie. Sections start at
//! multiples of a cache line, which only makes them quicker to read.

use std::collections::HashMap;

pub use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::reach::{self, Reach, ReachPool};

const MAGIC: [u8; 8] = *b"exegete2";
const CACHE_LINE: usize = 64;
const NAME_BYTES: usize = 24;

/// A type that a section can hold.
pub trait Row: FromBytes + IntoBytes + Immutable + KnownLayout + Unaligned + Copy {}
impl<T: FromBytes + IntoBytes + Immutable + KnownLayout + Unaligned + Copy> Row for T {}

/// Declares structs that are [`Row`]s. Their fields must be rows too.
#[macro_export]
macro_rules! rows {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[derive(zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::Immutable)]
        #[derive(zerocopy::KnownLayout, zerocopy::Unaligned)]
        #[repr(C)]
        $item
    )*};
}

/// Why bytes are not a pack, or facts do not fit in one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PackError {
    /// The bytes do not start as a pack does.
    #[error("not a pack of this version of exegete")]
    NotAPack,
    /// A section is absent, cut short, or not a whole number of rows.
    #[error("the pack's section `{0}` is missing or damaged")]
    Section(String),
    /// A table has outgrown its indices.
    #[error("a table is too large for the pack format")]
    TooLarge,
}

rows! {
    struct Header {
        magic: [u8; 8],
        sections: U32,
    }

    struct Entry {
        name: [u8; NAME_BYTES],
        offset: U32,
        len: U32,
    }

    /// Up to 1,023 consecutive rows of some section, or bytes of a string.
    pub struct Span(U32);
}

impl Span {
    const LEN_BITS: u32 = 10;

    /// The span of `len` rows from `start`.
    pub fn new(start: usize, len: usize) -> Result<Self, PackError> {
        if start >> (32 - Self::LEN_BITS) != 0 || len >> Self::LEN_BITS != 0 {
            return Err(PackError::TooLarge);
        }
        Ok(Self(U32::new((start << Self::LEN_BITS | len) as u32)))
    }

    /// The index of its first row.
    #[inline]
    pub fn start(self) -> usize {
        (self.0.get() >> Self::LEN_BITS) as usize
    }

    /// The number of rows.
    #[inline]
    pub fn len(self) -> usize {
        self.0.get() as usize & ((1 << Self::LEN_BITS) - 1)
    }

    /// Whether it has no rows.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Its rows; none if it lies outside `rows`.
    #[inline]
    pub fn of<T>(self, rows: &[T]) -> &[T] {
        rows.get(self.start()..self.start() + self.len())
            .unwrap_or_default()
    }

    /// Its text; empty if it is not text within `strings`.
    pub fn text(self, strings: &[u8]) -> &str {
        str::from_utf8(self.of(strings)).unwrap_or_default()
    }
}

fn padded(name: &str) -> Result<[u8; NAME_BYTES], PackError> {
    let mut bytes = [0; NAME_BYTES];
    let start = bytes.get_mut(..name.len()).ok_or(PackError::TooLarge)?;
    start.copy_from_slice(name.as_bytes());
    Ok(bytes)
}

/// The sections of a pack.
#[derive(Clone, Copy)]
pub struct Container<'a> {
    bytes: &'a [u8],
    entries: &'a [Entry],
}

impl<'a> Container<'a> {
    /// Reads the list of sections, and nothing else.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, PackError> {
        let (header, rest) = Header::ref_from_prefix(bytes).map_err(|_| PackError::NotAPack)?;
        let count = header.sections.get() as usize;
        match <[Entry]>::ref_from_prefix_with_elems(rest, count) {
            Ok((entries, _)) if header.magic == MAGIC => Ok(Self { bytes, entries }),
            _ => Err(PackError::NotAPack),
        }
    }

    /// The rows of the section with this name.
    pub fn section<T: Row>(&self, name: &str) -> Result<&'a [T], PackError> {
        self.read(name, |rest, len| {
            <[T]>::ref_from_bytes(rest.get(..len)?).ok()
        })
    }

    /// The section with this name, which [`ContainerWriter::reach`] added.
    pub fn reach<T: Row>(&self, name: &str) -> Result<Reach<'a, T>, PackError> {
        self.read(name, |rest, _| rest.first_chunk().map(Reach::new))
    }

    /// What `view` makes of the bytes from the start of a section on, given the section's length.
    fn read<T>(
        &self,
        name: &str,
        view: impl FnOnce(&'a [u8], usize) -> Option<T>,
    ) -> Result<T, PackError> {
        let wanted = padded(name)?;
        let entry = self.entries.iter().find(|entry| entry.name == wanted);
        entry
            .and_then(|entry| {
                let rest = self.bytes.get(entry.offset.get() as usize..)?;
                view(rest, entry.len.get() as usize)
            })
            .ok_or_else(|| PackError::Section(name.to_owned()))
    }

    /// The first row of the section with this name.
    pub fn single<T: Row>(&self, name: &str) -> Result<&'a T, PackError> {
        let first = self.section(name)?.first();
        first.ok_or_else(|| PackError::Section(name.to_owned()))
    }
}

/// Builds a [`Container`].
#[derive(Debug, Default)]
pub struct ContainerWriter {
    /// They come first, so that their views run on into the others and not into padding.
    reaches: Vec<(String, Vec<u8>)>,
    sections: Vec<(String, Vec<u8>)>,
}

impl ContainerWriter {
    /// Adds a section. Its name has at most 24 bytes.
    pub fn section<T: Row>(&mut self, name: &str, rows: &[T]) {
        self.sections
            .push((name.to_owned(), rows.as_bytes().to_vec()));
    }

    /// Adds a section that is read as a [`Reach`].
    pub fn reach<T: Row>(&mut self, name: &str, rows: &ReachPool<T>) {
        self.reaches.push((name.to_owned(), rows.bytes().to_vec()));
    }

    /// The bytes of the pack.
    pub fn finish(self) -> Result<Vec<u8>, PackError> {
        let narrow = |n: usize| {
            u32::try_from(n)
                .map(U32::new)
                .map_err(|_| PackError::TooLarge)
        };
        let count = self.reaches.len() + self.sections.len();
        let header = Header {
            magic: MAGIC,
            sections: narrow(count)?,
        };
        let mut index = header.as_bytes().to_vec();
        let mut bytes = vec![0; index.len() + count * size_of::<Entry>()];
        let mut least = 0;
        for (position, (name, rows)) in self.reaches.iter().chain(&self.sections).enumerate() {
            bytes.resize(bytes.len().next_multiple_of(CACHE_LINE), 0);
            if position < self.reaches.len() {
                if rows.len() > reach::BYTES {
                    return Err(PackError::TooLarge);
                }
                least = bytes.len() + reach::VIEW;
            }
            let entry = Entry {
                name: padded(name)?,
                offset: narrow(bytes.len())?,
                len: narrow(rows.len())?,
            };
            index.extend(entry.as_bytes());
            bytes.extend(rows);
        }
        bytes[..index.len()].copy_from_slice(&index);
        bytes.resize(bytes.len().max(least), 0);
        Ok(bytes)
    }
}

/// A section under construction, in which equal runs of rows are stored once.
#[derive(Debug, Default)]
pub struct Pool<T> {
    rows: Vec<T>,
    starts: HashMap<Vec<u8>, usize>,
    /// The start of the run at the end.
    last: usize,
}

impl<T: Row> Pool<T> {
    /// The index at which `rows` start, adding them if they are new.
    pub fn place(&mut self, rows: &[T]) -> usize {
        if let Some(&start) = self.starts.get(rows.as_bytes()) {
            return start;
        }
        // Sorted names often go on from the one before.
        if !rows
            .as_bytes()
            .starts_with(self.rows[self.last..].as_bytes())
        {
            self.last = self.rows.len();
        }
        self.rows.truncate(self.last);
        self.rows.extend(rows);
        self.starts.insert(rows.as_bytes().to_vec(), self.last);
        self.last
    }

    /// The span of `rows`, adding them if they are new.
    pub fn add(&mut self, rows: &[T]) -> Result<Span, PackError> {
        Span::new(self.place(rows), rows.len())
    }

    /// All the rows so far.
    pub fn rows(&self) -> &[T] {
        &self.rows
    }
}

impl Pool<u8> {
    /// The span of `text`, adding it if it is new.
    pub fn text(&mut self, text: &str) -> Result<Span, PackError> {
        self.add(text.as_bytes())
    }
}

/// An index as a 16-bit row.
pub fn index16(index: usize) -> Result<U16, PackError> {
    u16::try_from(index)
        .map(U16::new)
        .map_err(|_| PackError::TooLarge)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Vec<u8> {
        let mut writer = ContainerWriter::default();
        writer.section("odd", b"abc");
        writer.section("numbers", &[U32::new(7), U32::new(1 << 31)]);
        writer.finish().unwrap()
    }

    #[test]
    fn sections_read_back_at_any_alignment() {
        let bytes = sample();
        let container = Container::parse(&bytes).unwrap();
        assert_eq!(container.section::<u8>("odd").unwrap(), b"abc");
        assert_eq!(container.section::<U32>("numbers").unwrap(), [7, 1 << 31]);
        assert_eq!(
            container.section::<U16>("odd"),
            Err(PackError::Section("odd".into()))
        );
    }

    #[test]
    fn a_cut_pack_is_refused() {
        let bytes = sample();
        for len in 0..bytes.len() {
            let last = Container::parse(&bytes[..len]).and_then(|c| c.section::<U32>("numbers"));
            assert!(last.is_err(), "{len} bytes");
        }
    }

    #[test]
    fn a_pool_stores_equal_runs_once_and_continues_the_last() {
        let mut pool = Pool::default();
        let spans = ["add", "sub", "subq", "", "add"].map(|text| pool.text(text).unwrap());
        assert_eq!(pool.rows(), b"addsubq");
        assert_eq!(
            spans.map(|span| span.text(pool.rows())),
            ["add", "sub", "subq", "", "add"]
        );
    }
}
