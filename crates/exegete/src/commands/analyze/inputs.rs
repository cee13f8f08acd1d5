//! The results to analyse: measured now, or read from files that must be of one CPU.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use exegete_cost::Scheduler;
use exegete_isa::Arch;
use exegete_measure::Request;
use exegete_results::{Host, Results};

use crate::commands::measure::saving::save_own_file;
use crate::commands::measure::sweep::Setup;
use crate::commands::model::descriptions::{Descriptions, this_host};
use crate::failure::{tell, warn};
use crate::output::Output;
use crate::target::TargetOptions;
use crate::{input, rows};

/// Measures every figure of every opcode, and saves the results in a new file.
pub fn measure(target: &TargetOptions) -> Result<(Results, PathBuf)> {
    let setup = Setup::new(target, true)?;
    Output::open(Some("./exegete-*.json".as_ref()))?;
    let opcodes: Vec<_> = setup.planner.isa().opcodes().collect();
    let request = Request {
        uops: true,
        ports: true,
        syntax: target.syntax.into(),
        ..Request::default()
    };
    let results = setup.measure(&opcodes, &request, None, None)?;
    let path = save_own_file(&results, None)?;
    ensure!(
        results.pending.is_empty(),
        "interrupted, with {} opcodes saved in {1}\n  help: run `exegete measure --resume`, then `exegete analyze {1}`",
        results.rows.len(),
        path.display()
    );
    tell(format_args!("The results are in {}", path.display()));
    Ok((results, path))
}

/// Reads and joins the files, and sets `target` to their architecture.
pub fn read(paths: &[PathBuf], target: &mut TargetOptions) -> Result<Results> {
    let mut joined: Option<Results> = None;
    let mut has_numbered_ports = false;
    for path in paths {
        let (mut results, name) = (rows::read(path)?, input::name(path));
        ensure!(
            results.rows.iter().any(exegete_analysis::has_figures),
            "{name} has no figures for any opcode\n  help: analyze needs results of the measure phase of `exegete measure`"
        );
        let numbers_ports = results
            .rows
            .iter()
            .flat_map(|row| row.ports.iter().flatten())
            .any(|used| used.counter.is_empty());
        if numbers_ports && std::mem::replace(&mut has_numbered_ports, true) {
            warn(format_args!(
                "the ports in {name} are left out: port numbers hold only within one run"
            ));
            results.rows.iter_mut().for_each(|row| row.ports = None);
        }
        let Some(first) = &mut joined else {
            joined = Some(results);
            continue;
        };
        let (one, other) = (describe(&first.host), describe(&results.host));
        ensure!(
            one.eq_ignore_ascii_case(&other),
            "the results are from several CPUs: {} is from {one}, and {name} from {other}\n  help: analyze each on its own, or compare them with `exegete diff`",
            input::name(&paths[0])
        );
        first.host.emulated |= results.host.emulated;
        first.rows.append(&mut results.rows);
        first.core = first.core.take().or(results.core);
    }
    let results = joined.context("no results were given")?;
    let measured = results.host.target.escape_debug();
    let arch = Arch::from_name(&results.host.target);
    let arch = arch.with_context(|| {
        format!(
            "the results are from the architecture `{measured}`, which exegete has no models for"
        )
    })?;
    if let Some(asked) = target.target.replace(arch).filter(|&asked| asked != arch) {
        bail!("the results are from {arch}, not from {asked} as --target says");
    }
    Ok(results)
}

fn describe(host: &Host) -> String {
    let kind = host
        .core_kind
        .as_ref()
        .map_or(String::new(), |kind| format!(", {kind} cores"));
    format!("{} ({}{kind})", host.cpu, host.target)
        .escape_debug()
        .to_string()
}

/// The model of the CPU that was measured. Only one that LLVM does not know can be given another.
pub fn scheduler(
    descriptions: &Descriptions,
    host: &Host,
    target: &TargetOptions,
) -> Result<Scheduler<'static>> {
    let measured = host.cpu.escape_debug();
    let is_known = descriptions.schedule.cpu(&host.cpu).is_some();
    let asked = match target.named_cpu(descriptions.isa)? {
        Some(cpu) => cpu.name().to_owned(),
        None if target.cpu.is_some() => this_host()?.cpu,
        None if is_known => host.cpu.clone(),
        None => bail!(
            "the results are from `{measured}`, a CPU that LLVM {} does not know\n  help: name the nearest one with --cpu",
            descriptions.isa.llvm_version()
        ),
    };
    ensure!(
        asked.eq_ignore_ascii_case(&host.cpu) || host.cpu_is_nearest || !is_known,
        "the results are from {measured}, not from {asked} as --cpu says\n  help: leave out --cpu"
    );
    let scheduler = descriptions.scheduler(&asked)?;
    let model = scheduler.cpu.model();
    ensure!(
        !model.classes().is_empty(),
        "{asked} has {}, which describes no instruction",
        model.name()
    );
    Ok(scheduler)
}
