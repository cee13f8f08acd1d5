//! Compares the samples that exegete reads in a recording with those that `perf script` prints.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use exegete_profile::perf::{Chunk, Recording};

use super::workloads::Program;
use crate::{process, workspace};

/// A line for each sample, as `perf script` words it, and the number of branches.
fn read(path: &Path) -> Result<(Vec<String>, usize)> {
    let (recording, mut metadata) = Recording::open(path)?;
    let (mut records, mut chunk) = (recording.records()?, Chunk::default());
    let (mut lines, mut branches) = (Vec::new(), 0);
    while records.next(&mut chunk)? {
        for record in chunk.records() {
            metadata.absorb(record)?;
            if let Some(sample) = metadata.sample(record)? {
                let stack = sample.branches().map(|entry| {
                    format!(
                        " {:#x}/{:#x}/{}",
                        entry.from, entry.to, entry.is_mispredicted
                    )
                });
                lines.push(format!(
                    "{} {}: {:x}{}",
                    sample.pid as i32,
                    metadata.events[sample.event].name,
                    sample.ip,
                    String::from_iter(stack)
                ));
                branches += sample.branches().len();
            }
        }
    }
    ensure!(
        records.cut().is_none() && !lines.is_empty(),
        "{} is read only in part",
        path.display()
    );
    Ok((lines, branches))
}

fn check(path: &Path) -> Result<()> {
    let (mut ours, branches) = read(path)?;
    let name = path.file_name().unwrap_or_default().display().to_string();
    let fields = if branches > 0 {
        "pid,event,ip,brstack"
    } else {
        "pid,event,ip"
    };
    let mut perf = Command::new("perf");
    perf.args([
        "script",
        "-f",
        "--no-itrace",
        "--hide-call-graph",
        "-F",
        fields,
        "-i",
    ])
    .arg(path);
    let Ok(text) = process::text(&mut perf) else {
        println!(
            "{name:<44} {} samples and {branches} branches read; perf script cannot",
            ours.len()
        );
        return Ok(());
    };
    let word = |word: &str| match word.split('/').collect::<Vec<_>>()[..] {
        [from, to, prediction, ..] if from.starts_with("0x") => {
            format!("{from}/{to}/{}", prediction.starts_with('M'))
        }
        _ => word.to_owned(),
    };
    let mut theirs = Vec::from_iter(
        text.lines()
            .map(|line| Vec::from_iter(line.split_whitespace().map(word)).join(" ")),
    );
    ours.sort_unstable();
    theirs.sort_unstable();
    let first = ours
        .iter()
        .zip(&theirs)
        .find(|(ours, theirs)| ours != theirs);
    ensure!(
        ours == theirs,
        "{name}: {} samples against perf's {}; {first:?}",
        ours.len(),
        theirs.len()
    );
    println!(
        "{name:<44} {} samples and {branches} branches equal perf script's",
        ours.len()
    );
    Ok(())
}

/// Those of this machine's perf, and those in the folder that `PERF_RECORDINGS` names.
pub fn check_all(program: &Program) -> Result<()> {
    for (kind, flags) in [
        ("call-graph", &["-g"][..]),
        ("compressed", &["-z"]),
        ("threads", &["--threads"]),
        ("compressed-threads", &["--threads", "-z"]),
    ] {
        check(&program.short_recording(kind, flags)?)?;
    }
    check(&program.two_events()?)?;
    let folder = std::env::var_os("PERF_RECORDINGS").map(PathBuf::from);
    let beside = Some(workspace::root().join("../shared/profiles/recordings"))
        .filter(|folder| folder.is_dir());
    let Some(folder) = folder.or(beside) else {
        println!(
            "no recordings from other machines are checked: set PERF_RECORDINGS to a folder of them"
        );
        return Ok(());
    };
    let mut paths = folder
        .read_dir()?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    paths.sort();
    paths.iter().try_for_each(|path| check(path))
}
