//! The address space of each process over time, through mmap, fork and exec.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::objects::{ObjectId, Placed, Window};
use crate::perf::Change;

/// The kernel does not report munmap, so a process that keeps reloading the binary piles up
/// windows. The oldest are long gone.
const MOST_WINDOWS: usize = 64;
/// How far up its forks a process's other mappings are looked for. They only explain lost samples.
const MOST_ANCESTORS: usize = 16;

/// A process, from `time` until its next epoch.
#[derive(Clone, Debug, Default)]
pub(super) struct Epoch {
    time: u64,
    /// Where objects that may be the binary are mapped, grouped by object.
    pub windows: Arc<[Window]>,
    image: usize,
}

/// What a process mapped since its fork or exec, with no regard to time.
#[derive(Debug, Default)]
struct Image {
    parent: Option<usize>,
    /// The end and the object of each mapping, by its start.
    mappings: BTreeMap<u64, (u64, ObjectId)>,
}

#[derive(Debug, Default)]
pub(super) struct Spaces {
    /// Changes not yet applied. Each CPU has its own buffer, so they arrive out of order.
    pending: Vec<(u64, Change<Placed>)>,
    processes: FxHashMap<u32, Vec<Epoch>>,
    images: Vec<Image>,
    /// The kernel's own window, which all processes share.
    pub kernel: Option<Window>,
    threads: FxHashMap<u32, u32>,
    /// Which process took each CPU when.
    switches: FxHashMap<u32, Vec<(u64, u32)>>,
    settled: u64,
    /// Whether a mapping of what may be the binary came after samples that are later than it.
    pub missed_a_mapping: bool,
}

impl Spaces {
    pub fn push(&mut self, time: u64, change: Change<Placed>) {
        let is_of_binary = matches!(&change, Change::Map(placed) if placed.window.is_some());
        self.missed_a_mapping |= is_of_binary && time < self.settled;
        self.pending.push((time, change));
    }

    /// Applies the changes up to `time`. None as early may arrive later.
    pub fn settle(&mut self, time: u64) {
        // Samples with no time have the greatest, and say nothing of order.
        if time != u64::MAX {
            self.settled = self.settled.max(time);
        }
        let mut due = std::mem::take(&mut self.pending);
        due.sort_by_key(|(time, _)| *time);
        self.pending = due.split_off(due.partition_point(|change| change.0 <= time));
        for (time, change) in due {
            match change {
                Change::Map(placed) => self.map(time, placed),
                Change::Start { pid, tid, parent } => {
                    self.threads.insert(tid, pid);
                    if parent.is_some() {
                        self.begin(time, pid, parent);
                    }
                }
                Change::Exec { pid } => self.begin(time, pid, None),
                Change::Switch { cpu, pid } => {
                    self.switches.entry(cpu).or_default().push((time, pid))
                }
            }
        }
    }

    fn begin(&mut self, time: u64, pid: u32, parent: Option<u32>) {
        let parent = parent.and_then(|parent| self.processes.get(&parent)?.last());
        let windows = parent
            .map(|parent| parent.windows.clone())
            .unwrap_or_default();
        self.images.push(Image {
            parent: parent.map(|parent| parent.image),
            ..Image::default()
        });
        let epoch = Epoch {
            time,
            windows,
            image: self.images.len() - 1,
        };
        self.processes.entry(pid).or_default().push(epoch);
    }

    fn map(&mut self, time: u64, placed: Placed) {
        if placed.is_kernel {
            self.kernel = placed.window.or(self.kernel);
            return;
        }
        if !self.processes.contains_key(&placed.pid) {
            self.begin(0, placed.pid, None);
        }
        let epochs = self.processes.entry(placed.pid).or_default();
        let Some(last) = epochs.last() else { return };
        self.images[last.image]
            .mappings
            .insert(placed.start, (placed.end, placed.object));
        let overlaps = |window: &Window| window.start < placed.end && placed.start < window.end;
        // Programs move their own code to huge pages by mapping anonymous memory over it.
        if placed.window.is_none() && (placed.is_anonymous || !last.windows.iter().any(overlaps)) {
            return;
        }
        let remains = last.windows.iter().flat_map(|&window| {
            let below = Window {
                end: window.end.min(placed.start),
                ..window
            };
            [
                below,
                Window {
                    start: window.start.max(placed.end),
                    ..window
                },
            ]
        });
        let mut windows: Vec<Window> = remains
            .chain(placed.window)
            .filter(|w| w.start < w.end)
            .collect();
        windows.drain(..windows.len().saturating_sub(MOST_WINDOWS));
        windows.sort_by_key(|window| window.object);
        let epoch = Epoch {
            time,
            windows: windows.into(),
            image: last.image,
        };
        epochs.push(epoch);
    }

    pub fn epoch(&self, pid: u32, time: u64) -> Option<&Epoch> {
        let epochs = self.processes.get(&pid)?;
        epochs[..epochs.partition_point(|epoch| epoch.time <= time)].last()
    }

    pub fn object_at(&self, epoch: &Epoch, address: u64) -> Option<ObjectId> {
        let parent = |image: &&Image| Some(&self.images[image.parent?]);
        let images = std::iter::successors(Some(&self.images[epoch.image]), parent);
        images.take(MOST_ANCESTORS).find_map(|image| {
            let (_, &(end, object)) = image.mappings.range(..=address).next_back()?;
            (address < end).then_some(object)
        })
    }

    /// The process behind an entry of a hardware trace.
    pub fn process(&self, tid: Option<u32>, cpu: u32, time: u64) -> Option<u32> {
        if let Some(tid) = tid {
            return Some(*self.threads.get(&tid).unwrap_or(&tid));
        }
        let switches = self.switches.get(&cpu)?;
        Some(
            switches[..switches.partition_point(|switch| switch.0 <= time)]
                .last()?
                .1,
        )
    }
}
