//! LLVM's own tests of llvm-exegesis, run by their `RUN:` lines with exegete under that name.
//! The suite `sched` has those of the analysis mode.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::waivers::{Reason, WAIVERS};
use crate::conformance::lit::{self, Test};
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
    let mut tests = lit::tests(&root)?;
    tests.retain(|test| !test.name().starts_with("analysis-"));
    let outcomes: Vec<_> = tests.par_iter().map(|test| check(test, &path)).collect();
    let (mut passed, mut listed, mut failed) = (0, 0, 0);
    for (test, outcome) in tests.iter().zip(outcomes) {
        let name = test.path.strip_prefix(&root)?.display();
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

/// The reason why the test passes only in its changed form, if it does.
fn check(test: &Test, path: &str) -> Result<Option<Reason>> {
    let Some(&(_, reason, changes)) = WAIVERS.iter().find(|(name, ..)| test.path.ends_with(name))
    else {
        return execute(test, path).map(|()| None);
    };
    // A test that ends in a system call only checks that one message is absent, and so cannot fail.
    if reason != Reason::SystemCall && execute(test, path).is_ok() {
        ensure!(
            reason == Reason::Hardware,
            "it passes, and is listed all the same"
        );
        return Ok(None);
    }
    let mut text = test.text.clone();
    for (pattern, replacement) in changes {
        let pattern = regex_lite::Regex::new(pattern)?;
        ensure!(pattern.is_match(&text), "it has no `{pattern}` to change");
        text = pattern
            .replace_all(&text, regex_lite::NoExpand(replacement))
            .into_owned();
    }
    let changed = Test {
        path: test.path.clone(),
        text,
    };
    execute(&changed, path).map(|()| Some(reason))
}

fn execute(test: &Test, path: &str) -> Result<()> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("test.s"), &test.text)?;
    let script = test
        .script()
        .replace("%s", "test.s")
        .replace("%t", "temporary")
        .replace("%p", "\"$1\"");
    let mut shell = Command::new("bash");
    shell
        .args(["-eo", "pipefail", "-c", &script, "test"])
        .arg(test.folder());
    process::stdout(
        shell
            .env("PATH", path)
            .env("TMPDIR", folder.path())
            .current_dir(&folder),
    )
    .map(drop)
}
