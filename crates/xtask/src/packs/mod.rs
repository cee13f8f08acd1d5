//! Regenerates the committed packs.

mod isa;
mod sched;

use anyhow::{Result, ensure};

use crate::llvm::Llvm;
use crate::workspace;

/// A pack's file name in `crates/packs/data`, and its content.
type PackFile = (String, Vec<u8>);

pub fn run(llvm: &Llvm, check: bool) -> Result<()> {
    let folder = workspace::root().join("crates/packs/data");
    std::fs::create_dir_all(&folder)?;
    for (name, bytes) in isa::lower(llvm)?.into_iter().chain(sched::lower(llvm)?) {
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
