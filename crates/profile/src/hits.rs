//! Counts by address in the binary's file, from a recording or from pre-aggregated text.

use exegete_fdata::{Counts, Header, Kind};
use rustc_hash::FxHashMap;

use crate::binary::Binary;
use crate::usage::{Unused, Usage};

/// The address of anything in another object. No function lies there.
pub(crate) const EXTERNAL: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Origin {
    /// Any taken branch. Its instruction tells whether it is a return.
    Branch(u64),
    Return(u64),
    /// Somewhere in the same function.
    Internal,
    /// Somewhere in another function.
    External,
}

/// Control came from `origin` to `start`, and ran straight on to `end` if that is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Trace {
    pub start: u64,
    pub origin: Origin,
    pub end: Option<u64>,
}

impl Trace {
    /// The address of the branch that it began with.
    pub fn source(&self) -> Option<u64> {
        match self.origin {
            Origin::Branch(address) | Origin::Return(address) => Some(address),
            Origin::Internal | Origin::External => None,
        }
    }
}

pub(crate) fn is_same_branch(a: &(Trace, Counts), b: &(Trace, Counts)) -> bool {
    (a.0.origin, a.0.start) == (b.0.origin, b.0.start)
}

#[derive(Debug, Default)]
pub(crate) struct Hits {
    pub header: Header,
    pub samples: FxHashMap<u64, u64>,
    /// After [`Hits::add`], they are in order, and each is there once.
    pub traces: Vec<(Trace, Counts)>,
    /// By instruction and data address.
    pub loads: FxHashMap<(u64, u64), u64>,
    pub usage: Usage,
}

pub(crate) fn bump(count: &mut u64, by: u64) {
    *count = count.saturating_add(by);
}

impl Hits {
    pub fn is_empty(&self) -> bool {
        self.usage.used == 0
    }

    pub fn add(&mut self, mut other: Hits) -> Result<(), exegete_fdata::Error> {
        self.header.merge(&other.header)?;
        other.traces.append(&mut self.traces);
        self.traces = other.traces;
        self.sort_traces();
        other
            .samples
            .into_iter()
            .for_each(|(at, count)| bump(self.samples.entry(at).or_default(), count));
        other
            .loads
            .into_iter()
            .for_each(|(at, count)| bump(self.loads.entry(at).or_default(), count));
        self.usage.add(other.usage);
        Ok(())
    }

    pub fn sort_traces(&mut self) {
        exegete_fdata::coalesce(
            &mut self.traces,
            |trace| trace.0,
            |sum, trace| sum.1 += trace.1,
        );
    }

    pub fn add_sample(&mut self, binary: &Binary, address: u64, count: u64) {
        if binary.locate(address).is_none() {
            return self.usage.reject(Unused::BetweenFunctions, count);
        }
        self.header.kind = Some(Kind::Basic);
        bump(self.samples.entry(address).or_default(), count);
        bump(&mut self.usage.used, count);
    }
}
