//! The JSON file: one object, with a line for each field and each row.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::ser::Formatter;

use crate::{Results, Row};

/// The format version that this release writes.
pub const FORMAT: u32 = 1;

/// Fewer are read sooner than another thread wakes.
const ROWS_PER_TASK: usize = 128;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// serde's message ends with the line and column.
    #[error("damaged results: {0}")]
    Damaged(serde_json::Error),
    #[error(
        "the results have format {0}, and this exegete reads format {FORMAT}\n  help: use a newer exegete"
    )]
    Format(u32),
}

impl Results {
    pub fn from_json(text: &str) -> Result<Self, ReadError> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let text = text.trim_start_matches('\u{feff}');
        match by_lines(text).map_or_else(|| serde_json::from_str(text), Ok) {
            Ok(results) if results.format == FORMAT => Ok(results),
            Ok(results) => Err(ReadError::Format(results.format)),
            Err(error) => match serde_json::from_str(text) {
                Ok(Version { format }) if format != FORMAT => Err(ReadError::Format(format)),
                _ => Err(ReadError::Damaged(error)),
            },
        }
    }

    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        let mut serializer = serde_json::Serializer::with_formatter(&mut out, Lines::default());
        serde::Serialize::serialize(self, &mut serializer)?;
        out.write_all(b"\n")
    }
}

/// Reads a file that has a row on each line, as it was written, with the rows spread over the cores.
/// `None` for any other layout or an error, which need the text as a whole.
fn by_lines(text: &str) -> Option<Results> {
    let (head, rest) = text.split_once("\n\"rows\":[")?;
    let mut results: Results = serde_json::from_str(&format!("{head}\n\"rows\":[]}}")).ok()?;
    let rest = rest.trim_ascii().strip_suffix("]}")?;
    let (mut lines, mut start) = (Vec::new(), 0);
    for end in memchr::memchr_iter(b'\n', rest.as_bytes()) {
        lines.push(rest[start..end].trim_ascii_end().strip_suffix(',')?);
        start = end + 1;
    }
    lines.push(&rest[start..]);
    let is_damaged = AtomicBool::new(false);
    // Collecting into an `Option` would move every row again.
    let rows = lines.par_iter().with_min_len(ROWS_PER_TASK).map(|line| {
        serde_json::from_str(line).unwrap_or_else(|_| {
            is_damaged.store(true, Relaxed);
            Row::default()
        })
    });
    rows.collect_into_vec(&mut results.rows);
    (!is_damaged.into_inner()).then_some(results)
}

/// Compact JSON, broken into lines so that `grep` finds a row and an error's line names one.
#[derive(Default)]
struct Lines {
    objects: usize,
}

impl Lines {
    fn separate<W: ?Sized + Write>(&self, out: &mut W, first: bool) -> io::Result<()> {
        out.write_all(match (first, self.objects == 1) {
            (true, true) => b"\n",
            (true, false) => b"",
            (false, true) => b",\n",
            (false, false) => b",",
        })
    }
}

impl Formatter for Lines {
    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.objects += 1;
        out.write_all(b"{")
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.objects -= 1;
        out.write_all(b"}")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.separate(out, first)
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.separate(out, first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Figure, Operand, Row};

    fn sample() -> (Results, String) {
        let row = |opcode: &str| Row {
            opcode: opcode.into(),
            operands: vec![Operand::Register("RAX".into()), Operand::Immediate(-2)],
            rthroughput: Some(Figure {
                value: 0.25,
                ..Figure::default()
            }),
            ..Row::default()
        };
        let results = Results {
            format: FORMAT,
            rows: vec![row("A"), row("B")],
            ..Results::default()
        };
        let mut text = Vec::new();
        results.write_json(&mut text).unwrap();
        (results, String::from_utf8(text).unwrap())
    }

    #[test]
    fn a_file_saved_on_windows_reads_as_it_was_written() {
        let (results, text) = sample();
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(Results::from_json(&saved).unwrap(), results);
    }

    #[test]
    fn the_written_layout_is_read_by_lines_and_any_other_as_a_whole() {
        let (results, text) = sample();
        assert_eq!(by_lines(&text).as_ref(), Some(&results));
        for other in [
            serde_json::to_string_pretty(&results).unwrap(),
            text.replace('\n', ""),
            text.replace(",\"status", ",\n\"status"),
            text.replace("]}\n", "],\"later\":[]}"),
        ] {
            assert_eq!(Results::from_json(&other).unwrap(), results, "{other}");
        }
    }

    #[test]
    fn rows_on_lines_of_their_own_must_still_be_json() {
        let (_, text) = sample();
        for (old, new) in [
            ("},\n{", "}\n{"),
            ("}]}\n", "},]}"),
            ("}]}\n", "}"),
            ("-2", "9223372036854775808"),
        ] {
            assert!(
                Results::from_json(&text.replace(old, new)).is_err(),
                "{new}"
            );
        }
    }

    #[test]
    fn damage_is_reported_on_the_line_of_its_row() {
        let (_, text) = sample();
        let line = text
            .lines()
            .position(|line| line.contains("\"B\""))
            .unwrap()
            + 1;
        let error = Results::from_json(&text.replace("\"B\"", "7"))
            .unwrap_err()
            .to_string();
        assert!(error.contains(&format!("at line {line} column")), "{error}");
    }

    #[test]
    fn a_newer_format_is_refused_by_its_number() {
        let error = Results::from_json(r#"{"format": 2, "rows": 5}"#).unwrap_err();
        assert!(matches!(error, ReadError::Format(2)));
    }
}
