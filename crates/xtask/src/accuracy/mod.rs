//! Judges this machine's measurements: against published timings, against a second sweep, and by
//! what the port map predicts.

pub mod mixes;
mod published;
mod repeatability;

use std::path::Path;

use anyhow::Result;
use exegete_results::Results;

use crate::sweep;

/// Takes the folder of published tables, and says whether its targets are met.
type Check = fn(&Path, &Results) -> Result<bool>;

pub const CHECKS: &[(&str, Check)] = &[
    ("published", published::judge),
    ("repeatability", |_, results| repeatability::judge(results)),
    ("mixes", |_, results| mixes::judge(results)),
];

/// The results in `path`, or else a fresh sweep of every figure.
pub fn results(path: Option<&Path>) -> Result<Results> {
    let results = match path {
        Some(path) => sweep::read(path)?,
        None => sweep::measure(&["--what=latency,throughput,uops,ports"])?,
    };
    println!(
        "{}: {}, measured in {:.1} s",
        results.host.cpu, results.host.brand, results.method.seconds
    );
    Ok(results)
}
