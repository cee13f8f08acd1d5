//! Builds the command for AArch64, and runs its own sweep under qemu.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use exegete_results::{Results, Status};

use crate::sweep::report_share;
use crate::{process, workspace};

const TRIPLE: &str = "aarch64-unknown-linux-gnu";
/// The oldest Rust that exegete supports, so this build checks that too.
const RUST: &str = "1.94.0";

/// Some of every kind: integer, floating point, NEON, SVE, memory, atomics and branches.
const SAMPLE: [&str; 9] = [
    "ADD*", "FM*v4*", "LD1*", "LDR*", "STP*", "CAS*", "WHILE*", "B*", "GLD1W*",
];

pub fn sweep(full: bool) -> Result<bool> {
    let program = build()?;
    let mut qemu = Command::new("qemu-aarch64");
    qemu.env("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu")
        .env("QEMU_CPU", "max,pauth-impdef=on")
        .env("EXEGETE_EMULATOR", "qemu-aarch64");
    qemu.arg(program)
        .args(["measure", "--format=json"])
        .args(SAMPLE.iter().filter(|_| !full));
    let results = Results::from_json(&process::text(&mut qemu)?)?;
    ensure!(
        results.host.emulated && results.host.target == "aarch64",
        "the results are not marked as emulated"
    );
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
        "forms that the AArch64 build sweeps under qemu without a fault",
        tried.len() - faults.len(),
        tried.len(),
        99.0,
    ))
}

fn build() -> Result<PathBuf> {
    let toolchain = workspace::cache("")?.join("rust-cross");
    if !toolchain.join("lib/rustlib").join(TRIPLE).exists() {
        let mut install = Command::new("micromamba");
        install
            .args([
                "create",
                "--quiet",
                "--yes",
                "--channel",
                "conda-forge",
                "--prefix",
            ])
            .arg(&toolchain);
        process::stdout(
            install.args([format!("rust={RUST}"), format!("rust-std-{TRIPLE}={RUST}")]),
        )
        .context("the cross build takes its Rust from conda-forge, through micromamba")?;
    }
    let folder = workspace::cache("cross-target")?;
    let mut cargo = Command::new(toolchain.join("bin/cargo"));
    cargo
        .args([
            "build",
            "--quiet",
            "--locked",
            "--package",
            "exegete",
            "--target",
            TRIPLE,
            "--target-dir",
        ])
        .arg(&folder);
    cargo.env("RUSTC", toolchain.join("bin/rustc")).env(
        "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER",
        "aarch64-linux-gnu-gcc",
    );
    // Optimizing would take longer than the emulator loses without it.
    cargo
        .env("CARGO_PROFILE_DEV_OPT_LEVEL", "0")
        .env("CARGO_PROFILE_DEV_DEBUG", "0")
        .env("CARGO_INCREMENTAL", "0");
    process::stdout(cargo.current_dir(workspace::root()))?;
    Ok(folder.join(TRIPLE).join("debug/exegete"))
}
