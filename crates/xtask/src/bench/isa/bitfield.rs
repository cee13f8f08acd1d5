//! AArch64 beside yaxpeax-arm and disarm64, and RISC-V beside riscv-isa.

use std::fmt::Write;
use std::hint::black_box;

use anyhow::{Result, anyhow};
use exegete_isa::{Arch, Isa};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64;

use super::race::{Course, Job, Pass};
use crate::conformance::isa::corpus;
use crate::llvm;

/// Debian's libraries for each architecture, and their names in the report.
const LIBRARIES: [(&str, &str); 6] = [
    ("libc.so.6", "libc"),
    ("libm.so.6", "libm"),
    ("libasan.so.8", "libasan"),
    ("libstdc++.so.6", "libstdc++"),
    ("libgomp.so.1", "libgomp (not tuned on)"),
    ("libgfortran.so.5", "libgfortran (not tuned on)"),
];

pub fn run() -> Result<()> {
    llvm::install(&[
        "libasan8-arm64-cross",
        "libasan8-riscv64-cross",
        "libc6-arm64-cross",
        "libgfortran5-arm64-cross",
        "libgfortran5-riscv64-cross",
        "libgomp1-arm64-cross",
        "libgomp1-riscv64-cross",
        "libstdc++6-arm64-cross",
        "libc6-riscv64-cross",
        "libstdc++6-riscv64-cross",
    ])?;
    let mut text = String::new();
    compare(
        Arch::AArch64,
        ["yaxpeax-arm", "disarm64"],
        &mut yaxpeax,
        &mut |code| disarm(code, &mut text),
    )?;
    let target = "RV64IMAFDCZicsr_Zifencei"
        .parse()
        .map_err(|error| anyhow!("riscv-isa: {error:?}"))?;
    let mut print = |inst: &riscv_isa::Instruction| {
        text.clear();
        let _ = black_box(write!(text, "{inst}"));
    };
    compare(
        Arch::RiscV64,
        ["riscv-isa"; 2],
        &mut |code| riscv(code, &target, |_| {}),
        &mut |code| riscv(code, &target, &mut print),
    )
}

fn compare(
    arch: Arch,
    peers: [&str; 2],
    peer_decode: Pass<'_>,
    peer_print: Pass<'_>,
) -> Result<()> {
    let isa = Isa::builtin(arch);
    for (library, name) in LIBRARIES {
        let code = corpus::text_section(format!("/usr/{arch}-linux-gnu/lib/{library}"))?;
        let course = Course::new(name, isa, &code);
        course.race(Job::Decode, peers[0], peer_decode);
        course.race(Job::Print, peers[1], peer_print);
        for job in [Job::Iterate, Job::Describe, Job::Encode] {
            course.alone(job);
        }
    }
    Ok(())
}

fn yaxpeax(code: &[u8]) -> usize {
    let (decoder, mut inst) = (a64::InstDecoder::default(), a64::Instruction::default());
    let decodes = |word: &&[u8]| {
        let outcome = decoder.decode_into(&mut inst, &mut U8Reader::new(word));
        black_box(&inst);
        outcome.is_ok()
    };
    code.chunks_exact(4).filter(decodes).count()
}

fn disarm(code: &[u8], text: &mut String) -> usize {
    let words = code
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word));
    let prints = |opcode: &disarm64::Opcode| {
        text.clear();
        let outcome = disarm64::format_insn::format_insn_pc(0, text, opcode);
        black_box(&text);
        outcome.is_ok()
    };
    words
        .filter_map(disarm64::decoder::decode)
        .filter(prints)
        .count()
}

#[inline(always)]
fn riscv(
    mut code: &[u8],
    target: &riscv_isa::Target,
    mut then: impl FnMut(&riscv_isa::Instruction),
) -> usize {
    let mut count = 0;
    while let Some((inst, size)) = riscv_isa::decode_le_bytes(code, target) {
        then(black_box(&inst));
        code = &code[size..];
        count += 1;
    }
    count
}
