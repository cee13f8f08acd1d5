//! Reads benchmarks as any LLVM version wrote them, or as a YAML library rewrote them.

use std::borrow::Cow;

use rayon::prelude::*;
use saphyr_parser::{Event, Parser, StrInput};

use super::{Benchmark, Instruction, Measurement, Mode};

/// The text that one thread takes at a time.
const PIECE: usize = 1 << 17;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct ReadError {
    pub line: usize,
    pub cause: String,
}

/// All the benchmarks of a file, in order.
pub fn read(text: &str) -> Result<Vec<Benchmark>, ReadError> {
    let pieces: Vec<_> = pieces(text.trim_start_matches('\u{feff}'))
        .into_par_iter()
        .map(|(lines_before, text)| Reader::new(text, lines_before).benchmarks())
        .collect();
    let pieces = pieces.into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut benchmarks = Vec::with_capacity(pieces.iter().map(Vec::len).sum());
    pieces
        .into_iter()
        .for_each(|piece| benchmarks.extend(piece));
    Ok(benchmarks)
}

/// Runs of whole documents, each with the number of lines before it. In YAML, a line of three
/// dashes starts a document wherever it is.
fn pieces(mut text: &str) -> Vec<(usize, &str)> {
    let mut pieces = Vec::new();
    let mut lines = 0;
    while !text.is_empty() {
        let rest = text.as_bytes().get(PIECE..).unwrap_or_default();
        let end = memchr::memmem::find_iter(rest, b"\n---")
            .find(|at| rest.get(at + 4).is_some_and(u8::is_ascii_whitespace))
            .map_or(text.len(), |at| PIECE + at + 1);
        let piece;
        (piece, text) = text.split_at(end);
        pieces.push((lines, piece));
        lines += memchr::memchr_iter(b'\n', piece.as_bytes()).count();
    }
    pieces
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    lines_before: usize,
    /// The event at hand, and its line.
    event: Event<'a>,
    line: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, lines_before: usize) -> Self {
        Self {
            parser: Parser::new_from_str(text),
            lines_before,
            event: Event::StreamStart,
            line: lines_before + 1,
        }
    }

    fn benchmarks(mut self) -> Result<Vec<Benchmark>, ReadError> {
        let mut benchmarks = Vec::new();
        loop {
            match self.event {
                Event::StreamEnd => return Ok(benchmarks),
                Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd => {}
                _ if self.is_null() => {}
                _ => benchmarks.push(self.benchmark()?),
            }
            self.advance()?;
        }
    }

    fn benchmark(&mut self) -> Result<Benchmark, ReadError> {
        let mut found = Benchmark {
            line: self.line,
            ..Benchmark::default()
        };
        let required = ["mode", "key", "cpu_name", "llvm_triple", "measurements"];
        self.mapping("an llvm-exegesis benchmark", &required, |this, key| {
            match key {
                "mode" => found.mode = this.parsed("a mode", mode_named)?,
                "key" => this.key(&mut found)?,
                "cpu_name" => found.cpu_name = this.text()?,
                "llvm_triple" => found.llvm_triple = this.text()?,
                "min_instructions" | "num_repetitions" => found.min_instructions = this.number()?,
                "measurements" => found.measurements = this.sequence(Self::measurement)?,
                "error" => found.error = this.text()?,
                "info" => found.info = this.text()?,
                "assembled_snippet" => {
                    found.assembled_snippet =
                        this.parsed("hexadecimal bytes", |text| hex::decode(text).ok())?
                }
                _ => this.skip()?,
            }
            Ok(())
        })?;
        Ok(found)
    }

    fn key(&mut self, found: &mut Benchmark) -> Result<(), ReadError> {
        self.mapping("a benchmark's key", &["instructions"], |this, key| {
            match key {
                "instructions" => {
                    found.instructions =
                        this.sequence(|this| this.parsed("an instruction", Instruction::parse))?
                }
                "config" => found.config = this.text()?,
                "register_initial_values" => {
                    found.register_initial_values = this.sequence(Self::text)?
                }
                _ => this.skip()?,
            }
            Ok(())
        })
    }

    fn measurement(&mut self) -> Result<Measurement, ReadError> {
        let mut found = Measurement::default();
        // LLVM 7 has a resource's number as the key, and its name here.
        let mut name = String::new();
        self.mapping("a measurement", &["key", "value"], |this, key| {
            match key {
                "key" => found.key = this.text()?,
                "debug_string" => name = this.text()?,
                "value" => found.value = this.figure()?,
                "per_snippet_value" => found.per_snippet_value = this.figure()?,
                "validation_counters" => this.mapping("a map of counters", &[], |this, name| {
                    let count = this.number()?;
                    found.validation_counters.push((name.to_owned(), count));
                    Ok(())
                })?,
                _ => this.skip()?,
            }
            Ok(())
        })?;
        if !name.is_empty() {
            found.key = name;
        }
        Ok(found)
    }

    /// Calls `entry` at each value. Like every reader of a value, it stops on the last event.
    fn mapping(
        &mut self,
        what: &str,
        required: &[&str],
        mut entry: impl FnMut(&mut Self, &str) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        if !matches!(self.event, Event::MappingStart(..)) {
            return Err(self.expected(what));
        }
        let (line, mut seen) = (self.line, 0u32);
        while self.advance()? != &Event::MappingEnd {
            let key = self.scalar()?;
            let index = required.iter().position(|name| *name == key);
            seen |= index.map_or(0, |index| 1 << index);
            self.advance()?;
            entry(self, &key)?;
        }
        match required.get(seen.trailing_ones() as usize) {
            Some(name) => Err(ReadError {
                line,
                cause: format!("{what} needs `{name}`"),
            }),
            None => Ok(()),
        }
    }

    fn sequence<T>(
        &mut self,
        item: impl Fn(&mut Self) -> Result<T, ReadError>,
    ) -> Result<Vec<T>, ReadError> {
        let mut items = Vec::new();
        if matches!(self.event, Event::SequenceStart(..)) {
            while self.advance()? != &Event::SequenceEnd {
                items.push(item(self)?);
            }
        } else if !self.is_null() {
            return Err(self.expected("a list"));
        }
        items.shrink_to_fit();
        Ok(items)
    }

    fn skip(&mut self) -> Result<(), ReadError> {
        let mut depth = 0usize;
        loop {
            match self.event {
                Event::MappingStart(..) | Event::SequenceStart(..) => depth += 1,
                Event::MappingEnd | Event::SequenceEnd => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth == 0 {
                return Ok(());
            }
            self.advance()?;
        }
    }

    fn is_null(&self) -> bool {
        matches!(&self.event, Event::Scalar(text, ..) if matches!(&**text, "" | "~" | "null"))
    }

    fn scalar(&mut self) -> Result<Cow<'a, str>, ReadError> {
        match &mut self.event {
            Event::Scalar(text, saphyr_parser::ScalarStyle::Plain, ..) if text == "~" => {
                Ok(Cow::Borrowed(""))
            }
            Event::Scalar(text, ..) => Ok(std::mem::take(text)),
            _ => Err(self.expected("a single value")),
        }
    }

    /// It copies, as the parser's strings have room for over 128 bytes, however short they are.
    fn text(&mut self) -> Result<String, ReadError> {
        Ok(String::from(&*self.scalar()?))
    }

    fn number<T: std::str::FromStr>(&mut self) -> Result<T, ReadError> {
        self.parsed("a whole number", |text| text.parse().ok())
    }

    fn figure(&mut self) -> Result<f64, ReadError> {
        self.parsed("a number", |text| {
            text.parse().ok().filter(|value: &f64| value.is_finite())
        })
    }

    fn parsed<T>(&mut self, what: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, ReadError> {
        let text = self.scalar()?;
        parse(&text).ok_or_else(|| self.expected(&format!("{what}, not `{text:.40}`")))
    }

    fn advance(&mut self) -> Result<&Event<'a>, ReadError> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                (self.event, self.line) = (event, self.lines_before + span.start.line());
                Ok(&self.event)
            }
            Some(Err(error)) => Err(ReadError {
                line: self.lines_before + error.marker().line(),
                cause: format!("damaged YAML: {}", error.info()),
            }),
            None => Err(self.expected("more text")),
        }
    }

    fn expected(&self, what: &str) -> ReadError {
        ReadError {
            line: self.line,
            cause: format!("expected {what}"),
        }
    }
}

fn mode_named(name: &str) -> Option<Mode> {
    [
        Mode::Unknown,
        Mode::Latency,
        Mode::InverseThroughput,
        Mode::Uops,
    ]
    .into_iter()
    .find(|mode| mode.name().eq_ignore_ascii_case(name))
}
