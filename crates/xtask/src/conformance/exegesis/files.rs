//! LLVM's tools read what exegete writes, and exegete reads what they write.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use exegete_results::Results;
use exegete_results::yaml::{self, Benchmark};

use crate::llvm::Llvm;
use crate::{process, workspace};

const MODES: [&str; 3] = ["latency", "inverse_throughput", "uops"];
/// Plain, flags, memory, an address, a division, two register files, x87 and the stack.
const OPCODES: &str = "ADD64rr,IMUL64rr,SBB8rr,CMP64rr,SETCCr,CMOV32rr,ADD64rm,LEA64r,DIV32r,MULPDrr,CVTSD2SI64rr,ADD_FST0r,PUSH64r";

pub fn run(llvm: &Llvm, full: bool) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let subjects = if full {
        "--opcode-index=-1".to_owned()
    } else {
        format!("--opcode-name={OPCODES}")
    };
    for mode in MODES {
        let file = folder.path().join(format!("{mode}.yaml"));
        let flags = [&format!("--mode={mode}"), &subjects, "--benchmarks-file"];
        process::stdout(
            workspace::exegete()?
                .arg("llvm-exegesis")
                .args(flags)
                .arg(&file),
        )?;
        let analyzed = analyzed_by_llvm(llvm, &file)?;

        // Without counters llvm-exegesis measures nothing, and its records are whole all the same.
        let flags = [
            &format!("--mode={mode}"),
            &format!("--opcode-name={OPCODES}"),
            "--benchmark-phase=prepare-and-assemble-snippet",
            "--benchmarks-file",
        ];
        process::stdout(llvm.tool("llvm-exegesis").args(flags).arg(&file))?;
        println!(
            "{mode}: llvm-exegesis clusters all {analyzed} of our benchmarks; we read all {} of its own",
            read_by_us(&file)?
        );
    }
    let mut read = 0;
    for entry in fs::read_dir(llvm.source().join("llvm/test/tools/llvm-exegesis/X86"))? {
        let path = entry?.path();
        // These hold figures, some in the formats of older versions, before lines for FileCheck.
        if path
            .file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with("analysis-"))
        {
            let rows = shown(&path)?.rows;
            let has_figure = |row: &exegete_results::Row| {
                row.latency()
                    .or(row.rthroughput.as_ref())
                    .or(row.uops.as_ref())
                    .is_some()
                    || row.ports.is_some()
            };
            ensure!(
                rows.iter().any(has_figure),
                "we find no figure in {}",
                path.display()
            );
            read += 1;
        }
    }
    ensure!(read > 0, "LLVM's measured files were not found");
    println!("we read the figures of all {read} measured files among LLVM's tests");
    objects(llvm, &folder.path().join("dump.o"))
}

fn benchmarks(file: &Path) -> Result<Vec<Benchmark>> {
    Ok(yaml::read(&fs::read_to_string(file)?)?)
}

fn analyzed_by_llvm(llvm: &Llvm, file: &Path) -> Result<usize> {
    let all = benchmarks(file)?;
    let measured = all
        .iter()
        .filter(|benchmark| !benchmark.measurements.is_empty())
        .count();
    let mut analysis = llvm.tool("llvm-exegesis");
    analysis.args([
        "--mode=analysis",
        "--analysis-clustering=naive",
        "--analysis-clusters-output-file=-",
    ]);
    analysis
        .arg("--analysis-inconsistencies-output-file")
        .arg(file.with_extension("html"));
    let clusters = process::text(analysis.arg("--benchmarks-file").arg(file))?;
    let points = clusters
        .lines()
        .filter(|line| line.starts_with(|c: char| c.is_ascii_digit()))
        .count();
    ensure!(
        measured >= 10 && points == all.len(),
        "llvm-exegesis clusters {points} of {} benchmarks in {}, of which {measured} have figures",
        all.len(),
        file.display()
    );
    Ok(points)
}

fn shown(file: &Path) -> Result<Results> {
    let json = process::text(
        workspace::exegete()?
            .arg("show")
            .arg(file)
            .arg("--format=json"),
    )?;
    Ok(Results::from_json(&json)?)
}

fn read_by_us(file: &Path) -> Result<usize> {
    let written = fs::read_to_string(file)?
        .lines()
        .filter(|line| *line == "---")
        .count();
    let rows = shown(file)?.rows.len();
    ensure!(
        written > 0 && rows == written,
        "we read {rows} of llvm-exegesis's {written} benchmarks"
    );
    Ok(rows)
}

fn objects(llvm: &Llvm, object: &Path) -> Result<()> {
    let commands: [(&[&str], &str, usize); 3] = [
        (
            &[
                "measure",
                "IMUL64rr",
                "VPADDDZrmbk",
                "--cpu=znver4",
                "--phase=assemble-measured-code",
            ],
            "imulq",
            48,
        ),
        (
            &["measure", "--asm", "popcnt (%rdi), %rax; add $8, %rdi"],
            "popcntq",
            48,
        ),
        (
            &[
                "llvm-exegesis",
                "--mode=latency",
                "--opcode-name=MULPDrr",
                "--repetition-mode=duplicate",
            ],
            "mulpd",
            10_000,
        ),
    ];
    for (arguments, mnemonic, fewest) in commands {
        process::stdout(
            workspace::exegete()?
                .args(arguments)
                .arg(format!("--dump-object-to-disk={}", object.display())),
        )?;
        let listing = process::text(llvm.tool("llvm-objdump").arg("-d").arg(object))?;
        let is_whole = listing.matches(mnemonic).count() >= fewest
            && listing.contains("retq")
            && !listing.contains("<unknown>");
        ensure!(
            is_whole,
            "llvm-objdump does not find the code of {arguments:?} in its object"
        );
    }
    println!(
        "llvm-objdump disassembles all {} dumped objects",
        commands.len()
    );
    Ok(())
}
