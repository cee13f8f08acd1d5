//! A name's entries, and whether they fit a function.

use exegete_fdata::{Access, Branch, Location, Profile, Sample};

use crate::binary::{Binary, Place};
use crate::graph::Graph;

/// A profile's entries that start in one of its functions.
#[derive(Clone, Copy, Default)]
pub(super) struct Entries<'a> {
    pub branches: &'a [Branch],
    pub samples: &'a [Sample],
    pub accesses: &'a [Access],
}

impl Entries<'_> {
    pub fn len(&self) -> usize {
        self.branches.len() + self.samples.len() + self.accesses.len()
    }

    /// The sum of their counts.
    pub fn total(&self) -> u64 {
        let branches = self.branches.iter().map(|branch| branch.counts.taken);
        let samples = self.samples.iter().map(|sample| sample.count);
        let accesses = self.accesses.iter().map(|access| access.count);
        branches
            .chain(samples)
            .chain(accesses)
            .fold(0, u64::saturating_add)
    }
}

/// Each name's entries. The lists of a profile are sorted by where entries start.
pub(super) fn by_name(profile: &Profile) -> Vec<Entries<'_>> {
    fn groups<T>(
        list: &[T],
        at: impl Fn(&T) -> Location + Copy,
    ) -> impl Iterator<Item = (usize, &[T])> {
        let key = move |entry: &T| (at(entry).name.index(), at(entry).is_symbol);
        let groups = list.chunk_by(move |a, b| key(a) == key(b));
        groups.filter_map(move |group| key(&group[0]).1.then_some((key(&group[0]).0, group)))
    }
    let mut entries = vec![Entries::default(); profile.names().len()];
    groups(profile.branches(), |b| b.from).for_each(|(name, group)| entries[name].branches = group);
    groups(profile.samples(), |s| s.at).for_each(|(name, group)| entries[name].samples = group);
    groups(profile.accesses(), |a| a.at).for_each(|(name, group)| entries[name].accesses = group);
    entries
}

/// A function of the binary, as a home for the entries of a name that is `base` bytes into it.
#[derive(Clone, Copy)]
pub(super) struct Home<'a> {
    pub graph: Option<&'a Graph>,
    size: u32,
    base: u32,
    pub is_bolted: bool,
}

impl<'a> Home<'a> {
    pub fn new(
        binary: &Binary,
        profile: &Profile,
        (id, base): Place,
        graph: Option<&'a Graph>,
    ) -> Self {
        Self {
            graph,
            size: binary.function(id).padded_size,
            base,
            is_bolted: profile.header.bolted == Some(true),
        }
    }

    pub fn offset(&self, location: Location) -> Option<u32> {
        let offset = u32::try_from(location.offset)
            .ok()?
            .checked_add(self.base)?;
        (offset < self.size).then_some(offset)
    }

    /// The offset of the instruction at `location`.
    pub fn instruction(&self, location: Location) -> Option<u32> {
        let offset = self.offset(location)?;
        // A sample can fall on the padding, and BAT places one only roughly within its block.
        let is_exact = |graph: &&Graph| !self.is_bolted && graph.block_at(offset).is_some();
        self.graph
            .filter(is_exact)
            .is_none_or(|graph| graph.instruction_at(offset).is_some())
            .then_some(offset)
    }

    /// The share of `entries` that fit, from 0 to 1.
    pub fn rate(&self, entries: Entries) -> f64 {
        let branches = entries
            .branches
            .iter()
            .filter(|branch| self.effect(branch).is_some());
        let places = entries
            .samples
            .iter()
            .map(|sample| sample.at)
            .chain(entries.accesses.iter().map(|access| access.at));
        let fitting = branches.count() + places.filter_map(|at| self.instruction(at)).count();
        if entries.len() == 0 {
            1.0
        } else {
            fitting as f64 / entries.len() as f64
        }
    }
}
