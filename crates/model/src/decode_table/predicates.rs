//! Evaluates a table's predicates once for a set of features.

use super::DecodeTable;
use super::layout::{MAX_PREDICATES, code};

/// The predicates that hold. Each has a byte, which is quicker to test than a bit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Enabled([bool; MAX_PREDICATES]);

impl Enabled {
    /// Enables every encoding, even those whose features exclude each other.
    pub const ALL: Self = Self([true; MAX_PREDICATES]);

    /// Enables nothing, not even the encodings that have no predicate.
    pub const NONE: Self = Self([false; MAX_PREDICATES]);

    /// Whether the predicate with this number holds. On a processor, number 0 always does.
    #[inline(always)]
    pub fn contains(&self, predicate: u16) -> bool {
        self.0[usize::from(predicate) % MAX_PREDICATES]
    }
}

impl DecodeTable<'_> {
    /// The predicates that hold on a processor, whose features are numbered as they were for the generator.
    pub fn enabled(&self, has_feature: impl Fn(u16) -> bool) -> Enabled {
        let mut enabled = Enabled([false; _]);
        enabled.0[0] = true;
        let programs = self.predicates.split(|step| step.get() == code::END);
        for (index, program) in (1..MAX_PREDICATES).zip(programs) {
            // A stack of bits, with its top in bit 0.
            let stack = program.iter().fold(0u128, |stack, step| match step.get() {
                code::NOT => stack ^ 1,
                code::AND => stack >> 1 & (stack | !1),
                code::OR => stack >> 1 | stack & 1,
                feature => stack << 1 | u128::from(has_feature(feature)),
            });
            enabled.0[index] = stack & 1 != 0;
        }
        enabled
    }
}
