//! `measure` and `llvm-exegesis`, on opcodes, on code of the C library, and for other architectures.

use anyhow::Result;
use exegete_isa::{Arch, Isa, Opcode, Syntax};
use exegete_measure::Planner;
use exegete_measure::host::{self, Cores};

use super::Tools;
use crate::bench::{report_alone, report_cost, report_growth};
use crate::conformance::isa::corpus::{HOST_LIBC, text_section};

pub fn run(tools: &Tools) -> Result<()> {
    opcodes(tools)?;
    own_code(tools)?;
    other_targets(tools, Arch::AArch64, "neoverse-v2")?;
    other_targets(tools, Arch::RiscV64, "sifive-p670")
}

/// So many of the opcodes that `planner` has snippets for, drawn evenly.
pub fn draw(planner: &Planner, count: usize) -> Vec<Opcode<'static>> {
    let mut opcodes: Vec<Opcode> = planner.isa().opcodes().collect();
    fastrand::Rng::with_seed(7).shuffle(&mut opcodes);
    let planned = opcodes
        .into_iter()
        .filter(|&opcode| planner.plan(opcode).is_ok());
    planned.take(count).collect()
}

pub fn host_planner() -> Result<Planner> {
    let host = host::describe(&Cores::allowed()?);
    Ok(Planner::named(Isa::x86_64(), &host.features)?)
}

fn list(opcodes: impl IntoIterator<Item = Opcode<'static>>) -> String {
    Vec::from_iter(opcodes.into_iter().map(Opcode::name)).join(",")
}

fn opcodes(tools: &Tools) -> Result<()> {
    let planner = host_planner()?;
    for opcode in ["IMUL64rr", "MULPDrm", "PSHUFBrr"] {
        let peer = tools.peer_for_both([format!("--opcode-name={opcode}")], 5)?;
        let ours = tools.ours(&["measure", opcode], 5)?;
        report_cost(&format!("measure {opcode}"), ours, peer, 2.0);
    }
    let is_matched =
        |&opcode: &Opcode<'static>| opcode.name().starts_with("PS") && planner.plan(opcode).is_ok();
    let matched = list(planner.isa().opcodes().filter(is_matched));
    let peer = tools.peer_for_both([format!("--opcode-name={matched}")], 1)?;
    report_cost(
        "measure 'PS*'",
        tools.ours(&["measure", "PS*"], 3)?,
        peer,
        2.0,
    );

    let [one, usual, tenfold] = [1, 100, 1000].map(|count| list(draw(&planner, count)));
    let ours = tools.ours(&["measure", &usual], 3)?;
    report_alone("measure, 100 opcodes", ours);
    report_growth("measure", ours, tools.ours(&["measure", &tenfold], 3)?);
    for mode in ["latency", "inverse_throughput", "uops"] {
        let flags = |names| ["llvm-exegesis", "--mode", mode, "--opcode-name", names];
        let case = format!("llvm-exegesis --mode={mode}");
        let compare = |size, names, runs| {
            let ours = tools.ours(&flags(names), runs)?;
            let peer = tools.peer(&flags(names)[1..], runs)?;
            report_cost(&format!("{case}, {size}"), ours, peer, 2.0);
            anyhow::Ok(ours)
        };
        compare("1 opcode", &one, 2)?;
        let ours = compare("100", &usual, 1)?;
        report_growth(&case, ours, tools.ours(&flags(&tenfold), 1)?);
    }
    Ok(())
}

/// So many of the C library's instructions that need no memory, as text that both tools take.
pub fn library_code(count: usize) -> Result<String> {
    let (isa, text) = (Isa::x86_64(), text_section(HOST_LIBC)?);
    let (mut lines, mut rest) = (Vec::new(), &text[..]);
    while lines.len() < count && !rest.is_empty() {
        let inst = isa.decode(rest).ok();
        rest = &rest[inst.map_or(1, |inst| inst.size())..];
        let is_plain = |line: &String| {
            ["add", "and", "mov", "or", "sh", "sub", "xor"]
                .iter()
                .any(|start| line.starts_with(start))
                && !["(", ":", "sp", "mm"]
                    .iter()
                    .any(|part| line.contains(part))
                && line.contains('%')
        };
        let inst = inst.filter(|inst| isa.effects(inst).memory().next().is_none());
        lines.extend(
            inst.map(|inst| isa.text(&inst, Syntax::Att))
                .filter(is_plain),
        );
    }
    // llvm-exegesis refuses code that reads a register with no value.
    let registers = "RAX RBX RCX RDX RSI RDI RBP R8 R9 R10 R11 R12 R13 R14 R15 EFLAGS".split(' ');
    let values = registers.map(|register| format!("# LLVM-EXEGESIS-DEFREG {register} 2"));
    Ok(Vec::from_iter(values.chain(lines)).join("\n"))
}

fn own_code(tools: &Tools) -> Result<()> {
    let small = library_code(8)?;
    let write = |name, text: &str| std::fs::write(tools.folder.join(name), text);
    write("small.s", &small)?;
    write("large.s", &library_code(2_000)?)?;
    write("tenfold.s", &library_code(20_000)?)?;
    let flags = |file| {
        [
            "llvm-exegesis",
            "--mode=inverse_throughput",
            "--snippets-file",
            file,
        ]
    };
    let [peer, peer_large] = ["small.s", "large.s"].map(|file| tools.peer(&flags(file)[1..], 5));
    let (peer, peer_large) = (peer?, peer_large?);
    report_cost(
        "measure --asm, 8 instructions",
        tools.ours(&["measure", "--asm", &small], 5)?,
        peer,
        2.0,
    );
    report_cost(
        "llvm-exegesis --snippets-file, 8",
        tools.ours(&flags("small.s"), 5)?,
        peer,
        2.0,
    );
    let large = tools.ours(&["measure", "--snippet=large.s"], 5)?;
    report_cost(
        "measure --snippet, 2,000 instructions",
        large,
        peer_large,
        2.0,
    );
    report_growth(
        "measure --snippet",
        large,
        tools.ours(&["measure", "--snippet=tenfold.s"], 2)?,
    );
    Ok(())
}

fn other_targets(tools: &Tools, arch: Arch, cpu: &str) -> Result<()> {
    let isa = Isa::builtin(arch);
    let features = isa.cpu_named(cpu).map(|cpu| cpu.features());
    let planner = Planner::new(isa, features.unwrap_or_default())?;
    let [usual, tenfold] =
        [100, 1000].map(|count| format!("--opcode-name={}", list(draw(&planner, count))));
    let flags = |phase, selection| {
        let (command, mode) = ("llvm-exegesis", "--mode=inverse_throughput");
        [
            command,
            mode,
            "--mtriple",
            arch.name(),
            "--mcpu",
            cpu,
            "--benchmark-phase",
            phase,
            selection,
        ]
    };
    let all = flags("prepare-snippet", "--opcode-index=-1");
    let (ours, peer) = (tools.ours(&all, 2)?, tools.peer(&all[1..], 1)?);
    report_cost(&format!("{cpu}: prepare every snippet"), ours, peer, 2.0);
    let phase = "assemble-measured-code";
    let (ours, peer) = (
        tools.ours(&flags(phase, &usual), 3)?,
        tools.peer(&flags(phase, &usual)[1..], 1)?,
    );
    let case = format!("{cpu}: assemble 100 opcodes");
    report_cost(&case, ours, peer, 2.0);
    report_growth(&case, ours, tools.ours(&flags(phase, &tenfold), 3)?);
    let dump = [
        "measure",
        "--target",
        arch.name(),
        "--cpu",
        cpu,
        "--phase",
        phase,
        "--dump-object-to-disk=all.o",
    ];
    report_alone(
        &format!("{cpu}: measure, dumping every form"),
        tools.ours(&dump, 1)?,
    );
    Ok(())
}
