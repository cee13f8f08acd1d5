//! Compares results with tables that other people measured.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use exegete_results::{Figure, Results, Row};

use crate::sweep::report_share;

/// CPUs that use another's table, since they have the same core.
const SAME_CORE: [(&str, &str); 3] = [
    ("emeraldrapids", "sapphirerapids"),
    ("skylake-avx512", "cascadelake"),
    ("cooperlake", "cascadelake"),
];

type Table = Vec<HashMap<String, String>>;

pub fn judge(folder: &Path, results: &Results) -> Result<bool> {
    let cpu = SAME_CORE
        .iter()
        .find(|(cpu, _)| *cpu == results.host.cpu)
        .map_or(results.host.cpu.as_str(), |(_, table)| table);
    std::fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let Some(table) = read(&folder.join(format!("{cpu}.tsv")))? else {
        println!("{} has no table for {cpu}", folder.display());
        return Ok(true);
    };
    let rows: HashMap<&str, &Row> = results
        .rows
        .iter()
        .map(|row| (row.opcode.as_str(), row))
        .collect();
    let latency = count(&table, &rows, "latency", Row::latency, true);
    let throughput = count(
        &table,
        &rows,
        "rthroughput",
        |row| row.rthroughput.as_ref(),
        true,
    );
    let is_met = report_share(
        "published figures within 5% or 0.05 cycles",
        latency.0 + throughput.0,
        latency.1 + throughput.1,
        98.0,
    );
    match read(&folder.join(format!("{cpu}.uops.tsv")))? {
        Some(table) => {
            let (agreeing, total) = count(&table, &rows, "uops", |row| row.uops.as_ref(), false);
            println!("published µop counts that agree: {agreeing} of {total}");
            let (agreeing, total) = count(
                &table,
                &rows,
                "rthroughput",
                |row| row.rthroughput.as_ref(),
                false,
            );
            println!("throughputs from one source that agree: {agreeing} of {total}");
        }
        None => println!("no µop counts are published for {cpu}"),
    }
    Ok(is_met)
}

fn read(path: &Path) -> Result<Option<Table>> {
    if !path.exists() {
        return Ok(None);
    }
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(b'\t')
        .quoting(false)
        .from_path(path)?;
    Ok(Some(
        reader
            .deserialize()
            .collect::<Result<_, _>>()
            .with_context(|| path.display().to_string())?,
    ))
}

/// How many figures of `column` agree, and how many there are. A figure that we lack is a miss.
fn count(
    table: &Table,
    rows: &HashMap<&str, &Row>,
    column: &str,
    figure: impl Fn(&Row) -> Option<&Figure>,
    lists_misses: bool,
) -> (usize, usize) {
    let (mut agreeing, mut total) = (0, 0);
    for line in table {
        let (Some(opcode), Some(Ok(published))) = (
            line.get("opcode"),
            line.get(column).map(|text| text.parse::<f64>()),
        ) else {
            continue;
        };
        let row = rows.get(opcode.as_str());
        let ours = row.and_then(|row| figure(row)).map(|figure| figure.value);
        total += 1;
        if ours.is_some_and(|ours| (ours - published).abs() <= 0.05 * published.max(1.0) + 1e-9) {
            agreeing += 1;
        } else if lists_misses {
            let (ours, note) = (
                ours.map_or("none".to_owned(), |ours| format!("{ours:.2}")),
                row.map_or("", |row| &row.note),
            );
            println!(
                "  {opcode:<24} {column:<11} published {published:<5} measured {ours:<5} {note}"
            );
        }
    }
    (agreeing, total)
}
