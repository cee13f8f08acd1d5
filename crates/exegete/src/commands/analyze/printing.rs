//! The analysis as a table of the worst findings, as CSV, or as JSON.

use std::io::{self, Write};

use exegete_analysis::{Check, Finding, Metric, Quantity, Tally};
use serde_json::{Value, json};

use super::report::Report;
use crate::output::Format;
use crate::table::{self, Cell};

const COLUMNS: [&str; 7] = [
    "opcode",
    "sched_class",
    "metric",
    "measured",
    "model",
    "verdict",
    "note",
];

pub fn write(report: &Report, format: Format, top: usize, out: impl Write) -> io::Result<()> {
    match format {
        Format::Table => write_table(report, top, out),
        Format::Csv => table::write_csv(out, &COLUMNS, report.checks.iter().map(cells)),
        Format::Json => write_json(report, out),
    }
}

fn cell(quantity: Option<&Quantity>, decimals: usize) -> Cell<'_> {
    match quantity {
        Some(Quantity {
            text: Some(text), ..
        }) => Cell::text(text),
        _ => Cell::figure(quantity.map(|quantity| quantity.number), decimals),
    }
}

fn cells<'a>(check: &'a Check) -> [Cell<'a>; COLUMNS.len()] {
    [
        Cell::text(check.opcode),
        Cell::text(&check.class),
        Cell::text(check.metric.name()),
        cell(Some(&check.measured), 3),
        cell(check.model.as_ref(), 3),
        Cell::text(check.verdict.name()),
        Cell::text(check.remarks()),
    ]
}

fn write_table(report: &Report, top: usize, mut out: impl Write) -> io::Result<()> {
    writeln!(
        out,
        "{} against {} of LLVM {}\n",
        report.cpu.name(),
        report.cpu.model().name(),
        report.llvm
    )?;
    let summary = report.tallies().map(|(metric, tally)| {
        let counts = [tally.agrees, tally.disagrees, tally.unstable, tally.unknown];
        Vec::from_iter(
            [Cell::text(metric.name())]
                .into_iter()
                .chain(counts.map(|count| Cell::Figure(count.to_string()))),
        )
    });
    table::write_aligned(
        &mut out,
        &["figure", "agree", "disagree", "unstable", "unknown"],
        summary,
    )?;
    let wrong: Vec<&Finding> = report
        .findings
        .iter()
        .filter(|finding| finding.kind.is_disagreement())
        .collect();
    match wrong.len() {
        0 => return writeln!(out, "\nNo findings."),
        count if count > top => writeln!(out, "\nThe worst {top} of {count} findings:\n")?,
        _ => writeln!(out, "\nFindings, the worst first:\n")?,
    }
    let lines = wrong.iter().take(top).map(|finding| {
        let (check, place) = (
            finding.example,
            finding.places.first().map_or("", String::as_str),
        );
        [
            Cell::text(&check.class),
            Cell::text(check.metric.name()),
            cell(Some(&check.measured), 2),
            cell(check.model.as_ref(), 2),
            Cell::text(finding.kind.name()),
            Cell::Figure(format!(
                "{} of {}",
                finding.members.len(),
                finding.class_size
            )),
            Cell::text(check.opcode),
            Cell::text(place.rsplit('/').next().unwrap_or(place)),
        ]
    });
    table::write_aligned(
        out,
        &[
            "class", "figure", "measured", "model", "kind", "opcodes", "such as", "set at",
        ],
        lines,
    )
}

fn write_json(report: &Report, mut out: impl Write) -> io::Result<()> {
    let quantity = |quantity: &Quantity| {
        quantity
            .text
            .as_ref()
            .map_or(json!(quantity.number), |text| json!(text))
    };
    let check = |check: &Check| {
        json!({
            "opcode": check.opcode,
            "sched_class": check.class,
            "metric": check.metric.name(),
            "measured": quantity(&check.measured),
            "model": check.model.as_ref().map(quantity),
            "tolerance": check.tolerance,
            "verdict": check.verdict.name(),
            "note": check.remarks(),
        })
    };
    let finding = |finding: &Finding| {
        json!({
            "kind": finding.kind.name(),
            "example": check(finding.example),
            "opcodes": Vec::from_iter(finding.members.iter().map(|member| member.opcode)),
            "class_size": finding.class_size,
            "was_variant": finding.was_variant,
            "places": finding.places,
        })
    };
    let tally = |(
        metric,
        Tally {
            agrees,
            disagrees,
            unstable,
            unknown,
        },
    ): (Metric, Tally)| {
        json!({"metric": metric.name(), "agrees": agrees, "disagrees": disagrees, "unstable": unstable, "unknown": unknown})
    };
    let mut list = |start: &str, items: &mut dyn Iterator<Item = Value>| {
        write!(out, "{start}")?;
        items.enumerate().try_for_each(|(index, item)| {
            write!(out, "{}\n{item}", if index == 0 { "" } else { "," })
        })
    };
    let [cpu, model, llvm] =
        [report.cpu.name(), report.cpu.model().name(), report.llvm].map(Value::from);
    list(
        &format!(r#"{{"cpu":{cpu},"model":{model},"llvm":{llvm},"summary":["#),
        &mut report.tallies().map(tally),
    )?;
    list(
        "],\n\"findings\":[",
        &mut report.findings.iter().map(finding),
    )?;
    list("],\n\"checks\":[", &mut report.checks.iter().map(check))?;
    writeln!(out, "]}}")
}
