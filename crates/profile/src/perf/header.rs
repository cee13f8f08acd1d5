//! The header of a recording, and the sections that it points to.

use std::io::Read;

use super::Metadata;
use crate::cursor::Cursor;
use crate::error::PerfError;

const DIRECTORY_FORMAT: u64 = 24;
pub(super) const PIPE_HEADER: u64 = 16;
pub(super) const FILE_HEADER: u64 = 104;
/// The most that is held in memory of what stands before and after the records.
pub(super) const LARGEST_SECTION: u64 = 1 << 28;

/// The header of a recording that was written to a file, not to a pipe.
pub(super) struct FileHeader {
    attribute_size: u64,
    attributes: (u64, u64),
    pub data_start: u64,
    /// `None` if perf did not live to write it.
    pub data_size: Option<u64>,
    features: u64,
}

/// Fetches `size` bytes at an offset of the recording, if it has them.
pub(super) type Fetch<'a> = dyn Fn(u64, u64) -> Option<Vec<u8>> + 'a;

impl FileHeader {
    /// Reads the header. That of a pipe holds nothing.
    pub fn read(mut input: impl Read) -> Result<Option<Self>, PerfError> {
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

    pub fn is_of_directory(&self) -> bool {
        self.features >> DIRECTORY_FORMAT & 1 != 0
    }

    /// `perf inject` puts them there when it reads a pipe.
    pub fn has_events_after_records(&self) -> bool {
        self.attributes.0 > self.data_start
    }

    pub fn read_events(&self, fetch: &Fetch) -> Option<Metadata> {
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
    pub fn read_features(&self, fetch: &Fetch, metadata: &mut Metadata) -> Option<()> {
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
