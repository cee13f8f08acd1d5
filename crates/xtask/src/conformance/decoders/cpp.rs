//! LLVM's disassembler must give the same results with our tables as with its own.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use exegete_decodergen::{ByteOrder, InstructionSet};

use super::disassembler::{Disassembler, WINDOW};
use super::targets::{Target, our_tblgen};
use super::words;
use crate::conformance::lit::{self, Test};
use crate::llvm::Llvm;

/// Makes `llvm_unreachable` a crash, in place of whatever a compiler leaves there.
const TRAPPING: &[&str] = &[
    "g++",
    "-fsanitize=unreachable",
    "-fsanitize-undefined-trap-on-error",
];

/// Bytes, and the distance between the places at which they are decoded.
struct Corpus {
    name: &'static str,
    bytes: Vec<u8>,
    stride: usize,
}

/// Returns a line of counts. `flags` are passed besides those of LLVM's build.
pub fn check(
    llvm: &Llvm,
    target: &Target,
    set: &InstructionSet,
    flags: &[&str],
    random_words: usize,
) -> Result<String> {
    let mut tblgen = our_tblgen()?;
    tblgen.args(flags);
    let tables = target.tables(llvm, tblgen)?;
    let ours = Disassembler::with_tables(llvm, target, &tables, TRAPPING)?;
    let stock = Disassembler::stock(llvm, target)?;

    let mut rng = fastrand::Rng::with_seed(5);
    let mut random = vec![0; 4 * random_words];
    rng.fill(&mut random);
    let tests = llvm
        .source()
        .join("llvm/test/MC/Disassembler")
        .join(target.name);
    // AMDGPU's tests hold megabytes, and its instructions are whole 32-bit words.
    let test_stride = if target.name == "AMDGPU" { 4 } else { 1 };
    let corpora = [
        Corpus {
            name: "test bytes",
            bytes: test_bytes(&tests, test_stride)?,
            stride: test_stride,
        },
        Corpus {
            name: "random words",
            bytes: random,
            stride: 4,
        },
        Corpus {
            name: "words made from encodings",
            bytes: instances(set, &mut rng),
            stride: WINDOW,
        },
    ];

    let file = tempfile::NamedTempFile::new()?;
    let (mut counts, mut decoded, mut undefined) = (Vec::new(), 0, 0);
    let mut rebuilt = None;
    for Corpus {
        name,
        mut bytes,
        stride,
    } in corpora
    {
        counts.push(format!(
            "{} {name}",
            bytes.len() / if name == "test bytes" { 1 } else { stride }
        ));
        bytes.resize(bytes.len() + WINDOW, 0);
        fs::write(&file, &bytes)?;
        for &processor in target.processors {
            let run =
                |program: &Disassembler, mode| program.run(mode, processor, file.path(), stride);
            let (expected, actual) = (run(&stock, "hash")?, run(&ours, "hash")?);
            ensure!(
                expected.len() == actual.len(),
                "the drivers' outputs differ in length"
            );
            decoded += expected
                .chunks(8)
                .filter(|summary| summary[0] & 1 != 0)
                .count();
            if expected == actual {
                continue;
            }
            // Some hooks have undefined behaviour on invalid bytes, so Debian's compiler and ours differ there.
            // LLVM's own tables, compiled as ours are, then say what is right.
            let rebuilt = match &mut rebuilt {
                Some(built) => built,
                None => rebuilt.insert(Disassembler::with_tables(
                    llvm,
                    target,
                    &target.tables(llvm, llvm.tool("llvm-tblgen"))?,
                    TRAPPING,
                )?),
            };
            let arbiter = run(rebuilt, "hash")?;
            let differs =
                |other: &[u8], index: usize| actual[8 * index..][..8] != other[8 * index..][..8];
            let disputed: Vec<_> = (0..actual.len() / 8)
                .filter(|&index| differs(&expected, index))
                .collect();
            undefined += disputed.len();
            if let Some(&index) = disputed.iter().find(|&&index| differs(&arbiter, index)) {
                let window = &bytes[index * stride..][..WINDOW];
                fs::write(&file, window)?;
                let show = |program| anyhow::Ok(String::from_utf8(run(program, "show")?)?);
                bail!(
                    "{processor:?} decodes {window:02x?}, number {index} of the {name}, differently\n  \
                    status, size, opcode, flags, count, operands\n  LLVM: {}\n  ours: {}",
                    show(&stock)?,
                    show(&ours)?
                );
            }
        }
    }
    ensure!(decoded > 0, "nothing decoded");
    let (counts, processors) = (counts.join(", "), target.processors.len());
    let mut line = format!("the same on {counts}, for {processors} feature sets ({decoded} valid)");
    if undefined > 0 {
        line += &format!(
            ", but for {undefined} on which LLVM's own tables, rebuilt, also give our result"
        );
    }
    Ok(line)
}

/// The bytes of each distinct line of the tests in `folder`, which some targets lack.
fn test_bytes(folder: &Path, alignment: usize) -> Result<Vec<u8>> {
    let (mut bytes, mut seen) = (Vec::new(), BTreeSet::new());
    if !folder.exists() {
        return Ok(bytes);
    }
    for line in lit::tests(folder)?.iter().flat_map(Test::byte_lines) {
        // Repeats stay where an instruction depends on the one before it, as in an IT block.
        if alignment == 1 || seen.insert(line.clone()) {
            bytes.extend(line);
            bytes.resize(bytes.len().next_multiple_of(alignment), 0);
        }
    }
    Ok(bytes)
}

/// Words of every encoding in every byte order. Random words almost never hit one that fixes most bits.
fn instances(set: &InstructionSet, rng: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = Vec::new();
    for encoding in &set.encodings {
        for word in words::instances(encoding, rng) {
            for order in [
                ByteOrder::Little,
                ByteOrder::Big,
                ByteOrder::LittleHalves,
                ByteOrder::BigHalves,
            ] {
                let mut window = word.to_le_bytes(8 * WINDOW as u32);
                order.rearrange(&mut window[..encoding.width.div_ceil(8) as usize]);
                bytes.extend(window);
            }
        }
    }
    bytes
}
