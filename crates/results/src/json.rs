//! The JSON file: one object, with a line for each field and each row.

use std::io::{self, Write};

use serde::Deserialize;
use serde_json::ser::Formatter;

use crate::Results;

/// The format version that this release writes.
pub const FORMAT: u32 = 1;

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
        match serde_json::from_str::<Results>(text) {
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
