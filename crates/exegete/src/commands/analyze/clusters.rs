//! llvm-exegesis's CSV of clusters, in which two blank lines end each cluster.

use std::io::{self, Write};

use anyhow::Result;
use exegete_analysis::benchmarks::{Clusters, Point, Settings};
use exegete_isa::{Isa, Syntax, Text};
use rayon::prelude::*;

use crate::output::Output;
use crate::table::{self, Cell};

const ROWS_A_TASK: usize = 64;
/// Bounds the text that is held at once: a row lists all the code that ran.
const ROWS_A_ROUND: usize = 32 * ROWS_A_TASK;

pub fn write_clusters(
    mut out: Output,
    isa: &Isa,
    clusters: &Clusters,
    points: &[Point],
    settings: &Settings,
) -> Result<()> {
    let titles = ["cluster_id", "opcode_name", "config", "sched_class"]
        .into_iter()
        .chain(settings.keys.iter().copied());
    table::write_csv_rows(&mut out, [Vec::from_iter(titles.map(Cell::text))])?;
    for (number, cluster) in clusters.clusters.iter().enumerate() {
        let row = |&index: &usize| {
            let point = &points[index];
            let head = [
                Cell::Figure(number.to_string()),
                Cell::text(listing(isa, point.assembled)),
                Cell::text(point.config),
                Cell::text(&clusters.checks[index].class),
            ];
            let values = point
                .values
                .iter()
                .map(|&value| Cell::figure(Some(value), 2));
            Vec::from_iter(head.into_iter().chain(values))
        };
        for round in cluster.points.chunks(ROWS_A_ROUND) {
            let texts: Vec<_> = round
                .par_chunks(ROWS_A_TASK)
                .map(|task| lines(task.iter().map(row)))
                .collect();
            texts
                .into_iter()
                .try_for_each(|text| out.write_all(&text?))?;
        }
        out.write_all(b"\n\n")?;
    }
    out.commit()
}

fn lines<'a>(rows: impl IntoIterator<Item = Vec<Cell<'a>>>) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    table::write_csv_rows(&mut text, rows)?;
    Ok(text)
}

/// The code on one line, with a tab after each mnemonic as LLVM prints it.
fn listing(isa: &Isa, mut code: &[u8]) -> String {
    let (decoder, mut text, mut line) = (isa.decoder(), Text::default(), String::new());
    while !code.is_empty() {
        line += if line.is_empty() { "" } else { "; " };
        let Ok(inst) = decoder.decode(code) else {
            return line + "[error decoding asm snippet]";
        };
        decoder.print(&inst, 0, Syntax::Att.into(), &mut text);
        match text.as_str().split_once(' ') {
            Some((mnemonic, operands)) => line.extend([mnemonic, "\t", operands]),
            None => line += text.as_str(),
        }
        code = &code[inst.size()..];
    }
    line
}
