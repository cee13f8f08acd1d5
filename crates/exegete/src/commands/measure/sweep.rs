//! From a list of opcodes to results: the host, its workers, and the record of the method.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use exegete_explain::{Probe, measure_probes};
use exegete_isa::Opcode;
use exegete_measure::counters::Counting;
use exegete_measure::host::{self, Cores};
use exegete_measure::{Planner, Request, Session};
use exegete_results::{FORMAT, Host, Method, Results, Row};
use exegete_sandbox::{Executor, Sandbox};

use super::progress::Progress;
use crate::failure::{Usage, warn};
use crate::parallel;
use crate::target::TargetOptions;

/// The hidden command that runs a worker.
pub const WORKER: &str = "sandbox-worker";

const MOST_JOBS: usize = 8;
/// Testing whether cores disturb each other takes as long as measuring this many opcodes.
const OPCODES_A_JOB: usize = 200;

pub const METHOD: &str = "Each figure is the difference of a short and a long run, divided by that of an interleaved \
    chain of one-cycle adds. It counts once separate visits agree while a canary shows the core undisturbed.";

/// A planner, and the CPU that it plans for.
pub struct Setup {
    pub planner: Planner,
    pub host: Host,
    pub cores: Cores,
    pub counting: Counting,
}

impl Setup {
    /// With `runs_code`, the target must be the host.
    pub fn new(options: &TargetOptions, runs_code: bool) -> Result<Self> {
        let isa = options.isa()?;
        let cores = Cores::allowed().context("cannot tell which CPUs this process may use")?;
        let mut host = host::describe(&cores);
        let cpu = options
            .named_cpu(isa)?
            .filter(|cpu| !runs_code || cpu.name() != host.cpu);
        let is_foreign = isa.arch() != host::ARCH;
        if runs_code && (is_foreign || cpu.is_some()) {
            let (other, own) = if is_foreign {
                (isa.arch().name(), &host.target)
            } else {
                (cpu.map_or("", |cpu| cpu.name()), &host.cpu)
            };
            return Err(foreign(other, own, "--phase").into());
        }
        if is_foreign && cpu.is_none() {
            return Err(Usage(format!(
                "this machine is not {}, so name a CPU with --cpu",
                isa.arch()
            ))
            .into());
        }
        if let Some(cpu) = cpu {
            let features = cpu
                .features()
                .iter()
                .map(|id| isa.feature(id).name().to_owned())
                .collect();
            host = Host {
                target: isa.arch().name().to_owned(),
                cpu: cpu.name().to_owned(),
                features,
                ..Host::default()
            };
        }
        if runs_code && host.emulated {
            warn("an emulator runs this, so the figures say nothing of any CPU");
        }
        let planner = Planner::named(isa, &host.features)?;
        Ok(Self {
            counting: if runs_code {
                Counting::of_host(&host)
            } else {
                Counting::default()
            },
            planner,
            host,
            cores,
        })
    }

    /// A session on up to `jobs` cores.
    pub fn session(&self, jobs: usize) -> Result<Session<'_>> {
        Ok(Session::new(&self.planner, self.workers(jobs)?)?
            .with_counting(&self.counting)
            .on(&self.host))
    }

    pub fn workers(&self, jobs: usize) -> Result<Vec<Box<dyn Executor + Send>>> {
        let start = |&core: &usize| -> Result<Box<dyn Executor + Send>> {
            // This path still works if the file has been replaced or deleted since it started.
            let mut command = Command::new("/proc/self/exe");
            if self.host.emulated {
                command = emulated_self()?;
            }
            command.arg(WORKER);
            Ok(Box::new(Sandbox::counting(
                command,
                core,
                self.counting.counters.clone(),
            )?))
        };
        self.cores.numbers.iter().take(jobs).map(start).collect()
    }

    /// Measures those of `opcodes` that `earlier` lacks. After Ctrl-C, some are left pending.
    pub fn measure(
        &self,
        opcodes: &[Opcode<'static>],
        request: &Request,
        jobs: Option<NonZeroUsize>,
        earlier: Option<Results>,
    ) -> Result<Results> {
        let start = Instant::now();
        let earlier = earlier.unwrap_or_default();
        let mut kept: HashMap<&str, &Row> = earlier
            .rows
            .iter()
            .map(|row| (row.opcode.as_str(), row))
            .collect();
        let missing: Vec<Opcode> = opcodes
            .iter()
            .copied()
            .filter(|opcode| !kept.contains_key(opcode.name()))
            .collect();

        let progress = Progress::start()?;
        let jobs = jobs_for(missing.len(), request.ports, jobs);
        let mut results = self.empty_results(request);
        let mut workers = self.workers(jobs)?;
        let hidden = host::hidden_features(&self.planner, opcodes, &mut *workers[0])?;
        results
            .host
            .features
            .extend(hidden.iter().map(|feature| feature.name().to_owned()));
        let planner = Planner::named(self.planner.isa(), &results.host.features)?;
        let mut session = Session::new(&planner, workers)?
            .on(&self.host)
            .with_counting(&self.counting)
            .watched_by(&progress);
        session.core = earlier.core.clone();
        let mut measured = session.measure(&missing, request)?.into_iter();

        for opcode in opcodes {
            match kept
                .remove(opcode.name())
                .cloned()
                .or_else(|| measured.next().flatten())
            {
                Some(row) => results.rows.push(row),
                None => results.pending.push(opcode.name().to_owned()),
            }
        }
        results.rows.extend(
            earlier
                .rows
                .iter()
                .filter(|row| kept.contains_key(row.opcode.as_str()))
                .cloned(),
        );
        if request.ports && results.pending.is_empty() {
            let probes = Probe::for_opcodes(opcodes);
            results.probes = measure_probes(&mut session, planner.isa(), &probes)?;
        }
        results.core = session.core.take();
        results.clock = Some(session.clock());
        results.method.description = METHOD.to_owned();
        results.method.cores = self.cores.numbers[..session.cores()].to_vec();
        results.method.seconds =
            earlier.method.seconds + start.elapsed().as_millis() as f64 / 1000.0;
        Ok(results)
    }

    /// Rows that say only whether each opcode's code could be built.
    pub fn prepare(
        &self,
        opcodes: &[Opcode<'static>],
        request: &Request,
        assembles: bool,
    ) -> Results {
        let row = |&opcode| exegete_measure::unmeasured(&self.planner, opcode, request, assembles);
        Results {
            rows: parallel::map(opcodes, row),
            ..self.empty_results(request)
        }
    }

    pub fn empty_results(&self, request: &Request) -> Results {
        Results {
            format: FORMAT,
            tool: concat!("exegete ", env!("CARGO_PKG_VERSION")).to_owned(),
            llvm: self.planner.isa().llvm_version().to_owned(),
            host: self.host.clone(),
            method: Method {
                what: figure_names(request),
                ..Method::default()
            },
            ..Results::default()
        }
    }
}

/// The refusal to measure `other` on `own`. `flag` chooses the phase.
pub fn foreign(other: &str, own: &str, flag: &str) -> Usage {
    let phases = "prepare-snippet, prepare-and-assemble-snippet or assemble-measured-code";
    Usage(format!(
        "cannot measure {other} on this machine, which is {own}\n  help: {flag} {phases} works for any CPU"
    ))
}

/// This program, under the emulator that `EXEGETE_EMULATOR` names, or else that the kernel starts.
fn emulated_self() -> Result<Command> {
    let program = std::env::current_exe()?;
    let Some(emulator) = std::env::var_os("EXEGETE_EMULATOR") else {
        return Ok(Command::new(program));
    };
    let mut command = Command::new(emulator);
    command.arg(program);
    Ok(command)
}

/// The cores worth using for so many opcodes. Finding the ports by timing takes thousands more.
pub fn jobs_for(opcodes: usize, finds_ports: bool, most: Option<NonZeroUsize>) -> usize {
    let most = most.map_or(MOST_JOBS, NonZeroUsize::get);
    if finds_ports {
        most
    } else {
        most.min(1 + opcodes / OPCODES_A_JOB)
    }
}

pub(super) fn figure_names(request: &Request) -> Vec<String> {
    let all = [
        ("latency", request.latency),
        ("throughput", request.throughput),
        ("uops", request.uops),
        ("ports", request.ports),
    ];
    all.into_iter()
        .filter(|&(_, wanted)| wanted)
        .map(|(name, _)| name.to_owned())
        .collect()
}
