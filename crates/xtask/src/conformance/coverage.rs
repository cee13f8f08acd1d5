//! A sweep of this machine covers all that it can run, and all that llvm-exegesis can.
//!
//! A busy machine makes figures noisy, and hosts differ in the features that they hide or alias. So only
//! `--full` fails on `noisy` rows and on single opcodes; the shares must hold everywhere.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use exegete_isa::{Isa, Opcode};
use exegete_results::{Row, Status, yaml};
use exegete_sandbox::{Batch, Cause, Executor, Fault, Job, Program};

use crate::llvm::Llvm;
use crate::process;
use crate::sweep::{self, report_share};

/// Opcodes that a CPU without their feature runs as something else, by the start of their name.
const ALIASES: &[(&str, &str)] = &[
    ("CLDEMOTE", "a hint NOP"),
    ("PREFETCH", "a hint NOP"),
    ("RDSSP", "a hint NOP"),
    ("LZCNT", "bsr"),
    ("TZCNT", "bsf"),
    ("CLFLUSHOPT", "clflush"),
    ("CLUI", "rdpkru"),
    ("STUI", "wrpkru"),
];

/// llvm-exegesis has no sandbox, so it also runs what leaves the process. It also emits opcodes of
/// 32-bit mode, whose bytes run as another opcode: `arpl` as `movsxd`.
const RIGHTLY_SKIPPED: [&str; 3] = [
    "it enters the kernel",
    "it calls the hypervisor",
    "not valid in 64-bit mode",
];

pub fn run(llvm: &Llvm, full: bool) -> Result<()> {
    let isa = Isa::x86_64();
    let results = sweep::measure(&[])?;
    let rows = &results.rows;
    ensure!(
        rows.iter()
            .map(|row| row.opcode.as_str())
            .eq(isa.opcodes().map(Opcode::name)),
        "not every opcode has a row"
    );
    let with = |status| rows.iter().filter(move |row| row.status == status);
    let mut reasons: BTreeMap<(&str, &str), Vec<&str>> = BTreeMap::new();
    for row in with(Status::Skipped).chain(with(Status::Fault)) {
        reasons
            .entry((row.status.name(), &row.note))
            .or_default()
            .push(&row.opcode);
    }
    for ((status, reason), opcodes) in &reasons {
        println!(
            "  {:>5} {status}: {reason} ({}, ...)",
            opcodes.len(),
            opcodes[0]
        );
    }

    let is_measured =
        |row: &&Row| row.status == Status::Ok || (row.status == Status::Noisy && !full);
    let can_run = |row: &&Row| match row.status {
        Status::Unsupported => false,
        Status::Skipped => !sweep::cannot_run(&row.note),
        _ => true,
    };
    let measured: Vec<&Row> = rows.iter().filter(is_measured).collect();
    println!("{} rows; {} noisy", rows.len(), with(Status::Noisy).count());
    let mut is_met = report_share(
        "forms that user code can run, measured",
        measured.len(),
        rows.iter().filter(can_run).count(),
        99.0,
    );
    let chained: Vec<_> = measured
        .iter()
        .filter(|row| {
            isa.opcode_named(&row.opcode)
                .is_some_and(has_input_and_output)
        })
        .collect();
    is_met &= report_share(
        "forms with a register input and output that have a latency",
        chained.iter().filter(|row| row.latency().is_some()).count(),
        chained.len(),
        95.0,
    );

    let unsupported: Vec<&Row> = with(Status::Unsupported).collect();
    let (aliases, legal): (Vec<&Row>, Vec<&Row>) =
        not_illegal(&unsupported)?.into_iter().partition(|row| {
            ALIASES
                .iter()
                .any(|(start, _)| row.opcode.starts_with(start))
        });
    println!(
        "{} unsupported forms: all raise SIGILL but {} aliases and {} others",
        unsupported.len(),
        aliases.len(),
        legal.len()
    );
    legal
        .iter()
        .for_each(|row| println!("  {} runs, though it {}", row.opcode, row.note));

    let missed = run_by_peer(
        llvm,
        &rows
            .iter()
            .filter(|row| row.status != Status::Unsupported && !is_measured(row))
            .collect::<Vec<_>>(),
    )?;
    println!(
        "other forms that llvm-exegesis runs and we do not measure: {}",
        missed.len()
    );
    missed
        .iter()
        .for_each(|row| println!("  {}: {}", row.opcode, row.note));
    let is_excused = |row: &&Row| RIGHTLY_SKIPPED.contains(&row.note.as_str());
    ensure!(
        is_met && (!full || legal.is_empty() && missed.iter().all(is_excused)),
        "the sweep has gaps"
    );
    Ok(())
}

/// By LLVM's description, where an address is no input and the status words are no registers.
fn has_input_and_output(opcode: Opcode) -> bool {
    let is_data = |reg| {
        !matches!(
            opcode.pack().register(reg).name(),
            "MXCSR" | "FPCW" | "FPSW" | "SSP" | "DF"
        )
    };
    let explicit = |is_def| {
        opcode
            .operands()
            .any(|operand| operand.class().is_some() && operand.is_def() == is_def)
    };
    (explicit(false) || opcode.implicit_uses().any(is_data))
        && (explicit(true) || opcode.implicit_defs().any(is_data))
}

/// Those of `rows` whose instance does not raise SIGILL.
fn not_illegal<'a>(rows: &[&'a Row]) -> Result<Vec<&'a Row>> {
    const BREAKPOINT: &str = "cc";
    let job = |row: &&Row| {
        let code = hex::decode(format!("{}{BREAKPOINT}", row.hex))?;
        Ok(Job {
            program: Program {
                code,
                ..Program::default()
            },
            span: 0,
        })
    };
    let batch = Batch {
        yardsticks: Vec::new(),
        jobs: rows.iter().map(job).collect::<Result<_>>()?,
        rounds: 1,
    };
    let outcomes = sweep::sandbox()?.run(&batch)?.into_iter().zip(rows);
    Ok(outcomes
        .filter(|(outcome, _)| {
            !matches!(
                outcome,
                Err(Fault {
                    cause: Cause::IllegalInstruction,
                    offset: Some(0)
                })
            )
        })
        .map(|(_, &row)| row)
        .collect())
}

/// Those of `rows` for which llvm-exegesis runs a snippet without a fault.
fn run_by_peer<'a>(llvm: &Llvm, rows: &[&'a Row]) -> Result<Vec<&'a Row>> {
    // llvm-exegesis takes opcode 0 for an unknown name.
    let names: Vec<&str> = rows
        .iter()
        .map(|row| row.opcode.as_str())
        .filter(|&name| name != "PHI")
        .collect();
    let mut command = llvm.tool("llvm-exegesis");
    command.args([
        "--use-dummy-perf-counters",
        "--mode=inverse_throughput",
        "--opcode-name",
        &names.join(","),
    ]);
    let benchmarks = yaml::read(&process::text(&mut command)?)?;
    let ran = benchmarks
        .iter()
        .filter(|benchmark| benchmark.error.is_empty());
    let opcodes: Vec<&str> = ran
        .filter_map(|benchmark| Some(benchmark.instructions.first()?.opcode.as_str()))
        .collect();
    Ok(rows
        .iter()
        .copied()
        .filter(|row| opcodes.contains(&row.opcode.as_str()))
        .collect())
}
