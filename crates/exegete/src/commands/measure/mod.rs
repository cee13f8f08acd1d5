//! `exegete measure`.

mod listing;
pub mod object;
mod own_code;
pub mod progress;
mod resume;
pub mod saving;
pub mod source;
pub mod sweep;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use exegete_isa::Opcode;
use exegete_measure::counters::Counting;
use exegete_measure::plan::Goal;
use exegete_measure::{Planner, Request};

use self::object::Dump;
use self::saving::Destination;
use self::source::SourceOptions;
use self::sweep::Setup;
use crate::failure::Usage;
use crate::output::{OutputOptions, ensure_apart};
use crate::patterns;
use crate::stopwatch::Stopwatch;
use crate::target::TargetOptions;

/// Time instruction forms, or your own code, on this CPU
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  exegete measure\n  exegete measure imul 'VPSHUFB*' --what latency,throughput,ports\n  exegete measure --asm 'imul %rbx, %rax; add (%rdi), %rax'"
)]
pub struct Options {
    /// An opcode (IMUL64rr), a glob (VPSHUFB*) or a mnemonic (imul) [default: all]
    #[arg(value_name = "PATTERN", conflicts_with = "source")]
    patterns: Vec<String>,
    #[command(flatten)]
    source: SourceOptions,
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
    #[arg(long, conflicts_with = "source")]
    resume: bool,
    /// Print the latency from each input to each output
    #[arg(long, conflicts_with = "source")]
    paths: bool,
    /// Print each snippet, with its set-up and its reason, and measure nothing
    #[arg(long, conflicts_with_all = ["resume", "paths", "format", "source", "dump_object_to_disk"])]
    show_snippets: bool,
    /// Write the measured code to FILE, as an ELF object
    #[arg(long, value_name = "FILE")]
    dump_object_to_disk: Option<PathBuf>,
    /// Infer every figure from time, even if the machine has hardware counters
    #[arg(long)]
    no_counters: bool,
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
    if options.dump_object_to_disk.is_some() && options.phase < Phase::AssembleMeasuredCode {
        return Err(Usage(
            "--dump-object-to-disk needs the phase assemble-measured-code or measure".to_owned(),
        )
        .into());
    }
    let outputs = [&options.output.output, &options.dump_object_to_disk];
    ensure_apart(outputs.into_iter().flatten(), &options.source.snippet)?;
    let mut setup = Setup::new(&options.target, runs_code)?;
    if options.no_counters {
        setup.counting = Counting::default();
    }
    let mut request = request(&options.what, &options.target);
    if let Some(source) = options.source.read()? {
        return own_code::run(&source, &options, &setup, &request, stopwatch);
    }
    let isa = setup.planner.isa();
    let mut opcodes = patterns::opcodes(isa, &options.patterns)?;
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
        request = resume::request(earlier, request, options.what.is_empty())?;
        if options.patterns.is_empty() {
            opcodes = resume::opcodes(earlier, isa);
        }
    }
    if let Some(path) = &options.dump_object_to_disk {
        dump(
            Dump::open(path, &setup.planner)?,
            &setup.planner,
            &opcodes,
            &request,
        )?;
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

/// Gives each experiment a function, such as `IMUL64rr.latency.src1.dst`.
fn dump(
    mut dump: Dump,
    planner: &Planner,
    opcodes: &[Opcode<'static>],
    request: &Request,
) -> Result<()> {
    for &opcode in opcodes {
        let experiments = planner
            .plan(opcode)
            .into_iter()
            .flat_map(|plan| plan.experiments);
        for experiment in experiments.filter(|experiment| request.wants(experiment.goal)) {
            let name = match experiment.goal {
                Goal::Latency { from, to, .. } => format!("{opcode}.latency.{from}.{to}"),
                Goal::Throughput => format!("{opcode}.throughput"),
            };
            // The opcode's row says why its code cannot be built.
            if let Ok(trial) = planner.trial(&experiment.snippet) {
                dump.add(&name, &trial.program);
            }
        }
    }
    dump.commit()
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
