//! Results in and out: reading a file, and printing rows in each format.

pub mod benchmarks;

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use exegete_results::{Figure, PathKind, Results, Row, Status};

use crate::output::Format;
use crate::table::{self, Cell};
use crate::{input, parallel};

const COLUMNS: [&str; 10] = [
    "opcode",
    "asm",
    "hex",
    "status",
    "latency",
    "rthroughput",
    "uops",
    "ports",
    "note",
    "address_latency",
];
const PATH_COLUMNS: [&str; 7] = ["opcode", "from", "to", "latency", "spread", "why", "code"];

/// Reads exegete's JSON or llvm-exegesis's YAML.
pub fn read(path: &Path) -> Result<Results> {
    let (text, name) = (input::text(path)?, input::name(path));
    parallel::start();
    if text.trim_start().starts_with('{') {
        return Results::from_json(&text).context(name);
    }
    ensure!(
        text.contains("mode:") || text.trim().is_empty(),
        "{name} is neither exegete's JSON nor llvm-exegesis's YAML\n  help: save results with -o FILE.json; tables and CSV are not read back"
    );
    benchmarks::results(&benchmarks::parse(&text, &name)?).context(name)
}

/// Writes a line for each row.
pub fn write(results: &Results, format: Format, out: impl Write) -> io::Result<()> {
    match format {
        Format::Json => results.write_json(out),
        Format::Csv => {
            table::write_csv(out, &COLUMNS, results.rows.iter().map(|row| cells(row, 3)))
        }
        Format::Table => {
            let all_ok = results.rows.iter().all(|row| row.status == Status::Ok);
            // People need no bytes, and no column that says the same in every line.
            let brief = |row| {
                let [
                    opcode,
                    asm,
                    _,
                    status,
                    latency,
                    rthroughput,
                    uops,
                    ports,
                    note,
                    address,
                ] = cells(row, 2);
                let status = if all_ok { Cell::text("") } else { status };
                [
                    opcode,
                    asm,
                    status,
                    latency,
                    address,
                    rthroughput,
                    uops,
                    ports,
                    note,
                ]
            };
            let header = [
                "opcode",
                "asm",
                "status",
                "latency",
                "from address",
                "rthroughput",
                "uops",
                "ports",
                "note",
            ];
            table::write_aligned(out, &header, results.rows.iter().map(brief))
        }
    }
}

/// Writes a line for each latency path of each row.
pub fn write_paths(results: &Results, format: Format, out: impl Write) -> io::Result<()> {
    let lines = results.rows.iter().flat_map(|row| {
        row.paths.iter().map(move |path| {
            let snippet = path.cycles.snippet.as_ref();
            let code = snippet
                .filter(|_| format == Format::Csv)
                .map_or(String::new(), |snippet| snippet.code.replace('\n', "; "));
            let [opcode, from, to] = [&row.opcode, &path.from, &path.to].map(Cell::text);
            let [latency, spread] =
                [path.cycles.value, path.cycles.spread].map(|value| Cell::figure(Some(value), 2));
            [
                opcode,
                from,
                to,
                latency,
                spread,
                Cell::text(snippet.map_or("", |snippet| &snippet.why)),
                Cell::text(code),
            ]
        })
    });
    match format {
        Format::Json => results.write_json(out),
        Format::Csv => table::write_csv(out, &PATH_COLUMNS, lines),
        Format::Table => table::write_aligned(out, &PATH_COLUMNS, lines),
    }
}

fn cells(row: &Row, decimals: usize) -> [Cell<'_>; COLUMNS.len()] {
    let figure =
        |figure: Option<&Figure>| Cell::figure(figure.map(|figure| figure.value), decimals);
    [
        Cell::text(&row.opcode),
        Cell::text(&row.asm),
        Cell::text(&row.hex),
        Cell::text(row.status.name()),
        figure(row.latency()),
        figure(row.rthroughput.as_ref()),
        Cell::Figure(row.uops.as_ref().map_or(String::new(), |uops| {
            ((uops.value * 100.0).round() / 100.0).to_string()
        })),
        Cell::text(row.port_text()),
        Cell::text(&row.note),
        figure(row.longest(PathKind::Address).map(|path| &path.cycles)),
    ]
}
