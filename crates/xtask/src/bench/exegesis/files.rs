//! `show`, `diff` and the library behind them, on a sweep and on ten copies of it. They have no peer.

use std::fs;

use anyhow::Result;
use exegete_results::{Results, Tolerance, yaml};

use super::Tools;
use crate::bench::{report_alone, report_growth};
use crate::process::{Cost, cost_of};
use crate::sweep;

pub fn run(tools: &Tools) -> Result<()> {
    let path = |name: &str| tools.folder.join(name);
    tools.ours(&["measure", "imul", "-o", "small.json"], 1)?;
    let flags = [
        "llvm-exegesis",
        "--mode=inverse_throughput",
        "--opcode-index=-1",
    ];
    let every = tools.ours(&[&flags[..], &["--benchmarks-file=1.yaml"]].concat(), 1)?;
    report_alone("llvm-exegesis --opcode-index=-1", every);
    fs::write(path("10.yaml"), fs::read(path("1.yaml"))?.repeat(10))?;
    let mut results = sweep::measure(&[])?;
    let rows = std::mem::take(&mut results.rows);
    for copy in 1..=10 {
        results.rows.extend(rows.iter().cloned().map(|mut row| {
            row.opcode
                .extend(char::from_digit(copy - 1, 10).filter(|_| copy > 1));
            row
        }));
        if matches!(copy, 1 | 10) {
            let mut json = Vec::new();
            results.write_json(&mut json)?;
            fs::write(path(&format!("{copy}.json")), json)?;
        }
    }
    drop((results, rows));

    report_alone(
        "show, the forms of imul",
        tools.ours(&["show", "small.json"], 5)?,
    );
    report_alone(
        "diff, the forms of imul",
        tools.ours(&["diff", "small.json", "small.json"], 5)?,
    );
    let both = |case: &str, extension: &str, cost: &dyn Fn(&str) -> Result<Cost>| {
        let usual = cost(&format!("1.{extension}"))?;
        report_alone(case, usual);
        report_growth(case, usual, cost(&format!("10.{extension}"))?);
        anyhow::Ok(())
    };
    both("show a sweep", "json", &|file| {
        tools.ours(&["show", file], 2)
    })?;
    both("show a sweep's imul", "json", &|file| {
        tools.ours(&["show", file, "imul"], 2)
    })?;
    both("show a sweep as JSON", "json", &|file| {
        tools.ours(&["show", file, "--format=json"], 2)
    })?;
    both("show YAML as CSV", "yaml", &|file| {
        tools.ours(&["show", file, "--format=csv"], 2)
    })?;
    both("diff two sweeps", "json", &|file| {
        tools.ours(&["diff", file, file], 2)
    })?;
    both("Results::from_json", "json", &|file| {
        let text = fs::read_to_string(path(file))?;
        cost_of(1, || Ok(Results::from_json(&text)?))
    })?;
    both("Results::compare", "json", &|file| {
        let results = sweep::read(&path(file))?;
        cost_of(2, || Ok(results.compare(&results, Tolerance(0.03))))
    })?;
    both("yaml::read", "yaml", &|file| {
        let text = fs::read_to_string(path(file))?;
        cost_of(1, || Ok(yaml::read(&text)?))
    })
}
