//! One measured number, and the code that gave it.

use serde::{Deserialize, Serialize};

/// A measured number: cycles, or µops.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    pub value: f64,
    /// How far apart the readings behind `value` were, in its unit.
    pub spread: f64,
    /// The readings never agreed, so `value` is only the best of them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub noisy: bool,
    /// The least value, where the figure depends on the data or the immediate.
    /// `value` is then the greatest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub least: Option<f64>,
    /// `value` includes helper instructions whose own cost cannot be told apart, so the
    /// instruction alone costs at most this. A latency is then a round trip.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub upper_bound: bool,
    pub source: Source,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snippet: Option<Snippet>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// Derived from elapsed time.
    #[default]
    Inferred,
    /// Read from a hardware counter.
    Counted,
}

/// The code of one experiment, for people.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snippet {
    /// Why the code was built so.
    pub why: String,
    /// The first copies of the repeated code, an instruction a line.
    pub code: String,
}
