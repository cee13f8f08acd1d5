//! `explain` beside llvm-mca: how right on real basic blocks, and how fast.

mod speed;

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use exegete_explain::{Explainer, Measured, measured_as};
use exegete_isa::{Inst, Isa, Syntax};
use exegete_measure::block::{Block, Staging};
use exegete_measure::{Planner, Session};
use exegete_results::Status;

use super::report;
use crate::conformance::exegesis::blocks::basic_blocks;
use crate::conformance::isa::corpus::text_section;
use crate::llvm::{self, Llvm};
use crate::{process, sweep};

const PYTHON: &str = "/usr/bin/python3";
/// Each with its package. The model was tuned on bash, perl, libc, libm, libz and libstdc++, so
/// none of those may be here.
const PROGRAMS: [(&str, &str); 6] = [
    ("python3", PYTHON),
    ("git", "/usr/bin/git"),
    ("libsqlite3-0", "/usr/lib/x86_64-linux-gnu/libsqlite3.so.0"),
    ("libxml2", "/usr/lib/x86_64-linux-gnu/libxml2.so.2"),
    ("libzstd1", "/usr/lib/x86_64-linux-gnu/libzstd.so.1"),
    ("libllvm22", "/usr/lib/llvm-22/lib/libLLVM.so.22.1"),
];
const BLOCKS_A_PROGRAM: usize = 400;

type Code = Vec<(u64, Inst)>;

pub fn run(llvm: &Llvm) -> Result<()> {
    llvm::install(&PROGRAMS.map(|(package, _)| package))?;
    llvm::install(&["linux-perf"])?;
    let (isa, folder) = (Isa::x86_64(), tempfile::tempdir()?);
    let mut blocks = Vec::new();
    for (_, path) in PROGRAMS {
        let text = text_section(path)?;
        let found = basic_blocks(isa, &text);
        let spread = found
            .iter()
            .step_by((found.len() / BLOCKS_A_PROGRAM).max(1));
        blocks.extend(spread.take(BLOCKS_A_PROGRAM).map(|bytes| Block::new(bytes)));
    }
    let decode = |block: &Block| -> Result<Code> {
        Ok(block
            .decode(isa)?
            .into_iter()
            .map(|(offset, inst)| (offset as u64, inst))
            .collect())
    };
    let all = blocks.iter().map(decode).collect::<Result<Vec<Code>>>()?;
    let opcodes: BTreeSet<&str> = all
        .iter()
        .flatten()
        .map(|(_, inst)| measured_as(isa, inst).name())
        .collect();
    let results = sweep::measure(&Vec::from_iter(
        opcodes
            .into_iter()
            .chain(["--what", "latency,throughput,uops,ports"]),
    ))?;

    let planner = Planner::named(isa, &results.host.features)?;
    let timed = Session::new(&planner, vec![Box::new(sweep::sandbox()?)])?
        .on(&results.host)
        .measure_blocks(&blocks, Staging::default())?;
    let settled = all.into_iter().zip(timed).filter_map(|(code, timed)| {
        let row = timed
            .map(|timed| timed.row)
            .filter(|row| row.status == Status::Ok)?;
        Some((code, row.rthroughput?.value))
    });
    let (code, truth): (Vec<Code>, Vec<f64>) = settled.unzip();
    println!("{} of {} blocks ran and settled", code.len(), blocks.len());
    ensure!(code.len() >= 2000, "that is too few");

    let regions = folder.path().join("blocks.s");
    std::fs::write(&regions, as_regions(isa, &code))?;
    let simulate = |passes| total_cycles(&mut mca(llvm, &results.host.cpu, &regions, passes));
    // The difference of two lengths spares llvm-mca the time that its pipeline takes to fill.
    let [short, long] = [simulate(100)?, simulate(200)?];
    let theirs =
        (0..code.len()).map(|index| Some((long.get(&index)? - short.get(&index)?) / 100.0));
    let mut explainer = Explainer::new(Measured::new(isa, &results));
    let ours = code.iter().map(|code| Some(explainer.explain(code).cycles));
    let [ours, theirs] = [errors(ours, &truth), errors(theirs, &truth)];
    for ((name, ours), theirs) in ["mean", "median", "90th percentile"]
        .into_iter()
        .zip(ours)
        .zip(theirs)
    {
        report(
            &format!("{name} error beside llvm-mca"),
            "%",
            ours,
            theirs,
            2.0,
        );
    }
    report("mean error beside its limit", "%", ours[0], 5.0, 1.0);

    speed::run(llvm, folder.path(), &results, &code)
}

fn mca(llvm: &Llvm, cpu: &str, file: &Path, iterations: u32) -> Command {
    let mut command = llvm.tool("llvm-mca");
    command.args([format!("-mcpu={cpu}"), format!("-iterations={iterations}")]);
    command.args([
        "-all-views=false",
        "-summary-view",
        "-skip-unsupported-instructions=any",
    ]);
    command.arg(file);
    command
}

fn as_regions(isa: &Isa, blocks: &[Code]) -> String {
    let mut text = String::new();
    for (index, code) in blocks.iter().enumerate() {
        let lines: Vec<String> = code
            .iter()
            .map(|(_, inst)| isa.text(inst, Syntax::Att))
            .collect();
        let _ = writeln!(
            text,
            "# LLVM-MCA-BEGIN {index}\n{}\n# LLVM-MCA-END",
            lines.join("\n")
        );
    }
    text
}

/// The cycles of each region that llvm-mca could run.
fn total_cycles(mca: &mut Command) -> Result<HashMap<usize, f64>> {
    let text = process::text(mca)?;
    let region = |text: &str| {
        let first_word = |text: &'_ str| text.split_whitespace().next().map(str::to_owned);
        Some((
            first_word(text)?.parse().ok()?,
            first_word(text.split_once("Total Cycles:")?.1)?
                .parse()
                .ok()?,
        ))
    };
    Ok(text
        .split("Code Region - ")
        .skip(1)
        .filter_map(region)
        .collect())
}

/// The mean, the median and the 90th percentile of the errors, in percent.
fn errors(predictions: impl Iterator<Item = Option<f64>>, truth: &[f64]) -> [f64; 3] {
    let error =
        |(predicted, truth): (Option<f64>, &f64)| Some(100.0 * (predicted? - truth).abs() / truth);
    let mut errors: Vec<f64> = predictions.zip(truth).filter_map(error).collect();
    errors.sort_by(f64::total_cmp);
    let tenth = |tenths: usize| {
        errors
            .get(errors.len() * tenths / 10)
            .copied()
            .unwrap_or(f64::NAN)
    };
    [
        errors.iter().sum::<f64>() / errors.len() as f64,
        tenth(5),
        tenth(9),
    ]
}
