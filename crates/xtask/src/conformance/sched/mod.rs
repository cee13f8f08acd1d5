//! Scheduling models against llvm-mca, the analysis against planted errors and llvm-exegesis, and
//! the fix against `patch` and llvm-tblgen.

mod clusters;
mod corpus;
mod host;
mod mca;
mod patch;
mod planted;
mod report;

use anyhow::{Context, Result, ensure};
use exegete_cost::Scheduler;
use exegete_model::Arch;
use exegete_model::sched::Schedule;

use crate::llvm::Llvm;

type Part = fn(&Llvm, bool) -> Result<()>;

const PARTS: &[(&str, Part)] = &[
    ("x86", mca::run),
    ("aarch64", mca::run_aarch64),
    ("riscv", mca::run_riscv),
    ("report", report::run),
    ("planted", planted::run),
    ("llvm-exegesis", clusters::run),
    ("patch", patch::run),
    ("host", host::run),
];

/// `SCHED_PART` names the one part to run.
pub fn run(llvm: &Llvm, full: bool) -> Result<()> {
    let only = std::env::var("SCHED_PART").ok();
    let chosen: Vec<_> = PARTS
        .iter()
        .filter(|(name, _)| only.as_ref().is_none_or(|only| only == name))
        .collect();
    ensure!(!chosen.is_empty(), "SCHED_PART names no part");
    let mut failed = Vec::new();
    for (name, part) in chosen {
        if let Err(error) = part(llvm, full) {
            println!("{name} FAILED: {error:#}");
            failed.push(*name);
        }
    }
    ensure!(failed.is_empty(), "{}", failed.join(", "));
    Ok(())
}

fn schedule(arch: Arch) -> Result<Schedule<'static>> {
    exegete_packs::sched::of(arch.llvm_target())
        .and_then(Schedule::new)
        .context("no scheduling pack")
}

fn scheduler<'a>(schedule: Schedule<'a>, cpu: &str) -> Result<Scheduler<'a>> {
    Ok(Scheduler::new(
        schedule,
        schedule
            .cpu(cpu)
            .with_context(|| format!("no CPU named {cpu}"))?,
    ))
}
