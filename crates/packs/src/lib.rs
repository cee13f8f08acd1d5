//! The packs derived from LLVM 22, as bytes. `cargo xtask packs` writes them.

pub mod sched;

/// The instructions of x86-64.
pub static X86_64: &[u8] = include_bytes!("../data/x86_64.pack");

/// The instructions of AArch64.
pub static AARCH64: &[u8] = include_bytes!("../data/aarch64.pack");

/// The instructions of RISC-V, in both widths.
pub static RISCV: &[u8] = include_bytes!("../data/riscv.pack");

/// The performance events of x86-64 CPUs, by libpfm's names.
pub static X86_64_COUNTERS: &str = include_str!("../data/x86_64.counters");
