//! Generated decoders, against LLVM's disassemblers and against a linear search.
//!
//! `DECODER_TARGETS=ARM,Sparc` chooses the targets.

mod cpp;
mod dice;
pub mod disassembler;
mod llvm_tests;
pub mod rust;
pub mod targets;
mod words;

use anyhow::{Result, ensure};
use exegete_lower::encodings;
use rayon::prelude::*;

use crate::llvm::Llvm;
use targets::{TARGETS, Target};

pub fn run(llvm: &Llvm, full: bool) -> Result<()> {
    let targets = match std::env::var("DECODER_TARGETS") {
        Ok(names) => names.split(',').map(Target::named).collect::<Result<_>>()?,
        Err(_) => Vec::from_iter(TARGETS),
    };
    println!("-gen-disassembler tests: {}", llvm_tests::check(llvm)?);
    let outcomes = targets.iter().par_bridge().map(|target| {
        check(llvm, target, full)
            .inspect_err(|error| println!("{:<10} FAILED: {error:#}", target.name))
    });
    let failures = outcomes.filter(Result::is_err).count();
    ensure!(
        failures == 0,
        "{failures} of {} targets failed",
        targets.len()
    );
    Ok(())
}

fn check(llvm: &Llvm, target: &Target, full: bool) -> Result<()> {
    let records = target.records(llvm)?;
    let lowered = encodings::lower(&records, target.lowering(llvm)?)?;
    let (name, set) = (target.name, &lowered.set);
    let random_words = if full { 1_000_000 } else { 100_000 };
    if !target.processors.is_empty() {
        println!(
            "{name:<10} C++:  {}",
            cpp::check(llvm, target, set, &[], random_words)?
        );
    }
    // No target's build passes this flag, so a small one stands in.
    if name == "Sparc" {
        let flag = "-use-fn-table-in-decode-to-mcinst";
        println!(
            "{name:<10} C++ with {flag}: {}",
            cpp::check(llvm, target, set, &[flag], random_words)?
        );
    }
    println!(
        "{name:<10} Rust: {}",
        rust::check(llvm, target, &lowered.decoder()?, random_words / 10)?
    );
    Ok(())
}
