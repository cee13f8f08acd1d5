//! `model` beside llvm-mca, the analysis beside llvm-exegesis, and the libraries under both.

mod commands;
mod libraries;
mod model;

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::llvm::Llvm;
use crate::{process, sweep, workspace};

const RUNS: usize = 3;

pub fn run(llvm: &Llvm) -> Result<()> {
    let folder = tempfile::tempdir()?;
    model::run(llvm, folder.path())?;
    let results = folder.path().join("1.json");
    let mut measure = exegete(
        folder.path(),
        "measure --what=latency,throughput,uops,ports -o",
    )?;
    process::stdout(measure.arg(&results))?;
    commands::run(llvm, folder.path(), &results)?;
    libraries::run(llvm, &sweep::read(&results)?)
}

/// The command with these words, in `folder`.
pub(super) fn exegete(folder: &Path, words: &str) -> Result<Command> {
    let mut command = workspace::exegete()?;
    command.args(words.split(' ')).current_dir(folder);
    Ok(command)
}
