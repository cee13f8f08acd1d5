//! `exegete explain`.

mod costing;
mod hot;
mod lines;
mod pasted;
mod printing;
mod report;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, bail};
use exegete_isa::Inst;

use self::costing::Costing;
use super::measure::source::SourceOptions;
use super::profile::samples::Sources;
use crate::failure::Usage;
use crate::output::{Output, OutputOptions, ensure_apart};
use crate::stopwatch::Stopwatch;
use crate::target::TargetOptions;

/// Predict the cycles of your own code, or of a program's hot loops, and say why
#[derive(clap::Args)]
#[command(
    mut_arg("binary", |binary| binary.required(false).requires("profiles").conflicts_with("source")),
    mut_arg("profiles", |profiles| profiles.required(false)),
    mut_arg("cpu", |cpu| cpu.help("Take the costs from LLVM's model of this CPU, which may be `native`")),
)]
#[command(
    after_help = "Examples:\n  exegete explain --asm 'imul %rbx, %rax; add %rcx, %rax'\n  exegete explain ./server perf.data --html hot.html"
)]
pub struct Options {
    #[command(flatten)]
    sources: Option<Sources>,
    #[command(flatten)]
    source: SourceOptions,
    /// Take the costs from the measurements in FILE [default: measure what is needed]
    #[arg(long, value_name = "FILE", conflicts_with = "cpu")]
    results: Option<PathBuf>,
    /// Explain the N hottest loops and blocks
    #[arg(
        long,
        value_name = "N",
        default_value = "20",
        conflicts_with = "source"
    )]
    top: NonZeroUsize,
    /// Leave out hot blocks that are in no loop
    #[arg(long, conflicts_with = "source")]
    loops: bool,
    /// Write a page to FILE as well
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten)]
    output: OutputOptions,
}

/// A piece of code to explain.
#[derive(Default)]
struct Subject {
    location: String,
    is_loop: bool,
    /// One pass, with the address of each instruction.
    code: Vec<(u64, Inst)>,
    /// One for each instruction.
    origins: Vec<Origin>,
    function: Option<String>,
    /// In percent of the profile.
    share: Option<f64>,
    notes: Vec<String>,
}

#[derive(Clone, Default)]
struct Origin {
    /// An address, or the number of a line of assembly.
    place: String,
    /// `file:line` in the program's source.
    source: Option<String>,
    share: Option<f64>,
}

pub fn run(options: Options, stopwatch: &mut Stopwatch) -> Result<()> {
    let profiled = options
        .sources
        .iter()
        .flat_map(|sources| sources.profiles.iter().chain([&sources.binary]));
    let inputs = profiled
        .chain(&options.source.snippet)
        .chain(&options.results);
    ensure_apart(options.output.output.iter().chain(&options.html), inputs)?;
    let mut output = options.output.open()?;
    let page = Output::open_if(options.html.as_deref())?;

    let (title, costing, subjects) = match (options.source.read()?, &options.sources) {
        (Some(source), _) => {
            let costing = Costing::new(&options, None)?;
            let subjects = pasted::subjects(&source, &options, costing.isa())?;
            (source.name, costing, subjects)
        }
        (None, Some(sources)) => {
            let (costing, subjects) = hot::subjects(sources, &options)?;
            (sources.binary.display().to_string(), costing, subjects)
        }
        (None, None) => bail!(Usage(
            "there is no code to explain: pass --asm, --snippet, or BINARY and PROFILE".into()
        )),
    };
    stopwatch.lap("read");
    let report = costing.report(title, subjects, stopwatch)?;
    stopwatch.lap("explain");
    if let Some(page) = page {
        printing::write_page(&report, page)?;
    }
    printing::write(&report, options.output.format(), &mut output)?;
    output.commit()
}
