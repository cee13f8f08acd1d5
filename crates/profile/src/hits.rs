//! Counts by address in the binary's file, from a recording or from pre-aggregated text.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;

use exegete_fdata::preaggregated::{self, Address, Record};
use exegete_fdata::{Counts, Header, Kind};
use rustc_hash::FxHashMap;

use crate::binary::Binary;
use crate::error::printable;
use crate::options::Options;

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
    pub origin: Origin,
    pub start: u64,
    pub end: Option<u64>,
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

/// What became of the samples.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub used: u64,
    pub unused: BTreeMap<Unused, u64>,
    /// Dropped by the kernel, and so neither used nor unused.
    pub lost: u64,
}

/// Why a sample is not in the profile.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unused {
    /// In another file.
    In(String),
    InKernel,
    Unmapped,
    /// Left out by [`Options::pid`].
    OtherProcess,
    BetweenFunctions,
    /// In the binary, but with no branch stack while others have one, or with none that touches it.
    NoBranches,
    /// A memory event on the heap or the stack.
    DataElsewhere,
}

impl fmt::Display for Unused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Unused::In(path) => return write!(f, "in {path}"),
            Unused::InKernel => "in the kernel",
            Unused::Unmapped => "in no recorded mapping",
            Unused::OtherProcess => "in other processes",
            Unused::BetweenFunctions => "in the binary, but in no function",
            Unused::NoBranches => "in the binary, but with no branch in it",
            Unused::DataElsewhere => "memory events on data outside the binary",
        })
    }
}

pub(crate) fn bump(count: &mut u64, by: u64) {
    *count = count.saturating_add(by);
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.unused
            .values()
            .fold(self.used, |sum, &count| sum.saturating_add(count))
    }

    /// The commonest reason first.
    pub fn reasons(&self) -> Vec<(&Unused, u64)> {
        let mut reasons: Vec<_> = self
            .unused
            .iter()
            .map(|(reason, &count)| (reason, count))
            .collect();
        reasons.sort_by_key(|reason| std::cmp::Reverse(reason.1));
        reasons
    }

    pub(crate) fn reject(&mut self, reason: Unused, count: u64) {
        if count > 0 {
            bump(self.unused.entry(reason).or_default(), count);
        }
    }

    /// Says where the samples are, for when none is in the binary.
    pub(crate) fn describe(&self) -> String {
        let reasons = self.reasons();
        let shown = reasons
            .iter()
            .take(4)
            .map(|(reason, count)| format!("{count} {reason}"));
        match self.total() {
            0 => "it holds no samples at all".into(),
            total => format!("it holds {total}: {}", shown.collect::<Vec<_>>().join(", ")),
        }
    }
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
        other
            .usage
            .unused
            .into_iter()
            .for_each(|(reason, count)| self.usage.reject(reason, count));
        bump(&mut self.usage.used, other.usage.used);
        bump(&mut self.usage.lost, other.usage.lost);
        Ok(())
    }

    fn sort_traces(&mut self) {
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

    pub fn from_text(
        input: impl Read,
        binary: &Binary,
        options: &Options,
    ) -> Result<Self, exegete_fdata::Error> {
        let build_id = binary.build_id().unwrap_or_default();
        let is_ours = |id: &[u8]| {
            let shared = id.len().min(build_id.len());
            let is_same = id[..shared].eq_ignore_ascii_case(&build_id.as_bytes()[..shared]);
            id != b"X" && (is_same || options.ignore_build_id)
        };
        let resolve = |at: Address| {
            if at.object.is_none_or(is_ours) {
                at.offset
            } else {
                EXTERNAL
            }
        };
        let elsewhere = |at: Address| match at.object.filter(|id| !is_ours(id)) {
            Some(b"X") => Unused::Unmapped,
            Some(id) => Unused::In(format!("build {}", printable(id))),
            None if binary.layout.code.contains(&at.offset) => Unused::BetweenFunctions,
            None => Unused::Unmapped,
        };
        let (mut basic, mut branches) = (Hits::default(), Hits::default());
        preaggregated::read(input, |record| match record {
            Record::Event(name) => _ = basic.header.events.insert(printable(name)),
            Record::Sample(at, count) if binary.locate(resolve(at)).is_some() => {
                basic.add_sample(binary, at.offset, count)
            }
            Record::Sample(at, count) => basic.usage.reject(elsewhere(at), count),
            Record::Trace {
                origin,
                start,
                end,
                counts,
            } => {
                let origin = match origin {
                    preaggregated::Origin::Branch(at) => Origin::Branch(resolve(at)),
                    preaggregated::Origin::Return(at) => Origin::Return(resolve(at)),
                    preaggregated::Origin::ExternalReturn => Origin::Return(EXTERNAL),
                    preaggregated::Origin::Internal => Origin::Internal,
                    preaggregated::Origin::External => Origin::External,
                };
                let is_inside = |address| binary.locate(address).is_some();
                if !is_inside(resolve(start))
                    && !matches!(origin, Origin::Branch(at) if is_inside(at))
                {
                    return branches.usage.reject(elsewhere(start), counts.taken);
                }
                // Collectors write an unknown end as all ones, as BOLT holds it.
                let end = end.filter(|end| end.offset != u64::MAX).map(resolve);
                // Repeats are summed before the list grows.
                if branches.traces.len() == branches.traces.capacity() {
                    branches.sort_traces();
                    branches.traces.reserve(branches.traces.len());
                }
                branches.traces.push((
                    Trace {
                        origin,
                        start: resolve(start),
                        end,
                    },
                    counts,
                ));
                bump(&mut branches.usage.used, counts.taken);
                branches.header.kind = Some(Kind::Branches);
            }
        })?;
        let wants_basic = !basic.is_empty() && (options.basic || branches.is_empty());
        let (mut kept, dropped) = if wants_basic {
            (basic, branches)
        } else {
            (branches, basic)
        };
        kept.usage.reject(
            Unused::NoBranches,
            if wants_basic { 0 } else { dropped.usage.used },
        );
        dropped
            .usage
            .unused
            .into_iter()
            .for_each(|(reason, count)| kept.usage.reject(reason, count));
        Ok(kept)
    }
}
