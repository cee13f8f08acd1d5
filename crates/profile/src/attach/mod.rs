//! Reads a profile back onto a binary: counts on functions, blocks, edges and instructions.

mod counts;
mod edges;
mod fit;
mod home;
mod hot;
mod loops;
mod names;

use std::collections::BTreeMap;

use exegete_fdata::{Branch, Kind, Location, Name, Profile};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::counts::{Access, BlockCounts, Call, FunctionCounts};
pub use self::fit::Fit;
use self::home::{Entries, Home};
pub use self::hot::{Density, HotBlock, HotLoop};
pub(crate) use self::names::Candidates;
use crate::binary::{Binary, FunctionId, Place};
use crate::graph::{Decoded, Graph};
use crate::hits::bump;
use crate::sorted::equal_range;

pub struct Attached<'a> {
    pub binary: &'a Binary<'a>,
    /// `None` for a profile of memory events alone.
    pub kind: Option<Kind>,
    /// The functions that have counts.
    pub functions: BTreeMap<FunctionId, FunctionCounts>,
    pub fit: Fit,
    graphs: FxHashMap<FunctionId, Graph>,
}

impl Attached<'_> {
    /// Of a function that has counts. PLT entries have none, nor has code that does not decode.
    pub fn graph(&self, function: FunctionId) -> Option<&Graph> {
        self.graphs.get(&function)
    }
}

/// Finds what each name of a stored profile stands for, and decodes those functions.
pub(crate) fn find_places<'a>(
    binary: &'a Binary<'a>,
    profile: &Profile,
) -> (Vec<Option<Place>>, Decoded<'a>) {
    let entries = home::by_name(profile);
    let mut is_code = Vec::from_iter(entries.iter().map(|entries| entries.len() > 0));
    for branch in profile.branches() {
        is_code[branch.to.name.index()] |= branch.to.is_symbol;
    }
    let names = profile
        .names()
        .map(|(name, text)| if is_code[name.index()] { text } else { &[] });
    let candidates = Candidates::find(binary, names);
    let decoded = Decoded::new(binary, candidates.functions());
    // What BAT names is not the code at hand, and its names are exact.
    if binary.has_bat() && profile.header.bolted == Some(true) {
        return (candidates.choose(|_, _| 1.0), decoded);
    }
    let rivals = FxHashSet::from_iter(candidates.rivals()).into_par_iter();
    let graphs: FxHashMap<_, _> = rivals
        .filter_map(|id| Some((id, decoded.graph(id)?)))
        .collect();
    let rate = |name: usize, place: Place| {
        Home::new(binary, profile, place, graphs.get(&place.0)).rate(entries[name])
    };
    (candidates.choose(rate), decoded)
}

/// Puts a profile's counts on any one function, apart from the others.
pub(crate) struct Attacher<'a> {
    pub decoded: &'a Decoded<'a>,
    pub profile: &'a Profile,
    /// What each name stands for.
    pub places: &'a [Option<Place>],
    entries: Vec<Entries<'a>>,
    /// Each name that has a place, in order of that.
    names: Vec<(Place, Name)>,
    /// The branches that enter a function, in order of the name that they lead to.
    incoming: Vec<&'a Branch>,
}

impl<'a> Attacher<'a> {
    pub fn new(
        decoded: &'a Decoded<'a>,
        profile: &'a Profile,
        places: &'a [Option<Place>],
    ) -> Self {
        let placed = |(name, _): (Name, _)| Some((places[name.index()]?, name));
        let mut names = Vec::from_iter(profile.names().filter_map(placed));
        names.sort_unstable();
        let mut incoming = Vec::from_iter(
            profile
                .branches()
                .iter()
                .filter(|branch| !edges::is_internal(branch)),
        );
        incoming.sort_unstable_by_key(|branch| branch.to.name);
        Self {
            decoded,
            profile,
            places,
            entries: home::by_name(profile),
            names,
            incoming,
        }
    }

    /// Those that have counts, in order.
    pub fn functions(&self) -> Vec<FunctionId> {
        let mut functions = Vec::from_iter(self.names.iter().map(|(place, _)| place.0));
        functions.dedup();
        functions
    }

    fn home<'g>(&self, place: Place, graph: Option<&'g Graph>) -> Home<'g> {
        Home::new(self.decoded.binary, self.profile, place, graph)
    }

    fn resolve(&self, location: Location) -> Option<Place> {
        let place = self.places[location.name.index()].filter(|_| location.is_symbol)?;
        Some((place.0, self.home(place, None).offset(location)?))
    }

    /// The counts of the function `id`, whose graph that is.
    pub fn count(&self, id: FunctionId, graph: Option<&Graph>) -> (FunctionCounts, Fit) {
        let (mut counts, mut fit) = (FunctionCounts::new(graph), Fit::default());
        for &(place, name) in equal_range(&self.names, id, |(place, _)| place.0) {
            let entries = self.entries[name.index()];
            if counts.add(self.home(place, graph), entries, |to| self.resolve(to)) {
                bump(&mut fit.fitting, entries.total());
            } else {
                counts.is_stale = true;
                fit.stale
                    .insert(self.profile.name(name).to_vec(), entries.total());
            }
            for branch in equal_range(&self.incoming, name, |branch| branch.to.name) {
                if let Some((_, offset)) = self.resolve(branch.to) {
                    counts.enter(graph, offset, branch);
                    // The others are counted where they start.
                    if !branch.from.is_symbol {
                        bump(&mut fit.fitting, branch.counts.taken);
                    }
                }
            }
        }
        graph.inspect(|graph| counts.count_runs(graph));
        (counts, fit)
    }

    /// `fit` accounts for what is no longer in the profile.
    pub fn attach_all<'b>(&self, binary: &'b Binary<'b>, mut fit: Fit) -> Attached<'b> {
        for (name, text) in self
            .profile
            .names()
            .filter(|(name, _)| self.places[name.index()].is_none())
        {
            let count = self.entries[name.index()].total();
            if count > 0 {
                bump(fit.missing.entry(text.to_vec()).or_default(), count);
            }
        }
        let count = |id| {
            let graph = self.decoded.graph(id);
            (id, self.count(id, graph.as_ref()), graph)
        };
        let (mut functions, mut graphs) = (BTreeMap::new(), FxHashMap::default());
        for (id, (counts, own_fit), graph) in self
            .functions()
            .into_par_iter()
            .map(count)
            .collect::<Vec<_>>()
        {
            fit.add(&own_fit);
            functions.insert(id, counts);
            graphs.extend(graph.map(|graph| (id, graph)));
        }
        Attached {
            binary,
            kind: self.profile.header.kind,
            functions,
            fit,
            graphs,
        }
    }
}
