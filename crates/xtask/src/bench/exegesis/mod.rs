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
    fn peer_for_both(
        &self,
        selections: impl IntoIterator<Item = String>,
        runs: usize,
    ) -> Result<Cost> {
        let mut total = Cost {
            seconds: 0.0,
            peak_megabytes: 0.0,
        };
        for selection in selections {
            for mode in ["--mode=latency", "--mode=inverse_throughput"] {
                let cost = self.peer(&[mode, &selection], runs)?;
                total.seconds += cost.seconds;
                total.peak_megabytes = total.peak_megabytes.max(cost.peak_megabytes);
            }
        }
        Ok(total)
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
    let ours = tools.ours(&["measure", "-o", "all.json"], 1)?;
    // The peer gets no opcode that this CPU lacks, in lists that fit one argument.
    let rows = crate::sweep::read(&folder.join("all.json"))?.rows;
    let measured = rows.into_iter().filter(|row| row.rthroughput.is_some());
    let names: Vec<String> = measured.map(|row| row.opcode).collect();
    let selections = names
        .chunks(4000)
        .map(|names| format!("--opcode-name={}", names.join(",")));
    let peer = tools.peer_for_both(selections, 1)?;
    report_cost("measure, every form", ours, peer, 20.0);
    let everything = tools.ours(&["measure", "--what=latency,throughput,uops,ports"], 1)?;
    report_alone("measure, with µops and ports (target 300 s)", everything);
    Ok(())
}
