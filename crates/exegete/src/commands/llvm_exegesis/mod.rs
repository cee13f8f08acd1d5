//! `exegete llvm-exegesis`.

mod flags;
mod machine;
mod opcodes;
mod records;
mod snippet;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;
use exegete_measure::repeat::Protocol;
use exegete_measure::{Planner, Watcher};
use exegete_results::yaml::{Mode, remark};

use self::flags::ModeName;
pub use self::flags::Options;
use self::machine::Machine;
use super::analyze;
use super::measure::Phase;
use super::measure::object::Dump;
use super::measure::progress::Progress;
use crate::failure::{Usage, tell};
use crate::output::{Output, ensure_apart};
use crate::stopwatch::Stopwatch;

pub fn run(options: Options, stopwatch: &mut Stopwatch) -> Result<()> {
    let file = options
        .benchmarks_file
        .as_deref()
        .filter(|name| !name.is_empty())
        .map(Path::new);
    if options.mcpu.as_deref() == Some("help") {
        return machine::list_cpus(&options);
    }
    let mode = match options.mode {
        Some(ModeName::Latency) => Mode::Latency,
        Some(ModeName::InverseThroughput) => Mode::InverseThroughput,
        Some(ModeName::Uops) => Mode::Uops,
        Some(ModeName::Analysis) | None => {
            let help = "name a --mode to measure, or the --benchmarks-file to analyze";
            let file = file.ok_or_else(|| Usage(help.to_owned()))?;
            let (triple, cpu) = (options.mtriple.as_deref(), options.mcpu.as_deref());
            return analyze::llvm::run(&options.analysis, file, triple, cpu, stopwatch);
        }
    };
    options.check(mode)?;
    let dump = options
        .dump_object_to_disk
        .as_ref()
        .filter(|_| options.benchmark_phase >= Phase::AssembleMeasuredCode);
    let object = dump.filter(|name| !name.is_empty()).map(Path::new);
    ensure_apart(file.into_iter().chain(object), options.snippets_file())?;
    let machine = Machine::new(&options)?;
    let mut out = Output::open(file)?;
    let mut job = Job {
        dump: dump
            .map(|name| open_dump(name.as_ref(), &machine.setup.planner))
            .transpose()?,
        protocol: options.protocol(),
        options: &options,
        machine: &machine,
        mode,
        meter: &Meter::new(options.measurements_print_progress)?,
    };
    stopwatch.lap("start");
    let benchmarks = match options.snippets_file() {
        Some(path) => vec![snippet::benchmark(&mut job, path)?],
        None => opcodes::benchmarks(&mut job)?,
    };
    stopwatch.lap("measure");
    job.dump.map(Dump::commit).transpose()?;
    for mut benchmark in benchmarks {
        if options.use_dummy_perf_counters {
            benchmark.measurements.clear();
        }
        if machine.setup.host.emulated && !benchmark.measurements.is_empty() {
            benchmark.remark(remark::EMULATED);
        }
        benchmark.write(&mut out)?;
    }
    out.commit()?;
    stopwatch.lap("write");
    Ok(())
}

/// What is the same for every benchmark of a run.
struct Job<'a> {
    options: &'a Options,
    machine: &'a Machine,
    mode: Mode,
    protocol: Protocol,
    dump: Option<Dump>,
    meter: &'a Meter,
}

/// With no name, the object gets a new one among the temporary files.
fn open_dump(path: &Path, planner: &Planner) -> Result<Dump> {
    if !path.as_os_str().is_empty() {
        return Dump::open(path, planner);
    }
    let file = tempfile::Builder::new()
        .prefix("snippet-")
        .suffix(".o")
        .tempfile()?;
    Dump::open(&file.keep()?.1, planner)
}

/// Progress as lines, which a log can hold, if they are asked for; or else as a bar on a terminal.
struct Meter {
    progress: Progress,
    prints: bool,
    total: AtomicUsize,
    done: AtomicUsize,
}

impl Meter {
    fn new(prints: bool) -> Result<Self> {
        Ok(Self {
            progress: Progress::start()?,
            prints,
            total: AtomicUsize::new(0),
            done: AtomicUsize::new(0),
        })
    }
}

impl Watcher for Meter {
    fn begin(&self, stage: &str, total: usize) {
        if !self.prints {
            self.progress.begin(stage, total);
        } else if self.total.load(Relaxed) == 0 {
            self.total.store(total, Relaxed);
        }
    }

    fn advance(&self, items: usize) {
        let (before, total) = (
            self.done.fetch_add(items, Relaxed),
            self.total.load(Relaxed),
        );
        let percent = |done: usize| (done * 100).checked_div(total).unwrap_or(0).min(100);
        if percent(before + items) > percent(before) {
            tell(format_args!("Processing... {:3}%", percent(before + items)));
        }
        self.progress.advance(items);
    }

    fn wants_stop(&self) -> bool {
        self.progress.wants_stop()
    }
}
