//! The architectures that have packs.

use std::fmt;

/// An instruction set, in one mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    /// x86 in 64-bit mode.
    X86_64,
    /// The 64-bit Arm architecture.
    AArch64,
    /// RISC-V with 32-bit registers.
    RiscV32,
    /// RISC-V with 64-bit registers.
    RiscV64,
}

impl Arch {
    /// Every architecture.
    pub const ALL: &[Self] = &[Self::X86_64, Self::AArch64, Self::RiscV32, Self::RiscV64];

    /// Its names, the one in target triples first.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::X86_64 => &["x86_64", "x86-64", "amd64", "x64"],
            Self::AArch64 => &["aarch64", "arm64"],
            Self::RiscV32 => &["riscv32", "rv32"],
            Self::RiscV64 => &["riscv64", "rv64"],
        }
    }

    /// The folder under `llvm/lib/Target` that describes it.
    pub fn llvm_target(self) -> &'static str {
        match self {
            Self::X86_64 => "X86",
            Self::AArch64 => "AArch64",
            Self::RiscV32 | Self::RiscV64 => "RISCV",
        }
    }

    /// The name of its pack, which both widths of RISC-V share.
    pub fn pack_name(self) -> &'static str {
        match self {
            Self::RiscV32 | Self::RiscV64 => "riscv",
            _ => self.name(),
        }
    }

    /// The `e_machine` of its ELF files.
    pub fn elf_machine(self) -> u16 {
        match self {
            Self::X86_64 => 62,
            Self::AArch64 => 183,
            Self::RiscV32 | Self::RiscV64 => 243,
        }
    }

    /// Its name in target triples.
    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    /// The architecture with this name, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        let named = |arch: &Self| arch.names().iter().any(|n| n.eq_ignore_ascii_case(name));
        Self::ALL.iter().copied().find(named)
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
