//! `--mode=analysis` beside llvm-exegesis's, on each command of LLVM's analysis tests: the same
//! clusters, and the same opcodes judged wrong.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use serde_json::Value;

use crate::conformance::lit;
use crate::llvm::Llvm;
use crate::{process, workspace};

pub fn run(llvm: &Llvm, _full: bool) -> Result<()> {
    let (mut commands, mut differences) = (0, 0);
    let mut tests = lit::tests(&llvm.source().join("llvm/test/tools/llvm-exegesis/X86"))?;
    tests.retain(|test| test.name().starts_with("analysis-"));
    for test in &tests {
        let path = &test.path;
        for run in test.runs_of("llvm-exegesis") {
            let mut flags = run.arguments;
            flags.retain(|flag| !flag.contains("-output-file") && !flag.ends_with(test.name()));
            commands += 1;
            if let Some(difference) = difference(llvm, path, &flags)? {
                println!("  {} {flags:?}: {difference}", path.display());
                differences += 1;
            }
        }
    }
    println!(
        "llvm-exegesis: {commands} commands of {} analysis tests, {differences} differ in clusters or verdicts",
        tests.len()
    );
    ensure!(
        commands > 0 && differences == 0,
        "the analysis differs from llvm-exegesis's"
    );
    Ok(())
}

fn difference(llvm: &Llvm, file: &Path, flags: &[String]) -> Result<Option<String>> {
    let mut ours = workspace::exegete()?;
    let (our_rows, page) = analyse(ours.arg("llvm-exegesis"), file, flags)?;
    let our_verdicts = our_wrong_opcodes(&page)?;
    let (their_rows, page) = analyse(&mut llvm.tool("llvm-exegesis"), file, flags)?;
    let their_verdicts = their_wrong_opcodes(&page)?;
    Ok(if our_rows != their_rows {
        Some(format!(
            "our clusters are {our_rows:?}, and theirs {their_rows:?}"
        ))
    } else {
        (our_verdicts != their_verdicts)
            .then(|| format!("we blame {our_verdicts:?}, and they {their_verdicts:?}"))
    })
}

/// The rows of the CSV without the class, which a release build of LLVM gives as a number; and the page.
fn analyse(
    command: &mut Command,
    file: &Path,
    flags: &[String],
) -> Result<(Vec<Vec<String>>, String)> {
    let folder = tempfile::tempdir()?;
    let outputs = [
        "-analysis-clusters-output-file=out.csv",
        "-analysis-inconsistencies-output-file=out.html",
    ];
    process::stdout(
        command
            .args(flags)
            .args(outputs)
            .arg("-benchmarks-file")
            .arg(file)
            .current_dir(&folder),
    )?;
    let mut rows = Vec::new();
    for record in csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_path(folder.path().join("out.csv"))?
        .records()
    {
        let record = record?;
        let cells = record.iter().enumerate().filter(|&(column, _)| column != 3);
        rows.push(
            cells
                .map(|(_, cell)| cell.split_whitespace().collect::<Vec<_>>().join(" "))
                .collect(),
        );
    }
    // With every benchmark filtered out, LLVM's header still has the keys of the first.
    rows.drain(..usize::from(rows.len() == 1));
    Ok((rows, fs::read_to_string(folder.path().join("out.html"))?))
}

fn our_wrong_opcodes(page: &str) -> Result<BTreeSet<String>> {
    let json = page
        .split_once(r#"type="application/json">"#)
        .and_then(|(_, rest)| rest.split_once("</script>"));
    let data: Value = serde_json::from_str(json.context("the page has no data")?.0)?;
    let text = |index: &Value| {
        data["texts"][index.as_u64().unwrap_or(0) as usize]
            .as_str()
            .unwrap_or("")
            .to_owned()
    };
    let findings = data["findings"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|finding| text(&finding[0]) != "noise");
    Ok(findings
        .flat_map(|finding| finding[8].as_array().into_iter().flatten().map(text))
        .collect())
}

fn their_wrong_opcodes(page: &str) -> Result<BTreeSet<String>> {
    let opcode = Regex::new(r#"<li><span class="mono" title="[^"]*">(\w+)"#)?;
    let classes = page.split("[noise] Cluster").next().unwrap_or(page);
    let rows = classes
        .split(r#"<tr class="bad-cluster">"#)
        .skip(1)
        .filter_map(|rest| rest.split_once("</tr>"));
    let rows = rows.filter(|(row, _)| !row.starts_with("<td>[noise]"));
    Ok(rows
        .flat_map(|(row, _)| opcode.captures_iter(row).map(|found| found[1].to_owned()))
        .collect())
}
