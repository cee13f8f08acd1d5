//! The packs derived from LLVM 22, as bytes. `cargo xtask packs` writes them.

pub mod sched;

/// The instructions of x86-64.
pub static X86_64: &[u8] = include_bytes!("../data/x86_64.pack");
