//! Suites that compare exegete with LLVM 22. Each prints its counts, and fails on a difference.

mod aarch64;
mod bitfield;
mod coverage;
pub mod decoders;
mod docs;
mod emulated;
pub mod exegesis;
pub mod isa;
mod lit;
pub mod profile;
mod riscv;
mod sched;
pub mod tablegen;

use crate::llvm::Llvm;

/// The second argument asks for the whole volume of inputs.
type Suite = fn(&Llvm, bool) -> anyhow::Result<()>;

pub const SUITES: &[(&str, Suite)] = &[
    ("tablegen", tablegen::run),
    ("x86", isa::run),
    ("coverage", coverage::run),
    ("exegesis", exegesis::run),
    ("sched", sched::run),
    ("decoders", decoders::run),
    ("aarch64", aarch64::run),
    ("riscv", riscv::run),
    ("emulated", emulated::run),
    ("profile", profile::run),
    ("docs", docs::run),
];
