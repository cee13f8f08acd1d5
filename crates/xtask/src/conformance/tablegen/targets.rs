//! The dumps of every target must be llvm-tblgen's, byte for byte.

use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use crate::conformance::decoders::targets::our_tblgen;
use crate::llvm::Llvm;

/// LLVM needs gigabytes for the JSON of these, and most of the time, so only `--full` asks for it.
const LARGE: [&str; 6] = ["AArch64", "AMDGPU", "Hexagon", "NVPTX", "RISCV", "X86"];

/// A file that LLVM's build runs TableGen on.
pub struct Description {
    pub name: String,
    /// The file and its include folders.
    pub arguments: Vec<OsString>,
}

/// Each target's descriptions, as its `CMakeLists.txt` names them.
pub fn descriptions(llvm: &Llvm) -> Result<Vec<Description>> {
    let (root, include) = (
        llvm.source().join("llvm/lib/Target"),
        llvm.source().join("llvm/include"),
    );
    let mut folders: Vec<PathBuf> = fs::read_dir(&root)?
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
        .collect();
    folders.sort();
    let mut descriptions = Vec::new();
    for folder in folders {
        let rules = fs::read_to_string(folder.join("CMakeLists.txt"))?;
        let names = rules
            .split("set(LLVM_TARGET_DEFINITIONS ")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(".td)")?.0));
        let before = descriptions.len();
        for name in names {
            let mut arguments = vec![folder.join(format!("{name}.td")).into()];
            arguments.extend(
                [&folder, &include, &root]
                    .into_iter()
                    .flat_map(|dir| ["-I".into(), dir.into()]),
            );
            descriptions.push(Description {
                name: name.to_owned(),
                arguments,
            });
        }
        ensure!(
            descriptions.len() > before,
            "{} names no description",
            folder.display()
        );
    }
    Ok(descriptions)
}

pub fn run(llvm: &Llvm, full: bool) -> Result<()> {
    let descriptions = descriptions(llvm)?;
    let mut failures = 0;
    for back_end in ["--print-records", "--dump-json"] {
        let is_large = |description: &Description| {
            back_end == "--dump-json"
                && LARGE
                    .iter()
                    .any(|large| description.name.starts_with(large))
        };
        let check = |description: &Description| {
            let mut commands = [our_tblgen()?, llvm.tool("llvm-tblgen")];
            for command in &mut commands {
                command.args(&description.arguments).arg(back_end);
            }
            compare(commands).with_context(|| format!("{} {back_end}", description.name))
        };
        let (large, small): (Vec<_>, Vec<_>) = descriptions
            .iter()
            .partition(|description| is_large(description));
        let mut results: Vec<_> = small.into_par_iter().map(check).collect();
        // One at a time, for their memory.
        results.extend(large.into_iter().filter(|_| full).map(check));
        results
            .iter()
            .filter_map(|result| result.as_ref().err())
            .for_each(|error| println!("{error:#}"));
        let sizes: Vec<_> = results.iter().flatten().collect();
        failures += results.len() - sizes.len();
        println!(
            "{back_end}: {} of {} descriptions are identical to llvm-tblgen's ({} MB); {} left to --full",
            sizes.len(),
            results.len(),
            sizes.into_iter().sum::<usize>() / 1_000_000,
            descriptions.len() - results.len()
        );
    }
    ensure!(failures == 0, "{failures} dumps differ");
    Ok(())
}

/// Runs two commands that must succeed with the same output, and returns its size.
fn compare(commands: [Command; 2]) -> Result<usize> {
    let [ours, theirs] = commands.map(|mut command| command.stdout(Stdio::piped()).spawn());
    let mut children = [ours?, theirs?];
    let [ours, theirs] = children
        .each_mut()
        .map(|child| child.stdout.take().context("no pipe"));
    // Dropping the pipes ends both programs if they differ.
    let size = compare_streams(ours?, theirs?);
    let [ours, theirs] = children.map(|mut child| child.wait());
    let (size, ours, theirs) = (size?, ours?, theirs?);
    ensure!(
        ours.success() && theirs.success(),
        "exegete ended with {ours}, and LLVM with {theirs}"
    );
    Ok(size)
}

fn compare_streams(ours: impl Read, theirs: impl Read) -> Result<usize> {
    let (mut ours, mut theirs) = (
        BufReader::with_capacity(1 << 16, ours),
        BufReader::with_capacity(1 << 16, theirs),
    );
    let mut size = 0;
    loop {
        let (a, b) = (ours.fill_buf()?, theirs.fill_buf()?);
        let shared = a.len().min(b.len());
        if a.is_empty() && b.is_empty() {
            return Ok(size);
        }
        if shared == 0 || a[..shared] != b[..shared] {
            let at = std::iter::zip(a, b).take_while(|(a, b)| a == b).count();
            let around = |text: &[u8]| {
                String::from_utf8_lossy(&text[at.saturating_sub(80)..text.len().min(at + 80)])
                    .into_owned()
            };
            bail!(
                "byte {} differs\n  exegete: {:?}\n  LLVM:    {:?}",
                size + at,
                around(a),
                around(b)
            );
        }
        ours.consume(shared);
        theirs.consume(shared);
        size += shared;
    }
}
