//! A target's instructions and scheduling models, built in or from the user's LLVM tree.

use anyhow::{Context, Result};
use exegete_cost::Scheduler;
use exegete_isa::Isa;
use exegete_measure::host::{self, Cores};
use exegete_model::sched::Schedule;
use exegete_results::Host;
use exegete_tablegen::Records;

use crate::failure::{Usage, warn};
use crate::suggest;
use crate::target::{TargetOptions, located};

pub struct Descriptions {
    pub isa: &'static Isa,
    pub schedule: Schedule<'static>,
    /// The records of `--llvm-src`.
    pub records: Option<Records>,
}

impl Descriptions {
    pub fn load(options: &TargetOptions) -> Result<Self> {
        let ((isa, records), arch) = (options.load()?, options.arch());
        let pack = match &records {
            Some(records) => {
                let opcodes = exegete_lower::opcode_order(records).map_err(located)?;
                Some(
                    &*exegete_lower::sched::lower(records, &opcodes)
                        .map_err(located)?
                        .leak(),
                )
            }
            None => exegete_packs::sched::of(arch.llvm_target()),
        };
        let schedule = pack
            .and_then(Schedule::new)
            .with_context(|| format!("{arch} has no scheduling models"))?;
        Ok(Self {
            isa,
            schedule,
            records,
        })
    }

    /// The model of the CPU with this name.
    pub fn scheduler(&self, name: &str) -> Result<Scheduler<'static>> {
        let cpu = self.schedule.cpu(name).ok_or_else(|| {
            let help = suggest::help(name, self.schedule.cpus().iter().map(|cpu| cpu.name()));
            let (version, arch) = (self.isa.llvm_version(), self.isa.arch());
            Usage(format!(
                "LLVM {version} has no {arch} CPU named {}{help}",
                name.escape_debug()
            ))
        })?;
        Ok(Scheduler::new(self.schedule, cpu))
    }

    /// The model of `--cpu`, or else of the host.
    pub fn chosen_scheduler(&self, options: &TargetOptions) -> Result<Scheduler<'static>> {
        if let Some(cpu) = options.named_cpu(self.isa)? {
            return self.scheduler(cpu.name());
        }
        let host = this_host()?;
        if host.target != self.isa.arch().name() {
            return Err(Usage(format!(
                "this machine is not {}, so name a CPU with --cpu",
                self.isa.arch()
            ))
            .into());
        }
        nearest_model_note(&host).iter().for_each(warn);
        self.scheduler(&host.cpu)
    }
}

pub fn this_host() -> Result<Host> {
    Ok(host::describe(
        &Cores::allowed().context("cannot tell which CPUs this process may use")?,
    ))
}

/// What to tell of a CPU that has no name of its own in LLVM.
pub fn nearest_model_note(host: &Host) -> Option<String> {
    let Host { brand, cpu, .. } = host;
    host.cpu_is_nearest.then(|| {
        format!(
            "LLVM does not know this CPU ({}), so the nearest model, {}, is used",
            brand.escape_debug(),
            cpu.escape_debug()
        )
    })
}
