//! The decoder: length, opcode, operands and text.

use anyhow::Result;
use exegete_isa::{Inst, Isa, Prefixes, Text};
use fastrand::Rng;
use rayon::prelude::*;

use super::differences;
use super::samples::Sample;
use crate::conformance::isa::corpus;
use crate::conformance::isa::oracle::{ADDRESS, Answer, Oracle, styles};
use crate::conformance::isa::tally::Tally;
use crate::llvm::Llvm;

/// The inputs that one run of the oracle gets.
const BATCH: usize = 100_000;

pub fn texts(isa: &Isa, inst: &Inst) -> [String; 3] {
    let mut text = Text::default();
    styles().map(|style| {
        isa.print(inst, ADDRESS, style, &mut text);
        text.as_str().to_owned()
    })
}

/// Whether LLVM's answer has the length, opcode, operands and text of `inst`.
pub fn agrees(inst: &Inst, answer: &Answer) -> bool {
    answer.status != 0
        && inst.size() == answer.bytes.len()
        && inst.with_prefixes(Prefixes::empty()) == answer.inst
        && texts(Isa::x86_64(), inst) == answer.texts
}

pub fn check(llvm: &Llvm, oracle: &Oracle, samples: &[Vec<Sample>], full: bool) -> Result<()> {
    let libc = corpus::text_section(corpus::HOST_LIBC)?;
    let mut lib_llvm = corpus::text_section(corpus::lib_llvm(llvm)?)?;
    lib_llvm.truncate(if full { usize::MAX } else { 4 << 20 });
    let mut tests = corpus::disassembler_tests(llvm, "X86")?;
    tests.retain(|test| test.commands.contains("x86_64"));
    let test_lines = tests.iter().flat_map(|test| &test.lines);
    let count = if full { 10_000_000 } else { 1_000_000 };
    let mut dice = Rng::with_seed(64);
    let mut random = vec![0; 32 * count];
    dice.fill(&mut random);
    // Uniform bytes seldom reach the vector maps, so valid instructions get one bit flipped too.
    let flipped = samples.iter().flatten().map(|sample| {
        let mut bytes = sample.bytes.clone();
        bytes[dice.usize(..sample.bytes.len().min(7))] ^= 1 << dice.u8(..8);
        bytes.resize_with(32, || dice.u8(..));
        bytes
    });
    let flipped: Vec<u8> = flipped.flatten().collect();
    let outcomes = [
        compare(oracle, "libc", instructions(&libc)),
        compare(oracle, "libLLVM", instructions(&lib_llvm)),
        compare(
            oracle,
            &format!("LLVM's {} test files", tests.len()),
            test_lines.flat_map(|line| instructions(line)),
        ),
        compare(oracle, "random bytes", random.chunks(32)),
        compare(
            oracle,
            "instructions with a bit flipped",
            flipped.chunks(32),
        ),
    ];
    outcomes.into_iter().collect()
}

/// The code from each instruction on.
fn instructions(code: &[u8]) -> impl Iterator<Item = &[u8]> {
    Isa::x86_64()
        .decoder()
        .iter(code, 0)
        .map(|item| &code[item.address as usize..])
}

fn compare<'a>(
    oracle: &Oracle,
    subject: &str,
    inputs: impl Iterator<Item = &'a [u8]>,
) -> Result<()> {
    let inputs: Vec<&[u8]> = inputs.collect();
    let batches = inputs.par_chunks(BATCH).map(|batch| {
        let mut tally = Tally::default();
        for (input, answer) in batch.iter().zip(oracle.decode(batch)?) {
            judge(input, &answer, &mut tally);
        }
        anyhow::Ok(tally)
    });
    batches
        .try_reduce(Tally::default, |a, b| Ok(a.merge(b)))?
        .report(&format!("decoding {subject}"))
}

fn judge(input: &[u8], answer: &Answer, tally: &mut Tally) {
    let isa = Isa::x86_64();
    let ours = isa.decode(input).ok();
    if ours.map_or(answer.status == 0, |inst| agrees(&inst, answer)) {
        return tally.agree();
    }
    let example = || {
        let show = |inst: &Inst, size, text: &str| {
            format!("{} `{text}` ({size})", isa.opcode(inst.opcode()))
        };
        let theirs =
            (answer.status != 0).then(|| show(&answer.inst, answer.bytes.len(), &answer.texts[0]));
        let size = ours.map_or(0, |inst| inst.size()).max(answer.bytes.len());
        let ours = ours.map(|inst| show(&inst, inst.size(), &texts(isa, &inst)[0]));
        let [ours, theirs] = [ours, theirs].map(|shown| shown.unwrap_or("invalid".to_owned()));
        format!("{}: {ours}, LLVM {theirs}", hex::encode(&input[..size]))
    };
    match differences::reason(input, ours.as_ref(), answer) {
        Some(reason) => tally.excuse(reason, example),
        None => tally.differ(example),
    }
}
