//! What the probes' cycles say of the core. A trait that was not probed counts as absent.

use exegete_cost::pressure::{Demand, Units};
use exegete_isa::Isa;
use exegete_results::Results;

use crate::Commit;
use crate::memory::{Access, Mode};
use crate::probes::{DENSITIES, Probe};

/// A probe that saves one slot in nine, or one port in four, is faster than this share of its twin.
const FASTER: f64 = 0.95;

/// Stands for the way into the cache.
pub(crate) const COMMIT_UNIT: Units = 1 << (Units::BITS - 1);

pub(crate) struct Traits {
    /// The latency of a plain load.
    pub load: f64,
    /// What an index adds to that.
    pub indexing: f64,
    /// Half a round trip between the integer and the vector registers.
    pub crossing: Option<f64>,
    pub zeroes_without_port: bool,
    pub fuses_compare: bool,
    pub fuses_add: bool,
    pub fuses_copy: bool,
    /// The cycles of a port that the scheduler loses on a group of dependent one-cycle µops.
    pub scheduling_loss: f64,
    /// The cycles that it takes to fetch a line, by the instructions in it, in rising order.
    fetch: Vec<(f64, f64)>,
    pub taken_branch: f64,
    /// What it adds to a write of the stack pointer that `push` or `pop` came before.
    pub stack_sync: f64,
    pub commit: Option<Commit>,
    /// By mode, then by whether one instruction loads and stores.
    forward: [[f64; 2]; Mode::ALL.len()],
    forward_byte: f64,
    forward_vector: f64,
    forward_fails: f64,
}

pub(crate) fn probed(results: &Results, isa: &Isa, probe: Probe) -> Option<f64> {
    let cycles = results.probes.get(&probe.name(isa));
    cycles.copied().filter(|cycles| *cycles > 0.0)
}

impl Traits {
    pub fn new(results: &Results, isa: &Isa, width: f64) -> Self {
        let cycles = |probe| probed(results, isa, probe);
        let beyond = |probe, own: f64| cycles(probe).map(|cycles| (cycles - own).round().max(0.0));
        let plain_load = || {
            results
                .rows
                .iter()
                .find(|row| row.opcode == "MOV64rm")?
                .latency()
        };
        let load = beyond(Probe::Load, 0.0)
            .or(plain_load().map(|figure| figure.value))
            .unwrap_or(0.0);
        let is_faster = |probe, twin, times: f64| {
            (cycles(probe).zip(cycles(twin))).is_some_and(|(own, twin)| own < FASTER * times * twin)
        };
        let fuses = |compares| {
            let [apart, beside] = [false, true].map(|is_adjacent| Probe::Fusion {
                compares,
                is_adjacent,
            });
            is_faster(beside, apart, 1.0)
        };
        let forward = |mode: Mode| {
            [false, true].map(|is_update| {
                let of = |mode| beyond(Probe::Forward { mode, is_update }, 1.0);
                // Results may be older than the probes of the stack.
                of(mode).or(of(mode.max(Mode::Based))).unwrap_or(load)
            })
        };
        let stores = |bytes, distance| {
            Some((cycles(Probe::Stores { bytes, distance })? * 2.0).round() / 2.0)
        };
        let commit = || {
            let lines_apart = stores(8, 64)?;
            Some(Commit {
                block: if stores(8, 32)? < lines_apart { 64 } else { 32 },
                change: Demand {
                    units: COMMIT_UNIT,
                    cycles: lines_apart / 2.0,
                },
                partial: stores(1, 64).map_or(0.0, |narrow| (narrow - lines_apart).max(0.0)),
            })
        };
        Self {
            load,
            indexing: beyond(Probe::IndexedLoad, load).unwrap_or(0.0),
            crossing: beyond(Probe::RoundTrip, 0.0).map(|trip| trip / 2.0),
            zeroes_without_port: is_faster(Probe::ZeroAmongCompares, Probe::Compare, 4.0),
            fuses_compare: fuses(true),
            fuses_add: fuses(false),
            fuses_copy: cycles(Probe::CopyAndAdd).is_some_and(|pair| pair < 1.7 / width),
            scheduling_loss: (cycles(Probe::DependentPair).zip(cycles(Probe::Compare)))
                .map_or(0.0, |(pair, one)| (pair / one - 2.0).max(0.0)),
            fetch: DENSITIES
                .iter()
                .filter_map(|&count| Some((count.into(), cycles(Probe::Fetch(count))?)))
                .collect(),
            taken_branch: cycles(Probe::TakenBranch).unwrap_or(0.0),
            stack_sync: beyond(Probe::StackSync, 1.0).unwrap_or(0.0),
            forward: Mode::ALL.map(forward),
            commit: commit(),
            forward_byte: beyond(Probe::ForwardByte, 1.0).unwrap_or(load),
            forward_vector: beyond(Probe::ForwardVector, 0.0).unwrap_or(load),
            forward_fails: beyond(Probe::ForwardFails, 0.0).unwrap_or(load),
        }
    }

    /// The cycles that it takes to fetch a line of so many instructions, on average.
    pub fn fetch(&self, count: f64) -> f64 {
        let above = self.fetch.partition_point(|point| point.0 < count);
        match (
            above.checked_sub(1).map(|below| self.fetch[below]),
            self.fetch.get(above),
        ) {
            (Some(low), Some(high)) => {
                low.1 + (high.1 - low.1) * (count - low.0) / (high.0 - low.0)
            }
            (Some(nearest), None) | (None, Some(&nearest)) => nearest.1 * count / nearest.0,
            (None, None) => 0.0,
        }
    }

    /// What forwarding takes of the cycles from one update of a cell to the next.
    pub fn forward_update(&self) -> f64 {
        self.forward[Mode::Based as usize][1]
    }

    pub fn forwarding(&self, store: &Access, load: &Access) -> f64 {
        let is_update = store.is_update && load.is_update;
        if !store.contains(load) {
            self.forward_fails
        } else if store.is_vector || load.is_vector {
            self.forward_vector
        } else if store.address != load.address || load.bytes < 4 && !is_update {
            self.forward_byte
        } else {
            // A renamer that forwards knows an address by its registers.
            let mode = if store.registers != load.registers {
                Mode::Global
            } else if load.bytes < 4 {
                store.mode.max(load.mode).max(Mode::Based)
            } else {
                store.mode.max(load.mode)
            };
            self.forward[mode as usize][usize::from(is_update)]
        }
    }
}
