//! Finds a binary's counts in pre-aggregated text.

use std::io::Read;

use exegete_fdata::preaggregated::{self, Address, Record};
use exegete_fdata::{Counts, Kind};

use crate::binary::Binary;
use crate::error::{InputError, printable};
use crate::graph::Check;
use crate::hits::{EXTERNAL, Hits, Origin, Trace, bump};
use crate::options::Options;
use crate::usage::Unused;

/// A file that was typed may have this many addresses that are no instruction's.
const TOLERATED_SLIPS: usize = 3;

struct Reader<'a> {
    binary: &'a Binary<'a>,
    build_id: String,
    ignores_build_id: bool,
    basic: Hits,
    branches: Hits,
}

pub(crate) fn read(
    input: impl Read,
    binary: &Binary,
    binary_name: &str,
    options: &Options,
) -> Result<Hits, InputError> {
    let mut reader = Reader {
        binary,
        build_id: binary.build_id().unwrap_or_default(),
        ignores_build_id: options.ignore_build_id,
        basic: Hits::default(),
        branches: Hits::default(),
    };
    preaggregated::read(input, |record| reader.add(record))?;
    let Reader {
        basic, branches, ..
    } = reader;
    let wants_basic = !basic.is_empty() && (options.basic || branches.is_empty());
    let (mut kept, mut dropped) = if wants_basic {
        (basic, branches)
    } else {
        (branches, basic)
    };
    let unplaced = std::mem::take(&mut dropped.usage.used);
    kept.usage
        .reject(Unused::NoBranches, if wants_basic { 0 } else { unplaced });
    kept.usage.add(dropped.usage);

    // The text need not name a build, so only its addresses can show it to be of another.
    let samples = kept.samples.keys().map(|&address| (address, false));
    let ends = kept
        .traces
        .iter()
        .flat_map(|(trace, _)| trace.end.into_iter().chain([trace.start]))
        .map(|address| (address, false));
    let sources = kept
        .traces
        .iter()
        .filter_map(|(trace, _)| Some((trace.source()?, true)));
    let check = Check::new(binary, samples.chain(ends).chain(sources));
    match check
        .misfit(binary_name)
        .filter(|_| check.wrong() > TOLERATED_SLIPS && !options.ignore_build_id)
    {
        Some(misfit) => Err(InputError::wrong_build(
            &format!("it is not of {binary_name}"),
            &misfit,
        )),
        None => Ok(kept),
    }
}

impl Reader<'_> {
    /// Either id may be cut short.
    fn is_ours(&self, id: &[u8]) -> bool {
        let shared = id.len().min(self.build_id.len());
        let is_same = id[..shared].eq_ignore_ascii_case(&self.build_id.as_bytes()[..shared]);
        !is_unknown(id) && (is_same || self.ignores_build_id)
    }

    fn resolve(&self, at: Address) -> u64 {
        if at.object.is_none_or(|id| self.is_ours(id)) {
            at.offset
        } else {
            EXTERNAL
        }
    }

    fn is_inside(&self, address: u64) -> bool {
        self.binary.locate(address).is_some()
    }

    fn elsewhere(&self, at: Address) -> Unused {
        match at.object.filter(|id| !self.is_ours(id)) {
            Some(id) if is_unknown(id) => Unused::Unmapped,
            Some(id) => Unused::In(format!("build {}", printable(id))),
            None if self.binary.layout.code.contains(&at.offset) => Unused::BetweenFunctions,
            None => Unused::Unmapped,
        }
    }

    fn add(&mut self, record: Record) {
        match record {
            Record::Event(name) => _ = self.basic.header.events.insert(printable(name)),
            Record::Sample(at, count) if self.is_inside(self.resolve(at)) => {
                self.basic.add_sample(self.binary, at.offset, count)
            }
            Record::Sample(at, count) => self.basic.usage.reject(self.elsewhere(at), count),
            Record::Trace {
                origin,
                start,
                end,
                counts,
            } => {
                let origin = match origin {
                    preaggregated::Origin::Branch(at) => Origin::Branch(self.resolve(at)),
                    preaggregated::Origin::Return(at) => Origin::Return(self.resolve(at)),
                    preaggregated::Origin::ExternalReturn => Origin::Return(EXTERNAL),
                    preaggregated::Origin::Internal => Origin::Internal,
                    preaggregated::Origin::External => Origin::External,
                };
                let trace = Trace {
                    origin,
                    start: self.resolve(start),
                    end: end.map(|end| self.resolve(end)),
                };
                if self.is_inside(trace.start)
                    || matches!(origin, Origin::Branch(at) if self.is_inside(at))
                {
                    self.add_trace(trace, counts);
                } else {
                    self.branches
                        .usage
                        .reject(self.elsewhere(start), counts.taken);
                }
            }
        }
    }

    fn add_trace(&mut self, trace: Trace, counts: Counts) {
        let hits = &mut self.branches;
        // Repeats are summed before the list grows.
        if hits.traces.len() == hits.traces.capacity() {
            hits.sort_traces();
            hits.traces.reserve(hits.traces.len());
        }
        hits.traces.push((trace, counts));
        bump(&mut hits.usage.used, counts.taken);
        hits.header.kind = Some(Kind::Branches);
    }
}

fn is_unknown(id: &[u8]) -> bool {
    id.eq_ignore_ascii_case(b"X")
}
