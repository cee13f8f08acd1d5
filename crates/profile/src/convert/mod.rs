//! From counts by address to counts by name, with the fall-throughs that branch stacks imply.

mod runs;

use exegete_fdata::{Builder, Counts, Header, Location, Name, Profile};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::binary::{Bat, Binary, FunctionId, Place};
use crate::error::Warning;
use crate::graph::Decoded;
use crate::hits::{Hits, Origin, Trace, bump, is_same_branch};
use crate::options::Options;

/// Real hardware garbles a few runs in a hundred.
const TOLERATED_IMPOSSIBLE_RUNS: f64 = 0.1;

pub(crate) struct Converted<'a> {
    pub profile: Profile,
    /// What each of the profile's names stands for, if it is code.
    pub places: Vec<Option<Place>>,
    /// Present if all those functions were decoded on the way.
    pub decoded: Option<Decoded<'a>>,
}

pub(crate) fn convert<'a>(
    binary: &'a Binary<'a>,
    hits: Hits,
    options: &Options,
    warnings: &mut Vec<Warning>,
) -> Converted<'a> {
    let bat = binary.bat.as_ref().filter(|_| options.translate);
    let bolted = (!hits.is_empty()).then_some(bat.is_some());
    let Hits {
        header,
        samples,
        mut traces,
        loads,
        ..
    } = hits;
    let mut converter = Converter {
        binary,
        bat,
        builder: Builder::new(Header { bolted, ..header }),
        names: FxHashMap::default(),
    };
    for (&address, &count) in &samples {
        let at = converter.location(converter.place(address, false));
        converter.builder.sample(at, count);
    }
    if traces.is_empty() && loads.is_empty() {
        return converter.finish(None);
    }
    let ends = traces
        .iter()
        .flat_map(|(trace, _)| trace.source().into_iter().chain([trace.start]));
    let addresses = ends.chain(loads.keys().map(|load| load.0));
    let functions = addresses.filter_map(|address| Some(binary.locate(address)?.0));
    let decoded = Decoded::new(binary, functions.filter(|&id| !converter.is_translated(id)));
    if options.impute_fall_throughs {
        runs::impute_ends(&mut traces, &decoded);
    }
    runs::mark_returns(&mut traces, &decoded);
    warnings.extend(converter.add_fall_throughs(&traces, &decoded));
    traces
        .chunk_by(is_same_branch)
        .for_each(|group| converter.add_branch(group));
    drop(traces);
    for (&(address, data), &count) in &loads {
        converter.add_load(address, data, count, &decoded, options);
    }
    converter.finish(samples.is_empty().then_some(decoded))
}

struct Converter<'a> {
    binary: &'a Binary<'a>,
    bat: Option<&'a Bat>,
    builder: Builder,
    names: FxHashMap<FunctionId, Name>,
}

impl<'a> Converter<'a> {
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
        let name = *self.names.entry(id).or_insert_with(|| {
            self.builder
                .name(&self.binary.profile_name(id, self.bat.is_some()))
        });
        Location {
            name,
            is_symbol: true,
            offset: offset.into(),
        }
    }

    fn add_fall_throughs(
        &mut self,
        traces: &[(Trace, Counts)],
        decoded: &Decoded,
    ) -> Option<Warning> {
        let (binary, bat) = (self.binary, self.bat);
        let function = |trace: &(Trace, Counts)| Some(binary.locate(trace.0.start)?.0);
        let groups = traces.chunk_by(|a, b| a.0.start == b.0.start || function(a) == function(b));
        let groups = Vec::from_iter(groups.filter_map(|group| Some((function(&group[0])?, group))));
        let (mut impossible, mut all) = (0, 0);
        for stripe in binary.code_stripes(&groups, |group| group.0) {
            let walk = |&(id, traces): &(FunctionId, _)| (id, runs::walk(decoded, bat, id, traces));
            for (id, walked) in stripe.par_iter().map(walk).collect::<Vec<_>>() {
                bump(&mut impossible, walked.impossible);
                bump(&mut all, walked.all);
                let main = self
                    .place(binary.function(id).address, false)
                    .map_or(id, |main| main.0);
                for ((from, to), count) in walked.edges {
                    let [from, to] = [from, to].map(|offset| self.location(Some((main, offset))));
                    self.builder.branch(from, to, Counts::taken(count));
                }
            }
        }
        (impossible as f64 > all as f64 * TOLERATED_IMPOSSIBLE_RUNS)
            .then_some(Warning::ImpossibleRuns { impossible, all })
    }

    /// Adds the branch that all of `group` begin with, unless it is a return.
    fn add_branch(&mut self, group: &[(Trace, Counts)]) {
        let Trace {
            origin: Origin::Branch(source),
            start,
            ..
        } = group[0].0
        else {
            return;
        };
        let (from, to) = (self.place(source, true), self.place(start, false));
        if from.or(to).is_some() {
            let mut sum = Counts::default();
            group.iter().for_each(|(_, counts)| sum += *counts);
            let (from, to) = (self.location(from), self.location(to));
            self.builder.branch(from, to, sum);
        }
    }

    fn finish(self, decoded: Option<Decoded<'a>>) -> Converted<'a> {
        let profile = self.builder.finish();
        let mut places: Vec<Option<Place>> = vec![None; profile.names().len()];
        for &id in self.names.keys() {
            if let Some(name) = profile.find(&self.binary.profile_name(id, self.bat.is_some())) {
                // Of two functions with one name, a reader finds the first.
                let place = places[name.index()].get_or_insert((id, 0));
                place.0 = place.0.min(id);
            }
        }
        Converted {
            profile,
            places,
            decoded,
        }
    }

    fn add_load(
        &mut self,
        address: u64,
        data: u64,
        count: u64,
        decoded: &Decoded,
        options: &Options,
    ) {
        let Some(place) = self.place(address, false) else {
            return;
        };
        let named = decoded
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
