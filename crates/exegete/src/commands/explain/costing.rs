//! Where the costs come from: a results file, LLVM's model, or measurements on the spot.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};
use exegete_analysis::{Analysis, Metric, Verdict};
use exegete_explain::{Explainer, Measured, Modelled, Probe, measure_for, measure_probes};
use exegete_isa::{Arch, Isa};
use exegete_measure::{Request, Watcher};
use exegete_results::{Results, Row};

use super::report::Report;
use super::{Options, Subject};
use crate::commands::measure::progress::Progress;
use crate::commands::measure::sweep::Setup;
use crate::commands::model::descriptions::{Descriptions, this_host};
use crate::failure::{Usage, warn};
use crate::stopwatch::Stopwatch;
use crate::target::TargetOptions;
use crate::{input, limits, rows};

pub struct Costing {
    target: TargetOptions,
    descriptions: Descriptions,
    /// With the name of their file.
    stored: Option<(String, Results)>,
}

impl Costing {
    /// `of_binary` is the architecture of the code, if that is known.
    pub fn new(options: &Options, of_binary: Option<Arch>) -> Result<Self> {
        let read = |path| {
            limits::grow_heaps_in_large_steps();
            anyhow::Ok((input::name(path), rows::read(path)?))
        };
        let stored = options.results.as_deref().map(read).transpose()?;
        let of_results = stored
            .as_ref()
            .and_then(|(_, results)| Arch::from_name(&results.host.target));
        let mut target = options.target.clone();
        if let Some((named, found)) = target
            .target
            .zip(of_binary)
            .filter(|(named, found)| named != found)
        {
            bail!(Usage(format!(
                "--target is {named}, but the binary is {found}"
            )));
        }
        target.target = target.target.or(of_binary).or(of_results);
        let arch = target.arch();
        if let Some(((name, _), measured)) = stored.as_ref().zip(of_results) {
            ensure!(
                measured == arch,
                "{name} holds measurements of {measured}, but the code is {arch}"
            );
        }
        if stored.is_none() && target.cpu.is_none() && this_host()?.target != arch.name() {
            bail!(Usage(format!(
                "this machine cannot measure {arch} code\n  help: name a CPU with --cpu, to use LLVM's model of it"
            )));
        }
        let descriptions = Descriptions::load(&target)?;
        Ok(Self {
            target,
            descriptions,
            stored,
        })
    }

    pub fn isa(&self) -> &'static Isa {
        self.descriptions.isa
    }

    pub fn report(
        mut self,
        title: String,
        subjects: Vec<Subject>,
        stopwatch: &mut Stopwatch,
    ) -> Result<Report> {
        let (isa, syntax) = (self.isa(), self.target.syntax.into());
        if self.target.cpu.is_some() {
            let scheduler = &self.descriptions.chosen_scheduler(&self.target)?;
            let costs = format!(
                "LLVM {}'s model of {}",
                isa.llvm_version(),
                scheduler.cpu.name()
            );
            let explainer = Explainer::new(Modelled { isa, scheduler });
            return Ok(Report::new(
                title,
                costs,
                subjects,
                explainer,
                &HashMap::new(),
                syntax,
            ));
        }
        let code = || {
            subjects
                .iter()
                .flat_map(|subject| &subject.code)
                .map(|(_, inst)| inst)
        };
        let opcodes: Vec<_> = code().map(|inst| isa.opcode(inst.opcode())).collect();
        let (costs, results) = match self.stored.take() {
            Some((name, mut results)) => {
                if results
                    .core
                    .as_ref()
                    .is_none_or(|core| core.port_groups.is_empty())
                {
                    warn(format_args!(
                        "{name} has no ports, so instructions are taken not to compete for them\n  \
                         help: measure with --what latency,throughput,uops,ports"
                    ));
                }
                if results.probes.is_empty() && results.host.brand == this_host()?.brand {
                    let setup = Setup::new(&self.target, true)?;
                    results.probes =
                        measure_probes(&mut setup.session(1)?, isa, &Probe::for_opcodes(&opcodes))?;
                } else if results.probes.is_empty() {
                    warn(format_args!(
                        "{name} has no probes of the core, so no fusion or zero idiom is assumed"
                    ));
                }
                (
                    format!("measurements of {} in {name}", results.host.cpu),
                    results,
                )
            }
            None => {
                let (setup, progress) = (Setup::new(&self.target, true)?, Progress::start()?);
                let mut results = setup.empty_results(&Request::default());
                measure_for(
                    code(),
                    isa,
                    &mut setup.session(1)?.watched_by(&progress),
                    &mut results,
                )?;
                ensure!(!progress.wants_stop(), "interrupted");
                (
                    format!("measurements of this CPU ({})", results.host.cpu),
                    results,
                )
            }
        };
        stopwatch.lap("measure");
        let names: HashSet<&str> = opcodes.iter().map(|opcode| opcode.name()).collect();
        let rows = results
            .rows
            .iter()
            .filter(|row| names.contains(row.opcode.as_str()));
        let errors = self.errors_of_llvm(&results.host.cpu, &Vec::from_iter(rows.cloned()));
        let explainer = Explainer::new(Measured::new(isa, &results));
        let report = Report::new(title, costs, subjects, explainer, &errors, syntax);
        // The process is about to end, which frees the rows faster.
        std::mem::forget(results);
        Ok(report)
    }

    /// For each opcode, the figures in which LLVM's model of `cpu` disagrees with `rows`.
    fn errors_of_llvm(&self, cpu: &str, rows: &[Row]) -> HashMap<String, Vec<String>> {
        let mut errors: HashMap<String, Vec<String>> = HashMap::new();
        let Ok(scheduler) = self.descriptions.scheduler(cpu) else {
            return errors;
        };
        for check in Analysis::new(self.isa().pack(), &scheduler, rows).checks {
            // So few instructions cannot tell which of LLVM's units each port is.
            let is_wrong = check.verdict == Verdict::Disagrees && check.metric != Metric::Ports;
            // A figure that depends on the operands was not measured with those of this code.
            let mut own = rows.iter().filter(|row| row.opcode == check.opcode);
            let varies = own.any(|row| {
                row.rthroughput
                    .as_ref()
                    .is_some_and(|figure| figure.least.is_some())
            });
            if let Some(model) = check.model.filter(|_| is_wrong && !varies) {
                let error = format!("{} {}, not {model}", check.metric.name(), check.measured);
                errors
                    .entry(check.opcode.to_owned())
                    .or_default()
                    .push(error);
            }
        }
        errors
    }
}
