//! Regenerates the committed packs.

mod counters;
mod isa;
mod sched;

use std::io::Write;

use anyhow::{Context, Result, ensure};
use exegete_isa::{Arch, Isa};

use crate::llvm::Llvm;
use crate::workspace;

/// A pack's file name in `crates/packs/data`, and its content.
type PackFile = (String, Vec<u8>);

pub fn dump(arch: &str) -> Result<()> {
    let arch = Arch::from_name(arch).with_context(|| format!("{arch} has no pack"))?;
    let text = Isa::builtin(arch).pack().to_string();
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

pub fn run(llvm: &Llvm, check: bool) -> Result<()> {
    let folder = workspace::root().join("crates/packs/data");
    std::fs::create_dir_all(&folder)?;
    for (name, bytes) in isa::lower(llvm)?
        .into_iter()
        .chain(sched::lower(llvm)?)
        .chain([counters::lower(llvm)?])
    {
        let path = folder.join(&name);
        let is_current = std::fs::read(&path).is_ok_and(|committed| committed == bytes);
        ensure!(
            is_current || !check,
            "{name} is out of date: run `cargo xtask packs`"
        );
        if !is_current {
            std::fs::write(&path, &bytes)?;
        }
        println!(
            "{name}: {} bytes, {}",
            bytes.len(),
            if is_current { "current" } else { "written" }
        );
    }
    Ok(())
}
