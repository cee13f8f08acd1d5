//! Reads perf.data, as `linux/perf_event.h` and perf's `perf.data-file-format.txt` describe it.

mod event;
mod header;
mod inflate;
mod metadata;
mod records;
mod rounds;
mod sideband;
pub(crate) mod spe;

use std::io::Read;
use std::path::{Path, PathBuf};

pub use event::{BranchEntry, Event, Sample};
pub use metadata::Metadata;
pub(crate) use metadata::Trace;
pub use records::{Chunk, Cut, Record, Records};
pub(crate) use sideband::{Change, Mapping};

use self::header::{FILE_HEADER, Fetch, FileHeader, LARGEST_SECTION, PIPE_HEADER};
use crate::cursor::Cursor;
use crate::error::PerfError;
use crate::watched::WatchedFile;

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

/// The `PERF_RECORD_MISC_*` modes of a CPU that matter here.
mod mode {
    pub const MASK: u16 = 7;
    pub const KERNEL: u16 = 1;
    pub const GUEST_KERNEL: u16 = 4;
    pub const GUEST_USER: u16 = 5;
}

/// The path under which the kernel's own code is mapped.
pub(crate) const KERNEL: &[u8] = b"[kernel.kallsyms]";

/// A recording in a file or a `--threads` directory, which can be read more than once.
pub struct Recording {
    /// Kept open, since a new `perf record` moves it aside and takes its name.
    file: WatchedFile,
    header: Option<FileHeader>,
    thread_files: Vec<WatchedFile>,
    lacks_features: bool,
}

impl Recording {
    pub fn open(path: &Path) -> Result<(Self, Metadata), PerfError> {
        let path = if path.is_dir() {
            path.join("data")
        } else {
            path.to_owned()
        };
        let file = WatchedFile::open(&path)?;
        let opened = Self::read_header(file.clone(), &path);
        // To `read_header`, a section that cannot be read is one that is missing.
        file.check()?;
        opened
    }

    fn read_header(file: WatchedFile, path: &Path) -> Result<(Self, Metadata), PerfError> {
        let length = file.metadata().len();
        let fetch = |offset: u64, size: u64| {
            let is_inside = offset.checked_add(size)? <= length && size <= LARGEST_SECTION;
            let mut bytes = vec![0; is_inside.then_some(size)? as usize];
            file.at(offset).read_exact(&mut bytes).ok().map(|()| bytes)
        };
        let mut recording = Self {
            file: file.clone(),
            header: FileHeader::read(file.clone())?,
            thread_files: Vec::new(),
            lacks_features: false,
        };
        let Some(header) = &recording.header else {
            return Ok((recording, Metadata::default()));
        };
        let mut metadata = header.read_events(&fetch).ok_or(PerfError::Header)?;
        recording.lacks_features = header.read_features(&fetch, &mut metadata).is_none();
        if header.is_of_directory() && path.ends_with("data") {
            recording.thread_files = thread_files(path)?;
        }
        Ok((recording, metadata))
    }

    /// Starts a pass over the records.
    pub fn records(&self) -> Result<Records, PerfError> {
        let start = self
            .header
            .as_ref()
            .map_or(PIPE_HEADER, |header| header.data_start);
        if start > self.file.metadata().len() {
            return Err(PerfError::Header);
        }
        let mut records = Records::new(Box::new(self.file.at(start)), self.header.as_ref());
        records.append(&self.thread_files, self.lacks_features);
        Ok(records)
    }
}

/// The files `data.N` beside `main`, in order. The empty ones may have been deleted.
fn thread_files(main: &Path) -> Result<Vec<WatchedFile>, PerfError> {
    let mut files = Vec::new();
    for entry in std::path::absolute(main)?.with_file_name("").read_dir()? {
        let path = entry?.path();
        let name = path
            .file_name()
            .and_then(|name| name.to_str()?.strip_prefix("data."));
        if let Some(number) = name.and_then(|number| number.parse::<u32>().ok()) {
            files.push((number, path));
        }
    }
    files.sort();
    let open = |(_, path): &(_, PathBuf)| Ok(WatchedFile::open(path)?);
    files.iter().map(open).collect()
}

/// A recording that can be read once only, and so yields its build ids last.
pub(crate) struct Stream {
    header: Option<FileHeader>,
    pub records: Records,
}

impl Stream {
    pub fn open(mut input: Box<dyn Read + Send>) -> Result<(Self, Metadata), PerfError> {
        let header = FileHeader::read(&mut input)?;
        let mut metadata = Metadata::default();
        if let Some(header) = &header {
            if header.is_of_directory() {
                return Err(PerfError::PartOfDirectory);
            }
            if header.has_events_after_records() {
                return Err(PerfError::EventsLast);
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
