//! The flags of perf2bolt and merge-fdata.

use std::cmp::Reverse;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::convert::{Format, Job};
use super::merge::{self, Merged};
use super::samples::Sources;
use crate::failure::{Usage, tell};
use crate::output::Output;
use crate::stopwatch::Stopwatch;

/// Lets a boolean flag stand bare, or take `=0`, `=1`, `=false` or `=true`, as in LLVM.
fn as_switch(argument: clap::Arg) -> clap::Arg {
    if argument.get_value_parser().type_id() != std::any::TypeId::of::<bool>() {
        return argument;
    }
    let argument = argument
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true");
    argument
        .value_parser(clap::builder::BoolishValueParser::new())
        .value_name("BOOL")
        .hide_possible_values(true)
}

/// Convert a perf recording, with the flags of perf2bolt
#[derive(clap::Args)]
#[command(args_override_self = true, mut_args(as_switch))]
#[command(after_help = "Example:\n  exegete perf2bolt -p perf.data -o perf.fdata server")]
pub struct Perf2boltOptions {
    executable: PathBuf,
    /// A recording; several are summed
    #[arg(short, long, value_name = "FILE", required = true)]
    perfdata: Vec<PathBuf>,
    /// Where the profile goes
    #[arg(short, long = "o", value_name = "FILE")]
    output: PathBuf,
    /// The format of that profile
    #[arg(long, value_enum, default_value = "fdata")]
    profile_format: Format,
    /// Write YAML to FILE as well
    #[arg(short = 'w', long = "w", value_name = "FILE")]
    yaml: Option<PathBuf>,
    /// Count instruction addresses even if there are branch stacks
    #[arg(long, visible_aliases = ["ba", "nl"])]
    basic_events: Option<bool>,
    /// Use only the samples of this process
    #[arg(long)]
    pid: Option<u32>,
    /// Read at most N samples of each recording
    #[arg(long, value_name = "N")]
    max_samples: Option<u64>,
    /// The file name or path that the executable had when it was recorded
    #[arg(long, value_name = "NAME")]
    recorded_as: Option<PathBuf>,
    /// Use what was recorded under the executable's name, even from another build
    #[arg(long)]
    ignore_build_id: Option<bool>,
    /// Accept an executable with no symbol table
    #[arg(long)]
    allow_stripped: Option<bool>,
    /// Leave out branches into and out of the kernel [default: true]
    #[arg(long)]
    ignore_interrupt_lbr: Option<bool>,
    /// Leave out memory events on the heap and the stack [default: true]
    #[arg(long)]
    filter_mem_profile: Option<bool>,
    /// Read memory events [default: true]
    #[arg(long)]
    parse_mem_profile: Option<bool>,
    /// Guess the fall-throughs after the newest branch of each stack
    #[arg(long)]
    impute_trace_fall_through: Option<bool>,
    /// Print the time of each phase
    #[arg(long, alias = "time-rewrite")]
    time_aggr: Option<bool>,
    #[arg(long, hide = true)]
    itrace: Option<String>,
    /// Needless, as are --spe and --aggregate-only: the kind of input is detected
    #[arg(long, aliases = ["spe", "aggregate-only", "strict", "lite", "show-density", "no-threads", "relocs"])]
    pa: Option<bool>,
    /// Ignored
    #[arg(short, long = "v", hide = true, aliases = ["thread-count", "profile-density-threshold", "profile-density-cutoff-hot"])]
    verbosity: Option<String>,
}

pub fn perf2bolt(flags: Perf2boltOptions, stopwatch: &mut Stopwatch) -> Result<()> {
    if let Some(itrace) = flags.itrace {
        bail!(Usage(format!(
            "instruction traces are not decoded\n  help: convert what `perf inject --itrace={itrace} --strip` makes of the recording"
        )));
    }
    let is_on = |flag: Option<bool>| flag == Some(true);
    let is_off = |flag: Option<bool>| flag == Some(false);
    let sources = Sources {
        binary: flags.executable,
        profiles: flags.perfdata,
        basic: is_on(flags.basic_events),
        pid: flags.pid.filter(|&pid| pid != 0),
        recorded_as: flags.recorded_as,
        ignore_build_id: is_on(flags.ignore_build_id),
    };
    let options = exegete_profile::Options {
        max_samples: flags.max_samples,
        keep_interrupts: is_off(flags.ignore_interrupt_lbr),
        keep_heap_accesses: is_off(flags.filter_mem_profile),
        skip_memory_events: is_off(flags.parse_mem_profile),
        impute_fall_throughs: is_on(flags.impute_trace_fall_through),
        ..sources.options()
    };
    let mut outputs = vec![(flags.profile_format, Some(flags.output))];
    outputs.extend(flags.yaml.map(|path| (Format::Yaml, Some(path))));
    if is_on(flags.time_aggr) {
        *stopwatch = Stopwatch::new(true);
    }
    Job {
        sources,
        options,
        outputs,
        allow_stripped: is_on(flags.allow_stripped),
    }
    .run(stopwatch)
}

/// Sum BOLT profiles, with the flags of merge-fdata
#[derive(clap::Args)]
#[command(after_help = "Example:\n  exegete merge-fdata a.fdata b.fdata -o sum.fdata")]
pub struct MergeFdataOptions {
    /// The profiles, or directories of them
    #[arg(required = true, value_name = "FILE", value_delimiter = ',')]
    files: Vec<PathBuf>,
    /// Write to FILE instead of standard output
    #[arg(short, long = "o", value_name = "FILE")]
    output: Option<PathBuf>,
    /// Do not write a merged YAML profile
    #[arg(short, long = "q")]
    quiet: bool,
    /// List the functions of a YAML profile on standard error, by this count
    #[arg(long, value_enum, default_value = "none")]
    print: Ranking,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Ranking {
    None,
    Exec,
    Branches,
}

pub fn merge_fdata(flags: MergeFdataOptions, stopwatch: &mut Stopwatch) -> Result<()> {
    let files = merge::list(&flags.files, flags.output.as_deref())?;
    let output = Output::open(flags.output.as_deref())?;
    let merged = merge::merge(&files)?;
    stopwatch.lap("merge");
    let Merged::Yaml(profile) = &merged else {
        return merged.write(output);
    };
    let count = |function: &exegete_fdata::yaml::Function| {
        let edges = function.blocks.iter().flat_map(|block| &block.successors);
        match flags.print {
            Ranking::Branches => {
                edges.fold(0u64, |sum, edge| sum.saturating_add(edge.counts.taken))
            }
            _ => function.entries,
        }
    };
    let mut ranked: Vec<_> = profile
        .functions
        .iter()
        .filter(|_| flags.print != Ranking::None)
        .collect();
    ranked.sort_by_cached_key(|function| Reverse(count(function)));
    for function in ranked {
        tell(format_args!(
            "{} : {}",
            function.name.escape_debug(),
            count(function)
        ));
    }
    if flags.quiet {
        Ok(())
    } else {
        merged.write(output)
    }
}
