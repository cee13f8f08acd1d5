//! LLVM's own tests of llvm-exegesis, run by their `RUN:` lines with exegete under that name.
//! The suite `sched` has those of the analysis mode.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::waivers::{Reason, WAIVERS};
use crate::llvm::Llvm;
use crate::{process, workspace};

pub fn run(llvm: &Llvm) -> Result<()> {
    let root = llvm.source().join("llvm/test/tools/llvm-exegesis/X86");
    let tools = tempfile::tempdir()?;
    std::os::unix::fs::symlink(
        workspace::exegete_path()?,
        tools.path().join("llvm-exegesis"),
    )?;
    let path = format!(
        "{}:{}:{}",
        tools.path().display(),
        llvm.config(&["--bindir"])?.concat(),
        std::env::var("PATH")?
    );
    let mut tests = Vec::new();
    collect(&root, &mut tests)?;
    tests.sort();
    let outcomes: Vec<_> = tests.par_iter().map(|test| check(test, &path)).collect();
    let (mut passed, mut listed, mut failed) = (0, 0, 0);
    for (test, outcome) in tests.iter().zip(outcomes) {
        let name = test.strip_prefix(&root)?.display();
        *match outcome {
            Ok(None) => &mut passed,
            Ok(Some(reason)) => {
                println!("  listed: {name}: {reason}");
                &mut listed
            }
            Err(error) => {
                println!("  FAILED: {name}: {:.1500}", format!("{error:#}"));
                &mut failed
            }
        } += 1;
    }
    println!(
        "LLVM's tests: {passed} of {} pass as they are, {listed} pass once the listed difference is put in, {failed} fail",
        tests.len()
    );
    ensure!(passed > 0 && failed == 0, "{failed} of LLVM's tests fail");
    Ok(())
}

fn collect(folder: &Path, tests: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.path().is_dir() {
            collect(&entry.path(), tests)?;
        } else if !entry.file_name().to_string_lossy().starts_with("analysis-")
            && fs::read_to_string(entry.path())?.contains("RUN:")
        {
            tests.push(entry.path());
        }
    }
    Ok(())
}

/// The reason why the test passes only in its changed form, if it does.
fn check(test: &Path, path: &str) -> Result<Option<Reason>> {
    let mut text = fs::read_to_string(test)?;
    let Some(&(_, reason, changes)) = WAIVERS.iter().find(|(name, ..)| test.ends_with(name)) else {
        return execute(test, &text, path).map(|()| None);
    };
    // A test that ends in a system call only checks that one message is absent, and so cannot fail.
    if reason != Reason::SystemCall && execute(test, &text, path).is_ok() {
        ensure!(
            reason == Reason::Hardware,
            "it passes, and is listed all the same"
        );
        return Ok(None);
    }
    for (pattern, replacement) in changes {
        let pattern = regex_lite::Regex::new(pattern)?;
        ensure!(pattern.is_match(&text), "it has no `{pattern}` to change");
        text = pattern
            .replace_all(&text, regex_lite::NoExpand(replacement))
            .into_owned();
    }
    execute(test, &text, path).map(|()| Some(reason))
}

fn execute(test: &Path, text: &str, path: &str) -> Result<()> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("test.s"), text)?;
    let lines: Vec<&str> = text
        .lines()
        .filter_map(|line| Some(line.split_once("RUN:")?.1))
        .collect();
    let script = lines
        .join("\n")
        .replace("%s", "test.s")
        .replace("%t", "temporary")
        .replace("%p", "\"$1\"");
    let mut shell = Command::new("bash");
    shell
        .args(["-eo", "pipefail", "-c", &script, "test"])
        .arg(test.parent().context("a test has no folder")?);
    process::stdout(
        shell
            .env("PATH", path)
            .env("TMPDIR", folder.path())
            .current_dir(&folder),
    )
    .map(drop)
}
