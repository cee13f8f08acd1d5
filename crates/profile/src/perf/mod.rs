//! Reads perf.data, as `linux/perf_event.h` and perf's `perf.data-file-format.txt` describe it.

mod event;
mod inflate;
mod metadata;
mod records;
mod sideband;
pub(crate) mod spe;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub use event::{BranchEntry, Event, Sample};
pub use metadata::Metadata;
pub(crate) use metadata::Trace;
pub use records::{Chunk, Cut, Record, Records};
pub(crate) use sideband::{Change, Mapping};

use crate::cursor::Cursor;
use crate::error::PerfError;

/// The `PERF_RECORD_*` types that matter here.
pub(crate) mod kind {
    pub const MMAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const COMM: u32 = 3;
    pub const FORK: u32 = 7;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    pub const ITRACE_START: u32 = 12;
    pub const LOST_SAMPLES: u32 = 13;
    pub const SWITCH: u32 = 14;
    pub const SWITCH_CPU_WIDE: u32 = 15;
    pub const HEADER_ATTR: u32 = 64;
    pub const HEADER_TRACING_DATA: u32 = 66;
    pub const HEADER_BUILD_ID: u32 = 67;
    pub const FINISHED_ROUND: u32 = 68;
    pub const AUXTRACE_INFO: u32 = 70;
    pub const AUXTRACE: u32 = 71;
    pub const EVENT_UPDATE: u32 = 78;
    pub const TIME_CONV: u32 = 79;
    pub const HEADER_FEATURE: u32 = 80;
    pub const COMPRESSED: u32 = 81;
    pub const COMPRESSED2: u32 = 83;
}

const PIPE_HEADER: u64 = 16;
const FILE_HEADER: u64 = 104;
/// The most that is held in memory of what stands before and after the records.
const LARGEST_SECTION: u64 = 1 << 28;

/// The header of a recording that was written to a file, not to a pipe.
struct FileHeader {
    attribute_size: u64,
    attributes: (u64, u64),
    data_start: u64,
    /// `None` if perf did not live to write it.
    data_size: Option<u64>,
    features: u64,
}

/// Fetches `size` bytes at an offset of the recording, if it has them.
type Fetch<'a> = dyn Fn(u64, u64) -> Option<Vec<u8>> + 'a;

impl FileHeader {
    /// Reads the header. That of a pipe holds nothing.
    fn read(mut input: impl Read) -> Result<Option<Self>, PerfError> {
        let mut bytes = Vec::new();
        input.by_ref().take(PIPE_HEADER).read_to_end(&mut bytes)?;
        match bytes
            .strip_prefix(b"PERFILE2")
            .and_then(|rest| Cursor(rest).u64())
        {
            Some(PIPE_HEADER) => return Ok(None),
            Some(FILE_HEADER..) => {}
            _ => return Err(PerfError::Header),
        }
        bytes.clear();
        input
            .take(FILE_HEADER - PIPE_HEADER)
            .read_to_end(&mut bytes)?;
        let mut fields = Cursor(&bytes);
        let mut parse = || {
            Some(Self {
                attribute_size: fields.u64()?,
                attributes: (fields.u64()?, fields.u64()?),
                data_start: fields.u64().filter(|&start| start >= FILE_HEADER)?,
                data_size: Some(fields.u64()?).filter(|&size| size > 0),
                features: fields.bytes(16).and(fields.u64())?,
            })
        };
        parse().map(Some).ok_or(PerfError::Header)
    }

    fn read_events(&self, fetch: &Fetch) -> Option<Metadata> {
        let mut metadata = Metadata::default();
        let attributes = fetch(self.attributes.0, self.attributes.1)?;
        let size = usize::try_from(self.attribute_size)
            .ok()
            .filter(|&size| size >= 80)?;
        let mut id_bytes = 0u64;
        for entry in attributes.chunks_exact(size) {
            let (attribute, ids) = entry.split_at(size - 16);
            let mut ids = Cursor(ids);
            let (offset, size) = (ids.u64()?, ids.u64()?);
            id_bytes = id_bytes
                .checked_add(size)
                .filter(|&total| total <= LARGEST_SECTION)?;
            metadata.add_event(attribute, &fetch(offset, size)?)?;
        }
        Some(metadata)
    }

    /// Features follow the records, so a recording that was cut short has none.
    fn read_features(&self, fetch: &Fetch, metadata: &mut Metadata) -> Option<()> {
        let table = self.data_start.checked_add(self.data_size?)?;
        let table = fetch(table, u64::from(self.features.count_ones()) * 16)?;
        let mut table = Cursor(&table);
        for feature in (0..64).filter(|bit| self.features >> bit & 1 != 0) {
            let (offset, size) = (table.u64()?, table.u64()?);
            if Metadata::wants_feature(feature) {
                metadata.add_feature(feature, &fetch(offset, size)?);
            }
        }
        Some(())
    }
}

/// A recording in a file or a `--threads` directory, which can be read more than once.
pub struct Recording {
    path: PathBuf,
    header: Option<FileHeader>,
    thread_files: Vec<PathBuf>,
    lacks_features: bool,
}

impl Recording {
    pub fn open(path: &Path) -> Result<(Self, Metadata), PerfError> {
        let path = if path.is_dir() {
            path.join("data")
        } else {
            path.to_owned()
        };
        let file = File::open(&path)?;
        let length = file.metadata()?.len();
        let fetch = |offset: u64, size: u64| {
            let is_inside = offset.checked_add(size)? <= length && size <= LARGEST_SECTION;
            let mut bytes = vec![0; is_inside.then_some(size)? as usize];
            file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
        };
        let header = FileHeader::read(&file)?;
        let mut recording = Self {
            path,
            header,
            thread_files: Vec::new(),
            lacks_features: false,
        };
        let Some(header) = &recording.header else {
            return Ok((recording, Metadata::default()));
        };
        let mut metadata = header.read_events(&fetch).ok_or(PerfError::Header)?;
        recording.lacks_features = header.read_features(&fetch, &mut metadata).is_none();
        if header.features >> metadata::DIRECTORY_FORMAT & 1 != 0 {
            let files = (0..).map(|index| recording.path.with_file_name(format!("data.{index}")));
            recording.thread_files = files.take_while(|file| file.is_file()).collect();
        }
        Ok((recording, metadata))
    }

    /// Starts a pass over the records.
    pub fn records(&self) -> Result<Records, PerfError> {
        let start = self
            .header
            .as_ref()
            .map_or(PIPE_HEADER, |header| header.data_start);
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(start.min(i64::MAX as u64)))
            .map_err(|_| PerfError::Header)?;
        let mut records = Records::new(Box::new(file), self.header.as_ref());
        records.append(&self.thread_files, self.lacks_features);
        Ok(records)
    }
}

/// A recording that can be read once only, and so yields its build ids last.
pub struct Stream {
    header: Option<FileHeader>,
    pub records: Records,
}

impl Stream {
    pub fn open(mut input: Box<dyn Read + Send>) -> Result<(Self, Metadata), PerfError> {
        let header = FileHeader::read(&mut input)?;
        let mut metadata = Metadata::default();
        if let Some(header) = &header {
            if header.features >> metadata::DIRECTORY_FORMAT & 1 != 0 {
                return Err(PerfError::PartOfDirectory);
            }
            let fetch = hold(&mut input, FILE_HEADER, header.data_start - FILE_HEADER)?;
            metadata = header.read_events(&fetch).ok_or(PerfError::Header)?;
        }
        let records = Records::new(input, header.as_ref());
        Ok((Self { header, records }, metadata))
    }

    /// Reads what follows the records, and tells whether the recording was cut short.
    pub fn finish(self, metadata: &mut Metadata) -> Result<Option<Cut>, PerfError> {
        let mut records = self.records;
        if let Some(header) = self.header {
            let end = header
                .data_start
                .saturating_add(header.data_size.unwrap_or(0));
            let fetch = hold(records.rest(), end, LARGEST_SECTION)?;
            records.append(&[], header.read_features(&fetch, metadata).is_none());
        }
        Ok(records.cut())
    }
}

/// Reads up to `size` bytes that stand at offset `start`, to fetch from.
fn hold(input: impl Read, start: u64, size: u64) -> Result<Box<Fetch<'static>>, PerfError> {
    let mut held = Vec::new();
    input
        .take(size.min(LARGEST_SECTION))
        .read_to_end(&mut held)?;
    Ok(Box::new(move |offset, size| match size {
        0 => Some(Vec::new()),
        _ => Some(
            Cursor::at(&held, offset.checked_sub(start)?)?
                .bytes(size)?
                .to_vec(),
        ),
    }))
}
