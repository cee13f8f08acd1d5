//! Instruction-set features, and the CPUs that have them.

use crate::Pack;
use crate::container::Span;
use crate::pack::view;
use crate::schema::{CpuRow, FeatureRow};

/// The number of a feature in its pack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FeatureId(pub u16);

/// A set of one pack's features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FeatureSet([u64; Self::CAPACITY / 64]);

impl FeatureSet {
    /// The most features that a pack can have.
    pub const CAPACITY: usize = 768;

    /// Whether `feature` is in the set.
    #[inline]
    pub fn contains(&self, feature: FeatureId) -> bool {
        let word = self.0.get(usize::from(feature.0 / 64));
        word.is_some_and(|word| word >> (feature.0 % 64) & 1 != 0)
    }

    /// Adds this feature alone.
    pub fn insert(&mut self, feature: FeatureId) {
        self.0[usize::from(feature.0 / 64)] |= 1 << (feature.0 % 64);
    }

    /// Removes this feature alone.
    pub fn remove(&mut self, feature: FeatureId) {
        self.0[usize::from(feature.0 / 64)] &= !(1 << (feature.0 % 64));
    }

    /// Adds a feature and all that it implies, as `+name` does.
    pub fn enable(&mut self, feature: Feature<'_>) {
        self.insert(feature.id);
        self.extend(feature.implies().iter());
    }

    /// Removes a feature and all that imply it, as `-name` does.
    pub fn disable(&mut self, feature: Feature<'_>) {
        let all = feature.pack.features();
        all.filter(|other| *other == feature || other.implies().contains(feature.id))
            .for_each(|other| self.remove(other.id));
    }

    /// Its features, in the order of their numbers.
    pub fn iter(self) -> impl Iterator<Item = FeatureId> + Clone {
        (0..Self::CAPACITY as u16)
            .map(FeatureId)
            .filter(move |&id| self.contains(id))
    }

    fn listed(pack: &Pack<'_>, span: Span) -> Self {
        pack.list(span)
            .iter()
            .map(|id| FeatureId(id.get()))
            .collect()
    }
}

impl Extend<FeatureId> for FeatureSet {
    fn extend<I: IntoIterator<Item = FeatureId>>(&mut self, features: I) {
        features
            .into_iter()
            .for_each(|feature| self.insert(feature));
    }
}

impl FromIterator<FeatureId> for FeatureSet {
    fn from_iter<I: IntoIterator<Item = FeatureId>>(features: I) -> Self {
        let mut set = Self::default();
        set.extend(features);
        set
    }
}

/// An extension of the instruction set, a mode, or a tuning choice.
#[derive(Clone, Copy)]
pub struct Feature<'a> {
    pub(crate) pack: &'a Pack<'a>,
    pub(crate) id: FeatureId,
    pub(crate) row: &'a FeatureRow,
}
view!(Feature);

impl<'a> Feature<'a> {
    /// Its number.
    pub fn id(self) -> FeatureId {
        self.id
    }

    /// The name that `-mattr` takes, such as `avx512bw`.
    pub fn name(self) -> &'a str {
        self.pack.string(self.row.name)
    }

    /// The name of its record, such as `FeatureBWI`. It is `None` for an extension whose
    /// instructions LLVM has but gives no feature, such as `3dnow`; no [`Cpu`] lists those.
    pub fn record_name(self) -> Option<&'a str> {
        Some(self.pack.string(self.row.record)).filter(|name| !name.is_empty())
    }

    /// All the other features that it implies.
    pub fn implies(self) -> FeatureSet {
        FeatureSet::listed(self.pack, self.row.implies)
    }
}

/// A CPU that LLVM knows.
#[derive(Clone, Copy)]
pub struct Cpu<'a> {
    pub(crate) pack: &'a Pack<'a>,
    pub(crate) id: usize,
    pub(crate) row: &'a CpuRow,
}
view!(Cpu);

impl<'a> Cpu<'a> {
    /// The name that `-mcpu` takes.
    pub fn name(self) -> &'a str {
        self.pack.string(self.row.name)
    }

    /// Its features, with all that they imply.
    pub fn features(self) -> FeatureSet {
        FeatureSet::listed(self.pack, self.row.features)
    }

    /// The features that only tune code for it.
    pub fn tuning(self) -> FeatureSet {
        FeatureSet::listed(self.pack, self.row.tuning)
    }
}
