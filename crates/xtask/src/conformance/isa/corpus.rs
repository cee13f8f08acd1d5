//! Machine code to decode: that of ELF files, and that of LLVM's disassembler tests.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::{Object, ObjectSection};

use crate::conformance::lit;
use crate::llvm::Llvm;

pub const HOST_LIBC: &str = "/lib/x86_64-linux-gnu/libc.so.6";

pub fn lib_llvm(llvm: &Llvm) -> Result<PathBuf> {
    Ok(Path::new(&llvm.config(&["--libdir"])?.concat()).join("libLLVM.so"))
}

/// The `.text` section of an ELF file.
pub fn text_section(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    let path = path.as_ref();
    let read = || {
        let bytes = fs::read(path)?;
        let file = object::File::parse(&*bytes)?;
        anyhow::Ok(
            file.section_by_name(".text")
                .context("it has no .text")?
                .data()?
                .to_vec(),
        )
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// A file of `llvm/test/MC/Disassembler`.
pub struct Test {
    /// Its `RUN:` lines.
    pub commands: String,
    /// The bytes of each line that has any.
    pub lines: Vec<Vec<u8>>,
}

/// The tests of one target, such as `X86`.
pub fn disassembler_tests(llvm: &Llvm, target: &str) -> Result<Vec<Test>> {
    let tests = lit::tests(&llvm.source().join("llvm/test/MC/Disassembler").join(target))?;
    let read = |test: &lit::Test| Test {
        commands: test.script(),
        lines: test.byte_lines().collect(),
    };
    Ok(tests.iter().map(read).collect())
}
