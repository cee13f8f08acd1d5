//! Machine code to decode: that of ELF files, and that of LLVM's disassembler tests.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::{Object, ObjectSection};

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
    let mut pending = vec![llvm.source().join("llvm/test/MC/Disassembler").join(target)];
    let mut tests = Vec::new();
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(&path)?.flatten().map(|entry| entry.path()));
            pending.sort();
            continue;
        }
        let text = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
        let bytes_of = |line: &str| {
            let words = line.split('#').next()?.split([' ', '\t', ',', '[', ']']);
            let bytes =
                words.filter_map(|word| u8::from_str_radix(word.strip_prefix("0x")?, 16).ok());
            Some(bytes.collect::<Vec<_>>()).filter(|bytes| !bytes.is_empty())
        };
        tests.push(Test {
            commands: text.lines().filter(|line| line.contains("RUN:")).collect(),
            lines: text.lines().filter_map(bytes_of).collect(),
        });
    }
    Ok(tests)
}
