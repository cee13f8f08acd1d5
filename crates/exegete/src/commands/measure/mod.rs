//! `exegete measure`.

mod listing;
mod progress;
pub mod saving;
pub mod sweep;

use std::num::NonZeroUsize;

use anyhow::Result;
use exegete_measure::Request;

use self::saving::Destination;
use self::sweep::Setup;
use crate::failure::Usage;
use crate::output::OutputOptions;
use crate::patterns;
use crate::stopwatch::Stopwatch;
use crate::target::TargetOptions;

/// Time instruction forms on this CPU
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  exegete measure\n  exegete measure imul 'VPSHUFB*' --what latency,throughput,ports"
)]
pub struct Options {
    /// An opcode (IMUL64rr), a glob (VPSHUFB*) or a mnemonic (imul) [default: all]
    #[arg(value_name = "PATTERN")]
    patterns: Vec<String>,
    /// The figures to measure [default: latency,throughput]
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    what: Vec<What>,
    /// Stop after this phase; all but the last work for any --cpu
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    phase: Phase,
    /// Use at most N cores [default: up to 8, if they do not disturb each other]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Go on with a run that was interrupted
    #[arg(long)]
    resume: bool,
    /// Print the latency from each input to each output
    #[arg(long)]
    paths: bool,
    /// Print each snippet, with its set-up and its reason, and measure nothing
    #[arg(long, conflicts_with_all = ["resume", "paths", "format"])]
    show_snippets: bool,
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    target: TargetOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum What {
    Latency,
    #[value(alias = "rthroughput")]
    Throughput,
    Uops,
    Ports,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Phase {
    /// Plan the snippets
    PrepareSnippet,
    /// Also encode them
    PrepareAndAssembleSnippet,
    /// Also build the loops around them
    AssembleMeasuredCode,
    /// Also time them
    #[default]
    Measure,
}

pub fn run(options: Options, stopwatch: &mut Stopwatch) -> Result<()> {
    let runs_code = options.phase == Phase::Measure && !options.show_snippets;
    if options.resume && !runs_code {
        return Err(Usage("--resume needs the measure phase".to_owned()).into());
    }
    let setup = Setup::new(&options.target, runs_code)?;
    let isa = setup.planner.isa();
    let mut opcodes = patterns::opcodes(isa, &options.patterns)?;
    let mut request = request(&options.what, &options.target);
    if options.show_snippets {
        let mut out = options.output.open()?;
        opcodes
            .iter()
            .try_for_each(|&opcode| listing::write(&mut out, &setup.planner, opcode, &request))?;
        return out.commit();
    }

    let mut destination = Destination::open(
        &options.output,
        options.patterns.is_empty() && runs_code,
        options.paths,
    )?;
    let earlier = if options.resume {
        destination.unfinished(&setup.host)?
    } else {
        None
    };
    if let Some(earlier) = &earlier {
        request = sweep::resumed_request(earlier, request, options.what.is_empty())?;
        if options.patterns.is_empty() {
            opcodes = sweep::resumed_opcodes(earlier, isa);
        }
    }
    stopwatch.lap("start");
    let results = match options.phase {
        Phase::Measure => setup.measure(&opcodes, &request, options.jobs, earlier)?,
        phase => setup.prepare(&opcodes, &request, phase != Phase::PrepareSnippet),
    };
    stopwatch.lap("measure");
    let saved = destination.save(&results);
    stopwatch.lap("write");
    saved
}

fn request(what: &[What], target: &TargetOptions) -> Request {
    let syntax = target.syntax.into();
    if what.is_empty() {
        return Request {
            syntax,
            ..Request::default()
        };
    }
    let [latency, throughput, uops, ports] =
        [What::Latency, What::Throughput, What::Uops, What::Ports]
            .map(|figure| what.contains(&figure));
    Request {
        latency,
        throughput,
        uops,
        ports,
        syntax,
    }
}
