//! Runs the objects that the command dumps under qemu, with the driver that users have.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use exegete_isa::{Isa, Opcode};
use exegete_measure::plan::Plan;
use rayon::prelude::*;

use super::Target;
use crate::llvm::{self, Llvm};
use crate::sweep::report_share;
use crate::{process, workspace};

/// Dumps every one of `plans` that qemu implements, and says whether enough of them run.
pub fn run(llvm: &Llvm, target: &Target, plans: &[(Opcode, Plan)]) -> Result<bool> {
    let folder = tempfile::tempdir()?;
    let driver = folder.path().join("run-object");
    compile_driver(target, &driver)?;
    let isa = Isa::builtin(target.arch);
    let is_implemented = |(_, plan): &&(Opcode, Plan)| {
        let mut features = isa.opcode(plan.instance.opcode()).features();
        let lacked = target.unimplemented;
        !features.any(|feature| lacked.iter().any(|start| feature.name().starts_with(start)))
    };
    let plans: Vec<_> = plans.iter().filter(is_implemented).collect();
    let expected: usize = plans.iter().map(|(_, plan)| plan.experiments.len()).sum();
    let names: Vec<&str> = plans.iter().map(|(opcode, _)| opcode.name()).collect();

    // qemu forks after each fault, and is quicker at that while it has translated little.
    const OPCODES_AN_OBJECT: usize = 250;
    let reports = (names.par_chunks(OPCODES_AN_OBJECT).enumerate()).map(|(index, names)| {
        let object = folder.path().join(format!("{index}.o"));
        dump(target, names, &object)?;
        let mut qemu = Command::new(format!("qemu-{}", target.arch));
        let output = qemu
            .args(["-cpu", target.model])
            .args([&driver, &object])
            .output()?;
        ensure!(
            matches!(output.status.code(), Some(0 | 1)),
            "qemu failed: {output:?}"
        );
        Ok(String::from_utf8(output.stdout)?)
    });
    let report = reports.collect::<Result<String>>()?;

    let mut fates: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for line in report.lines() {
        let (function, fate) = line.split_once(' ').context("the driver printed no fate")?;
        let opcode = function.split('.').next().unwrap_or(function);
        fates.entry(fate).or_default().push(opcode);
    }
    let total = report.lines().count();
    ensure!(
        total == expected,
        "the objects have {total} of {expected} snippets"
    );
    let ran = fates.remove("ok").unwrap_or_default().len();
    for (signal, opcodes) in &mut fates {
        opcodes.dedup();
        let sample: Vec<&str> = opcodes
            .iter()
            .copied()
            .step_by(opcodes.len().div_ceil(12))
            .collect();
        println!(
            "  {signal} in {} opcodes: {}",
            opcodes.len(),
            sample.join(" ")
        );
    }
    disassembles(llvm, target, &folder.path().join("sample.o"))?;
    Ok(report_share(
        "functions of dumped objects that run under qemu",
        ran,
        total,
        99.0,
    ))
}

fn compile_driver(target: &Target, driver: &Path) -> Result<()> {
    llvm::install(&[
        "qemu-user",
        "gcc-aarch64-linux-gnu",
        "libc6-dev-arm64-cross",
        "gcc-riscv64-linux-gnu",
        "libc6-dev-riscv64-cross",
    ])?;
    let mut compile = Command::new(format!("{}-linux-gnu-gcc", target.arch));
    compile.args(["-O1", "-static", "-Wall", "-Wextra", "-Werror", "-o"]);
    let source = workspace::root().join("crates/exegete/examples/run-object.c");
    process::stdout(compile.arg(driver).arg(source)).map(drop)
}

fn dump(target: &Target, patterns: &[&str], object: &Path) -> Result<()> {
    let mut command = workspace::exegete()?;
    command.args([
        "measure",
        "--target",
        target.arch.name(),
        "--cpu",
        target.cpu,
    ]);
    command.args(["--phase=assemble-measured-code", "--dump-object-to-disk"]);
    process::stdout(command.arg(object).args(patterns)).map(drop)
}

/// llvm-objdump needs no flag to decode the CPU's vector instructions.
fn disassembles(llvm: &Llvm, target: &Target, object: &Path) -> Result<()> {
    let (opcode, mnemonic) = target.vector_add;
    dump(target, &[opcode], object)?;
    let listing = process::text(llvm.tool("llvm-objdump").arg("-d").arg(object))?;
    ensure!(
        listing.contains(mnemonic) && !listing.contains("<unknown>"),
        "llvm-objdump does not decode the object of {opcode}"
    );
    Ok(())
}
