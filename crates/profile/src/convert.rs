//! From counts by address to counts by name, with the fall-throughs that branch stacks imply.

use exegete_fdata::{Builder, Counts, Header, Location, Name, Profile};

use rustc_hash::FxHashMap;

use crate::binary::{Bat, Binary, FunctionId};
use crate::error::Warning;
use crate::graph::{Decoder, Graphs, Role};
use crate::hits::{Hits, Origin, Trace, bump};
use crate::options::Options;

/// Real hardware garbles a few runs in a hundred. Many more mean another binary.
const TOLERATED_IMPOSSIBLE_RUNS: f64 = 0.1;

type Place = (FunctionId, u32);

pub(crate) fn convert(
    binary: &Binary,
    hits: &mut Hits,
    options: &Options,
    warnings: &mut Vec<Warning>,
) -> Profile {
    let bat = binary.bat.as_ref().filter(|_| options.translate);
    let bolted = (!hits.is_empty()).then_some(bat.is_some());
    let builder = Builder::new(Header {
        bolted,
        ..hits.header.clone()
    });
    let mut converter = Converter {
        binary,
        bat,
        builder,
        names: FxHashMap::default(),
    };
    for (&address, &count) in &hits.samples {
        let at = converter.location(converter.place(address, false));
        converter.builder.sample(at, count);
    }
    if hits.traces.is_empty() && hits.loads.is_empty() {
        return converter.builder.finish();
    }
    let traces = &mut hits.traces;
    let decoder = Decoder::new(binary);
    let role_at = |address| {
        binary
            .locate(address)
            .and(decoder.as_ref()?.role_at(address))
    };
    if options.impute_fall_throughs {
        impute_ends(traces, role_at);
    }
    let sources = traces.iter().filter_map(|(trace, _)| source(trace));
    let starts = traces.iter().map(|(trace, _)| trace.start);
    let addresses = sources
        .chain(starts)
        .chain(hits.loads.keys().map(|load| load.0));
    let functions = addresses.filter_map(|address| Some(binary.locate(address)?.0));
    let graphs = Graphs::build(binary, functions.filter(|&id| !converter.is_translated(id)));
    warnings.extend(converter.add_traces(traces, &graphs, role_at));
    for (&(address, data), &count) in &hits.loads {
        converter.add_load(address, data, count, &graphs, options);
    }
    converter.builder.finish()
}

fn source(trace: &Trace) -> Option<u64> {
    match trace.origin {
        Origin::Branch(address) | Origin::Return(address) => Some(address),
        Origin::Internal | Origin::External => None,
    }
}

/// Gives a run with no end the mean length of those that follow the same branch.
fn impute_ends(traces: &mut [(Trace, Counts)], role_at: impl Fn(u64) -> Option<Role>) {
    for group in traces.chunk_by_mut(|a, b| (a.0.origin, a.0.start) == (b.0.origin, b.0.start)) {
        let [(open @ Trace { end: None, .. }, _), known @ ..] = group else {
            continue;
        };
        let (mut bytes, mut runs) = (0u128, 0u128);
        for (trace, counts) in known.iter() {
            let length = trace
                .end
                .and_then(|end| u32::try_from(end.checked_sub(trace.start)?).ok());
            bytes += u128::from(length.unwrap_or(0)) * u128::from(counts.taken);
            runs += u128::from(counts.taken);
        }
        let goes_on = role_at(open.start).is_some_and(|role| !role.always_leaves());
        let length = if bytes > 0 {
            (bytes / runs) as u64
        } else {
            goes_on.into()
        };
        open.end = Some(open.start.saturating_add(length));
    }
}

struct Converter<'a> {
    binary: &'a Binary<'a>,
    bat: Option<&'a Bat>,
    builder: Builder,
    names: FxHashMap<FunctionId, Name>,
}

impl Converter<'_> {
    fn is_translated(&self, id: FunctionId) -> bool {
        self.bat
            .is_some_and(|bat| bat.fragment(self.binary.function(id).address).is_some())
    }

    /// Where `address` is. With BAT, where it was in BOLT's input, under its main fragment.
    fn place(&self, address: u64, is_branch: bool) -> Option<Place> {
        let (id, offset) = self.binary.locate(address)?;
        let Some((fragment, function)) = self
            .bat
            .and_then(|bat| bat.fragment(address - u64::from(offset)))
        else {
            return Some((id, offset));
        };
        let offset = if is_branch {
            fragment.input_offset_of_branch(offset)
        } else {
            fragment.input_offset(offset)
        };
        Some((
            self.binary
                .locate(function.address)
                .map_or(id, |main| main.0),
            offset,
        ))
    }

    fn location(&mut self, place: Option<Place>) -> Location {
        let Some((id, offset)) = place else {
            return self.builder.unknown(0);
        };
        let name = *self.names.entry(id).or_insert_with(|| match self.bat {
            Some(_) => self.builder.name(&self.binary.name_with_file(id)),
            None => self.builder.name(&self.binary.name(id)),
        });
        Location {
            name,
            is_symbol: true,
            offset: offset.into(),
        }
    }

    fn add_traces(
        &mut self,
        traces: &[(Trace, Counts)],
        graphs: &Graphs,
        role_at: impl Fn(u64) -> Option<Role>,
    ) -> Option<Warning> {
        // Long runs share their fall-throughs, so these are summed before they are named.
        let mut edges: FxHashMap<(FunctionId, u32, u32), Counts> = FxHashMap::default();
        let (mut impossible, mut all) = (0, 0);
        let mut passed = Vec::new();
        for group in traces.chunk_by(|a, b| (a.0.origin, a.0.start) == (b.0.origin, b.0.start)) {
            let Trace { origin, start, .. } = group[0].0;
            let is_return = match origin {
                Origin::Branch(address) => role_at(address) == Some(Role::Return),
                other => matches!(other, Origin::Return(_)),
            };
            if let (Origin::Branch(address), false) = (origin, is_return) {
                let mut sum = Counts::default();
                group.iter().for_each(|(_, counts)| sum += *counts);
                self.add_branch(address, start, sum);
            }
            let Some((main, _)) = self.place(start, false) else {
                continue;
            };
            for (trace, counts) in group {
                passed.clear();
                let Some(is_possible) = self.fall_throughs(trace, is_return, graphs, &mut passed)
                else {
                    continue;
                };
                bump(&mut all, counts.taken);
                if !is_possible {
                    bump(&mut impossible, counts.taken);
                    continue;
                }
                for &(from, to) in &passed {
                    *edges.entry((main, from, to)).or_default() += Counts::taken(counts.taken);
                }
            }
        }
        for ((id, from, to), counts) in edges {
            let (from, to) = (
                self.location(Some((id, from))),
                self.location(Some((id, to))),
            );
            self.builder.branch(from, to, counts);
        }
        (impossible as f64 > all as f64 * TOLERATED_IMPOSSIBLE_RUNS)
            .then_some(Warning::ImpossibleRuns { impossible, all })
    }

    fn add_branch(&mut self, from: u64, to: u64, counts: Counts) {
        let (from, to) = (self.place(from, true), self.place(to, false));
        if from.or(to).is_some() {
            let (from, to) = (self.location(from), self.location(to));
            self.builder.branch(from, to, counts);
        }
    }

    /// Lists the edges that `trace` runs through. Tells whether the code allows it, if that is known.
    fn fall_throughs(
        &self,
        trace: &Trace,
        is_return: bool,
        graphs: &Graphs,
        edges: &mut Vec<(u32, u32)>,
    ) -> Option<bool> {
        let ((id, start), (last, end)) = (
            self.binary.locate(trace.start)?,
            self.binary.locate(trace.end?)?,
        );
        let function = self.binary.function(id);
        if id != last {
            return Some(false);
        }
        if let Some((fragment, _)) = self.bat.and_then(|bat| bat.fragment(function.address)) {
            // A return continues the block of its call.
            edges.extend(fragment.fall_throughs(start.checked_sub(is_return.into())?, end));
            return Some(true);
        }
        let graph = graphs.get(id).filter(|graph| graph.is_known_to_bolt)?;
        let is_from_outside = trace.origin != Origin::Internal
            && !source(trace).is_some_and(|at| function.contains(at));
        let walked = graph.walk(start, end, is_from_outside.then_some(is_return), edges);
        Some(walked.is_some())
    }

    fn add_load(
        &mut self,
        address: u64,
        data: u64,
        count: u64,
        graphs: &Graphs,
        options: &Options,
    ) {
        let Some(place) = self.place(address, false) else {
            return;
        };
        let named = graphs
            .name_of(data)
            .or_else(|| self.binary.data_location(data));
        let data = match named {
            Some((name, offset)) => self.builder.symbol(&name, offset),
            None if options.keep_heap_accesses => self.builder.unknown(data),
            None => return,
        };
        let at = self.location(Some(place));
        self.builder.access(at, data, count);
    }
}
