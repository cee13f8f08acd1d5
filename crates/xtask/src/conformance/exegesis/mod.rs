//! `exegete llvm-exegesis` and `measure --snippet`, beside llvm-exegesis and on real code.

pub mod blocks;
mod files;
mod lit;
mod waivers;

use anyhow::{Result, ensure};

use crate::llvm::Llvm;

pub fn run(llvm: &Llvm, full: bool) -> Result<()> {
    let outcomes = [files::run(llvm, full), blocks::run(), lit::run(llvm)];
    let errors: Vec<String> = outcomes
        .iter()
        .filter_map(|outcome| Some(format!("{:#}", outcome.as_ref().err()?)))
        .collect();
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    Ok(())
}
