//! A pack against the tables that llvm-tblgen generated for libLLVM: `-gen-instr-info`,
//! `-gen-register-info` and `-gen-subtarget`.

use std::fmt::Display;

use anyhow::Result;
use exegete_isa::{Cpu, Flags, Isa, Opcode, Reg};
use rustc_hash::FxHashMap;

use super::oracle::Oracle;
use super::tally::Tally;

/// In the driver's order.
const FLAGS: [Flags; 17] = [
    Flags::MAY_LOAD,
    Flags::MAY_STORE,
    Flags::SIDE_EFFECTS,
    Flags::PSEUDO,
    Flags::BRANCH,
    Flags::CALL,
    Flags::RETURN,
    Flags::INDIRECT_BRANCH,
    Flags::TERMINATOR,
    Flags::BARRIER,
    Flags::MOVE_REG,
    Flags::MOVE_IMM,
    Flags::COMPARE,
    Flags::TRAP,
    Flags::COMMUTABLE,
    Flags::MAY_RAISE_FP_EXCEPTION,
    Flags::VARIADIC,
];

fn words(items: impl Iterator<Item = impl Display>) -> String {
    items.map(|item| format!(" {item}")).collect()
}

fn numbers(registers: impl Iterator<Item = Reg>) -> String {
    words(registers.map(|reg| reg.0))
}

fn opcode_line(opcode: Opcode<'_>) -> String {
    let flags: String = FLAGS
        .iter()
        .map(|&flag| if opcode.is(flag) { '1' } else { '0' })
        .collect();
    let ties = opcode.operands().filter_map(|operand| {
        let at = operand.flat_index();
        match operand.tied_to().filter(|&other| other < operand.index()) {
            Some(other) => Some(format!("{at}={}", opcode.operand(other).flat_index())),
            None => operand.is_early_clobber().then(|| format!("{at}!")),
        }
    });
    format!(
        "opcode {} {opcode} flags {flags} operands {} outs {} ties{} uses{} defs{}",
        opcode.id().0,
        opcode.flat_operand_count(),
        opcode.operands().filter(|operand| operand.is_def()).count(),
        words(ties),
        numbers(opcode.implicit_uses()),
        numbers(opcode.implicit_defs()),
    )
}

fn cpu_line(isa: &Isa, cpu: Cpu<'_>) -> String {
    let features = cpu.features().iter().chain(cpu.tuning().iter());
    let names: std::collections::BTreeSet<_> = features.map(|id| isa.feature(id).name()).collect();
    format!(
        "cpu {cpu}{}",
        words(names.into_iter().filter(|name| !name.is_empty()))
    )
}

/// A line's first two words, which name what it describes.
fn key(line: &str) -> Vec<&str> {
    line.split(' ').take(2).collect()
}

pub fn check(isa: &Isa, oracle: &Oracle) -> Result<()> {
    let registers = isa.registers().map(|reg| {
        format!(
            "register {} {reg} {} overlaps{}",
            reg.id().0,
            reg.encoding(),
            numbers(reg.overlapping())
        )
    });
    let classes = isa
        .classes()
        .map(|class| format!("class {class}{}", numbers(class.members())));
    let cpus = isa.cpus().map(|cpu| cpu_line(isa, cpu));
    let ours: Vec<String> = isa
        .opcodes()
        .map(opcode_line)
        .chain(registers)
        .chain(classes)
        .chain(cpus)
        .collect();
    let tables = oracle.tables()?;
    let mut theirs: FxHashMap<_, _> = tables.lines().map(|line| (key(line), line)).collect();
    let mut tally = Tally::default();
    for line in &ours {
        let expected = theirs.remove(&key(line)).unwrap_or_default();
        tally.expect(line == expected, || format!("{line}\n     LLVM {expected}"));
    }
    // LLVM adds classes of its own, for the register allocator.
    for line in theirs.values().filter(|line| !line.starts_with("class")) {
        tally.differ(|| format!("only LLVM has {line}"));
    }
    let counts = (
        isa.opcodes().len(),
        isa.registers().len(),
        isa.classes().len(),
        isa.cpus().len(),
    );
    tally.report(&format!(
        "{} opcodes, {} registers, {} classes and {} CPUs",
        counts.0, counts.1, counts.2, counts.3
    ))
}
