//! `exegete-isa` beside the fastest decoders, and `exegete disasm` beside llvm-objdump.

mod bitfield;
mod command;
mod race;
mod x86;

use anyhow::Result;

use crate::llvm::Llvm;

pub fn run(llvm: &Llvm) -> Result<()> {
    x86::run(llvm)?;
    bitfield::run()?;
    command::run(llvm)
}
