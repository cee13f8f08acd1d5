//! `profile convert`, `merge` and `report`, and the same under the flags of BOLT's tools.

mod bolt_flags;
mod convert;
mod heat_map;
mod merge;
pub mod report;
pub mod samples;

pub use bolt_flags::{MergeFdataOptions, Perf2boltOptions, merge_fdata, perf2bolt};

use crate::stopwatch::Stopwatch;

/// Convert, merge and inspect perf recordings and BOLT profiles
#[derive(clap::Args)]
#[command(after_help = "Example:\n  exegete profile report ./server perf.data")]
pub struct Options {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Convert(convert::Options),
    Merge(merge::Options),
    Report(report::Options),
}

pub fn run(options: Options, stopwatch: &mut Stopwatch) -> anyhow::Result<()> {
    match options.command {
        Command::Convert(options) => convert::run(options, stopwatch),
        Command::Merge(options) => merge::run(options, stopwatch),
        Command::Report(options) => report::run(options, stopwatch),
    }
}
