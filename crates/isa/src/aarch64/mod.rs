//! AArch64: what its pack does not say.

pub(crate) mod print;

use exegete_model::bitfield::AARCH64_KEY;
use exegete_model::{FeatureSet, Pack};

use crate::bitfield::Family;

pub(crate) const FAMILY: Family = Family {
    has_short_forms: false,
    length: |_| 4,
    usual_features,
    flow: |flow, _, _| flow,
};

/// The quick path's shortcut for a word, and the length of the instruction.
#[inline(always)]
pub(crate) fn shortcut(word: u32) -> (usize, u8) {
    (AARCH64_KEY.of(word), 4)
}

/// No two extensions share an encoding, and the feature `all` enables them all.
fn usual_features(pack: &Pack<'_>) -> FeatureSet {
    pack.feature_named("all")
        .map(|all| all.id())
        .into_iter()
        .collect()
}
