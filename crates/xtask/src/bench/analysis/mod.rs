//! The analysis of one mode of a whole sweep, beside llvm-exegesis's.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::report_cost;
use crate::llvm::Llvm;
use crate::{process, workspace};

const RUNS: usize = 3;

pub fn run(llvm: &Llvm) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let exegete = |arguments: &[&str]| {
        let mut command = workspace::exegete()?;
        command.args(arguments).current_dir(&folder);
        Ok::<_, anyhow::Error>(command)
    };
    process::stdout(&mut exegete(&[
        "llvm-exegesis",
        "--mode=latency",
        "--opcode-index=-1",
        "--benchmarks-file=1.yaml",
    ])?)?;
    process::stdout(&mut exegete(&[
        "measure",
        "--what=latency",
        "-o",
        "results.json",
    ])?)?;
    let yaml = fs::read_to_string(folder.path().join("1.yaml"))?;
    fs::write(folder.path().join("10.yaml"), yaml.repeat(10))?;

    let analyse = |mut command: Command, copies: usize, page: &str| {
        command.current_dir(&folder).args([
            "--mode=analysis",
            "--analysis-clusters-output-file=clusters.csv",
        ]);
        command.arg(format!("--benchmarks-file={copies}.yaml"));
        process::cost(
            command.arg(format!("--analysis-inconsistencies-output-file={page}")),
            RUNS,
        )
    };
    let peer = analyse(llvm.tool("llvm-exegesis"), 1, "peer.html")?;
    let ours = analyse(exegete(&["llvm-exegesis"])?, 1, "ours.html")?;
    report_cost(
        &format!("the same YAML, {} records", yaml.matches("\nmode:").count()),
        ours,
        peer,
        2.0,
    );
    let native = process::cost(
        &mut exegete(&["analyze", "results.json", "--html=native.html"])?,
        RUNS,
    )?;
    report_cost("our own results", native, peer, 5.0);
    let tenfold = analyse(exegete(&["llvm-exegesis"])?, 10, "tenfold.html")?;
    println!(
        "ten times the records take {:.1} times as long",
        tenfold.seconds / ours.seconds
    );
    for page in ["peer.html", "ours.html", "native.html"] {
        println!(
            "{page}: {:.2} MB",
            fs::metadata(folder.path().join(page))?.len() as f64 / 1e6
        );
    }
    Ok(())
}
