//! What became of the samples.

use std::collections::BTreeMap;
use std::fmt;

use crate::hits::bump;

/// What became of the samples.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub used: u64,
    pub unused: BTreeMap<Unused, u64>,
    /// Dropped by the kernel, and so neither used nor unused.
    pub lost: u64,
}

/// Why a sample is not in the profile.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unused {
    /// In another file.
    In(String),
    InKernel,
    /// In a virtual machine, whose addresses are its own.
    InGuest,
    Unmapped,
    /// Left out by [`crate::Options::pid`].
    OtherProcess,
    BetweenFunctions,
    /// In the binary, but with no branch stack while others have one, or with none that touches it.
    NoBranches,
    /// A memory event on the heap or the stack.
    DataElsewhere,
}

impl fmt::Display for Unused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Unused::In(path) => return write!(f, "in {path}"),
            Unused::InKernel => "in the kernel",
            Unused::InGuest => "in a guest machine",
            Unused::Unmapped => "in no recorded mapping",
            Unused::OtherProcess => "in other processes",
            Unused::BetweenFunctions => "in the binary, but in no function",
            Unused::NoBranches => "in the binary, but with no branch in it",
            Unused::DataElsewhere => "memory events on data outside the binary",
        })
    }
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.unused
            .values()
            .fold(self.used, |sum, &count| sum.saturating_add(count))
    }

    /// The commonest reason first.
    pub fn reasons(&self) -> Vec<(&Unused, u64)> {
        let mut reasons: Vec<_> = self
            .unused
            .iter()
            .map(|(reason, &count)| (reason, count))
            .collect();
        reasons.sort_by_key(|reason| std::cmp::Reverse(reason.1));
        reasons
    }

    pub(crate) fn reject(&mut self, reason: Unused, count: u64) {
        if count > 0 {
            bump(self.unused.entry(reason).or_default(), count);
        }
    }

    pub(crate) fn add(&mut self, other: Usage) {
        for (reason, count) in other.unused {
            self.reject(reason, count);
        }
        bump(&mut self.used, other.used);
        bump(&mut self.lost, other.lost);
    }

    /// Says where the samples are, for when none is in the binary.
    pub(crate) fn describe(&self) -> String {
        let reasons = self.reasons();
        let shown = reasons
            .iter()
            .take(4)
            .map(|(reason, count)| format!("{count} {reason}"));
        match self.total() {
            0 => "it holds no samples at all".into(),
            total => format!("it holds {total}: {}", shown.collect::<Vec<_>>().join(", ")),
        }
    }
}
