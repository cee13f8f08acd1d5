//! A report in each format.

use std::io::{self, Write};

use anyhow::Result;
use askama::Template;

use super::report::{Instruction, Piece, Report};
use crate::output::{Format, Output};
use crate::table::{self, Cell};

const COLUMNS: [&str; 12] = [
    "location",
    "cycles",
    "bottleneck",
    "share",
    "kind",
    "function",
    "source",
    "dependency",
    "ports",
    "dispatch",
    "front_end",
    "note",
];
const LISTING: [&str; 10] = [
    "",
    "at",
    "share",
    "chain",
    "latency",
    "uops",
    "ports",
    "instruction",
    "line",
    "note",
];
const LEGEND: &str = "> is in the critical chain; * needs the busiest ports.";

#[derive(Template)]
#[template(path = "explain.html")]
struct Page<'a> {
    report: &'a Report,
}

pub fn write_page(report: &Report, mut page: Output) -> Result<()> {
    page.write_all(Page { report }.render()?.as_bytes())?;
    page.commit()
}

pub fn write(report: &Report, format: Format, out: &mut impl Write) -> io::Result<()> {
    match format {
        Format::Json => {
            serde_json::to_writer_pretty(&mut *out, report)?;
            writeln!(out)
        }
        Format::Csv => table::write_csv(
            out,
            &COLUMNS,
            report.pieces.iter().map(|piece| cells(piece, 3)),
        ),
        Format::Table => {
            if report.pieces.len() > 1 {
                let brief = |piece| cells(piece, 2)[..7].to_vec();
                table::write_aligned(&mut *out, &COLUMNS[..7], report.pieces.iter().map(brief))?;
                writeln!(out)?;
            }
            report
                .pieces
                .iter()
                .try_for_each(|piece| write_piece(piece, out))?;
            writeln!(out, "{LEGEND}")?;
            write_line(
                out,
                &format!("Costs: {}. {}", report.costs, report.assumptions),
            )
        }
    }
}

fn cells(piece: &Piece, decimals: usize) -> Vec<Cell<'_>> {
    let mut cells = vec![
        Cell::text(&piece.location),
        Cell::figure(Some(piece.cycles), decimals),
        Cell::text(piece.bottleneck),
        Cell::figure(piece.share, 2),
        Cell::text(piece.kind),
        Cell::text(piece.function.as_deref().unwrap_or_default()),
        Cell::text(piece.source.as_deref().unwrap_or_default()),
    ];
    cells.extend(
        piece
            .bounds
            .iter()
            .map(|bound| Cell::figure(Some(bound.cycles), decimals)),
    );
    cells.push(Cell::text(Vec::from_iter(remarks(piece)).join("; ")));
    cells
}

fn remarks(piece: &Piece) -> impl Iterator<Item = String> {
    let uncosted = piece
        .uncosted
        .iter()
        .map(|what| format!("No cost for {what}"));
    let errors = piece
        .llvm_errors
        .iter()
        .map(|error| format!("LLVM's model is wrong about {error}"));
    uncosted.chain(errors)
}

fn write_line(out: &mut impl Write, line: &str) -> io::Result<()> {
    writeln!(out, "{}", table::for_terminal(line))
}

fn write_piece(piece: &Piece, out: &mut impl Write) -> io::Result<()> {
    write_line(out, &piece.heading())?;
    writeln!(out, "{}\n", piece.verdict())?;
    for bound in &piece.bounds {
        writeln!(
            out,
            "  {:<10} {:>7.2}  {}",
            bound.name, bound.cycles, bound.why
        )?;
    }
    writeln!(out)?;
    table::write_aligned(&mut *out, &LISTING, piece.instructions.iter().map(listed))?;
    writeln!(out)?;
    let notes: Vec<String> = piece.notes.iter().cloned().chain(remarks(piece)).collect();
    notes.iter().try_for_each(|note| write_line(out, note))?;
    if notes.is_empty() {
        Ok(())
    } else {
        writeln!(out)
    }
}

fn listed(instruction: &Instruction) -> [Cell<'_>; LISTING.len()] {
    let figure = |value| Cell::Figure(short(value));
    [
        Cell::text(mark(instruction)),
        Cell::Figure(instruction.place.clone()),
        Cell::figure(instruction.share, 1),
        figure(&instruction.chain),
        figure(&instruction.latency),
        figure(&instruction.uops),
        Cell::text(&instruction.ports),
        Cell::text(&instruction.asm),
        Cell::text(instruction.line()),
        Cell::text(&instruction.note),
    ]
}

fn mark(instruction: &Instruction) -> &'static str {
    match (instruction.chain.is_some(), instruction.on_busiest_ports) {
        (true, true) => ">*",
        (true, false) => ">",
        (false, true) => "*",
        (false, false) => "",
    }
}

/// With no more decimals than it needs, and one at most.
fn short(value: &Option<f64>) -> String {
    value.map_or(String::new(), |value| {
        ((value * 10.0).round() / 10.0).to_string()
    })
}
