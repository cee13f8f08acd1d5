//! `exegete disasm` beside llvm-objdump.

use std::path::Path;

use anyhow::Result;

use crate::bench::{report_alone, report_cost, report_growth};
use crate::conformance::isa::corpus;
use crate::llvm::Llvm;
use crate::{process, workspace};

pub fn run(llvm: &Llvm) -> Result<()> {
    let ours = |file: &Path, flags: &[&str]| {
        process::cost(workspace::exegete()?.arg("disasm").arg(file).args(flags), 5)
    };
    let library = corpus::lib_llvm(llvm)?;
    let cases = [
        ("true", "/bin/true".as_ref(), 2.0, 5),
        (
            "AArch64 libgomp",
            "/usr/aarch64-linux-gnu/lib/libgomp.so.1".as_ref(),
            2.0,
            5,
        ),
        (
            "RISC-V libgomp",
            "/usr/riscv64-linux-gnu/lib/libgomp.so.1".as_ref(),
            2.0,
            5,
        ),
        ("libLLVM", &*library, 10.0, 1),
    ];
    for (name, file, target, runs) in cases {
        let peer = process::cost(llvm.tool("llvm-objdump").arg("-d").arg(file), runs)?;
        report_cost(
            &format!("disasm {name}, llvm-objdump -d"),
            ours(file, &[])?,
            peer,
            target,
        );
    }
    for format in ["csv", "json"] {
        report_alone(
            &format!("disasm libLLVM as {format}"),
            ours(&library, &["--format", format])?,
        );
    }
    let file = tempfile::NamedTempFile::new()?;
    let raw = |bytes: usize| {
        // The code is dropped before the run, whose peak memory would count it.
        std::fs::write(
            &file,
            corpus::text_section(&library)?
                .chunks(bytes)
                .next()
                .unwrap_or_default(),
        )?;
        ours(file.path(), &["--raw", "--target", "x86_64"])
    };
    let usual = raw(5 << 20)?;
    report_alone("disasm --raw, 5 MB", usual);
    report_growth("disasm --raw", usual, raw(50 << 20)?);
    Ok(())
}
