//! Measuring on this machine, for the suites that judge the results.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use exegete_measure::host::Cores;
use exegete_results::Results;
use exegete_sandbox::Sandbox;

use crate::{process, workspace};

/// The results of `exegete measure` with these further arguments.
pub fn measure(arguments: &[&str]) -> Result<Results> {
    let json = process::text(
        workspace::exegete()?
            .args(["measure", "--format=json"])
            .args(arguments),
    )?;
    Ok(Results::from_json(&json)?)
}

pub fn read(path: &Path) -> Result<Results> {
    let load = || Ok::<_, anyhow::Error>(Results::from_json(&std::fs::read_to_string(path)?)?);
    load().with_context(|| path.display().to_string())
}

/// Whether this reason for skipping a form says that user code cannot run it at all.
pub fn cannot_run(reason: &str) -> bool {
    let reasons = [
        "pseudo",
        "not valid",
        "privileged",
        "a prefix, not",
        "always traps",
    ];
    reasons.iter().any(|words| reason.contains(words))
}

/// One of the command's workers.
pub fn sandbox() -> Result<Sandbox> {
    let mut worker = Command::new(workspace::exegete_path()?);
    worker.arg("sandbox-worker");
    Ok(Sandbox::start(worker, Cores::allowed()?.numbers[0])?)
}

/// Prints `count` of `total` beside the share aimed at, and says whether it is reached.
pub fn report_share(what: &str, count: usize, total: usize, target_percent: f64) -> bool {
    let percent = 100.0 * count as f64 / total.max(1) as f64;
    let is_met = percent >= target_percent;
    println!(
        "{what}: {count} of {total}, {percent:.2}% (target {target_percent}%: {})",
        if is_met { "met" } else { "MISSED" }
    );
    is_met
}
