//! Arm's Statistical Profiling Extension: a record of packets for each sampled operation.

use super::event::BranchEntry;
use super::metadata::{Metadata, Trace};
use super::{Record, kind};
use crate::cursor::Cursor;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Operation {
    pub pc: u64,
    pub cpu: u32,
    pub tid: Option<u32>,
    pub time: Option<u64>,
    target: Option<u64>,
    /// Where the last branch before it went.
    previous_target: Option<u64>,
    events: u64,
    is_branch: bool,
}

impl Operation {
    /// The branch stack that `perf script --itrace=bl` makes of it.
    pub fn branches(&self) -> impl Iterator<Item = BranchEntry> + Clone {
        const NOT_TAKEN: u64 = 1 << 6;
        const MISPREDICTED: u64 = 1 << 7;
        let next = (self.events & NOT_TAKEN != 0).then(|| self.pc.wrapping_add(4));
        let own = next
            .or(self.target)
            .filter(|_| self.is_branch)
            .map(|to| BranchEntry {
                from: self.pc,
                to,
                is_mispredicted: self.events & MISPREDICTED != 0,
                is_on_wrong_path: false,
            });
        let previous = self.previous_target.map(|to| BranchEntry {
            to,
            ..BranchEntry::default()
        });
        own.into_iter().chain(previous)
    }
}

/// The operations in `record`, if it is a buffer of SPE data.
pub(crate) fn operations<'a>(
    metadata: &'a Metadata,
    record: Record<'a>,
) -> Option<impl Iterator<Item = Operation>> {
    if record.kind != kind::AUXTRACE || metadata.trace != Some(Trace::ArmSpe) {
        return None;
    }
    let mut fields = Cursor(record.body);
    let size = fields.u64()?;
    let _offset_reference_and_index = fields.bytes(20)?;
    let (tid, cpu) = (fields.u32()?, fields.u32()?);
    let mut packets = Cursor::at(record.body, (record.body.len() as u64).checked_sub(size)?)?;
    // A buffer of one CPU names the thread that the recording began with, whoever ran.
    let blank = Operation {
        cpu,
        tid: Some(tid).filter(|_| cpu == u32::MAX),
        ..Operation::default()
    };
    Some(std::iter::from_fn(move || {
        next(&mut packets, size, blank, metadata)
    }))
}

/// `packets` are the rest of a buffer of `length` bytes.
fn next(
    packets: &mut Cursor,
    length: u64,
    mut operation: Operation,
    metadata: &Metadata,
) -> Option<Operation> {
    loop {
        let mut header = packets.u8()?;
        let mut index = 0;
        if header & 0xfc == 0x20 {
            index = (header & 3) << 3;
            let alignment = 2 << (header & 3);
            header = packets.u8()?;
            if header == 0 {
                let start = length - packets.0.len() as u64 - 2;
                packets.bytes((alignment - start % alignment).saturating_sub(2))?;
            }
        }
        index |= header & 7;
        // Each packet's header gives its size, so unknown ones can be passed.
        let size = if header < 0x40 {
            0
        } else {
            1 << (header >> 4 & 3)
        };
        let payload = packets
            .bytes(size)?
            .iter()
            .rev()
            .fold(0, |value, &byte| value << 8 | u64::from(byte));
        match header {
            0x01 => return Some(operation),
            0x71 => {
                return Some(Operation {
                    time: metadata.time_of(payload),
                    ..operation
                });
            }
            0x42 | 0x52 | 0x62 | 0x72 => operation.events = payload,
            0x48..=0x4b => operation.is_branch = header == 0x4a,
            0x64..=0x67 => operation.tid = Some(payload as u32),
            0xb0..=0xb7 if index == 0 => operation.pc = instruction_address(payload),
            0xb0..=0xb7 if index == 1 => operation.target = Some(instruction_address(payload)),
            0xb0..=0xb7 if index == 4 => {
                operation.previous_target = Some(instruction_address(payload)).filter(|&to| to != 0)
            }
            _ => {}
        }
    }
}

/// The top byte holds the exception level and the security state in place of address bits.
fn instruction_address(payload: u64) -> u64 {
    crate::cursor::sign_extend(payload, 56) as u64
}
