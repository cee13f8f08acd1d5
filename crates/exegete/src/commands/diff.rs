//! `exegete diff`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use exegete_results::{Difference, Side, Tolerance};

use crate::failure::tell;
use crate::output::{Format, OutputOptions, ensure_apart};
use crate::parallel;
use crate::stopwatch::Stopwatch;
use crate::table::{self, Cell};
use crate::{input, limits, rows};

/// Print what differs between two runs or two CPUs, the greatest change first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  exegete diff exegete-znver4.json exegete-znver5.json")]
pub struct Options {
    first: PathBuf,
    second: PathBuf,
    /// Figures agree within this many percent, or as many hundredths of a cycle
    #[arg(long, value_name = "PERCENT", default_value_t = 3.0, value_parser = percentage)]
    tolerance: f64,
    #[command(flatten)]
    output: OutputOptions,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number
        .filter(|&percent: &f64| percent >= 0.0)
        .ok_or("expected a number that is not negative")
}

pub fn run(options: Options, stopwatch: &mut Stopwatch) -> Result<()> {
    ensure_apart(&options.output.output, [&options.first, &options.second])?;
    limits::grow_heaps_in_large_steps();
    parallel::start();
    let (first, second) = rayon::join(
        || rows::read(&options.first),
        || rows::read(&options.second),
    );
    let (first, second) = (first?, second?);
    ensure!(
        first.host.target == second.host.target,
        "{} is for {}, and {} is for {}",
        input::name(&options.first),
        first.host.target,
        input::name(&options.second),
        second.host.target,
    );
    stopwatch.lap("read");
    let comparison = first.compare(&second, Tolerance(options.tolerance / 100.0));
    stopwatch.lap("compare");

    let mut out = options.output.open()?;
    let header = ["opcode", "metric", "first", "second", "ratio"];
    let lines = comparison.differences.iter().map(cells);
    match options.output.format() {
        Format::Table if comparison.differences.is_empty() => {}
        Format::Table => table::write_aligned(&mut out, &header, lines)?,
        Format::Csv => table::write_csv(&mut out, &header, lines)?,
        Format::Json => {
            serde_json::to_writer(&mut out, &comparison)?;
            writeln!(out)?;
        }
    }
    out.commit()?;
    tell(format_args!(
        "{} of the {} figures that both have agree within {}%",
        comparison.agreeing, comparison.compared, options.tolerance
    ));
    // The process is about to end, which frees the rows faster.
    std::mem::forget((first, second));
    Ok(())
}

fn cells<'a>(difference: &'a Difference) -> [Cell<'a>; 5] {
    let side = |side: &'a Side| match side {
        Side::Figure(value) => Cell::figure(Some(*value), 2),
        Side::Text(text) => Cell::text(text),
    };
    let ratio = Cell::figure(difference.ratio(), 2);
    [
        Cell::text(difference.opcode),
        Cell::text(&difference.metric),
        side(&difference.first),
        side(&difference.second),
        ratio,
    ]
}
