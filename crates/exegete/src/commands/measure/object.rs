//! `--dump-object-to-disk`: programs as the functions of an ELF object, with the memory that they
//! start from.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use exegete_isa::Arch;
use exegete_measure::Planner;
use exegete_sandbox::Program;
use exegete_sandbox::layout::{CODE_ALIGNMENT, DATA};
use object::write::{Object, SectionId, StandardSection, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf,
};

use crate::failure::tell;
use crate::output::Output;

/// docs/formats.md has its layout.
const MEMORY: &str = ".exegete.memory";

pub struct Dump {
    object: Object<'static>,
    memory: SectionId,
    out: Output,
    name: String,
}

impl Dump {
    pub fn open(path: &Path, planner: &Planner) -> Result<Self> {
        let architecture = match planner.isa().arch() {
            Arch::X86_64 => Architecture::X86_64,
            Arch::AArch64 => Architecture::Aarch64,
            Arch::RiscV32 => Architecture::Riscv32,
            Arch::RiscV64 => Architecture::Riscv64,
        };
        let mut object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
        if architecture == Architecture::Riscv64 {
            let kind = SectionKind::Elf(elf::SHT_RISCV_ATTRIBUTES);
            let section = object.add_section(Vec::new(), ".riscv.attributes".into(), kind);
            object.set_section_data(section, riscv_attributes(&riscv_isa(planner)), 1);
        }
        let mut dump = Self {
            memory: object.add_section(Vec::new(), MEMORY.into(), SectionKind::Other),
            object,
            out: Output::open(Some(path))?,
            name: path.display().to_string(),
        };
        dump.describe(&[DATA.start, DATA.end - DATA.start], &[]);
        Ok(dump)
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
        self.describe(&[program.memory.len() as u64], &[]);
        for fill in &program.memory {
            let period = fill.pattern.len() as u64;
            self.describe(&[fill.address, fill.length.into(), period], &fill.pattern);
        }
    }

    fn describe(&mut self, words: &[u64], bytes: &[u8]) {
        let words = words.iter().flat_map(|word| word.to_le_bytes());
        let record: Vec<u8> = words.chain(bytes.iter().copied()).collect();
        self.object.append_section_data(self.memory, &record, 8);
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

/// A string such as `rv64i2p1_m2p0_v1p0`. Disassemblers decode only the extensions that it names.
fn riscv_isa(planner: &Planner) -> String {
    const LETTERS: &str = "imafdqcbvh";
    let features = planner.features();
    let names = features.iter().map(|id| planner.isa().feature(id).name());
    let mut extensions: Vec<&str> = names
        .map(|name| name.trim_start_matches("experimental-"))
        .filter(|name| LETTERS.contains(name) || name.starts_with(['z', 'x']))
        .filter(|name| !name.contains('-'))
        .collect();
    extensions.sort_by_key(|name| (LETTERS.find(name).is_none(), LETTERS.find(name)));
    let versioned = |name: &str| match name {
        "i" | "a" => format!("{name}2p1"),
        "f" | "d" | "q" => format!("{name}2p2"),
        "m" | "c" | "zicsr" | "zifencei" | "zicntr" | "zihpm" | "zihintpause" => {
            format!("{name}2p0")
        }
        _ => format!("{name}1p0"),
    };
    let extensions: Vec<String> = extensions.into_iter().map(versioned).collect();
    format!("rv64{}", extensions.join("_"))
}

/// One vendor's subsection, with one attribute of the whole file. Each length counts itself.
fn riscv_attributes(isa: &str) -> Vec<u8> {
    const ARCH: u8 = 5;
    let sized = |tag: &[u8], content: &[u8]| {
        let length = (tag.len() + 4 + content.len()) as u32;
        [tag, &length.to_le_bytes(), content].concat()
    };
    let attribute = [&[ARCH], isa.as_bytes(), b"\0"].concat();
    let file = sized(&[elf::Tag_File], &attribute);
    [&b"A"[..], &sized(&[], &[b"riscv\0", &file[..]].concat())].concat()
}
