//! Each run of llvm-tblgen in `llvm/test/TableGen` must give LLVM's records, or an error on a line
//! where LLVM has one. The tests of other back ends are run for their records alone.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use regex_lite::Regex;

use crate::conformance::decoders::targets::our_tblgen;
use crate::llvm::Llvm;

const DUMPS: [&str; 3] = ["print-records", "print-detailed-records", "dump-json"];

/// One command line of a test.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    arguments: Vec<String>,
    from_stdin: bool,
}

#[derive(Default)]
struct Tally {
    same_records: usize,
    same_line: usize,
}

pub fn run(llvm: &Llvm) -> Result<()> {
    let root = llvm.source().join("llvm/test/TableGen");
    let mut tests = Vec::new();
    collect(&root, &mut tests)?;
    let is_front_end =
        |(path, text): &(PathBuf, String)| path.parent() == Some(&root) && !text.contains("-gen-");
    let (front_end, others): (Vec<_>, Vec<_>) = tests.into_iter().partition(is_front_end);
    let mut failures = 0;
    for (kind, tests) in [
        ("front-end tests", front_end),
        ("tests of back ends, for their records", others),
    ] {
        ensure!(!tests.is_empty(), "{} has no {kind}", root.display());
        let check = |(path, text): &(PathBuf, String)| {
            check_test(llvm, path, text).with_context(|| path.display().to_string())
        };
        let results: Vec<_> = tests.par_iter().map(check).collect();
        results
            .iter()
            .filter_map(|result| result.as_ref().err())
            .for_each(|error| println!("{error:#}"));
        let passed: Vec<_> = results.iter().flatten().collect();
        failures += tests.len() - passed.len();
        println!(
            "{kind}: {} of {} agree ({} runs give LLVM's records, {} an error on LLVM's line)",
            passed.len(),
            tests.len(),
            passed.iter().map(|tally| tally.same_records).sum::<usize>(),
            passed.iter().map(|tally| tally.same_line).sum::<usize>(),
        );
    }
    ensure!(failures == 0, "{failures} tests differ");
    Ok(())
}

fn collect(folder: &Path, tests: &mut Vec<(PathBuf, String)>) -> Result<()> {
    for path in fs::read_dir(folder)?.flatten().map(|entry| entry.path()) {
        if path.is_dir() {
            collect(&path, tests)?;
        } else if path.extension().is_some_and(|extension| extension == "td") {
            let text = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
            // A file without commands is included by the tests around it.
            if text.contains("RUN:") {
                tests.push((path, text));
            }
        }
    }
    Ok(())
}

/// The runs of llvm-tblgen in a test's `RUN:` lines, with only the flags of the front end.
fn runs(llvm: &Llvm, path: &Path, text: &str, copy: &Path) -> BTreeSet<Run> {
    let script: Vec<_> = text
        .lines()
        .filter_map(|line| Some(line.split_once("RUN:")?.1.trim()))
        .collect();
    let folder = path.parent().unwrap_or(path).display().to_string();
    let script = script
        .join("\n")
        .replace("\\\n", " ")
        .replace("%p", &folder)
        .replace("%S", &folder);
    let script = script.replace(
        "%llvm_src_root",
        &llvm.source().join("llvm").display().to_string(),
    );
    let commands = script
        .lines()
        .filter_map(|line| line.split_once("llvm-tblgen")?.1.split('|').next());
    let run = |command: &str| {
        let mut run = Run {
            arguments: Vec::new(),
            from_stdin: command.contains("< %s"),
        };
        let mut previous = "";
        for word in command.split_whitespace() {
            if word.starts_with("-I")
                || word.starts_with("-D")
                || previous == "-I"
                || DUMPS.contains(&word.trim_start_matches('-'))
            {
                run.arguments.push(word.to_owned());
            }
            previous = word;
        }
        if !run.from_stdin {
            run.arguments.insert(
                0,
                if command.contains("%s") { path } else { copy }
                    .display()
                    .to_string(),
            );
        }
        run
    };
    commands.map(run).collect()
}

fn check_test(llvm: &Llvm, path: &Path, text: &str) -> Result<Tally> {
    // The one test that runs on a copy of itself has NUL characters put into it.
    let copy = tempfile::NamedTempFile::new()?;
    fs::write(
        &copy,
        if text.contains(r"tr '@' '\0'") {
            text.replace('@', "\0")
        } else {
            text.to_owned()
        },
    )?;
    let runs = runs(llvm, path, text, copy.path());
    ensure!(!runs.is_empty(), "it does not run llvm-tblgen");
    let mut tally = Tally::default();
    for run in runs {
        let output = |mut command: Command| -> Result<Output> {
            if run.from_stdin {
                command.stdin(File::open(path)?);
            }
            Ok(command.args(&run.arguments).output()?)
        };
        let (ours, theirs) = (output(our_tblgen()?)?, output(llvm.tool("llvm-tblgen"))?);
        let (count, verdict) = match theirs.status.success() {
            true => (&mut tally.same_records, compare_records(&ours, &theirs)),
            false => (&mut tally.same_line, compare_errors(&ours, &theirs)),
        };
        verdict.with_context(|| run.arguments.join(" "))?;
        *count += 1;
    }
    Ok(tally)
}

fn compare_records(ours: &Output, theirs: &Output) -> Result<()> {
    ensure!(
        ours.status.success(),
        "LLVM accepts it, but:\n{}",
        String::from_utf8_lossy(&ours.stderr)
    );
    let [ours, theirs] = [ours, theirs].map(|output| String::from_utf8_lossy(&output.stdout));
    // The detailed dump ends with figures about LLVM's own allocator.
    let theirs = theirs
        .split("\n-------------------- Memory Allocation Stats")
        .next()
        .unwrap_or_default();
    let difference =
        std::iter::zip(ours.lines(), theirs.lines()).find(|(ours, theirs)| ours != theirs);
    ensure!(ours == theirs, "exegete and LLVM print {difference:#?}");
    Ok(())
}

fn compare_errors(ours: &Output, theirs: &Output) -> Result<()> {
    let [our_text, their_text] =
        [ours, theirs].map(|output| String::from_utf8_lossy(&output.stderr));
    ensure!(
        matches!(ours.status.code(), Some(1 | 2)),
        "exegete ends with {}, but LLVM says:\n{their_text}",
        ours.status
    );
    let lines = |pattern: &str, text: &str| -> Result<Vec<String>> {
        Ok(Regex::new(pattern)?
            .captures_iter(text)
            .map(|found| found[1].to_owned())
            .collect())
    };
    let our_lines = lines(r"(?ms)^error: .*?^ *--> (.+?:\d+):\d+$", &our_text)?;
    let their_lines = lines(r"(?m)^(.+:\d+):\d+: error: ", &their_text)?;
    // LLVM gives some errors no place.
    let agrees =
        their_lines.is_empty() || matches!(&our_lines[..], [line] if their_lines.contains(line));
    ensure!(
        agrees,
        "the errors are on different lines:\n{our_text}\n{their_text}"
    );
    Ok(())
}
