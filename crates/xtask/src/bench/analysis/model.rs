//! `model` beside `llvm-mca -instruction-tables`, on opcodes and on a real program's code.

use std::fs;
use std::path::Path;

use anyhow::Result;
use exegete_isa::{Isa, Syntax};

use super::{RUNS, exegete};
use crate::bench::{report_alone, report_cost, report_growth};
use crate::conformance::exegesis::blocks::basic_blocks;
use crate::conformance::isa::corpus::{lib_llvm, text_section};
use crate::llvm::Llvm;
use crate::process;

const INSTRUCTIONS: usize = 10_000;

pub fn run(llvm: &Llvm, folder: &Path) -> Result<()> {
    let model = |words: &str| exegete(folder, &format!("model --cpu=znver4 {words}"));
    let ours = |words: &str| process::cost(&mut model(words)?, RUNS);
    let peer = |name: &str| {
        let mut mca = llvm.tool("llvm-mca");
        mca.args([
            "-mcpu=znver4",
            "-instruction-tables",
            "-skip-unsupported-instructions=any",
        ]);
        process::cost(mca.arg(name).current_dir(folder), RUNS)
    };
    let write =
        |name: &str, lines: &[String]| fs::write(folder.join(name), lines.join("\n") + "\n");

    write("one.s", &["imulq %rbx, %rax".to_owned()])?;
    report_cost("model: one opcode", ours("IMUL64rr")?, peer("one.s")?, 2.0);
    report_cost(
        "model: one line of assembly",
        ours("--snippet=one.s")?,
        peer("one.s")?,
        2.0,
    );

    // llvm-mca crashes on a listing of all opcodes.
    report_alone("model: all opcodes", ours("--format=table")?);
    let csv = process::stdout(&mut model("--format=csv VP*")?)?;
    let mut instances = Vec::new();
    for record in csv::Reader::from_reader(&csv[..]).records() {
        instances.extend(
            record?
                .get(1)
                .filter(|asm| !asm.is_empty())
                .map(str::to_owned),
        );
    }
    write("vector.s", &instances)?;
    let case = format!("model: {} opcodes", instances.len());
    report_cost(&case, ours("VP*")?, peer("vector.s")?, 2.0);

    let code = real_code(llvm, 10 * INSTRUCTIONS)?;
    write("1.s", &code[..INSTRUCTIONS.min(code.len())])?;
    write("10.s", &code)?;
    let (case, usual) = (
        format!("model: {INSTRUCTIONS} lines of assembly"),
        ours("--snippet=1.s")?,
    );
    report_cost(&case, usual, peer("1.s")?, 2.0);
    report_growth(&case, usual, ours("--snippet=10.s")?);
    Ok(())
}

/// The first instructions of the basic blocks of LLVM's library.
fn real_code(llvm: &Llvm, count: usize) -> Result<Vec<String>> {
    let (isa, text) = (Isa::x86_64(), text_section(lib_llvm(llvm)?)?);
    let bytes = basic_blocks(isa, &text[..text.len().min(40 * count)]).concat();
    let (mut rest, mut lines) = (&bytes[..], Vec::new());
    while !rest.is_empty() && lines.len() < count {
        let inst = isa.decode(rest)?;
        lines.push(isa.text(&inst, Syntax::Att));
        rest = &rest[inst.size()..];
    }
    anyhow::ensure!(lines.len() == count, "only {} instructions", lines.len());
    Ok(lines)
}
