//! Builds the command for another architecture, and runs its own sweep under qemu.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use exegete_isa::Arch;
use exegete_results::{Results, Status};

use super::Target;
use crate::llvm::Llvm;
use crate::sweep::report_share;
use crate::{process, workspace};

const AARCH64: &str = "aarch64-unknown-linux-gnu";
const RISCV: &str = "riscv64gc-unknown-linux-gnu";
/// The oldest Rust that exegete supports, so this build checks that too.
const RUST: &str = "1.94.0";

/// Some of every kind on AArch64: integer, floating point, NEON, SVE, memory, atomics and branches.
const SAMPLE: [&str; 9] = [
    "ADD*", "FM*v4*", "LD1*", "LDR*", "STP*", "CAS*", "WHILE*", "B*", "GLD1W*",
];

pub fn sweep(llvm: &Llvm, target: &Target, full: bool) -> Result<bool> {
    let arch = target.arch;
    let (program, emulator) = (build(arch)?, format!("qemu-{arch}"));
    let emulated = |arguments: &[&str]| {
        let mut qemu = Command::new(&emulator);
        qemu.env("QEMU_LD_PREFIX", format!("/usr/{arch}-linux-gnu"))
            .env("QEMU_CPU", target.host_model)
            .env("EXEGETE_EMULATOR", &emulator);
        process::text(qemu.arg(&program).args(arguments))
    };
    let sample = if full { &[][..] } else { &SAMPLE };
    let json = emulated(&[&["measure", "--format=json"], sample].concat())?;
    let results = Results::from_json(&json)?;
    ensure!(
        results.host.emulated && results.host.target == arch.name(),
        "the results are not marked as emulated"
    );
    ensure!(
        results.rows.iter().all(|row| row.status != Status::Ok),
        "an emulator gave a figure that is ok"
    );
    let add = if arch == Arch::AArch64 {
        "ADDXrs"
    } else {
        "ADD"
    };
    let yaml = emulated(&["llvm-exegesis", "--mode=latency", "--opcode-name", add])?;
    [json, yaml]
        .iter()
        .try_for_each(|results| gives_no_patch(llvm, results))?;
    let tried: Vec<_> = results
        .rows
        .iter()
        .filter(|row| !matches!(row.status, Status::Skipped | Status::Unsupported))
        .collect();
    let faults: Vec<_> = tried
        .iter()
        .filter(|row| row.status == Status::Fault)
        .collect();
    faults
        .iter()
        .take(20)
        .for_each(|row| println!("  {}: {}", row.opcode, row.note));
    Ok(report_share(
        &format!("forms that the {arch} build sweeps under qemu without a fault"),
        tried.len() - faults.len(),
        tried.len(),
        99.0,
    ))
}

fn gives_no_patch(llvm: &Llvm, results: &str) -> Result<()> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("results"), results)?;
    let mut analyze = workspace::exegete()?;
    analyze.args(["analyze", "results", "--patch=fix.diff", "--llvm-src"]);
    let output = analyze.arg(llvm.source()).current_dir(&folder).output()?;
    let message = String::from_utf8_lossy(&output.stderr);
    ensure!(
        !output.status.success()
            && message.contains("emulator")
            && !folder.path().join("fix.diff").exists(),
        "analyze does not refuse to patch from an emulator's results: {message}"
    );
    Ok(())
}

/// conda-forge has a standard library for AArch64, and for RISC-V only its source.
fn toolchain() -> Result<PathBuf> {
    let toolchain = workspace::cache("")?.join("rust-cross");
    let has = |part| toolchain.join("lib/rustlib").join(part).exists();
    if !has(AARCH64) || !has("src") {
        let mut install = Command::new("micromamba");
        install.args(["create", "--quiet", "--yes", "--channel", "conda-forge"]);
        let packages = ["rust", "rust-src", &format!("rust-std-{AARCH64}")];
        install.args(packages.map(|package| format!("{package}={RUST}")));
        process::stdout(install.arg("--prefix").arg(&toolchain))
            .context("the cross build takes its Rust from conda-forge, through micromamba")?;
    }
    Ok(toolchain)
}

fn build(arch: Arch) -> Result<PathBuf> {
    let triple = if arch == Arch::AArch64 {
        AARCH64
    } else {
        RISCV
    };
    let (toolchain, folder) = (toolchain()?, workspace::cache("cross-target")?);
    let mut cargo = Command::new(toolchain.join("bin/cargo"));
    cargo.args(["build", "--quiet", "--locked", "--package", "exegete"]);
    cargo
        .args(["--target", triple, "--target-dir"])
        .arg(&folder);
    if triple == RISCV {
        cargo.env("RUSTC_BOOTSTRAP", "1").arg("-Zbuild-std");
    }
    let linker = format!("--config=target.{triple}.linker='{arch}-linux-gnu-gcc'");
    cargo.arg(linker).env("RUSTC", toolchain.join("bin/rustc"));
    // Optimizing would take longer than the emulator loses without it.
    cargo
        .env("CARGO_PROFILE_DEV_OPT_LEVEL", "0")
        .env("CARGO_PROFILE_DEV_DEBUG", "0")
        .env("CARGO_INCREMENTAL", "0");
    process::stdout(cargo.current_dir(workspace::root()))?;
    Ok(folder.join(triple).join("debug/exegete"))
}
