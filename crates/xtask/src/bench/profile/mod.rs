//! Conversion against `perf2bolt -strict=0`, and merging against merge-fdata.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{report, report_cost};
use crate::conformance::profile::workloads::Program;
use crate::conformance::profile::{Trace, emulate, recording};
use crate::llvm::Llvm;
use crate::{process, workspace};

pub fn run(llvm: &Llvm) -> Result<()> {
    let scratch = tempfile::tempdir_in(workspace::cache("profile")?)?;
    let output = scratch.path().join("out");
    let race =
        |case: &str, program: &Program, input: &Path, flags: &[&str], target| -> Result<f64> {
            let cost = |tool: &mut Command, runs| {
                process::cost(
                    tool.arg(&program.path)
                        .arg("-p")
                        .arg(input)
                        .arg("-o")
                        .arg(&output),
                    runs,
                )
            };
            let peer = cost(llvm.tool("perf2bolt").arg("-strict=0").args(flags), 1)?;
            let ours = cost(workspace::exegete()?.arg("perf2bolt").args(flags), 5)?;
            report(case, "s", ours.seconds, peer.seconds, target);
            report(
                "  peak memory",
                "MB",
                ours.peak_megabytes,
                peer.peak_megabytes,
                10.0,
            );
            Ok(ours.peak_megabytes)
        };
    let (driver, python) = (Program::llvm_driver(llvm)?, Program::python(false)?);
    race(
        "LLVM driver, basic samples",
        &driver,
        &driver.timer_samples(160)?,
        &["-ba"],
        50.0,
    )?;
    race(
        "CPython, basic samples",
        &python,
        &python.timer_samples(60)?,
        &["-ba"],
        10.0,
    )?;

    let (stacks, large) = (
        python.emulated(Trace::Stacks)?,
        scratch.path().join("large.data"),
    );
    let few = race("CPython, branch stacks", &python, &stacks, &[], 10.0)?;
    let parts = slices(&output, scratch.path())?;
    race(
        "CPython, branch stacks to YAML",
        &python,
        &stacks,
        &["-profile-format=yaml"],
        10.0,
    )?;
    let yaml = scratch.path().join("profile.yaml");
    fs::rename(&output, &yaml)?;
    repeat(&python, &large, 1_000_000_000)?;
    let many = race("CPython, 1 GB of branch stacks", &python, &large, &[], 25.0)?;
    println!(
        "  memory is {few:.0} MB for {} MB of stacks, and {many:.0} MB for 1 GB",
        fs::metadata(&stacks)?.len() >> 20
    );

    for (case, files) in [
        ("merge 400 fdata files", parts),
        ("merge 10 YAML files", vec![yaml; 10]),
    ] {
        let cost = |tool: &mut Command| process::cost(tool.args(&files).arg("-o").arg(&output), 3);
        report_cost(
            case,
            cost(workspace::exegete()?.arg("merge-fdata"))?,
            cost(&mut llvm.tool("merge-fdata"))?,
            1.0,
        );
    }
    Ok(())
}

/// A fleet's profiles: each has its own four fifths of the lines of `profile`.
fn slices(profile: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    let (text, mut random) = (fs::read_to_string(profile)?, fastrand::Rng::with_seed(3));
    let slice = |index| {
        let path = folder.join(format!("{index}.fdata"));
        fs::write(
            &path,
            String::from_iter(text.split_inclusive('\n').filter(|_| random.u8(..5) > 0)),
        )?;
        Ok(path)
    };
    (0..400).map(slice).collect()
}

/// Writes the stacks of `program` again and again, until there are `size` bytes.
fn repeat(program: &Program, destination: &Path, size: usize) -> Result<()> {
    let (mut copy, stacks) = emulate::read_back(program, recording::BRANCHES)?;
    let mut out = BufWriter::new(File::create(destination)?);
    out.write_all(&copy.frame(0).0)?;
    let mut written = 0;
    for round in stacks.chunks(1000).cycle() {
        round.iter().for_each(|stack| _ = copy.stack(stack));
        written += copy.end_round().records.len();
        out.write_all(&std::mem::take(&mut copy.records))?;
        if written >= size {
            break;
        }
    }
    let (before, after) = copy.frame(written as u64);
    out.write_all(&after)?;
    Ok(std::os::unix::fs::FileExt::write_all_at(
        &out.into_inner()?,
        &before,
        0,
    )?)
}
