//! LLVM's targets that use the common decoder generator, and how LLVM's build treats each.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use exegete_lower::encodings;
use exegete_tablegen::Records;

use crate::llvm::Llvm;

/// A triple, a CPU and features.
pub type Processor = [&'static str; 3];

pub struct Target {
    /// Its folder in `llvm/lib/Target`.
    pub name: &'static str,
    /// Empty if Debian builds no library for it.
    pub processors: &'static [Processor],
}

const fn target(name: &'static str, processors: &'static [Processor]) -> Target {
    Target { name, processors }
}

/// The slowest come first, so that two cores finish together.
#[rustfmt::skip]
pub const TARGETS: &[Target] = &[
    target("AMDGPU", &[
        ["amdgcn", "tonga", ""], ["amdgcn", "gfx900", ""], ["amdgcn", "gfx90a", ""], ["amdgcn", "gfx950", ""],
        ["amdgcn", "gfx1030", ""], ["amdgcn", "gfx1100", "+wavefrontsize64"], ["amdgcn", "gfx1200", "+real-true16"],
        ["amdgcn", "gfx1250", ""],
    ]),
    target("RISCV", &[
        ["riscv64", "", "+rva23u64,+zfh,+zk,+zvkng,+zvksc,+q"], ["riscv32", "", "+m,+a,+c,+zdinx,+zcmp,+zcmt,+zilsd"],
        ["riscv32", "", "+c,+d,+experimental-xqci"], ["riscv32", "", "half"], ["riscv64", "", "all"],
    ]),
    target("AArch64", &[["aarch64", "", ""], ["aarch64", "", "half"], ["aarch64", "", "all"]]),
    target("ARM", &[
        ["armv7", "cortex-a15", ""], ["armv8.6a", "", "+crypto,+fullfp16"], ["armv5te", "", ""],
        ["thumbv7", "cortex-a15", ""], ["thumbv8.1m.main", "", "+mve.fp,+cdecp0,+pacbti"], ["thumbv8", "", "all"],
    ]),
    target("Hexagon", &[["hexagon", "hexagonv5", ""], ["hexagon", "hexagonv68", "+hvxv68"], ["hexagon", "hexagonv79", "all"]]),
    target("Mips", &[
        ["mips", "mips32r2", "+dspr2,+msa"], ["mipsel", "mips32r6", ""], ["mips64", "octeon+", ""], ["mips64el", "mips64r6", ""],
        ["mips", "mips32r3", "+micromips,+dspr2"], ["mipsel", "mips32r6", "+micromips"], ["mips", "mips2", ""],
    ]),
    target("PowerPC", &[["powerpc64", "future", ""], ["powerpc64le", "pwr8", ""], ["powerpc", "e500", ""], ["powerpc64", "", "all"]]),
    target("SystemZ", &[["s390x", "z10", ""], ["s390x", "z13", "half"], ["s390x", "z17", ""]]),
    target("VE", &[["ve", "", ""], ["ve", "", "-vpu"]]),
    target("LoongArch", &[["loongarch32", "", ""], ["loongarch64", "", ""], ["loongarch64", "", "all"]]),
    target("M68k", &[["m68k", "M68000", ""], ["m68k", "M68020", "+isa-68881"], ["m68k", "M68060", "all"]]),
    target("Sparc", &[["sparc", "", ""], ["sparcel", "", "half"], ["sparcv9", "", "all"]]),
    target("AVR", &[["avr", "avr2", ""], ["avr", "attiny10", ""], ["avr", "atxmega128a1u", ""]]),
    target("BPF", &[["bpfel", "v1", ""], ["bpfeb", "v4", ""], ["bpfel", "v4", "+alu32"]]),
    target("Lanai", &[["lanai", "generic", ""], ["lanai", "v11", ""]]),
    target("MSP430", &[["msp430", "", ""], ["msp430", "", "all"]]),
    target("XCore", &[["xcore", "", ""], ["xcore", "xs1b-generic", ""]]),
    target("Xtensa", &[["xtensa", "", ""], ["xtensa", "", "half"], ["xtensa", "", "all"]]),
    target("CSKY", &[]),
    target("ARC", &[]),
];

impl Target {
    pub fn named(name: &str) -> Result<&'static Self> {
        let found = TARGETS.iter().find(|target| target.name == name);
        found.with_context(|| format!("there is no target {name}"))
    }

    /// What its files' names start with.
    pub fn prefix(&self) -> &'static str {
        if self.name == "PowerPC" {
            "PPC"
        } else {
            self.name
        }
    }

    pub fn folder(&self, llvm: &Llvm) -> PathBuf {
        llvm.source().join("llvm/lib/Target").join(self.name)
    }

    pub fn tables_file(&self) -> String {
        format!("{}GenDisassemblerTables.inc", self.prefix())
    }

    /// The flags with which LLVM's build generates `file`.
    pub fn flags(&self, llvm: &Llvm, file: &str) -> Result<Vec<String>> {
        let rules = fs::read_to_string(self.folder(llvm).join("CMakeLists.txt"))?;
        let rule = rules.split_once(&format!("tablegen(LLVM {file}"));
        let flags = rule.and_then(|(_, rest)| rest.split_once(')'));
        let (flags, _) = flags.with_context(|| format!("{} has no rule for {file}", self.name))?;
        Ok(flags.split_whitespace().map(str::to_owned).collect())
    }

    /// Adds its description and include folders to a TableGen command.
    pub fn describe<'a>(&self, llvm: &Llvm, tblgen: &'a mut Command) -> &'a mut Command {
        for folder in self.include_dirs(llvm) {
            tblgen.arg("-I").arg(folder);
        }
        tblgen.arg(self.description(llvm))
    }

    /// Makes a TableGen command print `file`, as LLVM's build does.
    pub fn generating(&self, llvm: &Llvm, mut tblgen: Command, file: &str) -> Result<Command> {
        self.describe(llvm, &mut tblgen)
            .args(self.flags(llvm, file)?);
        Ok(tblgen)
    }

    /// The disassembler tables that a TableGen command generates.
    pub fn tables(&self, llvm: &Llvm, tblgen: Command) -> Result<Vec<u8>> {
        crate::process::stdout(&mut self.generating(llvm, tblgen, &self.tables_file())?)
    }

    pub fn records(&self, llvm: &Llvm) -> Result<Records> {
        let options = exegete_tablegen::Options {
            include_dirs: self.include_dirs(llvm).into(),
            ..Default::default()
        };
        Ok(exegete_tablegen::load(self.description(llvm), &options)?)
    }

    /// The library's equivalent of the flags of its tables.
    pub fn lowering(&self, llvm: &Llvm) -> Result<encodings::Options> {
        let flags = self.flags(llvm, &self.tables_file())?;
        let has = |name| flags.iter().any(|flag| flag.ends_with(name));
        Ok(encodings::Options {
            ignore_non_decodable_operands: has("-ignore-non-decodable-operands"),
            ignore_fully_defined_operands: has("-ignore-fully-defined-operands"),
            ..Default::default()
        })
    }

    fn description(&self, llvm: &Llvm) -> PathBuf {
        self.folder(llvm).join(format!("{}.td", self.prefix()))
    }

    fn include_dirs(&self, llvm: &Llvm) -> [PathBuf; 2] {
        [llvm.source().join("llvm/include"), self.folder(llvm)]
    }
}

/// `exegete tblgen`.
pub fn our_tblgen() -> Result<Command> {
    let mut command = crate::workspace::exegete()?;
    command.arg("tblgen");
    Ok(command)
}
