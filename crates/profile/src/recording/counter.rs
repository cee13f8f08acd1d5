//! Counts samples by address. This is the loop that every byte of a recording goes through.

use std::hash::Hash;
use std::ops::{AddAssign, Range};

use exegete_fdata::Counts;
use exegete_isa::Arch;
use rustc_hash::FxHashMap;

use super::objects::{ObjectId, Window};
use super::spaces::Spaces;
use crate::binary::Binary;
use crate::error::PerfError;
use crate::options::Options;
use crate::perf::{BranchEntry, Chunk, Metadata, kind, spe};

/// In place of an offset into the binary's code.
pub(super) const OUTSIDE: u32 = u32::MAX;
/// In place of the end of the run after the newest branch.
pub(super) const UNKNOWN: u32 = u32::MAX - 1;
/// In place of an event's position.
pub(super) const SPE_EVENT: u32 = u32::MAX;

/// A branch from `source` to `start`, and the straight run from there to `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Run {
    pub source: u32,
    pub start: u32,
    pub end: u32,
}

impl Hash for Run {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.source) << 32 | u64::from(self.start));
        state.write_u32(self.end);
    }
}

/// Where a sample's instruction pointer was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Object(ObjectId),
    Kernel,
    Guest,
    Unmapped,
    OtherProcess,
}

/// The counts of one object, on the assumption that it is the binary.
#[derive(Debug, Default)]
pub(super) struct Tally {
    /// Samples that have no branch stack, by event and offset.
    pub samples: FxHashMap<(u32, u32), u64>,
    pub runs: FxHashMap<Run, Counts>,
    /// By event, instruction and data address.
    pub loads: FxHashMap<(u32, u32, u64), u64>,
    /// The samples that went into `runs`.
    pub stacks: FxHashMap<Place, u64>,
}

#[derive(Debug, Default)]
pub(super) struct Totals {
    pub tallies: FxHashMap<ObjectId, Tally>,
    pub places: FxHashMap<Place, u64>,
    pub samples: u64,
}

fn add_all<K: Hash + Eq, V: AddAssign + Default>(
    sum: &mut FxHashMap<K, V>,
    mut other: FxHashMap<K, V>,
) {
    if other.len() > sum.len() {
        std::mem::swap(sum, &mut other);
    }
    other
        .into_iter()
        .for_each(|(key, value)| *sum.entry(key).or_default() += value);
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        add_all(&mut self.samples, other.samples);
        add_all(&mut self.runs, other.runs);
        add_all(&mut self.loads, other.loads);
        add_all(&mut self.stacks, other.stacks);
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        add_all(&mut self.tallies, other.tallies);
        add_all(&mut self.places, other.places);
        self.samples += other.samples;
    }
}

/// A sample or an SPE operation.
struct Observation<Branches> {
    event: u32,
    pid: Option<u32>,
    is_of_guest: bool,
    time: u64,
    ip: u64,
    data: Option<u64>,
    branches: Branches,
    has_runs: bool,
    /// How many of the newest branches to leave out.
    skipped: usize,
}

pub(super) struct Counter<'a> {
    options: &'a Options,
    code_start: u64,
    image: Range<u64>,
    is_kernel: bool,
    distrusts_full_stacks: bool,
}

fn is_in_kernel(address: u64) -> bool {
    (address as i64) < 0
}

impl<'a> Counter<'a> {
    pub fn new(binary: &Binary, options: &'a Options) -> Self {
        Self {
            options,
            code_start: binary.layout.code.start,
            image: binary.layout.image(),
            is_kernel: binary.layout.is_kernel(),
            distrusts_full_stacks: binary.has_bat() && binary.arch() == Arch::X86_64,
        }
    }

    pub fn count(
        &self,
        chunk: &Chunk,
        metadata: &Metadata,
        spaces: &Spaces,
        totals: &mut Totals,
    ) -> Result<(), PerfError> {
        for record in chunk.records() {
            if let Some(sample) = metadata.sample(record)? {
                let event = &metadata.events[sample.event];
                let depth = if event.has_branch_history() {
                    sample.branches().len()
                } else {
                    0
                };
                let observation = Observation {
                    event: sample.event as u32,
                    pid: Some(sample.pid),
                    is_of_guest: record.is_of_guest(),
                    time: sample.time,
                    ip: sample.ip,
                    data: sample.address,
                    branches: sample.branches().take(depth),
                    has_runs: event.records_every_branch(),
                    // Skylake, with 32 entries, may repeat its newest. Only a control-flow graph
                    // could show the run between the copies to be false, and BAT has none.
                    skipped: if self.distrusts_full_stacks && depth == 32 {
                        2
                    } else {
                        0
                    },
                };
                self.observe(observation, spaces, totals);
            } else if record.kind == kind::AUXTRACE {
                for operation in spe::operations(metadata, record).into_iter().flatten() {
                    let time = operation.time.unwrap_or(u64::MAX);
                    let observation = Observation {
                        event: SPE_EVENT,
                        pid: spaces.process(operation.tid, operation.cpu, time),
                        is_of_guest: false,
                        time,
                        ip: operation.pc,
                        data: None,
                        branches: operation.branches(),
                        has_runs: true,
                        skipped: 0,
                    };
                    self.observe(observation, spaces, totals);
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn offset(&self, windows: &[Window], address: u64) -> u32 {
        let window = windows
            .iter()
            .find(|window| (window.start..window.end).contains(&address));
        window.map_or(OUTSIDE, |window| {
            address
                .wrapping_sub(window.bias)
                .wrapping_sub(self.code_start) as u32
        })
    }

    #[inline]
    fn observe(
        &self,
        seen: Observation<impl Iterator<Item = BranchEntry> + Clone>,
        spaces: &Spaces,
        totals: &mut Totals,
    ) {
        if self
            .options
            .max_samples
            .is_some_and(|most| totals.samples >= most)
        {
            return;
        }
        totals.samples += 1;
        let is_of_other = self.options.pid.is_some_and(|pid| seen.pid != Some(pid));
        if is_of_other || seen.is_of_guest {
            let place = if is_of_other {
                Place::OtherProcess
            } else {
                Place::Guest
            };
            *totals.places.entry(place).or_default() += 1;
            return;
        }
        let epoch = seen.pid.and_then(|pid| spaces.epoch(pid, seen.time));
        let windows = match epoch {
            _ if self.is_kernel => spaces.kernel.as_slice(),
            Some(epoch) => &epoch.windows,
            None => &[],
        };
        let home = windows
            .iter()
            .find(|window| (window.start..window.end).contains(&seen.ip));
        let place = match home {
            Some(window) => Place::Object(window.object),
            None if is_in_kernel(seen.ip) => Place::Kernel,
            None => epoch
                .and_then(|epoch| spaces.object_at(epoch, seen.ip))
                .map_or(Place::Unmapped, Place::Object),
        };
        *totals.places.entry(place).or_default() += 1;
        let has_stack = !self.options.basic && seen.branches.clone().next().is_some();
        if let Some(home) = home {
            let tally = totals.tallies.entry(home.object).or_default();
            let offset = self.offset(windows, seen.ip);
            if !has_stack {
                *tally.samples.entry((seen.event, offset)).or_default() += 1;
            }
            if let Some(data) = seen.data.and_then(|data| self.data_address(data, home)) {
                *tally.loads.entry((seen.event, offset, data)).or_default() += 1;
            }
        }
        for windows in windows
            .chunk_by(|a, b| a.object == b.object)
            .filter(|_| has_stack)
        {
            let tally = totals.tallies.entry(windows[0].object).or_default();
            if self.count_stack(&seen, windows, &mut tally.runs) {
                *tally.stacks.entry(place).or_default() += 1;
            }
        }
    }

    fn data_address(&self, address: u64, window: &Window) -> Option<u64> {
        let in_file = Some(address.wrapping_sub(window.bias)).filter(|at| self.image.contains(at));
        in_file.or(self.options.keep_heap_accesses.then_some(address))
    }

    /// Returns whether any branch touched the windows.
    #[inline]
    fn count_stack(
        &self,
        seen: &Observation<impl Iterator<Item = BranchEntry> + Clone>,
        windows: &[Window],
        runs: &mut FxHashMap<Run, Counts>,
    ) -> bool {
        let keeps_kernel = self.is_kernel || self.options.keep_interrupts;
        // An interrupt goes into the kernel and comes back, so the run that it broke is whole again.
        let branches = seen
            .branches
            .clone()
            .filter(|entry| keeps_kernel || !is_in_kernel(entry.from | entry.to))
            .filter(|entry| !entry.is_on_wrong_path);
        let mut end = UNKNOWN;
        let mut is_used = false;
        for entry in branches.skip(seen.skipped) {
            let (source, start) = (
                self.offset(windows, entry.from),
                self.offset(windows, entry.to),
            );
            if source & start != OUTSIDE {
                let counts = runs.entry(Run { source, start, end }).or_default();
                counts.taken += 1;
                counts.mispredicted += u64::from(entry.is_mispredicted);
                is_used = true;
            }
            if seen.has_runs {
                end = source;
            }
        }
        is_used
    }
}
