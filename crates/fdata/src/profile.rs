//! A profile in fdata's terms: counts at offsets from named symbols.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::ops::AddAssign;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::entry::Shape;
use crate::error::{Error, mismatch};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Counts of branches and fall-throughs.
    Branches,
    /// Counts of instruction addresses: BOLT's `no_lbr`.
    Basic,
}

impl Kind {
    pub(crate) fn merge(ours: Option<Self>, theirs: Option<Self>) -> Result<Option<Self>, Error> {
        match (ours, theirs) {
            (Some(ours), Some(theirs)) if ours != theirs => {
                Err(mismatch("the profile", ours.describe(), theirs.describe()))
            }
            _ => Ok(ours.or(theirs)),
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Kind::Branches => "branch counts",
            Kind::Basic => "basic samples",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// `None` while there are only memory events, which go with either kind.
    pub kind: Option<Kind>,
    /// Whether it was recorded on BOLT's output and translated back. `None` while it is empty.
    pub bolted: Option<bool>,
    /// The events of basic samples, as `perf script` prints them: `cycles:u:`.
    pub events: BTreeSet<String>,
}

impl Header {
    /// Takes in `other`, unless their counts mean different things.
    pub fn merge(&mut self, other: &Header) -> Result<(), Error> {
        let kind = Kind::merge(self.kind, other.kind)?;
        if let (Some(ours), Some(theirs)) = (self.bolted, other.bolted)
            && ours != theirs
        {
            let origin =
                |bolted| ["not optimized by BOLT", "optimized by BOLT"][usize::from(bolted)];
            return Err(mismatch(
                "the recorded binary",
                origin(ours),
                origin(theirs),
            ));
        }
        self.kind = kind;
        self.bolted = self.bolted.or(other.bolted);
        self.events.extend(other.events.iter().cloned());
        Ok(())
    }
}

/// A symbol's name in one [`Profile`] or [`Builder`]. In a profile, these sort as their text does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(u32);

impl Name {
    /// A position in [`Profile::names`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub name: Name,
    /// If not, the name is `[unknown]` or that of another object.
    pub is_symbol: bool,
    pub offset: u64,
}

/// Sums stop at the largest count that llvm-bolt reads, which keeps them associative.
#[inline]
pub(crate) fn add_counts(left: u64, right: u64) -> u64 {
    left.saturating_add(right).min(i64::MAX as u64)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub taken: u64,
    pub mispredicted: u64,
}

impl Counts {
    pub fn taken(taken: u64) -> Self {
        Self {
            taken,
            mispredicted: 0,
        }
    }
}

impl AddAssign for Counts {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.taken = add_counts(self.taken, other.taken);
        self.mispredicted = add_counts(self.mispredicted, other.mispredicted);
    }
}

/// A taken branch, a call or a fall-through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    pub from: Location,
    pub to: Location,
    pub counts: Counts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub at: Location,
    pub count: u64,
}

/// The instruction `at` touched `data`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub at: Location,
    pub data: Location,
    pub count: u64,
}

/// Each list is sorted by its locations, and holds no two entries with the same ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    pub header: Header,
    names: Vec<Box<[u8]>>,
    branches: Vec<Branch>,
    samples: Vec<Sample>,
    accesses: Vec<Access>,
}

impl Profile {
    /// All names, unescaped and sorted.
    pub fn names(&self) -> impl ExactSizeIterator<Item = (Name, &[u8])> {
        let names = self.names.iter().enumerate();
        names.map(|(index, text)| (Name(index as u32), &**text))
    }

    pub fn name(&self, name: Name) -> &[u8] {
        &self.names[name.index()]
    }

    /// The name that is spelt `text`.
    pub fn find(&self, text: &[u8]) -> Option<Name> {
        let found = self.names.binary_search_by(|name| (**name).cmp(text));
        found.ok().map(|index| Name(index as u32))
    }

    pub fn branches(&self) -> &[Branch] {
        &self.branches
    }

    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    pub fn accesses(&self) -> &[Access] {
        &self.accesses
    }

    pub fn is_empty(&self) -> bool {
        self.branches.is_empty() && self.samples.is_empty() && self.accesses.is_empty()
    }
}

/// Collects entries in any order, with repeats.
#[derive(Debug, Default)]
pub struct Builder {
    profile: Profile,
    /// With each name's hash.
    index: HashTable<(u64, Name)>,
    /// Entries come in runs of one function, so this name is the likeliest to be next.
    latest: Option<Name>,
}

impl Builder {
    pub fn new(header: Header) -> Self {
        let mut builder = Self::default();
        builder.profile.header = header;
        builder
    }

    pub fn name(&mut self, text: &[u8]) -> Name {
        let names = &mut self.profile.names;
        let is_same = |name: &Name| *names[name.index()] == *text;
        if let Some(latest) = self.latest.filter(is_same) {
            return latest;
        }
        let hash = FxBuildHasher.hash_one(text);
        let entry = self
            .index
            .entry(hash, |entry| is_same(&entry.1), |entry| entry.0);
        let insert = || {
            names.push(text.into());
            (hash, Name(names.len() as u32 - 1))
        };
        *self.latest.insert(entry.or_insert_with(insert).get().1)
    }

    pub fn symbol(&mut self, name: &[u8], offset: u64) -> Location {
        Location {
            name: self.name(name),
            is_symbol: true,
            offset,
        }
    }

    /// A place outside the binary.
    pub fn unknown(&mut self, offset: u64) -> Location {
        Location {
            is_symbol: false,
            ..self.symbol(b"[unknown]", offset)
        }
    }

    pub fn branch(&mut self, from: Location, to: Location, counts: Counts) {
        let mut clamped = Counts::default();
        clamped += counts;
        self.profile.branches.push(Branch {
            from,
            to,
            counts: clamped,
        });
    }

    pub fn sample(&mut self, at: Location, count: u64) {
        let count = add_counts(0, count);
        self.profile.samples.push(Sample { at, count });
    }

    pub fn access(&mut self, at: Location, data: Location, count: u64) {
        let count = add_counts(0, count);
        self.profile.accesses.push(Access { at, data, count });
    }

    /// Gives the entries of one shape their counts, in the order in which they were added.
    pub(crate) fn set_counts(&mut self, shape: Shape, counts: impl Iterator<Item = Counts>) {
        let Profile {
            branches,
            samples,
            accesses,
            ..
        } = &mut self.profile;
        match shape {
            Shape::Branch => (branches.iter_mut().zip(counts)).for_each(|(b, sum)| b.counts = sum),
            Shape::Sample => {
                (samples.iter_mut().zip(counts)).for_each(|(s, sum)| s.count = sum.taken)
            }
            Shape::Access => {
                (accesses.iter_mut().zip(counts)).for_each(|(a, sum)| a.count = sum.taken)
            }
        }
    }

    /// Adds all of `other`, if it is compatible.
    pub fn add(&mut self, mut other: Profile) -> Result<(), Error> {
        self.profile.header.merge(&other.header)?;
        let names: Vec<Name> = other.names.iter().map(|text| self.name(text)).collect();
        other.rename(&names);
        self.profile.branches.append(&mut other.branches);
        self.profile.samples.append(&mut other.samples);
        self.profile.accesses.append(&mut other.accesses);
        Ok(())
    }

    pub fn finish(self) -> Profile {
        let mut profile = self.profile;
        let mut sorted: Vec<(Box<[u8]>, usize)> = profile.names.drain(..).zip(0..).collect();
        sorted.sort();
        let mut ranks = vec![Name(0); sorted.len()];
        for (rank, (text, old)) in sorted.into_iter().enumerate() {
            ranks[old] = Name(rank as u32);
            profile.names.push(text);
        }
        profile.rename(&ranks);
        coalesce(
            &mut profile.branches,
            |b| (b.from, b.to),
            |sum, b| sum.counts += b.counts,
        );
        coalesce(
            &mut profile.samples,
            |s| s.at,
            |sum, s| sum.count = add_counts(sum.count, s.count),
        );
        coalesce(
            &mut profile.accesses,
            |a| (a.at, a.data),
            |sum, a| sum.count = add_counts(sum.count, a.count),
        );
        profile.branches.shrink_to_fit();
        profile
    }
}

impl Profile {
    fn rename(&mut self, names: &[Name]) {
        let branches = self
            .branches
            .iter_mut()
            .flat_map(|b| [&mut b.from, &mut b.to]);
        let accesses = self
            .accesses
            .iter_mut()
            .flat_map(|a| [&mut a.at, &mut a.data]);
        let samples = self.samples.iter_mut().map(|sample| &mut sample.at);
        let locations = branches.chain(accesses).chain(samples);
        locations.for_each(|location| location.name = names[location.name.index()]);
    }
}

/// Sorts `entries` by `key`, and folds those with equal keys into the first.
pub fn coalesce<T, K: Ord>(
    entries: &mut Vec<T>,
    key: impl Fn(&T) -> K,
    mut add: impl FnMut(&mut T, &mut T),
) {
    // Stable, as that sort merges runs, and most lists are sorted ones joined.
    entries.sort_by_key(&key);
    entries.dedup_by(|next, sum| {
        let is_repeat = key(next) == key(sum);
        if is_repeat {
            add(sum, next);
        }
        is_repeat
    });
}

/// The part of `name` that survives a rebuild, if link-time optimization gave it a changing suffix.
pub fn lto_prefix(name: &[u8]) -> Option<&[u8]> {
    let rest = memchr::memchr(b'.', name)?;
    [".__uniq.", ".lto_priv.", ".constprop.", ".llvm."]
        .iter()
        .find_map(|mark| {
            let at = memchr::memmem::find(&name[rest..], mark.as_bytes())?;
            Some(&name[..rest + at + mark.len()])
        })
}
