//! Suites that time exegete and a peer side by side.

mod analysis;
mod decoders;
mod exegesis;
mod explain;
mod isa;
mod profile;
mod tablegen;

use crate::llvm::Llvm;
use crate::process::Cost;

type Suite = fn(&Llvm) -> anyhow::Result<()>;

pub const SUITES: &[(&str, Suite)] = &[
    ("tablegen", tablegen::run),
    ("exegesis", exegesis::run),
    ("sweep", exegesis::sweep),
    ("analysis", analysis::run),
    ("decoders", decoders::run),
    ("isa", isa::run),
    ("profile", profile::run),
    ("explain", explain::run),
];

/// Prints one comparison, in any `unit` of which less is better, with the ratio aimed at.
fn report(case: &str, unit: &str, ours: f64, peer: f64, target: f64) {
    let ratio = peer / ours;
    let verdict = if ratio >= target { "met" } else { "MISSED" };
    println!(
        "{case:<52} {ours:>9.4} against {peer:>9.4} {unit:<3} {ratio:>7.1}x  target {target}x {verdict}"
    );
}

/// Prints the comparison of two programs' time, and their peak memory.
fn report_cost(case: &str, ours: Cost, peer: Cost, target: f64) {
    report(case, "s", ours.seconds, peer.seconds, target);
    let (ours, peer) = (ours.peak_megabytes, peer.peak_megabytes);
    println!(
        "{:<52} {ours:>9.0} against {peer:>9.0} MB  {:>7.1}x",
        "  peak memory",
        peer / ours
    );
}

/// Prints the cost of what has no peer.
fn report_alone(case: &str, ours: Cost) {
    println!(
        "{case:<52} {:>9.4} s, {:.0} MB",
        ours.seconds, ours.peak_megabytes
    );
}

/// Prints what ten times the input costs, beside the usual input.
fn report_growth(case: &str, usual: Cost, tenfold: Cost) {
    println!(
        "{:<52} {:>9.4} s, {:.0} MB: {:.1}x the time, {:.1}x the memory",
        format!("{case}, tenfold"),
        tenfold.seconds,
        tenfold.peak_megabytes,
        tenfold.seconds / usual.seconds,
        tenfold.peak_megabytes / usual.peak_megabytes.max(1.0)
    );
}
