//! The CPU that the flags name, and the host that runs the code.

use std::io::Write;

use anyhow::{Context, Result, bail};
use exegete_isa::{Arch, Feature, FeatureSet, Isa, Opcode};
use exegete_measure::counters::{Counting, explain};
use exegete_measure::host::{self, ARCH, Cores};
use exegete_measure::{Planner, Session};

use super::Options;
use crate::commands::measure::Phase;
use crate::commands::measure::sweep::{Setup, foreign};
use crate::failure::{Usage, warn};
use crate::output::Output;
use crate::suggest;
use crate::target::{TargetOptions, cpu_named};

fn triple(options: &Options) -> String {
    options
        .mtriple
        .clone()
        .unwrap_or_else(|| format!("{ARCH}-unknown-linux-gnu"))
}

pub struct Machine {
    /// Its planner has the host's features if code is to run, and else the named CPU's.
    pub setup: Setup,
    pub cpu: String,
    pub triple: String,
    /// Those of the named CPU, after `--mattr`.
    pub features: FeatureSet,
    keeps_to_low_vectors: bool,
}

fn arch(options: &Options) -> Result<Arch> {
    let triple = triple(options);
    let name = triple.split('-').next().unwrap_or_default();
    Ok(Arch::from_name(name).ok_or_else(|| {
        Usage(format!(
            "exegete knows no architecture `{name}`, which --mtriple names"
        ))
    })?)
}

pub fn list_cpus(options: &Options) -> Result<()> {
    let mut out = Output::open(None)?;
    for cpu in Isa::builtin(arch(options)?).cpus() {
        writeln!(out, "{}", cpu.name())?;
    }
    out.commit()
}

/// As LLVM prints it: with the vendor, which people leave out.
fn normalized(triple: &str) -> String {
    match triple.split('-').collect::<Vec<_>>()[..] {
        [arch, system @ ("linux" | "windows"), ref rest @ ..] => {
            [&[arch, "unknown", system], rest].concat().join("-")
        }
        _ => triple.to_owned(),
    }
}

impl Machine {
    pub fn new(options: &Options) -> Result<Self> {
        let runs_code = options.benchmark_phase == Phase::Measure;
        let arch = arch(options)?;
        let foreign_cpu = options
            .mcpu
            .clone()
            .filter(|name| arch != ARCH && !["", "native"].contains(&name.as_str()));
        if arch != ARCH && runs_code {
            return Err(foreign(arch.name(), ARCH.name(), "--benchmark-phase").into());
        } else if arch != ARCH && foreign_cpu.is_none() {
            return Err(Usage(format!(
                "this machine is not {arch}, so name a CPU with --mcpu"
            ))
            .into());
        }
        let target = TargetOptions {
            target: Some(arch),
            cpu: foreign_cpu,
            ..TargetOptions::default()
        };
        let mut setup = Setup::new(&target, runs_code)?;
        let isa = setup.planner.isa();
        if runs_code {
            prepare_to_run(&mut setup, options)?;
            reveal_features(&mut setup, options)?;
        }
        let name = options
            .mcpu
            .as_deref()
            .filter(|name| !["", "native", &setup.host.cpu].contains(name));
        let named = name.map(|name| cpu_named(isa, name)).transpose()?;
        let mut features = named.map_or(setup.planner.features(), |cpu| cpu.features());
        for change in options.mattr.iter().filter(|change| !change.is_empty()) {
            let name = change.trim_start_matches(['+', '-']);
            let feature = isa.feature_named(name).ok_or_else(|| {
                let help = suggest::help(name, isa.features().map(Feature::name));
                Usage(format!("--mattr names no feature {name}{help}"))
            })?;
            if change.starts_with('-') {
                features.disable(feature);
            } else {
                features.enable(feature);
            }
        }
        if runs_code {
            if let Some(cpu) = named.filter(|_| !options.use_dummy_perf_counters) {
                warn(format_args!(
                    "the benchmarks will say {}, and are measured on this {}",
                    cpu.name(),
                    setup.host.cpu
                ));
            }
        } else {
            setup.planner = Planner::new(isa, features)?;
        }
        if options.x86_disable_upper_sse_registers {
            setup.planner.keep_to_low_vectors();
        }
        Ok(Self {
            cpu: named.map_or(&*setup.host.cpu, |cpu| cpu.name()).to_owned(),
            triple: normalized(&triple(options)),
            setup,
            features,
            keeps_to_low_vectors: options.x86_disable_upper_sse_registers,
        })
    }

    pub fn isa(&self) -> &'static Isa {
        self.setup.planner.isa()
    }

    /// A planner that has the features of `opcode`, if the usual one lacks some.
    pub fn planner_for(&self, opcode: Opcode) -> Result<Option<Planner>> {
        let mut features = self.setup.planner.features();
        if opcode.runs_with(&features) {
            return Ok(None);
        }
        opcode
            .features()
            .for_each(|feature| features.enable(feature));
        let mut planner = Planner::new(self.isa(), features)?;
        if self.keeps_to_low_vectors {
            planner.keep_to_low_vectors();
        }
        Ok(Some(planner))
    }

    /// A session that has every counter which the flags ask for.
    pub fn session(&self, jobs: usize) -> Result<Session<'_>> {
        let session = self.setup.session(jobs)?;
        let opened = session.opened();
        for quantity in &self.setup.counting.validation {
            if let Some(number) = quantity.failure(&opened) {
                bail!("cannot count {}: {}", quantity.name, explain(number));
            }
        }
        if let Some(Err(number)) = opened.branches {
            bail!("cannot sample the last branches: {}", explain(number));
        }
        Ok(session)
    }
}

/// Adds the features that the opcodes need, and that a hypervisor only hides.
fn reveal_features(setup: &mut Setup, options: &Options) -> Result<()> {
    let (isa, mut features) = (setup.planner.isa(), setup.planner.features());
    let named = options
        .opcode_names()
        .filter_map(|name| isa.opcode_named(name));
    let numbered = (options.opcode_index != 0)
        .then(|| isa.opcodes())
        .into_iter()
        .flatten();
    let lacking: Vec<Opcode> = named
        .chain(numbered)
        .filter(|opcode| !opcode.runs_with(&features))
        .collect();
    if !lacking.is_empty() {
        for feature in host::hidden_features(&setup.planner, &lacking, &mut *setup.workers(1)?[0])?
        {
            features.insert(feature.id());
        }
        setup.planner = Planner::new(isa, features)?;
    }
    Ok(())
}

fn prepare_to_run(setup: &mut Setup, options: &Options) -> Result<()> {
    if let Ok(core) = usize::try_from(options.benchmark_process_cpu) {
        setup.cores =
            Cores::among(vec![core]).with_context(|| format!("cannot run on CPU {core}"))?;
        setup.host.core_kind = setup.cores.kind.map(str::to_owned);
        setup.counting = Counting::of_host(&setup.host);
    }
    let counting = &mut setup.counting;
    if options.use_dummy_perf_counters {
        *counting = Counting::default();
        return Ok(());
    }
    if let (Some(name), false) = (options.validation_counter.first(), counting.has_hardware()) {
        bail!("cannot count {name}: {}", explain(0));
    }
    options
        .validation_counter
        .iter()
        .for_each(|name| counting.validate(name));
    match options.x86_lbr_sample_period {
        0 => {}
        _ if !counting.has_hardware() => bail!("cannot sample the last branches: {}", explain(0)),
        _ if !setup.host.brand.contains("Intel") || setup.cores.kind == Some(host::EFFICIENCY) => {
            bail!("cannot sample the last branches: that needs one of Intel's performance cores")
        }
        period => counting.sample_branches(period.into()),
    }
    Ok(())
}
