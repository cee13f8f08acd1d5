//! The time that `-gen-disassembler` takes, and the speed and size of what it generates.

mod rust;

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::{report, report_cost};
use crate::conformance::decoders::disassembler::Disassembler;
use crate::conformance::decoders::targets::{Processor, Target, our_tblgen};
use crate::conformance::isa::corpus;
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
    llvm::install(&["libc6-arm64-cross", "libc6-riscv64-cross", "clang-22"])?;
    let code = tempfile::NamedTempFile::new()?;
    for (name, processor) in [
        ("AArch64", ["aarch64", "", "+all"]),
        ("RISCV", ["riscv64", "", "+m,+a,+f,+d,+c"]),
    ] {
        let libc = format!("/usr/{}-linux-gnu/lib/libc.so.6", processor[0]);
        fs::write(&code, corpus::text_section(libc)?)?;
        get_instruction(llvm, Target::named(name)?, processor, code.path())?;
        if name == "AArch64" {
            rust::run(llvm, code.path())?;
        }
    }
    Ok(())
}

fn get_instruction(llvm: &Llvm, target: &Target, processor: Processor, code: &Path) -> Result<()> {
    let tables =
        [our_tblgen()?, llvm.tool("llvm-tblgen")].map(|tblgen| target.tables(llvm, tblgen));
    let [our_tables, llvm_tables] = tables;
    let (our_tables, llvm_tables) = (our_tables?, llvm_tables?);
    let build = |compiler, level| {
        let build = |tables| Disassembler::with_tables(llvm, target, tables, &[compiler, level]);
        let (ours, peer) = rayon::join(|| build(&our_tables), || build(&llvm_tables));
        anyhow::Ok((ours?, peer?))
    };
    let compare = |case: &str, ours: &Disassembler, peer: &Disassembler| {
        let mut best = [f64::MAX; 2];
        for turn in [0, 1].repeat(3) {
            let output = [ours, peer][turn].run("time", processor, code, 0)?;
            best[turn] = best[turn].min(String::from_utf8(output)?.parse()?);
        }
        report(case, "ns", best[0], best[1], 2.0);
        anyhow::Ok(())
    };
    // Debian's libraries run as fast as those that clang builds, so clang is the like-for-like compiler.
    let (ours, peer) = build("clang++-22", "-O2")?;
    let case = format!("getInstruction, {} libc: Debian's build", target.name);
    compare(&case, &ours, &Disassembler::stock(llvm, target)?)?;
    compare("  both built here by clang -O2", &ours, &peer)?;
    // CMake's `Release` builds have -O3, at which g++ inlines the feature tests of RISC-V's own loop.
    let (ours, peer) = build("g++", "-O3")?;
    compare("  both built here by g++ -O3", &ours, &peer)?;
    let (ours, peer) = build("g++", "-O2")?;
    compare("  both built here by g++ -O2", &ours, &peer)?;
    let cases = ["  size of the tables", "  size of the whole disassembler"];
    for ((case, ours), peer) in cases.into_iter().zip(ours.sizes()?).zip(peer.sizes()?) {
        let ratio = ours as f64 / peer as f64;
        let verdict = if ratio <= 1.5 { "met" } else { "MISSED" };
        println!(
            "{case:<52} {ours:>9} against {peer:>9} B   {ratio:>7.2}x  at most 1.5x {verdict}"
        );
    }
    Ok(())
}
