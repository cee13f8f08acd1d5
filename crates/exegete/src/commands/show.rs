//! `exegete show`.

use std::path::PathBuf;

use anyhow::Result;
use exegete_isa::{Arch, Isa};
use exegete_results::{Results, Row};

use crate::output::{OutputOptions, ensure_apart};
use crate::stopwatch::Stopwatch;
use crate::{limits, patterns, rows};

/// Print or convert stored results
#[derive(clap::Args)]
#[command(after_help = "Example:\n  exegete show exegete-znver5.json 'VPSHUFB*' -o shuffles.csv")]
pub struct Options {
    /// A file that `exegete measure` or llvm-exegesis wrote
    results: PathBuf,
    /// An opcode (IMUL64rr), a glob (VPSHUFB*) or a mnemonic (imul) [default: all]
    #[arg(value_name = "PATTERN")]
    patterns: Vec<String>,
    /// Print the latency from each input to each output
    #[arg(long)]
    paths: bool,
    #[command(flatten)]
    output: OutputOptions,
}

pub fn run(options: Options, stopwatch: &mut Stopwatch) -> Result<()> {
    ensure_apart(&options.output.output, [&options.results])?;
    limits::grow_heaps_in_large_steps();
    let mut results = rows::read(&options.results)?;
    stopwatch.lap("read");
    if !options.patterns.is_empty() {
        let chosen = select(&results, &options.patterns)?;
        // The process is about to end, which frees the rows faster.
        std::mem::forget(std::mem::replace(&mut results.rows, chosen));
    }

    let mut out = options.output.open()?;
    let write = if options.paths {
        rows::write_paths
    } else {
        rows::write
    };
    write(&results, options.output.format(), &mut out)?;
    out.commit()?;
    stopwatch.lap("write");
    std::mem::forget(results);
    Ok(())
}

fn select(results: &Results, patterns: &[String]) -> Result<Vec<Row>> {
    let isa = Arch::from_name(&results.host.target).map(Isa::builtin);
    let mnemonic = |name: &str| {
        isa.and_then(|isa| isa.opcode_named(name))
            .map_or("", |opcode| opcode.mnemonic())
    };
    let named = results.rows.iter().map(|row| (mnemonic(&row.opcode), row));
    let chosen = patterns::select(named.collect(), patterns, |(mnemonic, row)| {
        (&row.opcode, mnemonic)
    })?;
    Ok(chosen.into_iter().map(|(_, row)| row.clone()).collect())
}
