//! Measuring beside llvm-exegesis, which without counters runs its snippets and measures nothing.

mod commands;
mod files;
mod libraries;

use std::path::Path;

use anyhow::Result;

use super::{report_alone, report_cost};
use crate::llvm::Llvm;
use crate::process::{self, Cost};
use crate::workspace;

/// Runs both tools in a folder of their own.
struct Tools<'a> {
    llvm: &'a Llvm,
    folder: &'a Path,
}

impl Tools<'_> {
    fn ours(&self, arguments: &[&str], runs: usize) -> Result<Cost> {
        let mut command = workspace::exegete()?;
        process::cost(command.args(arguments).current_dir(self.folder), runs)
    }

    fn peer(&self, arguments: &[&str], runs: usize) -> Result<Cost> {
        let mut command = self.llvm.tool("llvm-exegesis");
        command.arg("--use-dummy-perf-counters").args(arguments);
        process::cost(command.current_dir(self.folder), runs)
    }

    /// llvm-exegesis takes one run for each of the two figures.
    fn peer_for_both(&self, selection: &str, runs: usize) -> Result<Cost> {
        let latency = self.peer(&["--mode=latency", selection], runs)?;
        let throughput = self.peer(&["--mode=inverse_throughput", selection], runs)?;
        Ok(Cost {
            seconds: latency.seconds + throughput.seconds,
            peak_megabytes: latency.peak_megabytes.max(throughput.peak_megabytes),
        })
    }
}

/// Everything but whole sweeps.
pub fn run(llvm: &Llvm) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    let tools = Tools { llvm, folder };
    commands::run(&tools)?;
    files::run(&tools)?;
    libraries::run()
}

/// Whole sweeps, for which the peer takes minutes.
pub fn sweep(llvm: &Llvm) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    let tools = Tools { llvm, folder };
    let (ours, peer) = (
        tools.ours(&["measure"], 1)?,
        tools.peer_for_both("--opcode-index=-1", 1)?,
    );
    report_cost("measure, every form", ours, peer, 20.0);
    let everything = tools.ours(&["measure", "--what=latency,throughput,uops,ports"], 1)?;
    report_alone("measure, with µops and ports (target 300 s)", everything);
    Ok(())
}
