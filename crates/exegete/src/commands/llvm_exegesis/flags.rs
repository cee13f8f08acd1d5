//! llvm-exegesis's flags, and what they ask of a measurement.

use std::ffi::OsString;
use std::path::Path;

use clap::builder::{BoolishValueParser, PossibleValuesParser};
use clap::{Arg, ArgAction, ValueEnum, value_parser};
use exegete_measure::counters::VALIDATION_EVENTS;
use exegete_measure::repeat::{Aggregate, Protocol, Shape};
use exegete_results::yaml::Mode;

use crate::commands::analyze;
use crate::commands::measure::Phase;
use crate::commands::measure::source::AssemblerOption;
use crate::failure::Usage;

const INSTRUCTIONS: u32 = 10_000;
const REPEATS: u32 = 30;
/// Twice so many of the longest instructions fit the sandbox's code pages.
const MOST_IN_A_BODY: u32 = 1_000_000;

/// Measure or analyze, with the flags and the YAML of llvm-exegesis
#[derive(clap::Args)]
#[command(
    args_override_self = true,
    mut_args = allow_a_value,
    after_help = "Example:\n  exegete llvm-exegesis --mode=latency --opcode-name=IMUL64rr"
)]
pub struct Options {
    /// What to measure
    #[arg(long, value_enum)]
    pub(super) mode: Option<ModeName>,
    /// The YAML to write, or to analyze
    #[arg(long, value_name = "FILE")]
    pub(super) benchmarks_file: Option<OsString>,
    /// The target triple [default: the host's]
    #[arg(long, value_name = "TRIPLE")]
    pub(super) mtriple: Option<String>,
    /// LLVM's name for the CPU; `help` lists them [default: native]
    #[arg(long, value_name = "NAME")]
    pub(super) mcpu: Option<String>,
    /// Features to add to the CPU's, or to take from them
    #[arg(
        long,
        value_name = "+a,-b",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    pub(super) mattr: Vec<String>,

    /// The opcodes to measure, with commas between them
    #[arg(long, value_name = "NAMES")]
    opcode_name: Option<String>,
    /// The opcode to measure, by its number; -1 for all that the CPU has
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        hide_default_value = true,
        allow_negative_numbers = true
    )]
    pub(super) opcode_index: i64,
    /// The code to measure
    #[arg(long, value_name = "FILE")]
    snippets_file: Option<OsString>,
    #[command(flatten)]
    pub(super) assembler: AssemblerOption,
    /// Leave out opcodes that no scheduling model describes
    #[arg(long)]
    pub(super) ignore_invalid_sched_class: bool,
    /// The most benchmarks of one opcode
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub(super) max_configs_per_opcode: u32,
    /// Use only xmm0 to xmm7
    #[arg(long)]
    pub(super) x86_disable_upper_sse_registers: bool,

    /// Stop after this phase
    #[arg(long, value_enum, default_value_t, value_name = "PHASE")]
    pub(super) benchmark_phase: Phase,
    /// Write the measured code as an ELF object, to FILE or a new temporary file
    #[arg(long, value_name = "FILE", num_args = ..=1, require_equals = true, default_missing_value = "")]
    pub(super) dump_object_to_disk: Option<OsString>,
    /// How to repeat the snippet [default: a loop that fits the µop cache]
    #[arg(long, value_enum, value_name = "MODE")]
    repetition_mode: Option<Repetition>,
    /// The fewest instructions in a timed span, and in the code if it is duplicated [default: 10000]
    #[arg(long, alias = "num-repetitions", value_name = "N", value_parser = value_parser!(u32).range(1..=100_000_000))]
    min_instructions: Option<u32>,
    /// The fewest instructions in the body of a loop [default: a few hundred]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=i64::from(MOST_IN_A_BODY)))]
    loop_body_size: Option<u32>,
    /// Take N readings [default: until they agree; 30 with --result-aggregation-mode]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    benchmark_repeat_count: Option<u32>,
    /// How to combine the readings [default: min]
    #[arg(long, value_enum, value_name = "MODE")]
    result_aggregation_mode: Option<Aggregation>,

    /// Code runs in a sandbox in either mode; memory annotations and pinning need `subprocess`
    #[arg(long, value_enum, default_value_t, value_name = "MODE")]
    pub(super) execution_mode: Execution,
    /// The logical CPU to run on
    #[arg(long, value_name = "N", default_value_t = -1, hide_default_value = true, allow_negative_numbers = true, value_parser = value_parser!(i32).range(-1..))]
    pub(super) benchmark_process_cpu: i32,
    /// Also count this event; may be repeated
    #[arg(long, value_name = "EVENT", value_delimiter = ',', value_parser = PossibleValuesParser::new(VALIDATION_EVENTS.map(|event| event.0)))]
    pub(super) validation_counter: Vec<String>,
    /// Take cycles from the record of the last branches, sampled after every N
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub(super) x86_lbr_sample_period: u32,
    /// Run the code, and write no measurements
    #[arg(long)]
    pub(super) use_dummy_perf_counters: bool,
    /// Print progress as lines
    #[arg(long)]
    pub(super) measurements_print_progress: bool,
    /// Snippets are the same in every run, whatever the seed
    #[arg(long, value_name = "N", hide = true)]
    random_generator_seed: Option<u64>,
    #[command(flatten)]
    pub(super) analysis: analyze::llvm::Flags,
}

/// LLVM's switches may be written `--switch=false`.
fn allow_a_value(argument: Arg) -> Arg {
    if !matches!(argument.get_action(), ArgAction::SetTrue) {
        return argument;
    }
    (argument
        .action(ArgAction::Set)
        .value_parser(BoolishValueParser::new()))
    .num_args(..=1)
    .require_equals(true)
    .default_value("false")
    .default_missing_value("true")
    .value_name("BOOL")
    .hide_default_value(true)
    .hide_possible_values(true)
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum ModeName {
    Latency,
    InverseThroughput,
    Uops,
    Analysis,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Repetition {
    Duplicate,
    Loop,
    Min,
    MiddleHalfDuplicate,
    MiddleHalfLoop,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Aggregation {
    Min,
    Max,
    Mean,
    MinVariance,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Execution {
    #[default]
    Inprocess,
    Subprocess,
}

impl Options {
    pub(super) fn snippets_file(&self) -> Option<&Path> {
        self.snippets_file
            .as_deref()
            .filter(|name| !name.is_empty())
            .map(Path::new)
    }

    pub(super) fn opcode_names(&self) -> impl Iterator<Item = &str> {
        let names = self.opcode_name.iter().flat_map(|names| names.split(','));
        names.map(str::trim).filter(|name| !name.is_empty())
    }

    pub(super) fn instructions(&self) -> u32 {
        self.min_instructions.unwrap_or(INSTRUCTIONS)
    }

    pub(super) fn repeats(&self) -> u32 {
        self.benchmark_repeat_count.unwrap_or(REPEATS)
    }

    /// Refuses what llvm-exegesis refuses, so that a script which works here works there.
    pub(super) fn check(&self, mode: Mode) -> Result<(), Usage> {
        use Repetition::{Duplicate, Loop, MiddleHalfDuplicate, Min};
        let has_names = self.opcode_names().next().is_some();
        let subjects = [
            has_names,
            self.opcode_index != 0,
            self.snippets_file().is_some(),
        ];
        let is_subprocess = self.execution_mode == Execution::Subprocess;
        let duplicates = matches!(
            self.repetition_mode,
            Some(Duplicate | Min | MiddleHalfDuplicate)
        );
        let message = if subjects.into_iter().filter(|&is_given| is_given).count() != 1 {
            "give exactly one of --opcode-name, --opcode-index and --snippets-file"
        } else if self.use_dummy_perf_counters && is_subprocess {
            "--use-dummy-perf-counters needs --execution-mode=inprocess"
        } else if self.benchmark_process_cpu >= 0 && !is_subprocess {
            "--benchmark-process-cpu needs --execution-mode=subprocess"
        } else if self.x86_lbr_sample_period > 0
            && (self.repetition_mode != Some(Loop) || mode == Mode::Uops)
        {
            "--x86-lbr-sample-period needs --repetition-mode=loop, and a mode that measures cycles"
        } else if duplicates && self.instructions() > MOST_IN_A_BODY {
            return Err(Usage(format!(
                "duplicated code may have --min-instructions of up to {MOST_IN_A_BODY}"
            )));
        } else {
            return Ok(());
        };
        Err(Usage(message.to_owned()))
    }

    /// Every figure is the difference of two runs, so `loop` is `middle-half-loop` already.
    pub(super) fn protocol(&self) -> Protocol {
        let instructions = self.instructions() as usize;
        let looped = Shape {
            body: self.loop_body_size.map(|size| size as usize),
            instructions: self.min_instructions.unwrap_or(0) as usize,
        };
        let duplicated = |times| Shape {
            body: Some(instructions * times),
            instructions: 0,
        };
        let is_prescribed =
            self.benchmark_repeat_count.is_some() || self.result_aggregation_mode.is_some();
        let samples_branches = self.x86_lbr_sample_period > 0;
        let aggregate = match self.result_aggregation_mode {
            None | Some(Aggregation::Min) => Aggregate::Min,
            Some(Aggregation::Max) => Aggregate::Max,
            Some(Aggregation::Mean) => Aggregate::Mean,
            Some(Aggregation::MinVariance) => Aggregate::All,
        };
        Protocol {
            shapes: match self.repetition_mode {
                Some(Repetition::Duplicate) => vec![duplicated(1)],
                Some(Repetition::Min) => vec![duplicated(1), looped],
                Some(Repetition::MiddleHalfDuplicate) => vec![duplicated(1), duplicated(2)],
                _ if looped.body.is_none() && looped.instructions == 0 => Vec::new(),
                _ => vec![looped],
            },
            takes_difference: self.repetition_mode == Some(Repetition::MiddleHalfDuplicate),
            repeats: (is_prescribed || samples_branches).then_some((self.repeats(), aggregate)),
            samples_branches,
        }
    }
}
