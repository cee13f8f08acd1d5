//! Rows for people (aligned columns) and for programs (CSV).

use std::borrow::Cow;
use std::io::{self, Write};

/// One value. Figures align right, and text can never act as a spreadsheet formula.
#[derive(Clone, Debug)]
pub enum Cell<'a> {
    Text(Cow<'a, str>),
    Figure(String),
}

impl<'a> Cell<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Cell::Text(text.into())
    }

    /// A figure that does not apply is empty, never 0.
    pub fn figure(value: Option<f64>, decimals: usize) -> Self {
        Cell::Figure(value.map_or(String::new(), |value| format!("{value:.decimals$}")))
    }

    fn for_csv(&self) -> Cow<'_, str> {
        match self {
            Cell::Text(text) if is_formula(text.as_bytes()) => format!("'{text}").into(),
            _ => self.as_str().into(),
        }
    }

    fn as_str(&self) -> &str {
        match self {
            Cell::Text(text) => text,
            Cell::Figure(figure) => figure,
        }
    }

    fn width(&self) -> usize {
        match self.as_str() {
            text if text.is_ascii() => text.len(),
            text => text.chars().count(),
        }
    }
}

/// Control characters from a file must not reach the terminal, so each becomes a space.
pub fn for_terminal(text: &str) -> Cow<'_, str> {
    // With no early exit, the test takes many bytes at a time.
    let is_plain = (text.bytes()).fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if is_plain {
        text.into()
    } else {
        text.replace(char::is_control, " ").into()
    }
}

/// Whether a spreadsheet would run this text, unless an apostrophe precedes it.
pub fn is_formula(text: &[u8]) -> bool {
    matches!(
        text.first(),
        Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r')
    )
}

/// Streams rows as CSV.
pub fn write_csv<'a, Row: AsRef<[Cell<'a>]>>(
    mut out: impl Write,
    header: &[&str],
    rows: impl IntoIterator<Item = Row>,
) -> io::Result<()> {
    write_csv_rows(&mut out, [titles(header)])?;
    write_csv_rows(out, rows)
}

fn titles<'a>(header: &[&'a str]) -> Vec<Cell<'a>> {
    header.iter().copied().map(Cell::text).collect()
}

/// Like [`write_csv`], with no header.
pub fn write_csv_rows<'a, Row: AsRef<[Cell<'a>]>>(
    out: impl Write,
    rows: impl IntoIterator<Item = Row>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    for row in rows {
        for cell in row.as_ref() {
            writer.write_field(cell.for_csv().as_bytes())?;
        }
        writer.write_record(None::<&[u8]>)?;
    }
    writer.flush()
}

/// Writes rows in aligned columns, leaving out columns that are empty throughout.
pub fn write_aligned<'a, Row: AsRef<[Cell<'a>]>>(
    mut out: impl Write,
    header: &[&str],
    rows: impl IntoIterator<Item = Row>,
) -> io::Result<()> {
    let rows: Vec<Row> = rows.into_iter().collect();
    let mut widths = vec![0; header.len()];
    let mut is_figure = vec![false; header.len()];
    for row in &rows {
        for (column, cell) in row.as_ref().iter().enumerate().take(header.len()) {
            widths[column] = widths[column].max(cell.width());
            is_figure[column] |= matches!(cell, Cell::Figure(_));
        }
    }
    let widest = header
        .iter()
        .map(|title| title.len())
        .chain(widths.clone())
        .max();
    let (spaces, mut line) = (" ".repeat(widest.unwrap_or(0)), String::new());
    let mut write_line = |cells: &[Cell]| {
        line.clear();
        for (column, cell) in cells.iter().enumerate().take(header.len()) {
            if widths[column] == 0 && !rows.is_empty() {
                continue;
            }
            let padding = &spaces[..widths[column].max(header[column].len()) - cell.width()];
            line.extend(if is_figure[column] {
                [padding, cell.as_str(), "  "]
            } else {
                [cell.as_str(), padding, "  "]
            });
        }
        writeln!(out, "{}", for_terminal(line.trim_ascii_end()))
    };
    write_line(&titles(header))?;
    rows.iter().try_for_each(|row| write_line(row.as_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows() -> [[Cell<'static>; 3]; 2] {
        [
            [
                Cell::text("=cmd()"),
                Cell::figure(None, 2),
                Cell::figure(Some(-1.0), 2),
            ],
            [
                Cell::text("a,\x1b"),
                Cell::figure(None, 2),
                Cell::figure(Some(0.25), 2),
            ],
        ]
    }

    #[test]
    fn csv_text_is_never_a_formula_and_figures_stay_figures() {
        let mut out = Vec::new();
        write_csv(&mut out, &["name", "uops", "x"], rows()).unwrap();
        assert_eq!(out, b"name,uops,x\n'=cmd(),,-1.00\n\"a,\x1b\",,0.25\n");
    }

    #[test]
    fn aligned_table_drops_empty_columns_and_control_characters() {
        let mut out = Vec::new();
        write_aligned(&mut out, &["name", "uops", "x"], rows()).unwrap();
        let text = String::from_utf8(out).unwrap();
        assert_eq!(text, "name        x\n=cmd()  -1.00\na,       0.25\n");
    }
}
