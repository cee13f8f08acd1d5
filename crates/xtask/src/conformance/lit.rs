//! LLVM's test files, and the commands in their `RUN:` lines.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub struct Test {
    pub path: PathBuf,
    pub text: String,
}

/// One use of a tool in a test.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Run {
    /// Its arguments without redirections. `%s`, `%p` and `%S` are filled in.
    pub arguments: Vec<String>,
    /// Whether its standard input is redirected from the test.
    pub from_stdin: bool,
}

/// The files under `folder` that have commands, in order. The others are inputs of those.
pub fn tests(folder: &Path) -> Result<Vec<Test>> {
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut found = Vec::new();
    for entry in entries {
        let path = entry?.path();
        if path.is_dir() {
            found.extend(tests(&path)?);
            continue;
        }
        let text = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
        let test = Test { path, text };
        if !test.script().is_empty() {
            found.push(test);
        }
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}

impl Test {
    pub fn name(&self) -> &str {
        let name = self.path.file_name().unwrap_or_default();
        name.to_str().unwrap_or_default()
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Its commands as they are written, one a line.
    pub fn script(&self) -> String {
        let lines = self.text.lines();
        let commands = lines.filter_map(|line| Some(line.split_once("RUN:")?.1.trim()));
        commands.collect::<Vec<_>>().join("\n").replace("\\\n", " ")
    }

    /// Each place at which its commands run `tool`.
    pub fn runs_of(&self, tool: &str) -> Vec<Run> {
        let (path, folder) = (self.path.to_string_lossy(), self.folder().to_string_lossy());
        let expand = |word: &str| {
            let word = word.replace("%p", &folder).replace("%S", &folder);
            word.replace("%s", &path)
        };
        let run = |command: &str| {
            let mut words = command.split_whitespace();
            words.find(|&word| word == tool)?;
            let mut arguments = Vec::new();
            while let Some(word) = words.next() {
                match word.rsplit_once(['<', '>']) {
                    Some((_, "")) => drop(words.next()),
                    Some(_) => {}
                    None => arguments.push(expand(word)),
                }
            }
            Some(Run {
                arguments,
                from_stdin: command.contains("< %s"),
            })
        };
        self.script().split(['\n', '|']).filter_map(run).collect()
    }

    /// The bytes of each line that has any, in a test of a disassembler.
    pub fn byte_lines(&self) -> impl Iterator<Item = Vec<u8>> {
        self.text.lines().filter_map(|line| {
            let code = line.split('#').next()?;
            let byte = |word: &str| match word.split_at_checked(2) {
                Some(("0x" | "0X", digits)) => u8::from_str_radix(digits, 16).ok(),
                Some(("0b", digits)) => u8::from_str_radix(digits, 2).ok(),
                // Beside words, a decimal number is an operand of the expected text.
                _ if code.contains(char::is_alphabetic) => None,
                _ => word.parse().ok(),
            };
            let bytes = code.split([' ', '\t', ',', '[', ']']).filter_map(byte);
            Some(bytes.collect::<Vec<_>>()).filter(|bytes| !bytes.is_empty())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_spans_continued_lines_and_ends_at_a_pipe() {
        let test = Test {
            path: "/some tests/a.td".into(),
            text: "// RUN: not tool -I %p \\\n// RUN:   %s 2>&1 | FileCheck %s\n\
                // RUN: other %s\n// RUN: tool -x < %s > %t\n"
                .into(),
        };
        let runs = test.runs_of("tool");
        let runs = Vec::from_iter(runs.iter().map(|r| (r.arguments.join(","), r.from_stdin)));
        let first = "-I,/some tests,/some tests/a.td";
        assert_eq!(runs, [(first.into(), false), ("-x".into(), true)]);
    }
}
