//! AArch64 against LLVM.

use std::collections::HashSet;

use anyhow::Result;
use exegete_isa::Arch::AArch64;

use super::bitfield::Subject;
use crate::llvm::{self, Llvm};

const LIBC: &str = "/usr/aarch64-linux-gnu/lib/libc.so.6";

/// The words from this one to the next multiple of 2^23 are system instructions.
const SYSTEM: u64 = 0xd500_0000;

pub fn run(llvm: &Llvm, full: bool) -> Result<()> {
    llvm::install(&["libc6-arm64-cross"])?;
    let usual = Subject::usual(llvm, AArch64)?;
    let random = if full { 10_000_000 } else { 1_000_000 };
    // Every system operation, with an ordinary register and with the zero register.
    let system =
        || (0..1 << 18).flat_map(|fields| [2, 31].map(|register| SYSTEM | fields << 5 | register));
    let mut covered = HashSet::new();
    let mut outcomes = vec![
        usual.tables(),
        usual.binary(LIBC),
        usual.report("LLVM's tests", usual.llvm_tests(llvm)?),
        usual.report("random words", usual.random(random, 0)?),
        usual.report("system words", usual.words(system())?),
        usual.report(
            "encoded and decoded again",
            usual.round_trip(if full { 100 } else { 25 }, &mut covered)?,
        ),
        usual.require_all(&covered),
    ];
    for names in [&["v8a"][..], &["v8.4a", "sve"], &["v9.4a", "sme2"]] {
        let subject = Subject::with(
            llvm,
            AArch64,
            &format!("with {}", names.join(" ")),
            names.iter().copied(),
        )?;
        let words = subject
            .llvm_tests(llvm)?
            .merge(subject.random(random / 10, 0)?)
            .merge(subject.words(system())?);
        outcomes.push(subject.report("LLVM's tests, random and system words", words));
    }
    outcomes.into_iter().collect()
}
