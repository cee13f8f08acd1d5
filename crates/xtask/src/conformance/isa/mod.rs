//! `exegete-isa` against LLVM: what all architectures share, and the suite of x86.

pub mod corpus;
pub mod oracle;
pub mod tables;
pub mod tally;
mod x86;

pub use x86::run;
