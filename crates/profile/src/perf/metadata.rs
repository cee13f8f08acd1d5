//! What a recording says about itself, in its header or, through a pipe, among its records.

use rustc_hash::FxHashMap;

use super::event::{Event, Sample, Trailer};
use super::records::{Chunk, Record};
use super::{KERNEL, kind, mode, spe};
use crate::cursor::Cursor;
use crate::error::PerfError;

const BUILD_IDS: u64 = 2;
const EVENT_DESCRIPTIONS: u64 = 12;

/// The kind of hardware trace that a recording holds beside its samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trace {
    ArmSpe,
    /// Intel PT or CoreSight, whose decoding takes every object's code.
    Instructions,
}

#[derive(Debug, Default)]
pub struct Metadata {
    pub events: Vec<Event>,
    ids: FxHashMap<u64, usize>,
    /// Without times, a record's position stands for its time.
    lacks_times: bool,
    /// The build ids of each path.
    pub(crate) build_ids: FxHashMap<Vec<u8>, Vec<Vec<u8>>>,
    pub(crate) trace: Option<Trace>,
    clock: Option<Clock>,
    lost_records: u64,
    lost_samples: u64,
}

/// Converts the hardware's counter to perf's time.
#[derive(Clone, Copy, Debug)]
struct Clock {
    shift: u64,
    factor: u64,
    zero: u64,
    /// The last reading and the mask, for a counter of fewer than 64 bits.
    short: Option<(u64, u64)>,
}

impl Metadata {
    pub(super) fn add_event(&mut self, attribute: &[u8], ids: &[u8]) -> Option<()> {
        let event = Event::parse(attribute)?;
        let ids = ids
            .as_chunks()
            .0
            .iter()
            .map(|id| (u64::from_le_bytes(*id), self.events.len()));
        self.ids.extend(ids);
        self.lacks_times |= !event.has_times();
        self.events.push(event);
        Some(())
    }

    pub(super) fn wants_feature(feature: u64) -> bool {
        matches!(feature, BUILD_IDS | EVENT_DESCRIPTIONS)
    }

    /// Takes what it can: the samples are good without the rest.
    pub(super) fn add_feature(&mut self, feature: u64, bytes: &[u8]) -> Option<()> {
        let mut fields = Cursor(bytes);
        if feature == EVENT_DESCRIPTIONS {
            let (count, attribute_size) = (fields.u32()?, fields.u32()?);
            for position in 0..count as usize {
                fields.bytes(attribute_size.into())?;
                let (ids, length) = (fields.u32()?, fields.u32()?);
                let name = Cursor(fields.bytes(length.into())?).text();
                let first_id = Cursor(fields.bytes(u64::from(ids) * 8)?).u64();
                let event = first_id.and_then(|id| self.ids.get(&id).copied());
                self.rename(event.unwrap_or(position), name);
            }
        }
        while feature == BUILD_IDS && !fields.0.is_empty() {
            let (_kind, misc, size) = (fields.u32()?, fields.u16()?, fields.u16()?);
            self.add_build_id(misc, fields.bytes(size.checked_sub(8)?.into())?)?;
        }
        Some(())
    }

    fn rename(&mut self, event: usize, name: &[u8]) {
        if let Some(event) = self.events.get_mut(event).filter(|_| !name.is_empty()) {
            event.name = String::from_utf8_lossy(name).into_owned();
        }
    }

    fn add_build_id(&mut self, misc: u16, body: &[u8]) -> Option<()> {
        const HAS_SIZE: u16 = 1 << 15;
        let mut fields = Cursor(body);
        let (_pid, id, size) = (fields.u32()?, fields.bytes(20)?, fields.u32()? as u8);
        let id = if misc & HAS_SIZE != 0 {
            id.get(..size.into())?
        } else {
            id
        };
        let path = match (misc & mode::MASK, fields.text()) {
            (mode::GUEST_KERNEL | mode::GUEST_USER, _) => return Some(()),
            // If perf found the kernel's file, it lists the id under that file's path.
            (mode::KERNEL, path) if !is_module(path) => KERNEL,
            (_, path) => path,
        };
        if id.iter().any(|&byte| byte != 0) {
            self.build_ids
                .entry(path.to_vec())
                .or_default()
                .push(id.to_vec());
        }
        Some(())
    }

    /// Takes in `record`, if it describes the recording.
    pub fn absorb(&mut self, record: Record) -> Result<(), PerfError> {
        self.try_absorb(record)
            .ok_or_else(|| record.too_short("a record that describes its events"))
    }

    fn try_absorb(&mut self, record: Record) -> Option<()> {
        const NAME_UPDATE: u64 = 2;
        const ARM_SPE: u32 = 4;
        const DROPPED_BY_FILTER: u16 = 1 << 15;
        let mut fields = Cursor(record.body);
        match record.kind {
            kind::HEADER_ATTR => {
                let size = Cursor::at(record.body, 4)?.u32()?;
                self.add_event(fields.bytes(size.max(64).into())?, fields.0)?;
            }
            kind::HEADER_FEATURE => _ = self.add_feature(fields.u64()?, fields.0),
            kind::HEADER_BUILD_ID => self.add_build_id(record.misc, record.body)?,
            kind::EVENT_UPDATE if fields.u64()? == NAME_UPDATE => {
                let event = self.event_of(fields.u64());
                self.rename(event.unwrap_or(usize::MAX), fields.text());
            }
            kind::AUXTRACE_INFO if fields.u32()? == ARM_SPE => self.trace = Some(Trace::ArmSpe),
            kind::AUXTRACE => _ = self.trace.get_or_insert(Trace::Instructions),
            kind::TIME_CONV => {
                let (shift, factor, zero) = (fields.u64()?.min(63), fields.u64()?, fields.u64()?);
                let short = fields.u64().zip(fields.u64());
                let short =
                    short.filter(|_| fields.0.get(1).is_some_and(|&is_short| is_short != 0));
                self.clock = Some(Clock {
                    shift,
                    factor,
                    zero,
                    short,
                });
            }
            kind::LOST => {
                self.lost_records = self
                    .lost_records
                    .saturating_add(fields.u64().and(fields.u64())?)
            }
            kind::LOST_SAMPLES if record.misc & DROPPED_BY_FILTER == 0 => {
                self.lost_samples = self.lost_samples.saturating_add(fields.u64()?)
            }
            _ => {}
        }
        Some(())
    }

    /// How many samples the kernel dropped. Newer versions of perf report them in both ways.
    pub(crate) fn lost(&self) -> u64 {
        self.lost_records.max(self.lost_samples)
    }

    fn event_of(&self, id: Option<u64>) -> Option<usize> {
        match id {
            // Records that perf makes up have the id 0.
            Some(id @ 1..) if self.events.len() > 1 => self.ids.get(&id).copied(),
            _ => Some(0),
        }
    }

    /// The sample in `record`, if it is one of a known event.
    #[inline]
    pub fn sample<'a>(&self, record: Record<'a>) -> Result<Option<Sample<'a>>, PerfError> {
        if record.kind != kind::SAMPLE {
            return Ok(None);
        }
        let first = self.events.first().ok_or(PerfError::Header)?;
        let Some(event) = self.event_of(first.sample_id(record.body)) else {
            return Ok(None);
        };
        let sample = self.events[event].sample(event, record.body);
        let mut sample = sample.ok_or_else(|| record.too_short("a sample"))?;
        if self.lacks_times {
            sample.time = record.position;
        }
        Ok(Some(sample))
    }

    /// The time of the last sample in `chunk`, or of the last operation that SPE sampled.
    pub(crate) fn latest_time(&self, chunk: &Chunk) -> u64 {
        let latest = |record| match spe::operations(self, record) {
            Some(operations) => operations
                .map(|operation| operation.time.unwrap_or(u64::MAX))
                .max(),
            None => Some(self.sample(record).ok()??.time),
        };
        chunk.records().filter_map(latest).max().unwrap_or(0)
    }

    pub(super) fn trailer(&self, record: Record) -> Trailer {
        let event = self
            .events
            .first()
            .and_then(|first| self.event_of(first.trailer_id(record.body)));
        let event = self.events.get(event.unwrap_or(0));
        let trailer = event
            .and_then(|event| event.trailer(record.body))
            .unwrap_or_default();
        Trailer {
            time: if self.lacks_times {
                record.position
            } else {
                trailer.time
            },
            ..trailer
        }
    }

    /// The time of a hardware trace's timestamp, if the two clocks are tied.
    pub(super) fn time_of(&self, ticks: u64) -> Option<u64> {
        let clock = self.clock.filter(|_| !self.lacks_times)?;
        let unwrap = |(last, mask): (u64, u64)| last.wrapping_add(ticks.wrapping_sub(last) & mask);
        let scaled = (u128::from(clock.short.map_or(ticks, unwrap)) * u128::from(clock.factor))
            >> clock.shift;
        Some(clock.zero.wrapping_add(scaled as u64))
    }
}

/// `[name]`, `name.ko`, or that compressed.
fn is_module(path: &[u8]) -> bool {
    let mut extensions = path.rsplit(|&byte| byte == b'.').take(2);
    path.starts_with(b"[") || extensions.any(|extension| extension == b"ko")
}
