//! `--dump-object-to-disk`: programs as the functions of an ELF object.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use exegete_isa::Arch;
use exegete_sandbox::Program;
use exegete_sandbox::layout::CODE_ALIGNMENT;
use object::write::{Object, StandardSection, Symbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, SymbolFlags, SymbolKind, SymbolScope};

use crate::failure::tell;
use crate::output::Output;

pub struct Dump {
    object: Object<'static>,
    out: Output,
    name: String,
}

impl Dump {
    pub fn open(path: &Path, arch: Arch) -> Result<Self> {
        let architecture = match arch {
            Arch::X86_64 => Architecture::X86_64,
            Arch::AArch64 => Architecture::Aarch64,
            Arch::RiscV32 => Architecture::Riscv32,
            Arch::RiscV64 => Architecture::Riscv64,
        };
        Ok(Self {
            object: Object::new(BinaryFormat::Elf, architecture, Endianness::Little),
            out: Output::open(Some(path))?,
            name: path.display().to_string(),
        })
    }

    pub fn add(&mut self, name: &str, program: &Program) {
        let text = self.object.section_id(StandardSection::Text);
        let value = self
            .object
            .append_section_data(text, &program.code, CODE_ALIGNMENT as u64);
        self.object.add_symbol(Symbol {
            name: name.into(),
            value,
            size: program.code.len() as u64,
            kind: SymbolKind::Text,
            scope: SymbolScope::Compilation,
            weak: false,
            section: SymbolSection::Section(text),
            flags: SymbolFlags::None,
        });
    }

    pub fn commit(mut self) -> Result<()> {
        self.out.write_all(&self.object.write()?)?;
        self.out.commit()?;
        // Scripts around llvm-exegesis take the file's name from this line.
        tell(format_args!(
            "Check generated assembly with: objdump -d {}",
            self.name
        ));
        Ok(())
    }
}
