//! How much of a profile applies to a binary.

use std::collections::BTreeMap;

use crate::hits::bump;

/// The counts are of branches, samples and accesses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fit {
    pub fitting: u64,
    /// What is in each function that has changed, by the profile's name. BOLT drops all of it.
    pub stale: BTreeMap<Vec<u8>, u64>,
    /// What is in each function that the binary lacks.
    pub missing: BTreeMap<Vec<u8>, u64>,
}

impl Fit {
    pub fn total(&self) -> u64 {
        let others = self.stale.values().chain(self.missing.values());
        others.fold(self.fitting, |sum, &count| sum.saturating_add(count))
    }

    pub(crate) fn add(&mut self, other: &Fit) {
        bump(&mut self.fitting, other.fitting);
        for (sum, other) in [
            (&mut self.stale, &other.stale),
            (&mut self.missing, &other.missing),
        ] {
            other
                .iter()
                .for_each(|(name, &count)| bump(sum.entry(name.clone()).or_default(), count));
        }
    }
}
