//! The HTML page of `profile report`: a map of all the code, and of each hot function.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use askama::Template;
use exegete_profile::{Attached, Density, FunctionId};

use super::report::{Report, Row};
use crate::output::Output;

const COLUMNS: u64 = 128;
const MOST_ROWS: u64 = 64;
const SHADES: u8 = 6;
const LISTED_FUNCTIONS: usize = 200;
/// How many parts the strip of one function has at most.
const STRIP_PARTS: u64 = 96;

#[derive(Template)]
#[template(path = "profile.html")]
struct Page<'a> {
    report: &'a Report,
    cell_bytes: u64,
    rows: Vec<MapRow>,
    functions: Vec<(&'a Row, Vec<Part>)>,
}

/// A row of the map. Rows with no heat are left out.
struct MapRow {
    address: u64,
    follows_gap: bool,
    cells: Vec<MapCell>,
}

struct MapCell {
    column: u64,
    shade: u8,
    address: u64,
    share: f64,
    /// The heaviest function in it: its rank, and its name.
    rank: usize,
    name: String,
}

/// A stretch of a function, in percent of its size.
struct Part {
    start: f64,
    width: f64,
    shade: u8,
}

/// Code whose weight is taken to be even: an instruction, a block or a whole function.
struct Piece {
    address: u64,
    size: u32,
    weight: u64,
}

fn pieces(attached: &Attached, id: FunctionId) -> Vec<Piece> {
    let (function, counts) = (attached.binary.function(id), &attached.functions[&id]);
    let piece = |address, size, weight| Piece {
        address,
        size,
        weight,
    };
    if !counts.samples.is_empty() {
        let sample = |&(offset, count)| piece(function.address + u64::from(offset), 1, count);
        return counts.samples.iter().map(sample).collect();
    }
    match &attached.blocks(id)[..] {
        [] => vec![piece(
            function.address,
            function.size.max(1),
            attached.weight(id),
        )],
        blocks => (blocks.iter().filter(|block| block.weight > 0))
            .map(|block| piece(block.address, block.size, block.weight))
            .collect(),
    }
}

/// Shares each piece's weight among the cells of `cell_bytes` that it touches, counted from `base`.
fn spread(pieces: &[Piece], base: u64, cell_bytes: u64) -> BTreeMap<u64, f64> {
    let mut cells = BTreeMap::new();
    for piece in pieces {
        let start = piece.address - base;
        let end = start + u64::from(piece.size);
        for cell in start / cell_bytes..end.div_ceil(cell_bytes) {
            let overlap =
                end.min((cell + 1).saturating_mul(cell_bytes)) - start.max(cell * cell_bytes);
            *cells.entry(cell).or_default() +=
                piece.weight as f64 * overlap as f64 / f64::from(piece.size);
        }
    }
    cells
}

/// From 1 to [`SHADES`], a step for each factor of four below the hottest.
fn shade(weight: f64, hottest: f64) -> u8 {
    SHADES - ((hottest / weight).log(4.0) as u8).min(SHADES - 1)
}

fn strip(pieces: &[Piece], row: &Row) -> Vec<Part> {
    let size = u64::from(row.size.max(1));
    let part_bytes = size.div_ceil(STRIP_PARTS).max(4);
    let parts = spread(pieces, row.address, part_bytes);
    let hottest = parts.values().copied().fold(0.0, f64::max);
    let width = 100.0 * part_bytes as f64 / size as f64;
    parts
        .into_iter()
        .map(|(index, weight)| Part {
            start: index as f64 * width,
            width,
            shade: shade(weight, hottest),
        })
        .collect()
}

fn map(report: &Report, pieces: &[Vec<Piece>]) -> (u64, Vec<MapRow>) {
    let rows_at = |cell_bytes: u64| {
        let rows = pieces
            .iter()
            .flatten()
            .map(|piece| piece.address / (cell_bytes * COLUMNS));
        rows.collect::<BTreeSet<_>>().len() as u64
    };
    let cell_bytes = (4..32)
        .map(|shift| 1 << shift)
        .find(|&bytes| rows_at(bytes) <= MOST_ROWS)
        .unwrap_or(1 << 32);
    // For each cell: its weight, and the weight and rank of its heaviest function.
    let mut cells = BTreeMap::<u64, (f64, f64, usize)>::new();
    for (rank, pieces) in pieces.iter().enumerate() {
        for (cell, weight) in spread(pieces, 0, cell_bytes) {
            let (sum, most, owner) = cells.entry(cell).or_default();
            *sum += weight;
            if weight > *most {
                (*most, *owner) = (weight, rank);
            }
        }
    }
    let total: f64 = cells.values().map(|cell| cell.0).sum();
    let hottest = cells.values().map(|cell| cell.0).fold(0.0, f64::max);
    let mut rows: Vec<MapRow> = Vec::new();
    for (cell, (weight, _, rank)) in cells {
        let address = cell / COLUMNS * COLUMNS * cell_bytes;
        if rows.last().is_none_or(|row| row.address != address) {
            let follows_gap = rows
                .last()
                .is_some_and(|row| address - row.address > COLUMNS * cell_bytes);
            rows.push(MapRow {
                address,
                follows_gap,
                cells: Vec::new(),
            });
        }
        let name = report.functions[rank].demangled.chars().take(120).collect();
        let (column, shade, share) = (
            cell % COLUMNS + 1,
            shade(weight, hottest),
            100.0 * weight / total,
        );
        if let Some(row) = rows.last_mut() {
            row.cells.push(MapCell {
                column,
                shade,
                address: cell * cell_bytes,
                share,
                rank,
                name,
            });
        }
    }
    (cell_bytes, rows)
}

pub fn write(report: &Report, attached: &Attached, mut output: Output) -> Result<()> {
    let pieces: Vec<_> = report
        .functions
        .iter()
        .map(|row| pieces(attached, row.id))
        .collect();
    let (cell_bytes, rows) = map(report, &pieces);
    let listed = report.functions.iter().zip(&pieces).take(LISTED_FUNCTIONS);
    let functions = listed
        .map(|(row, pieces)| (row, strip(pieces, row)))
        .collect();
    Page {
        report,
        cell_bytes,
        rows,
        functions,
    }
    .write_into(&mut output)?;
    output.commit()
}
