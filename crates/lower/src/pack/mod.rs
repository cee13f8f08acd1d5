//! Records to a target's instruction pack.
//!
//! [`Description::read`] gathers what every target states in the same way. The architecture's
//! folder then refines it and adds sections of its own, and [`Description::write`] lays it out.

mod aarch64;
mod asm;
mod bitfield;
mod features;
mod flags;
mod opcodes;
mod registers;
mod riscv;
mod sets;
mod write;
mod x86;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use exegete_model::Arch;
use exegete_model::container::{ContainerWriter, Pool};
use exegete_tablegen::{Diagnostic, Options, Records, Result};

/// Reads the descriptions of `arch` in an LLVM tree: the folder that holds `llvm/`.
/// `overlay` is text that stands in for files of the tree.
pub fn load_target(
    llvm_source: &Path,
    arch: Arch,
    overlay: BTreeMap<PathBuf, String>,
) -> Result<Records> {
    let name = arch.llvm_target();
    let targets = llvm_source.join("llvm/lib/Target");
    let options = Options {
        include_dirs: vec![
            targets.join(name),
            llvm_source.join("llvm/include"),
            targets.clone(),
        ],
        overlay,
        ..Options::default()
    };
    exegete_tablegen::load(targets.join(name).join(format!("{name}.td")), &options)
}

/// The version that an LLVM tree states, such as `22.1.8`.
pub fn tree_version(llvm_source: &Path) -> Option<String> {
    let text = std::fs::read_to_string(llvm_source.join("cmake/Modules/LLVMVersion.cmake")).ok()?;
    let part = |name| {
        Some(
            text.split_once(&format!("set(LLVM_VERSION_{name} "))?
                .1
                .split_once(')')?
                .0,
        )
    };
    Some([part("MAJOR")?, part("MINOR")?, part("PATCH")?].join("."))
}

/// The instruction pack of `arch`, which names `llvm_version` as its source.
pub fn lower_pack(arch: Arch, records: &Records, llvm_version: &str) -> Result<Vec<u8>> {
    let mut description = Description::read(records)?;
    let mut output = Output::default();
    match arch {
        Arch::X86_64 => x86::lower(&mut description, &mut output)?,
        Arch::AArch64 => aarch64::lower(records, &mut description, &mut output)?,
        Arch::RiscV32 | Arch::RiscV64 => riscv::lower(records, &mut description, &mut output)?,
    }
    description
        .write(arch, llvm_version, output)
        .map_err(too_large)
}

/// A target's facts, before they are laid out.
struct Description<'a> {
    registers: registers::Registers<'a>,
    features: features::Features<'a>,
    /// By opcode number.
    opcodes: Vec<opcodes::Opcode<'a>>,
}

impl<'a> Description<'a> {
    fn read(records: &'a Records) -> Result<Self> {
        let registers = registers::Registers::read(records)?;
        let opcodes = opcodes::read(records, &registers)?;
        Ok(Self {
            registers,
            features: features::Features::read(records)?,
            opcodes,
        })
    }
}

/// The pack under construction.
#[derive(Default)]
struct Output {
    sections: ContainerWriter,
    strings: Pool<u8>,
}

fn too_large(error: exegete_model::PackError) -> Diagnostic {
    Diagnostic::error(error.to_string())
}
