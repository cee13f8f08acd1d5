//! x86-64 against LLVM, and its features against iced-x86.

mod assembling;
mod decoding;
mod differences;
mod encoding;
mod features;
mod samples;

use anyhow::Result;
use exegete_isa::Isa;

use super::oracle::Oracle;
use super::tables;
use crate::llvm::Llvm;

pub fn run(llvm: &Llvm, full: bool) -> Result<()> {
    let isa = Isa::x86_64();
    let oracle = Oracle::new(llvm, "x86_64-linux-gnu", "")?;
    let samples = samples::of_every_opcode(isa, if full { 40 } else { 10 })?;
    let outcomes = [
        tables::check(isa, &oracle),
        encoding::against_llvm(isa, &oracle, &samples),
        encoding::round_trip(isa, &samples),
        assembling::statements(llvm, &samples, full),
        assembling::programs(),
        features::check(isa, &samples),
        decoding::check(llvm, &oracle, &samples, full),
    ];
    outcomes.into_iter().collect()
}
