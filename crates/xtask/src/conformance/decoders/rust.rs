//! Generated Rust must compile without warnings, and agree with a linear search of the encodings.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use exegete_decodergen::{Decoder, Encoding, InstructionSet, Word};
use tempfile::TempDir;

use super::dice::{FAILS, LOWEST_PRESENT, SOFT_FAILS, roll};
use super::targets::{Target, our_tblgen};
use super::words;
use crate::llvm::Llvm;
use crate::process;

const LIBRARY: &str = "//! A decoder.\n#![no_std]\n#![forbid(unsafe_code)]\n#![warn(missing_docs)]\ninclude!(\"generated.rs\");\n";

/// A folder with the program `driver`, compiled with `options` against the target's generated decoder.
pub fn build(llvm: &Llvm, target: &Target, driver: &str, options: &[&str]) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    let write = |name, bytes: &[u8]| fs::write(folder.path().join(name), bytes);
    let mut flags = target.flags(llvm, &target.tables_file())?;
    flags.retain(|flag| flag.contains("-ignore-"));
    let code = process::stdout(
        target
            .describe(llvm, &mut our_tblgen()?)
            .arg("--gen-rust-decoder")
            .args(flags),
    )?;
    write("generated.rs", &code)?;
    write("decoder.rs", LIBRARY.as_bytes())?;
    write("dice.rs", include_bytes!("dice.rs"))?;
    write("driver.rs", driver.as_bytes())?;
    let rustc = |arguments: &[&str]| {
        let mut command = Command::new("rustc");
        command
            .current_dir(folder.path())
            .args(["--edition=2024", "-Dwarnings"]);
        process::stdout(command.args(options).args(arguments))
    };
    rustc(&["--crate-type=lib", "decoder.rs"])?;
    rustc(&["--extern=decoder=libdecoder.rlib", "driver.rs"])?;
    Ok(folder)
}

/// Returns a line of counts.
pub fn check(
    llvm: &Llvm,
    target: &Target,
    decoder: &Decoder,
    random_words: usize,
) -> Result<String> {
    let folder = build(llvm, target, include_str!("rust_driver.in"), &[])?;
    let set = decoder.set();
    let mut rng = fastrand::Rng::with_seed(5);
    let (mut requests, mut expected) = (Vec::new(), Vec::new());
    for (number, (_, tree)) in (0u64..).zip(decoder.tables()) {
        // Only the order of precedence is taken from the generator. The C++ suite holds that to LLVM's.
        let ranked: Vec<_> = tree.ranked.iter().map(|&id| set.encoding(id)).collect();
        let mut words: Vec<_> = ranked
            .iter()
            .flat_map(|encoding| words::instances(encoding, &mut rng))
            .collect();
        words.extend((0..random_words.div_ceil(set.tables.len())).map(|_| words::random(&mut rng)));
        let low_bits: Vec<_> = ranked
            .iter()
            .map(|e| (e.mask.0[0], (e.value & e.mask).0[0]))
            .collect();
        for word in words {
            let likely = low_bits
                .iter()
                .zip(&ranked)
                .filter(|((mask, value), _)| word.0[0] & mask == *value);
            let matching: Vec<_> = likely
                .map(|(_, &encoding)| encoding)
                .filter(|e| e.matches(word))
                .collect();
            for seed in [0, rng.u64(1..)] {
                requests.extend(
                    [number, seed]
                        .into_iter()
                        .chain([word.0[0], word.0[1]])
                        .flat_map(u64::to_le_bytes),
                );
                expected.push((word, first_accepted(set, &matching, word, seed)?));
            }
        }
    }
    fs::write(folder.path().join("requests"), &requests)?;
    let actual =
        process::text(Command::new(folder.path().join("driver")).current_dir(folder.path()))?;
    ensure!(
        actual.lines().count() == expected.len(),
        "the driver did not answer every request"
    );
    for (actual, (word, expected)) in actual.lines().zip(&expected) {
        ensure!(
            actual == expected,
            "{} is `{actual}`, not `{expected}`",
            word.hex(128)
        );
    }
    let valid = expected.iter().filter(|(_, line)| !line.is_empty()).count();
    let (encodings, all) = (set.encodings.len(), expected.len());
    Ok(format!(
        "no warnings; agrees on all {encodings} encodings, in {all} decodings ({valid} valid)"
    ))
}

/// The line that the driver should print.
fn first_accepted(
    set: &InstructionSet,
    matching: &[&Encoding],
    word: Word,
    seed: u64,
) -> Result<String> {
    let mut line = String::new();
    let has_feature = |name: &str| roll(seed, name) >= LOWEST_PRESENT;
    for encoding in matching {
        if encoding
            .predicate
            .is_some_and(|id| !set.predicate(id).holds(&has_feature))
        {
            continue;
        }
        let answering = |answer| {
            encoding
                .calls()
                .find(|(hook, _)| roll(seed, set.hook(hook.id)) == answer)
        };
        match answering(FAILS) {
            Some((hook, _)) if hook.may_decline => continue,
            Some(_) => break,
            None => {}
        }
        let soft_fail = encoding.soft_fails(word) || answering(SOFT_FAILS).is_some();
        write!(
            line,
            "{} {} {} {soft_fail}",
            encoding.name, encoding.opcode, encoding.width
        )?;
        for operand in &encoding.operands {
            let value = operand.field.as_ref().map(|field| field.extract(word));
            write!(line, " {}={value:?}", operand.name)?;
        }
        break;
    }
    Ok(line)
}
