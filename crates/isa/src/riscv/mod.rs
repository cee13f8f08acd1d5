//! RISC-V: what its packs do not say.

use exegete_model::bitfield::RISCV_KEYS;
use exegete_model::{Feature, FeatureSet, Opcode, Pack};

use crate::bitfield::Family;
use crate::{Flow, Inst};

pub(crate) const FAMILY: Family = Family {
    has_short_forms: true,
    length,
    usual_features,
    flow,
};

/// The quick path's shortcut for a word, and the length of the instruction if that finds one.
#[inline(always)]
pub(crate) fn shortcut(word: u32) -> (usize, u8) {
    let ([short, long], is_long) = (RISCV_KEYS, !word & 0b11 == 0);
    let shortcut =
        std::hint::select_unpredictable(is_long, short.count() + long.of(word), short.of(word));
    (shortcut, 2 + 2 * u8::from(is_long))
}

/// The length that the low bits announce. The form that is reserved for 192 bits and more counts as 2 bytes.
fn length(bytes: &[u8]) -> usize {
    let low = bytes.first().copied().unwrap_or(0);
    match (
        low.trailing_ones(),
        bytes.get(1).map(|high| usize::from(high >> 4 & 7)),
    ) {
        (0..=1, _) => 2,
        (2..=4, _) => 4,
        (5, _) => 6,
        (6, _) => 8,
        (_, Some(extra @ 0..7)) => 10 + 2 * extra,
        _ => 2,
    }
}

/// The standard extensions that reuse the encodings of more common ones, or that take some away.
const RIVALS: [&str; 6] = ["e", "zfinx", "zcmp", "zcmt", "zclsd", "experimental-p"];

/// Every standard extension that fits beside RV64GC's. Vendors' extensions overlap each other.
fn usual_features(pack: &Pack<'_>) -> FeatureSet {
    let is_standard = |feature: &Feature<'_>| {
        feature
            .record_name()
            .is_some_and(|name| name.starts_with("FeatureStdExt"))
    };
    let rivals = RIVALS.map(|name| pack.feature_named(name).map(Feature::id));
    let fits = |feature: &Feature<'_>| {
        let implied = feature.implies();
        !rivals
            .iter()
            .flatten()
            .any(|&rival| rival == feature.id() || implied.contains(rival))
    };
    pack.features()
        .filter(is_standard)
        .filter(fits)
        .map(Feature::id)
        .collect()
}

/// One opcode jumps, calls or returns, by its registers. `x1` and `x5` hold return addresses.
fn flow(flow: Flow, opcode: Opcode<'_>, inst: &Inst) -> Flow {
    let number = |index| Some(opcode.pack().get_register(inst.reg(index)?)?.encoding());
    let through = |index| match number(index) {
        Some(1 | 5) => Flow::Return,
        _ => Flow::IndirectJump,
    };
    let drops_link = opcode.outputs() == 1 && number(0) == Some(0);
    match flow {
        Flow::Call if drops_link => Flow::Jump,
        Flow::IndirectCall if drops_link => through(1),
        Flow::IndirectJump => through(0),
        _ => flow,
    }
}
