//! `exegete-isa` beside the fastest decoders, and `exegete disasm` beside llvm-objdump.

mod bitfield;
mod race;
mod x86;

use anyhow::Result;

use crate::conformance::isa::corpus;
use crate::llvm::Llvm;
use crate::{process, workspace};

pub fn run(llvm: &Llvm) -> Result<()> {
    x86::run(llvm)?;
    bitfield::run()?;
    let file = corpus::lib_llvm(llvm)?;
    let ours = process::cost(workspace::exegete()?.arg("disasm").arg(&file), 3)?;
    let peer = process::cost(llvm.tool("llvm-objdump").arg("-d").arg(&file), 1)?;
    super::report_cost("disasm libLLVM, llvm-objdump -d", ours, peer, 10.0);
    Ok(())
}
