//! x86-64 beside iced-x86.

use std::path::PathBuf;

use anyhow::Result;
use exegete_isa::Isa;
use iced_x86::{
    Decoder, DecoderOptions, Encoder, Formatter, GasFormatter, Instruction, InstructionInfoFactory,
};

use super::race::{Course, Job, keep};
use crate::conformance::isa::corpus;
use crate::llvm::Llvm;

#[inline(always)]
fn iced(code: &[u8], mut then: impl FnMut(&Instruction)) -> usize {
    let mut decoder = Decoder::new(64, code, DecoderOptions::NONE);
    let (mut inst, mut count) = (Instruction::default(), 0);
    while decoder.can_decode() {
        decoder.decode_out(&mut inst);
        then(&inst);
        count += 1;
    }
    count
}

pub fn run(llvm: &Llvm) -> Result<()> {
    let files: [(&str, PathBuf); 6] = [
        ("libc", corpus::HOST_LIBC.into()),
        ("libLLVM", corpus::lib_llvm(llvm)?),
        ("bash", "/bin/bash".into()),
        (
            "libstdc++",
            "/usr/lib/x86_64-linux-gnu/libstdc++.so.6".into(),
        ),
        ("perl (not tuned on)", "/usr/bin/perl".into()),
        (
            "apt (not tuned on)",
            "/usr/lib/x86_64-linux-gnu/libapt-pkg.so.6.0".into(),
        ),
    ];
    let (mut formatter, mut text) = (GasFormatter::new(), String::new());
    let mut factory = InstructionInfoFactory::new();
    for (name, path) in files {
        let mut code = corpus::text_section(path)?;
        code.truncate(8 << 20);
        let course = Course::new(name, Isa::x86_64(), &code);
        course.race(Job::Decode, "iced-x86", &mut |code| {
            iced(code, |inst| keep(inst))
        });
        course.race(Job::Iterate, "iced-x86", &mut |code| {
            let all = Decoder::new(64, code, DecoderOptions::NONE).into_iter();
            all.map(|inst| keep(&inst)).count()
        });
        course.race(Job::Print, "iced-x86", &mut |code| {
            iced(code, |inst| {
                text.clear();
                formatter.format(inst, &mut text);
                keep(&text);
            })
        });
        course.race(Job::Describe, "iced-x86", &mut |code| {
            iced(code, |inst| {
                let info = factory.info(inst);
                info.used_registers()
                    .iter()
                    .for_each(|used| keep(used.register()));
                info.used_memory()
                    .iter()
                    .for_each(|used| keep(used.memory_size()));
                keep((inst.flow_control(), inst.near_branch_target()));
            })
        });
        course.race(Job::Encode, "iced-x86", &mut |code| {
            let mut encoder = Encoder::new(64);
            encoder.set_buffer(Vec::with_capacity(2 * code.len()));
            iced(code, |inst| keep(encoder.encode(inst, inst.ip()).is_ok()))
        });
        course.race_encoding(
            "iced-x86",
            |code| Vec::from_iter(Decoder::new(64, code, DecoderOptions::NONE)),
            |all, bytes| {
                let mut encoder = Encoder::new(64);
                encoder.set_buffer(bytes);
                all.iter()
                    .for_each(|inst| keep(encoder.encode(inst, inst.ip()).is_ok()));
            },
        );
    }
    Ok(())
}
