//! Writes benchmarks in llvm-exegesis's layout, on which line-based scripts rely.

use std::fmt::{self, Display};
use std::io::{self, Write};

use super::{Benchmark, Measurement};

impl Benchmark {
    /// Writes one YAML document.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "---")?;
        field(out, "", "mode", Scalar(self.mode.name()))?;
        writeln!(out, "key:")?;
        let instructions = self.instructions.iter().map(ToString::to_string);
        list(out, "  ", "instructions", instructions.map(Quoted))?;
        field(out, "  ", "config", Scalar(&self.config))?;
        let values = self.register_initial_values.iter().map(Quoted);
        list(out, "  ", "register_initial_values", values)?;
        field(out, "", "cpu_name", Scalar(&self.cpu_name))?;
        field(out, "", "llvm_triple", Scalar(&self.llvm_triple))?;
        field(out, "", "min_instructions", self.min_instructions)?;
        list(out, "", "measurements", self.measurements.iter())?;
        field(out, "", "error", Scalar(&self.error))?;
        field(out, "", "info", Scalar(&self.info))?;
        match hex::encode_upper(&self.assembled_snippet) {
            digits if digits.is_empty() => field(out, "", "assembled_snippet", "''")?,
            digits => field(out, "", "assembled_snippet", digits)?,
        }
        writeln!(out, "...")
    }
}

fn field(out: &mut impl Write, indent: &str, key: &str, value: impl Display) -> io::Result<()> {
    let padding = 16usize.saturating_sub(key.len()).max(1);
    writeln!(out, "{indent}{key}:{:padding$}{value}", "")
}

fn list(
    out: &mut impl Write,
    indent: &str,
    key: &str,
    mut items: impl ExactSizeIterator<Item: Display>,
) -> io::Result<()> {
    if items.len() == 0 {
        return field(out, indent, key, "[]");
    }
    writeln!(out, "{indent}{key}:")?;
    items.try_for_each(|item| writeln!(out, "{indent}  - {item}"))
}

impl Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [value, per_snippet] =
            [self.value, self.per_snippet_value].map(|value| (value * 1e4).round() / 1e4);
        let key = Scalar(&self.key);
        write!(
            f,
            "{{ key: {key}, value: {value}, per_snippet_value: {per_snippet}, validation_counters: {{"
        )?;
        for (index, (name, count)) in self.validation_counters.iter().enumerate() {
            write!(f, "{} {name}: {count}", if index == 0 { "" } else { "," })?;
        }
        f.write_str(if self.validation_counters.is_empty() {
            "} }"
        } else {
            " } }"
        })
    }
}

/// Text, in quotes unless no YAML reader could take it for anything else.
struct Scalar<'a>(&'a str);

impl Display for Scalar<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const KEYWORDS: [&str; 7] = ["null", "true", "false", "yes", "no", "on", "off"];
        let text = self.0;
        let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
            && !text.ends_with(' ')
            && (text.chars()).all(|c| c.is_ascii_alphanumeric() || "_-. ".contains(c))
            && !KEYWORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
        if is_plain {
            f.write_str(text)
        } else {
            Quoted(text).fmt(f)
        }
    }
}

struct Quoted<T>(T);

impl<T: AsRef<str>> Display for Quoted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.0.as_ref();
        if text.contains(char::is_control) {
            // A JSON string is a double-quoted YAML scalar.
            write!(f, "{}", serde_json::Value::from(text))
        } else {
            write!(f, "'{}'", text.replace('\'', "''"))
        }
    }
}
