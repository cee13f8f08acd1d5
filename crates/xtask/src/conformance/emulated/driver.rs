//! Runs every snippet's program under qemu, through a small driver in C.

use std::collections::BTreeMap;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use anyhow::{Result, ensure};
use exegete_isa::Opcode;
use exegete_measure::Planner;
use exegete_measure::plan::{Plan, Snippet};
use exegete_sandbox::layout::{CODE, SCRATCH};

use super::Target;
use crate::sweep::report_share;
use crate::{llvm, process};

pub fn runs(target: &Target, planner: &Planner, plans: &[(Opcode, Plan)]) -> Result<bool> {
    llvm::install(&[
        "qemu-user",
        "gcc-aarch64-linux-gnu",
        "libc6-dev-arm64-cross",
        "gcc-riscv64-linux-gnu",
        "libc6-dev-riscv64-cross",
    ])?;
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("driver.c"), include_str!("driver.c"))?;
    let mut compile = Command::new(format!("{}-linux-gnu-gcc", target.arch));
    process::stdout(
        compile
            .args([
                "-O1", "-static", "-Wall", "-Wextra", "-Werror", "driver.c", "-o", "driver",
            ])
            .current_dir(&folder),
    )?;

    let is_implemented = |opcode: &Opcode| {
        !opcode.features().any(|feature| {
            target
                .unimplemented
                .iter()
                .any(|start| feature.name().starts_with(start))
        })
    };
    let mut input = BufWriter::new(tempfile::tempfile()?);
    let (mut names, mut starts) = (Vec::new(), Vec::new());
    for (opcode, plan) in plans
        .iter()
        .filter(|(_, plan)| is_implemented(&planner.isa().opcode(plan.instance.opcode())))
    {
        for experiment in &plan.experiments {
            starts.push(input.stream_position()?);
            // The emulator's time goes into translating, and further units would show nothing new.
            let program = planner
                .trial(&Snippet {
                    units: 1,
                    ..experiment.snippet.clone()
                })?
                .program;
            let fills = program.memory.iter().map(|fill| {
                (
                    fill.address,
                    fill.pattern
                        .iter()
                        .copied()
                        .cycle()
                        .take(fill.length as usize)
                        .collect(),
                )
            });
            for (address, bytes) in fills.chain([(CODE.start, program.code.clone())]) {
                input.write_all(
                    &[address.to_le_bytes(), (bytes.len() as u64).to_le_bytes()].concat(),
                )?;
                input.write_all(&bytes)?;
            }
            names.push(opcode.name());
        }
    }
    let mut input = input.into_inner()?;
    let mut signals = Vec::new();
    while let Some(&start) = starts.get(signals.len()) {
        input.seek(SeekFrom::Start(start))?;
        let mut qemu = Command::new(format!("qemu-{}", target.arch));
        qemu.args(["-cpu", target.model])
            .arg(folder.path().join("driver"));
        qemu.args([SCRATCH.start, CODE.start, CODE.end].map(|address| address.to_string()));
        let output = qemu.stdin(input.try_clone()?).output()?;
        // qemu itself aborts on some illegal instructions, which counts against that program.
        let aborted = output
            .status
            .signal()
            .filter(|&signal| signal == libc::SIGABRT);
        ensure!(
            aborted.is_some() || output.status.success() && !output.stdout.is_empty(),
            "qemu failed: {output:?}"
        );
        signals.extend(
            output
                .stdout
                .into_iter()
                .chain(aborted.map(|signal| signal as u8)),
        );
    }

    let mut faults: BTreeMap<u8, Vec<&str>> = BTreeMap::new();
    for (&signal, name) in signals
        .iter()
        .zip(&names)
        .filter(|&(&signal, _)| signal != 0)
    {
        faults.entry(signal).or_default().push(name);
    }
    let faulted: usize = faults.values().map(Vec::len).sum();
    for (signal, names) in &mut faults {
        names.dedup();
        let sample: Vec<&str> = names
            .iter()
            .copied()
            .step_by(names.len().div_ceil(40))
            .collect();
        println!(
            "  signal {signal} in {} opcodes: {}",
            names.len(),
            sample.join(" ")
        );
    }
    Ok(report_share(
        "snippets that run under qemu",
        names.len() - faulted,
        names.len(),
        99.0,
    ))
}
