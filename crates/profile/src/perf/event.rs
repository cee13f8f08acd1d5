//! An event's attributes, and the layout that they give to its samples.

use crate::cursor::Cursor;

const IP: u64 = 1 << 0;
const TID: u64 = 1 << 1;
const TIME: u64 = 1 << 2;
const ADDR: u64 = 1 << 3;
const READ: u64 = 1 << 4;
const CALLCHAIN: u64 = 1 << 5;
const ID: u64 = 1 << 6;
const CPU: u64 = 1 << 7;
const PERIOD: u64 = 1 << 8;
const STREAM_ID: u64 = 1 << 9;
const RAW: u64 = 1 << 10;
const BRANCH_STACK: u64 = 1 << 11;
const IDENTIFIER: u64 = 1 << 16;

const BRANCH_ANY: u64 = 1 << 3;
const BRANCH_CALL_STACK: u64 = 1 << 11;
const BRANCH_HW_INDEX: u64 = 1 << 17;
const BRANCH_IN_TRANSACTION: u64 = 1 << 8;
/// Calls, returns, indirect calls, aborts, conditional branches, indirect jumps, direct calls.
const BRANCH_OF_ONE_TYPE: u64 = 0b11_0100_1111_0000;

const EXCLUDE_USER: u64 = 1 << 4;
const EXCLUDE_KERNEL: u64 = 1 << 5;
const SAMPLE_ID_ALL: u64 = 1 << 18;

#[derive(Clone, Debug)]
pub struct Event {
    /// As perf gives it, or as it follows from the attributes if perf did not.
    pub name: String,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    branch_type: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Sample<'a> {
    /// A position in [`super::Metadata::events`].
    pub event: usize,
    pub pid: u32,
    pub time: u64,
    pub ip: u64,
    /// The address of the data, for a memory event.
    pub address: Option<u64>,
    branches: &'a [[u8; 24]],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BranchEntry {
    pub from: u64,
    pub to: u64,
    pub is_mispredicted: bool,
    /// The core took it only while it speculated, so the program never did. AMD records these.
    pub is_on_wrong_path: bool,
}

impl Sample<'_> {
    /// The newest first.
    pub fn branches(&self) -> impl ExactSizeIterator<Item = BranchEntry> + Clone {
        self.branches.iter().map(|entry| {
            let word = |index: usize| u64::from_le_bytes(entry.as_chunks().0[index]);
            BranchEntry {
                from: word(0),
                to: word(1),
                is_mispredicted: word(2) & 1 != 0,
                is_on_wrong_path: word(2) >> 24 & 3 == 1,
            }
        })
    }
}

/// What the kernel appends to records other than samples.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Trailer {
    pub pid: u32,
    pub time: u64,
    pub cpu: u32,
}

impl Event {
    pub(super) fn parse(attribute: &[u8]) -> Option<Self> {
        let word = |offset| Cursor::at(attribute, offset)?.u64();
        let flags = word(40)?;
        Some(Self {
            name: default_name(Cursor(attribute).u32()?, word(8)?, flags),
            sample_type: word(24)?,
            read_format: word(32)?,
            flags,
            branch_type: word(72).unwrap_or(0),
        })
    }

    fn has(&self, field: u64) -> bool {
        self.sample_type & field != 0
    }

    fn size_of(&self, fields: u64) -> u64 {
        u64::from((self.sample_type & fields).count_ones()) * 8
    }

    /// With `--call-graph lbr`, the stack holds the open calls, and not the latest branches.
    pub(crate) fn has_branch_history(&self) -> bool {
        self.has(BRANCH_STACK) && self.branch_type & BRANCH_CALL_STACK == 0
    }

    /// If the stack leaves some types of branch out, the code between two entries is not straight.
    pub(crate) fn records_every_branch(&self) -> bool {
        let has = |types| self.branch_type & types != 0;
        (has(BRANCH_ANY) || !has(BRANCH_OF_ONE_TYPE)) && !has(BRANCH_IN_TRANSACTION)
    }

    pub(crate) fn is_memory_load(&self) -> bool {
        let name = self.name.to_ascii_lowercase();
        self.has(ADDR) && (name.contains("mem-loads") || name.contains("load_latency"))
    }

    pub(super) fn has_times(&self) -> bool {
        self.has(TIME) && self.flags & SAMPLE_ID_ALL != 0
    }

    /// All events of a recording keep their ids at one place, so any of them can read another's.
    pub(super) fn sample_id(&self, body: &[u8]) -> Option<u64> {
        let offset = if self.has(IDENTIFIER) {
            0
        } else {
            self.size_of(IP | TID | TIME | ADDR)
        };
        Cursor::at(body, offset)
            .filter(|_| self.has(IDENTIFIER | ID))?
            .u64()
    }

    pub(super) fn trailer_id(&self, body: &[u8]) -> Option<u64> {
        let back = if self.has(IDENTIFIER) {
            8
        } else {
            self.size_of(ID | STREAM_ID | CPU)
        };
        Cursor::at(body, (body.len() as u64).checked_sub(back)?)
            .filter(|_| self.has(IDENTIFIER | ID))?
            .u64()
    }

    fn field(&self, fields: &mut Cursor, field: u64) -> Option<u64> {
        if self.has(field) {
            fields.u64()
        } else {
            Some(0)
        }
    }

    pub(super) fn trailer(&self, body: &[u8]) -> Option<Trailer> {
        let size = self.size_of(TID | TIME | ID | STREAM_ID | CPU | IDENTIFIER);
        let start = (body.len() as u64).checked_sub(size)?;
        let fields = &mut Cursor::at(body, start).filter(|_| self.flags & SAMPLE_ID_ALL != 0)?;
        let (pid, time) = (self.field(fields, TID)? as u32, self.field(fields, TIME)?);
        fields.bytes(self.size_of(ID | STREAM_ID))?;
        Some(Trailer {
            pid,
            time,
            cpu: self.field(fields, CPU)? as u32,
        })
    }

    #[inline]
    pub(super) fn sample<'a>(&self, event: usize, body: &'a [u8]) -> Option<Sample<'a>> {
        let fields = &mut Cursor(body);
        self.field(fields, IDENTIFIER)?;
        let mut sample = Sample {
            event,
            ip: self.field(fields, IP)?,
            pid: self.field(fields, TID)? as u32,
            time: self.field(fields, TIME)?,
            address: Some(self.field(fields, ADDR)?).filter(|_| self.has(ADDR)),
            branches: &[],
        };
        if !self.has(BRANCH_STACK) {
            return Some(sample);
        }
        fields.bytes(self.size_of(ID | STREAM_ID | CPU | PERIOD))?;
        if self.has(READ) {
            self.skip_counters(fields)?;
        }
        let frames = self.field(fields, CALLCHAIN)?;
        fields.bytes(frames.checked_mul(8)?)?;
        if self.has(RAW) {
            let size = fields.u32()?;
            fields.bytes(size.into())?;
        }
        let depth = fields.u64()?;
        if self.branch_type & BRANCH_HW_INDEX != 0 {
            fields.u64()?;
        }
        sample.branches = fields.bytes(depth.checked_mul(24)?)?.as_chunks().0;
        Some(sample)
    }

    fn skip_counters(&self, fields: &mut Cursor) -> Option<()> {
        const TIMES: u64 = 0b11;
        const GROUP: u64 = 0b1000;
        const ID_AND_LOST: u64 = 0b1_0100;
        let words = |mask: u64| u64::from((self.read_format & mask).count_ones());
        let counters = if self.read_format & GROUP != 0 {
            fields.u64()?
        } else {
            1
        };
        fields.bytes(words(TIMES) * 8)?;
        fields
            .bytes(counters.checked_mul((1 + words(ID_AND_LOST)) * 8)?)
            .map(drop)
    }
}

/// BOLT weighs basic samples by their event's name, which a recording that was cut short lacks.
fn default_name(source: u32, config: u64, flags: u64) -> String {
    let name = match (source, config as u32) {
        (0, 0) => "cycles".into(),
        (0, 1) => "instructions".into(),
        (0, 4) => "branches".into(),
        (0, 5) => "branch-misses".into(),
        (1, 0) => "cpu-clock".into(),
        (1, 1) => "task-clock".into(),
        (1, 2) => "page-faults".into(),
        _ => format!("event-{source}-{config:#x}"),
    };
    match flags & (EXCLUDE_USER | EXCLUDE_KERNEL) {
        EXCLUDE_KERNEL => name + ":u",
        EXCLUDE_USER => name + ":k",
        _ => name,
    }
}
