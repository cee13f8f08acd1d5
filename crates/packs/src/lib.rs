//! The packs derived from LLVM 22, as bytes.

pub mod sched;
