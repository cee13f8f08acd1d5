//! `llvm-exegesis --mode=analysis` and `analyze`, on this machine's measurements.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use exegete_results::Results;

use super::{RUNS, exegete};
use crate::bench::{report_alone, report_cost, report_growth};
use crate::llvm::Llvm;
use crate::process::{self, Cost};
use crate::sweep;

pub fn run(llvm: &Llvm, folder: &Path, results: &Path) -> Result<()> {
    let peer = on_yaml(llvm, folder)?;
    process::stdout(&mut exegete(
        folder,
        "measure --what=latency -o latency.json",
    )?)?;
    let analyze =
        |words: &str| process::cost(&mut exegete(folder, &format!("analyze {words}"))?, RUNS);
    let native = analyze("latency.json --html=native.html")?;
    report_cost("analyze: our own results of one mode", native, peer, 5.0);

    resize(sweep::read(results)?, folder)?;
    report_alone(
        "analyze: one mnemonic, report",
        analyze("few.json --html=a.html")?,
    );
    for (case, flag) in [("table", "--format=table"), ("CSV", "--format=csv")] {
        report_alone(
            &format!("analyze: all four figures, {case}"),
            analyze(&format!("1.json {flag}"))?,
        );
    }
    let (case, usual) = (
        "analyze: all four figures, report",
        analyze("1.json --html=a.html")?,
    );
    report_alone(case, usual);
    report_growth(case, usual, analyze("10.json --html=a.html")?);
    let patch = |name: &str| {
        let mut command = exegete(
            folder,
            &format!("analyze {name} --patch=fix.diff --llvm-src"),
        )?;
        process::cost(command.arg(llvm.source()), 1)
    };
    report_alone("analyze: one mnemonic, patch", patch("few.json")?);
    let (case, usual) = ("analyze: all four figures, patch", patch("1.json")?);
    report_alone(case, usual);
    report_growth(case, usual, patch("10.json")?);
    for page in ["peer.html", "ours.html", "native.html"] {
        let bytes = fs::metadata(folder.join(page))?.len();
        println!("{page}: {:.2} MB", bytes as f64 / 1e6);
    }
    Ok(())
}

/// Writes a small and a tenfold copy. It frees `results`, whose memory children would count as theirs.
fn resize(results: Results, folder: &Path) -> Result<()> {
    let save = |name: &str, rows| {
        let file = BufWriter::new(File::create(folder.join(name))?);
        let results = Results {
            rows,
            ..results.clone()
        };
        anyhow::Ok(results.write_json(file)?)
    };
    let rows = || results.rows.iter().cloned();
    save(
        "few.json",
        rows()
            .filter(|row| row.opcode.starts_with("IMUL"))
            .collect(),
    )?;
    save("10.json", (0..10).flat_map(|_| rows()).collect())?;
    Ok(())
}

/// Returns the peer's cost for one mode of a whole sweep.
fn on_yaml(llvm: &Llvm, folder: &Path) -> Result<Cost> {
    for (name, opcodes) in [
        ("few", "name=IMUL16rr,IMUL32rr,IMUL64rr"),
        ("1", "index=-1"),
    ] {
        let words = format!(
            "llvm-exegesis --mode=latency --opcode-{opcodes} --benchmarks-file={name}.yaml"
        );
        process::stdout(&mut exegete(folder, &words)?)?;
    }
    let yaml = fs::read_to_string(folder.join("1.yaml"))?;
    fs::write(folder.join("10.yaml"), yaml.repeat(10))?;
    let records = yaml.matches("\nmode:").count();
    drop(yaml);

    let analyse = |mut command: Command, name: &str, page: &str| {
        command.current_dir(folder).args([
            "--mode=analysis",
            "--analysis-clusters-output-file=clusters.csv",
            &format!("--benchmarks-file={name}.yaml"),
            &format!("--analysis-inconsistencies-output-file={page}"),
        ]);
        process::cost(&mut command, RUNS)
    };
    let ours = |name, page| analyse(exegete(folder, "llvm-exegesis")?, name, page);
    let peer = |name| analyse(llvm.tool("llvm-exegesis"), name, "peer.html");
    report_cost(
        "--mode=analysis: 3 records",
        ours("few", "a.html")?,
        peer("few")?,
        2.0,
    );
    let case = format!("--mode=analysis: {records} records");
    let (usual, peer) = (ours("1", "ours.html")?, peer("1")?);
    report_cost(&case, usual, peer, 2.0);
    report_growth(&case, usual, ours("10", "a.html")?);
    Ok(peer)
}
