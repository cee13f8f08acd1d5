//! Inputs of any size, made from real ones.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::conformance::profile::workloads::Program;
use crate::conformance::profile::{emulate, recording};

/// A fleet's profiles: each has its own four fifths of the lines of `profile`, in one order or in its own.
pub fn fleet(profile: &Path, count: usize, is_shuffled: bool) -> Result<Vec<PathBuf>> {
    let (text, mut random) = (fs::read_to_string(profile)?, fastrand::Rng::with_seed(3));
    let slice = |index| {
        let mut lines = Vec::from_iter(text.split_inclusive('\n').filter(|_| random.u8(..5) > 0));
        if is_shuffled {
            random.shuffle(&mut lines);
        }
        let path = profile.with_added_extension(format!("{index}"));
        fs::write(&path, lines.concat())?;
        Ok(path)
    };
    (0..count).map(slice).collect()
}

/// The fdata of a program that has each function of `text` ten times.
pub fn tenfold_fdata(text: &str) -> String {
    let copy = |copy| {
        text.lines().map(move |line| {
            let mut words = Vec::from_iter(line.split(' ').map(str::to_owned));
            for name in [1, 4] {
                words[name] += &format!(".{copy}");
            }
            words.join(" ") + "\n"
        })
    };
    (0..10).flat_map(copy).collect()
}

/// A line of pre-aggregated text for each run in the stacks of `program`, which has a fixed address.
pub fn traces(program: &Program) -> Result<String> {
    let (_, stacks) = emulate::read_back(program, recording::BRANCHES)?;
    let runs = stacks.iter().flat_map(|stack| stack.array_windows());
    Ok(runs
        .map(|[(from, to, _), (end, ..)]| format!("T {from:x} {to:x} {end:x} 1\n"))
        .collect())
}

/// Writes the stacks of `program` again and again, until there are `size` bytes.
pub fn repeat(program: &Program, destination: &Path, size: usize) -> Result<()> {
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
