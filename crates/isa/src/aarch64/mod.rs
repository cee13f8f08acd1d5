//! AArch64: what its pack does not say.

pub(crate) mod print;

use exegete_model::{FeatureSet, Pack};

use crate::bitfield::Family;

pub(crate) const FAMILY: Family = Family {
    long_bits: 0,
    length: |_| 4,
    usual_features,
    flow: |_, _| None,
};

/// No two extensions share an encoding, and the feature `all` enables them all.
fn usual_features(pack: &Pack<'_>) -> FeatureSet {
    pack.feature_named("all")
        .map(|all| all.id())
        .into_iter()
        .collect()
}
