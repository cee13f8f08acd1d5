//! The records that tell what was mapped where, and who ran when.

use super::kind;
use super::metadata::{Metadata, Trace};
use super::records::Record;
use crate::cursor::Cursor;
use crate::error::PerfError;

/// `MMAP_DATA`, `COMM_EXEC`, `FORK_EXEC` or `SWITCH_OUT`, by the kind of record.
const MISC_FLAG: u16 = 1 << 13;
const MISC_BUILD_ID: u16 = 1 << 14;
const PROT_EXEC: u32 = 4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mapping<'a> {
    pub pid: u32,
    pub start: u64,
    pub length: u64,
    /// Into the file. For the kernel, the address of the symbol that ends `path`.
    pub offset: u64,
    pub path: &'a [u8],
    pub inode: u64,
    pub build_id: Option<&'a [u8]>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Change<M> {
    /// Code was mapped.
    Map(M),
    /// A process or a thread began. A new process has the mappings of its `parent`.
    Start {
        pid: u32,
        tid: u32,
        parent: Option<u32>,
    },
    Exec {
        pid: u32,
    },
    /// Reported only for hardware traces, which need not say whose they are.
    Switch {
        cpu: u32,
        pid: u32,
    },
}

impl Metadata {
    /// The change in `record`, and its time.
    pub(crate) fn change<'a>(
        &self,
        record: Record<'a>,
    ) -> Result<Option<(u64, Change<Mapping<'a>>)>, PerfError> {
        let change = self
            .try_change(record)
            .ok_or_else(|| record.too_short("a record of a mapping or a process"))?;
        Ok(change.map(|change| (self.trailer(record).time, change)))
    }

    fn try_change<'a>(&self, record: Record<'a>) -> Option<Option<Change<Mapping<'a>>>> {
        let mut fields = Cursor(record.body);
        let is_flagged = record.misc & MISC_FLAG != 0;
        let follows_cpus = self.trace == Some(Trace::ArmSpe);
        Some(match record.kind {
            _ if record.is_of_guest() => None,
            kind::MMAP | kind::MMAP2 if !is_flagged => mapping(record)?.map(Change::Map),
            kind::COMM if is_flagged => Some(Change::Exec { pid: fields.u32()? }),
            kind::COMM => Some(Change::Start {
                pid: fields.u32()?,
                tid: fields.u32()?,
                parent: None,
            }),
            kind::FORK => {
                let (pid, parent, tid) = (fields.u32()?, fields.u32()?, fields.u32()?);
                // For a process older than the recording, perf makes up a fork and lists the mappings.
                let is_real = !is_flagged && self.trailer(record).time != 0;
                Some(Change::Start {
                    pid,
                    tid,
                    parent: (is_real && pid != parent).then_some(parent),
                })
            }
            kind::ITRACE_START if follows_cpus => Some(Change::Switch {
                cpu: self.trailer(record).cpu,
                pid: fields.u32()?,
            }),
            kind::SWITCH | kind::SWITCH_CPU_WIDE if follows_cpus && !is_flagged => {
                let trailer = self.trailer(record);
                Some(Change::Switch {
                    cpu: trailer.cpu,
                    pid: trailer.pid,
                })
            }
            _ => None,
        })
    }
}

fn mapping(record: Record<'_>) -> Option<Option<Mapping<'_>>> {
    let mut fields = Cursor(record.body);
    let (pid, _tid) = (fields.u32()?, fields.u32()?);
    let (start, length, offset) = (fields.u64()?, fields.u64()?, fields.u64()?);
    let (mut inode, mut build_id) = (0, None);
    if record.kind == kind::MMAP2 {
        let identity = fields.bytes(24)?;
        if record.misc & MISC_BUILD_ID != 0 {
            build_id = Some(identity[4..].get(..identity[0].into())?).filter(|id| !id.is_empty());
        } else {
            inode = Cursor::at(identity, 8)?.u64()?;
        }
        // perf leaves the protection of the kernel's mappings at 0.
        let (protection, _flags) = (fields.u32()?, fields.u32()?);
        if protection != 0 && protection & PROT_EXEC == 0 {
            return Some(None);
        }
    }
    let path = fields.text();
    let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
    Some(Some(Mapping {
        pid,
        start,
        length,
        offset,
        path,
        inode,
        build_id,
    }))
}
