//! The TableGen front end against llvm-tblgen: on every target, and on LLVM's own tests.

mod lit;
pub mod targets;

use anyhow::Result;

use crate::llvm::Llvm;

pub fn run(llvm: &Llvm, full: bool) -> Result<()> {
    let tests = lit::run(llvm);
    targets::run(llvm, full).and(tests)
}
