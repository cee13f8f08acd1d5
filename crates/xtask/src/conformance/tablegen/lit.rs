//! Each run of llvm-tblgen in `llvm/test/TableGen` must give LLVM's records, or an error on a line
//! where LLVM has one. The tests of other back ends are run for their records alone.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use regex_lite::Regex;

use crate::conformance::decoders::targets::our_tblgen;
use crate::conformance::lit::{self, Run, Test};
use crate::llvm::Llvm;

const DUMPS: [&str; 3] = ["print-records", "print-detailed-records", "dump-json"];

#[derive(Default)]
struct Tally {
    same_records: usize,
    same_line: usize,
}

pub fn run(llvm: &Llvm) -> Result<()> {
    let root = llvm.source().join("llvm/test/TableGen");
    let mut tests = lit::tests(&root)?;
    tests.retain(|test| test.name().ends_with(".td"));
    let is_front_end = |test: &Test| test.folder() == root && !test.text.contains("-gen-");
    let (front_end, others): (Vec<_>, Vec<_>) = tests.into_iter().partition(is_front_end);
    let mut failures = 0;
    for (kind, tests) in [
        ("front-end tests", front_end),
        ("tests of back ends, for their records", others),
    ] {
        ensure!(!tests.is_empty(), "{} has no {kind}", root.display());
        let check =
            |test: &Test| check_test(llvm, test).with_context(|| test.path.display().to_string());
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

/// The run with only the flags of the front end. Its input is the test, or else `copy`.
fn for_records(llvm: &Llvm, test: &Test, run: Run, copy: &Path) -> Run {
    let mut arguments = Vec::new();
    if !run.from_stdin {
        let reads_test = run
            .arguments
            .iter()
            .any(|word| Path::new(word) == test.path);
        let input = if reads_test { &test.path } else { copy };
        arguments.push(input.display().to_string());
    }
    let source = llvm.source().join("llvm").display().to_string();
    let mut previous = "";
    for word in &run.arguments {
        if word.starts_with("-I")
            || word.starts_with("-D")
            || previous == "-I"
            || DUMPS.contains(&word.trim_start_matches('-'))
        {
            arguments.push(word.replace("%llvm_src_root", &source));
        }
        previous = word;
    }
    Run { arguments, ..run }
}

fn check_test(llvm: &Llvm, test: &Test) -> Result<Tally> {
    let Test { path, text } = test;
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
    let runs = test.runs_of("llvm-tblgen").into_iter();
    let runs: BTreeSet<_> = runs
        .map(|run| for_records(llvm, test, run, copy.path()))
        .collect();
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
    let agrees = their_lines.is_empty()
        || our_lines
            .first()
            .is_some_and(|line| their_lines.contains(line));
    ensure!(
        agrees,
        "the errors are on different lines:\n{our_text}\n{their_text}"
    );
    // LLVM goes on after an assertion fails.
    let mut assertions = lines(r"(?m)^(.+:\d+):\d+: error: assertion failed: ", &their_text)?;
    assertions.retain(|line| !our_lines.contains(line));
    ensure!(
        assertions.is_empty() || our_lines.len() == exegete_tablegen::limits::ERRORS,
        "the assertions at {assertions:?} are not reported:\n{our_text}"
    );
    Ok(())
}
