//! Cuts a recording into chunks of whole records, in constant memory.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read, Take};

use super::header::FileHeader;
use super::inflate::Inflater;
use super::rounds::Rounds;
use super::{kind, mode};
use crate::cursor::Cursor;
use crate::error::PerfError;
use crate::watched::WatchedFile;

/// Small enough to stay in the second-level cache between the read and the count.
const CHUNK: usize = 1 << 18;
const LARGEST_RECORD: u64 = 1 << 30;

#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub kind: u32,
    pub misc: u16,
    /// What follows the header, with the trace data that some kinds carry behind them.
    pub body: &'a [u8],
    /// Its offset among all records, with compressed ones unpacked.
    pub position: u64,
}

impl Record<'_> {
    /// Whether it is of a virtual machine that the recording machine runs.
    pub(crate) fn is_of_guest(&self) -> bool {
        matches!(
            self.misc & mode::MASK,
            mode::GUEST_KERNEL | mode::GUEST_USER
        )
    }

    pub(super) fn too_short(&self, what: &'static str) -> PerfError {
        PerfError::Record {
            what,
            position: self.position,
        }
    }
}

/// Some whole records.
#[derive(Debug, Default)]
pub struct Chunk {
    buffer: Vec<u8>,
    length: usize,
    position: u64,
}

impl Chunk {
    pub(crate) fn memory(&self) -> usize {
        self.buffer.len()
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let mut rest = Cursor(&self.buffer[..self.length]);
        let mut position = self.position;
        std::iter::from_fn(move || {
            let size = record_size(rest.0)?;
            let mut bytes = Cursor(rest.bytes(size)?);
            let (kind, misc, _size) = (bytes.u32()?, bytes.u16()?, bytes.u16()?);
            position += size;
            Some(Record {
                kind,
                misc,
                body: bytes.0,
                position: position - size,
            })
        })
    }
}

/// The size of the record that `bytes` start with, if they are enough to tell.
#[inline]
fn record_size(bytes: &[u8]) -> Option<u64> {
    let mut fields = Cursor(bytes);
    let (kind, _misc, size) = (fields.u32()?, fields.u16()?, fields.u16()?);
    let trailing = match kind {
        _ if size < 8 => 0,
        kind::AUXTRACE => fields.u64()?,
        kind::HEADER_TRACING_DATA => u64::from(fields.u32()?).next_multiple_of(8),
        _ => 0,
    };
    Some(trailing.saturating_add(size.into()))
}

/// How a recording fell short.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cut {
    /// Bytes of whole records.
    pub used: u64,
    /// Bytes of records that end too soon.
    pub dropped: u64,
    /// The bytes of records that the header promises, if perf lived to write it.
    pub expected: Option<u64>,
}

/// Finds the boundaries of records in a stream of bytes.
#[derive(Default)]
struct Framer {
    partial: Vec<u8>,
    framed: u64,
}

impl Framer {
    /// Fills `chunk`, which is left empty only if `input` has no whole record to give.
    fn fill(&mut self, mut input: impl Read, chunk: &mut Chunk) -> Result<(), PerfError> {
        let buffer = &mut chunk.buffer;
        let mut filled = self.partial.len();
        buffer.resize(buffer.len().max(CHUNK).max(filled), 0);
        buffer[..filled].copy_from_slice(&self.partial);
        let mut whole = 0;
        loop {
            while filled < buffer.len() {
                match input.read(&mut buffer[filled..]) {
                    Ok(0) => break,
                    Ok(added) => filled += added,
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Err(error) => return Err(error.into()),
                }
            }
            while let Some(size) = record_size(&buffer[whole..filled]) {
                let is_possible = (8..=LARGEST_RECORD).contains(&size);
                if !is_possible && whole == 0 {
                    return Err(PerfError::Size {
                        position: self.framed,
                        size,
                    });
                }
                if !is_possible || size > (filled - whole) as u64 {
                    break;
                }
                whole += size as usize;
            }
            if whole > 0 || filled < buffer.len() {
                break;
            }
            // The buffer grows with the bytes that arrive, not with the size that they claim.
            buffer.resize(filled * 2, 0);
        }
        self.partial.clear();
        self.partial.extend_from_slice(&buffer[whole..filled]);
        self.framed += whole as u64;
        chunk.length = whole;
        Ok(())
    }
}

/// One pass over the records of a recording.
pub struct Records {
    input: Take<Box<dyn Read + Send>>,
    later_files: VecDeque<WatchedFile>,
    plain: Framer,
    /// The stream that the compressed records of the current file make up.
    compressed: Option<(Inflater, Framer)>,
    is_at_end: bool,
    position: u64,
    cut: Cut,
    is_incomplete: bool,
    rounds: Rounds,
}

impl Records {
    pub(super) fn new(input: Box<dyn Read + Send>, header: Option<&FileHeader>) -> Self {
        let expected = header.and_then(|header| header.data_size);
        Self {
            input: input.take(expected.unwrap_or(u64::MAX)),
            later_files: VecDeque::new(),
            plain: Framer::default(),
            compressed: None,
            is_at_end: false,
            position: 0,
            cut: Cut {
                expected,
                ..Cut::default()
            },
            is_incomplete: false,
            rounds: Rounds::default(),
        }
    }

    pub(super) fn append(&mut self, files: &[WatchedFile], is_incomplete: bool) {
        self.later_files.extend(files.iter().cloned());
        self.is_incomplete |= is_incomplete;
        self.cut.expected = self.cut.expected.filter(|_| files.is_empty());
    }

    pub(super) fn rest(&mut self) -> impl Read {
        self.input.get_mut()
    }

    pub(crate) fn rounds(&self) -> &Rounds {
        &self.rounds
    }

    /// After the last chunk, tells whether the recording was cut short.
    pub fn cut(&self) -> Option<Cut> {
        (self.is_incomplete || self.cut.dropped > 0).then_some(self.cut)
    }

    /// Replaces the content of `chunk` with the next records. Returns false at the end.
    pub fn next(&mut self, chunk: &mut Chunk) -> Result<bool, PerfError> {
        chunk.length = 0;
        while chunk.length == 0 {
            if let Some((inflater, framer)) = &mut self.compressed {
                framer.fill(inflater, chunk)?;
            }
            if chunk.length > 0 {
                break;
            } else if !self.is_at_end {
                self.next_plain(chunk)?;
            } else if !self.next_file() {
                return Ok(false);
            }
        }
        chunk.position = self.position;
        self.position += chunk.length as u64;
        Ok(true)
    }

    fn next_plain(&mut self, chunk: &mut Chunk) -> Result<(), PerfError> {
        match &self.compressed {
            Some((inflater, framer)) => {
                let held = inflater.window() + framer.partial.len() as u64;
                self.rounds.catch_up(framer.framed, held)
            }
            None => self.rounds.catch_up(0, 0),
        }
        self.plain.fill(&mut self.input, chunk)?;
        self.is_at_end = chunk.length == 0;
        chunk.position = self.position;
        for record in chunk.records() {
            let mut body = Cursor(record.body);
            let packed = match record.kind {
                kind::COMPRESSED => Some(body.0),
                kind::COMPRESSED2 => body.u64().and_then(|size| body.bytes(size)),
                kind::FINISHED_ROUND => {
                    self.rounds.mark();
                    continue;
                }
                _ => continue,
            };
            let (inflater, _) = self.compressed.get_or_insert_default();
            inflater.push(packed.ok_or_else(|| record.too_short("a compressed record"))?);
        }
        if let Some((inflater, _)) = self.compressed.as_mut().filter(|_| self.is_at_end) {
            self.cut.dropped += inflater.close() as u64;
        }
        Ok(())
    }

    fn next_file(&mut self) -> bool {
        let plain = std::mem::take(&mut self.plain);
        let inflated = self
            .compressed
            .take()
            .map_or(0, |(_, framer)| framer.partial.len());
        self.cut.used += plain.framed;
        self.cut.dropped += (plain.partial.len() + inflated) as u64;
        let Some(file) = self.later_files.pop_front() else {
            return false;
        };
        self.input = (Box::new(file) as Box<dyn Read + Send>).take(u64::MAX);
        self.is_at_end = false;
        true
    }
}
