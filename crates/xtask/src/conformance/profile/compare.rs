//! Converts one input with exegete and with perf2bolt, and compares the results.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use exegete_fdata::yaml;

use super::workloads::cached;
use crate::llvm::Llvm;
use crate::{process, workspace};

pub struct Case<'a> {
    pub name: String,
    pub binary: &'a Path,
    pub input: &'a Path,
    /// What perf2bolt must be told. exegete gets none of them, and has to detect the input.
    pub flags: &'a [&'a str],
    pub has_hashes: bool,
}

/// The files that a conversion wrote.
pub struct Converted {
    pub fdata: PathBuf,
    pub yaml: PathBuf,
}

impl Converted {
    fn in_folder(folder: &Path) -> Self {
        Self {
            fdata: folder.join("fdata"),
            yaml: folder.join("yaml"),
        }
    }
}

impl Case<'_> {
    pub fn reference(&self, llvm: &Llvm) -> Result<Converted> {
        let folder = cached(
            &format!("{}.perf2bolt", self.name.replace([' ', ','], "-")),
            |folder| {
                fs::create_dir(folder)?;
                self.convert(
                    llvm.tool("perf2bolt").arg("-strict=0").args(self.flags),
                    folder,
                )
                .map(drop)
            },
        )?;
        Ok(Converted::in_folder(&folder))
    }

    fn convert(&self, tool: &mut std::process::Command, folder: &Path) -> Result<Converted> {
        let files = Converted::in_folder(folder);
        tool.arg(self.binary)
            .arg("-p")
            .arg(self.input)
            .arg("-o")
            .arg(&files.fdata);
        if self.has_hashes {
            tool.arg("-w").arg(&files.yaml);
        }
        process::stdout(tool).map(|_| files)
    }

    /// Leaves exegete's files in `folder`.
    pub fn check(&self, llvm: &Llvm, folder: &Path) -> Result<Converted> {
        let theirs = self.reference(llvm)?;
        let ours = self.convert(workspace::exegete()?.arg("perf2bolt"), folder)?;
        let lines = same_lines(&ours.fdata, &theirs.fdata);
        let hashes = if self.has_hashes {
            same_graphs(&ours.yaml, &theirs.yaml)
        } else {
            Ok(String::new())
        };
        let [lines, hashes] =
            [lines, hashes].map(|result| result.map_err(|error| format!("\n{error}")));
        println!(
            "{:<44} {}{}",
            self.name,
            lines.as_ref().unwrap_or_else(|error| error),
            hashes.as_ref().unwrap_or_else(|error| error)
        );
        ensure!(
            lines.is_ok() && hashes.is_ok(),
            "{} differs from perf2bolt",
            self.name
        );
        Ok(ours)
    }
}

pub fn same_lines(ours: &Path, theirs: &Path) -> Result<String> {
    let texts = [fs::read_to_string(ours)?, fs::read_to_string(theirs)?];
    let [ours, theirs] = texts
        .each_ref()
        .map(|text| BTreeSet::from_iter(text.lines()));
    let only = |a: &BTreeSet<&str>, b| Vec::from_iter(a.difference(b).take(8).copied()).join("\n");
    let differing = ours.symmetric_difference(&theirs).count();
    ensure!(
        differing == 0,
        "{differing} lines differ; only ours:\n{}\nonly theirs:\n{}",
        only(&ours, &theirs),
        only(&theirs, &ours)
    );
    ensure!(
        ours.len() > 1 && texts[0].len() == texts[1].len(),
        "lines are missing or repeated"
    );
    Ok(format!("{} lines equal", ours.len()))
}

/// What both tools must agree on. perf2bolt leaves out counts that llvm-bolt's own reader of fdata
/// has (entries at landing pads, jumps to block 0), so those are not among it.
fn facts(function: &yaml::Function) -> BTreeMap<String, String> {
    let mut facts = BTreeMap::from([(
        "function".into(),
        format!(
            "fid {}, hash {:x}, {} blocks, exec {}",
            function.id, function.hash, function.block_count, function.entries
        ),
    )]);
    for block in &function.blocks {
        let edges = block
            .successors
            .iter()
            .filter(|edge| edge.index != 0 && edge.counts.taken > 0);
        let edges = Vec::from_iter(
            edges.map(|edge| (edge.index, edge.counts.taken, edge.counts.mispredicted)),
        );
        let calls = Vec::from_iter(
            block
                .calls
                .iter()
                .map(|call| (call.offset, call.callee, call.counts.taken)),
        );
        let calls = calls.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).map(|site| {
            (
                site[0].0,
                site[0].1,
                site.iter().map(|call| call.2).sum::<u64>(),
            )
        });
        let text = format!(
            "hash {:016x}, {} instructions, edges {edges:?}, calls {:?}",
            block.hash,
            block.instructions,
            Vec::from_iter(calls)
        );
        facts.insert(format!("block {}", block.index), text);
    }
    facts
}

fn same_graphs(ours: &Path, theirs: &Path) -> Result<String> {
    let read = |path| -> Result<BTreeMap<String, yaml::Function>> {
        let profile = yaml::Profile::read(&fs::read(path)?)?.normalized()?;
        Ok(profile
            .functions
            .into_iter()
            .map(|function| (function.name.clone(), function))
            .collect())
    };
    let (ours, theirs) = (read(ours)?, read(theirs)?);
    let mut differences = Vec::from_iter(
        ours.keys()
            .filter(|name| !theirs.contains_key(*name))
            .map(|name| format!("{name} is only ours")),
    );
    for (name, function) in &theirs {
        let own = ours.get(name).map(facts).unwrap_or_default();
        let first = facts(function)
            .into_iter()
            .rev()
            .find(|(key, fact)| own.get(key) != Some(fact));
        differences.extend(first.map(|(key, fact)| {
            format!(
                "{name}, {key}:\n  ours   {:.200}\n  theirs {fact:.200}",
                own.get(&key).map_or("none", |fact| fact)
            )
        }));
    }
    let shown = differences[..differences.len().min(8)].join("\n");
    ensure!(
        differences.is_empty(),
        "{} of {} functions differ:\n{shown}",
        differences.len(),
        theirs.len()
    );
    let blocks: usize = theirs.values().map(|function| function.blocks.len()).sum();
    ensure!(blocks > 0, "there are no blocks");
    Ok(format!(
        "; hashes and counts of {} functions and {blocks} blocks equal",
        theirs.len()
    ))
}
