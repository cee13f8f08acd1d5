//! The time that `-gen-disassembler` takes, and the speed and size of what it generates.

use std::fs;

use anyhow::{Context, Result};
use object::{Object, ObjectSection};

use super::{report, report_cost};
use crate::conformance::decoders::disassembler::Disassembler;
use crate::conformance::decoders::targets::{Processor, Target, our_tblgen};
use crate::llvm::{self, Llvm};
use crate::process;

pub fn run(llvm: &Llvm) -> Result<()> {
    for name in ["RISCV", "AArch64", "ARM", "AMDGPU"] {
        let target = Target::named(name)?;
        let cost = |tblgen, runs| {
            process::cost(
                &mut target.generating(llvm, tblgen, &target.tables_file())?,
                runs,
            )
        };
        let peer_runs = if name == "AMDGPU" { 1 } else { 3 };
        let (ours, peer) = (
            cost(our_tblgen()?, 3)?,
            cost(llvm.tool("llvm-tblgen"), peer_runs)?,
        );
        report_cost(&format!("-gen-disassembler, {name}"), ours, peer, 5.0);
    }
    llvm::install(&["libc6-arm64-cross", "libc6-riscv64-cross"])?;
    get_instruction(llvm, Target::named("AArch64")?, ["aarch64", "", "+all"])?;
    get_instruction(
        llvm,
        Target::named("RISCV")?,
        ["riscv64", "", "+m,+a,+f,+d,+c"],
    )
}

fn get_instruction(llvm: &Llvm, target: &Target, processor: Processor) -> Result<()> {
    let libc = fs::read(format!("/usr/{}-linux-gnu/lib/libc.so.6", processor[0]))?;
    let libc = object::File::parse(&*libc)?;
    let code = tempfile::NamedTempFile::new()?;
    fs::write(
        &code,
        libc.section_by_name(".text")
            .context("libc has no .text")?
            .data()?,
    )?;

    let build = |tblgen| {
        let tables = target.tables(llvm, tblgen)?;
        Disassembler::with_tables(llvm, target, &tables, &["-O2"])
    };
    let (ours, rebuilt) = rayon::join(|| build(our_tblgen()?), || build(llvm.tool("llvm-tblgen")));
    let (ours, rebuilt, stock) = (ours?, rebuilt?, Disassembler::stock(llvm, target)?);
    let time = |program: &Disassembler| {
        let output = program.run("time", processor, code.path(), 0)?;
        anyhow::Ok(String::from_utf8(output)?.parse::<f64>()?)
    };
    let (name, our_time) = (target.name, time(&ours)?);
    report(
        &format!("getInstruction, {name} libc: Debian's build"),
        "ns",
        our_time,
        time(&stock)?,
        2.0,
    );
    report(
        "  LLVM's tables with the same compiler",
        "ns",
        our_time,
        time(&rebuilt)?,
        2.0,
    );
    let (ours, peer) = (ours.table_bytes()?, rebuilt.table_bytes()?);
    let ratio = ours as f64 / peer as f64;
    let verdict = if ratio <= 1.5 { "met" } else { "MISSED" };
    println!(
        "{:<52} {ours:>9} against {peer:>9} B   {ratio:>7.2}x  at most 1.5x {verdict}",
        "  size of the tables"
    );
    Ok(())
}
