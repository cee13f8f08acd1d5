//! x86-64 beside iced-x86.

use std::hint::black_box;
use std::path::PathBuf;

use anyhow::Result;
use exegete_isa::Isa;
use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, Instruction};

use super::race::{self, race};
use crate::bench::report;
use crate::conformance::isa::corpus;
use crate::llvm::Llvm;

#[inline(always)]
fn iced(code: &[u8], mut then: impl FnMut(&Instruction)) -> usize {
    let mut decoder = Decoder::new(64, code, DecoderOptions::NONE);
    let (mut inst, mut count) = (Instruction::default(), 0);
    while decoder.can_decode() {
        decoder.decode_out(&mut inst);
        then(black_box(&inst));
        count += 1;
    }
    count
}

pub fn run(llvm: &Llvm) -> Result<()> {
    let isa = Isa::x86_64();
    let files: [(&str, PathBuf); 4] = [
        ("libc", corpus::HOST_LIBC.into()),
        ("libLLVM", corpus::lib_llvm(llvm)?),
        ("bash, not tuned on", "/bin/bash".into()),
        (
            "libstdc++, not tuned on",
            "/usr/lib/x86_64-linux-gnu/libstdc++.so.6".into(),
        ),
    ];
    for (name, path) in files {
        let mut code = corpus::text_section(path)?;
        code.truncate(8 << 20);
        let (mut formatter, mut text) = (GasFormatter::new(), String::new());
        let mut format = |inst: &Instruction| {
            text.clear();
            formatter.format(inst, &mut text);
            black_box(&text);
        };
        let [decode, iced_decode, print, iced_print] = race(
            isa,
            &code,
            [
                &mut |code| race::decode(isa, code),
                &mut |code| iced(code, |_| {}),
                &mut |code| race::decode_and_print(isa, code),
                &mut |code| iced(code, &mut format),
            ],
        );
        report(
            &format!("x86-64 {name}: decode, iced-x86"),
            "ns",
            decode,
            iced_decode,
            2.0,
        );
        report(
            &format!("x86-64 {name}: and print"),
            "ns",
            print,
            iced_print,
            2.0,
        );
    }
    Ok(())
}
