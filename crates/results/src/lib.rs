//! Instruction measurements and their files.
//!
//! [`Results`] is one run: where and how it was taken, and a [`Row`] for each opcode.
//! Everything is keyed by name, so a file outlives the LLVM version that it was made with.

mod compare;
mod figure;
mod json;
mod row;
pub mod yaml;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use compare::{Comparison, Difference, Side, Tolerance};
pub use figure::{Figure, Snippet, Source};
pub use json::{FORMAT, ReadError};
pub use row::{Operand, Path, PathKind, PortUse, Ports, Row, Status};

/// One run of measurements.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    /// The version of the file format: [`FORMAT`].
    pub format: u32,
    /// The program that took the measurements, with its version.
    pub tool: String,
    /// The LLVM version whose opcode names the rows use.
    pub llvm: String,
    pub host: Host,
    /// Absent if nothing was timed.
    pub clock: Option<Clock>,
    pub method: Method,
    /// Absent unless µops or ports were measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub core: Option<Core>,
    /// The cycles of short pieces of code that tell what the core does to instructions together,
    /// by name. Empty unless ports were measured.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub probes: BTreeMap<String, f64>,
    /// Opcodes that an interrupted run did not reach.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<String>,
    /// An opcode may have several rows if the results came from llvm-exegesis.
    pub rows: Vec<Row>,
}

/// The machine that was measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Host {
    /// The architecture, as `--target` names it.
    pub target: String,
    /// LLVM's name for the CPU, or for the nearest one that LLVM knows.
    pub cpu: String,
    /// `cpu` is only the nearest model.
    #[serde(default)]
    pub cpu_is_nearest: bool,
    /// What the CPU calls itself, with its family and model.
    #[serde(default)]
    pub brand: String,
    /// On a hybrid CPU, the kind of core that was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub core_kind: Option<String>,
    #[serde(default)]
    pub virtual_machine: bool,
    /// An emulator ran the code, so the figures say nothing of any CPU.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub emulated: bool,
    /// The features that the host can run, by LLVM's names.
    #[serde(default)]
    pub features: Vec<String>,
}

/// The clock that timed the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    pub name: String,
    /// The smallest step between two readings, in ticks.
    pub step: u64,
    /// Ticks in one core cycle, as the median over the run.
    pub ticks_per_cycle: f64,
}

/// How the run was taken.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Method {
    pub description: String,
    /// The figures that were asked for, as `--what` names them.
    pub what: Vec<String>,
    /// The logical CPUs that ran snippets.
    pub cores: Vec<usize>,
    pub seconds: f64,
}

/// The core's resources, as measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Core {
    /// µops dispatched in a cycle.
    pub dispatch_width: f64,
    /// The sets of ports that µops can go to.
    pub port_groups: Vec<PortGroup>,
}

/// A set of ports, and an instruction with one µop that goes to any of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PortGroup {
    pub ports: Ports,
    pub blocker: String,
}
