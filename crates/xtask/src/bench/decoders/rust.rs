//! The generated Rust decoder of AArch64, beside two that are written for that architecture.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64;

use crate::bench::report;
use crate::conformance::decoders::rust::build;
use crate::conformance::decoders::targets::Target;
use crate::llvm::Llvm;
use crate::process;

/// `code` is a file of AArch64 instructions.
pub fn run(llvm: &Llvm, code: &Path) -> Result<()> {
    let folder = build(
        llvm,
        Target::named("AArch64")?,
        include_str!("timer.in"),
        &["-O"],
    )?;
    let answer = process::text(Command::new(folder.path().join("driver")).arg(code))?;
    let (ours, count) = answer
        .trim()
        .split_once(' ')
        .context("the timer gave no count")?;
    let (ours, count): (f64, usize) = (ours.parse()?, count.parse()?);
    let code = std::fs::read(code)?;
    let words: &[[u8; 4]] = code.as_chunks().0;
    ensure!(10 * count > 9 * words.len(), "only {count} words decode");

    let compare = |peer: &str, pass: &dyn Fn() -> usize| {
        let seconds = process::cost_of(40, || Ok(pass()))?.seconds;
        let case = format!("--gen-rust-decoder's module, AArch64: {peer}");
        report(&case, "ns", ours, 1e9 * seconds / words.len() as f64, 2.0);
        anyhow::Ok(())
    };
    compare("disarm64", &|| {
        let decode = |&word| disarm64::decoder::decode(u32::from_le_bytes(word));
        words.iter().filter_map(decode).map(black_box).count()
    })?;
    compare("yaxpeax-arm", &|| {
        let decode = |word: &[u8; 4]| a64::InstDecoder::default().decode(&mut U8Reader::new(word));
        words.iter().flat_map(decode).map(black_box).count()
    })
}
