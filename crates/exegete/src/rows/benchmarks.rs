//! llvm-exegesis's benchmarks, checked against an instruction set and gathered into rows.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use exegete_isa::{Arch, Inst, Isa, Reg, Syntax};
use exegete_measure::named_operands;
use exegete_results::yaml::{self, Benchmark, Instruction, Mode, remark};
use exegete_results::{FORMAT, Host, Method, Operand, Results, Row, Status};

use crate::failure::warn;
use crate::parallel;

const MOST_WARNINGS: usize = 20;

/// The benchmarks of the YAML file `name`. One with an unknown opcode is left out, with a warning.
pub(super) fn parse(text: &str, name: &str) -> Result<Vec<Benchmark>> {
    let mut benchmarks = yaml::read(text).with_context(|| name.to_owned())?;
    let mut skipped = 0;
    benchmarks.retain(|benchmark| {
        let unknown = isa_of(&benchmark.llvm_triple).and_then(|isa| {
            let mut opcodes = benchmark.instructions.iter().map(|found| &found.opcode);
            Some((isa, opcodes.find(|name| isa.opcode_named(name).is_none())?))
        });
        if let Some((isa, opcode)) = unknown {
            skipped += 1;
            if skipped <= MOST_WARNINGS {
                warn(format_args!(
                    "{name}: line {}: LLVM {} has no opcode {opcode}, so this benchmark is left out",
                    benchmark.line,
                    isa.llvm_version()
                ));
            }
        }
        unknown.is_none()
    });
    if skipped > MOST_WARNINGS {
        warn(format_args!(
            "{name}: {skipped} benchmarks in all are left out for unknown opcodes"
        ));
    }
    Ok(benchmarks)
}

/// The built-in instruction set of a target triple.
pub fn isa_of(triple: &str) -> Option<&'static Isa> {
    Arch::from_name(triple.split('-').next()?).map(Isa::builtin)
}

/// `None` if `isa` lacks the opcode or a register, or gives the opcode other operands.
pub fn inst(isa: &Isa, instruction: &Instruction) -> Option<Inst> {
    let opcode = isa.opcode_named(&instruction.opcode)?;
    let mut inst = Inst::new(opcode);
    for operand in &instruction.operands {
        match operand {
            Operand::Immediate(value) => inst.push(*value),
            Operand::Register(name) if name.is_empty() => inst.push(Reg::NONE),
            Operand::Register(name) => inst.push(isa.register_named(name)?),
        }
    }
    (instruction.operands.len() == opcode.flat_operand_count()).then_some(inst)
}

pub fn instruction(isa: &Isa, inst: &Inst) -> Instruction {
    Instruction {
        opcode: isa.opcode(inst.opcode()).name().to_owned(),
        operands: named_operands(inst, isa),
    }
}

/// Benchmarks of one opcode and configuration share a row if their modes differ.
pub(super) fn results(benchmarks: &[Benchmark]) -> Result<Results> {
    let Some(first) = benchmarks.first() else {
        bail!("it holds no results");
    };
    let isa = isa_of(&first.llvm_triple);
    let mut rows: Vec<Row> = Vec::new();
    let mut places: HashMap<_, Vec<usize>> = HashMap::new();
    let mut taken: HashMap<_, usize> = HashMap::new();
    let alone: Vec<Row> = parallel::map(benchmarks, |one| row(one, isa));
    for (benchmark, row) in benchmarks.iter().zip(alone) {
        ensure!(
            benchmark.cpu_name == first.cpu_name,
            "line {}: this benchmark is for {}, and the first is for {}\n  help: keep one CPU in a file",
            benchmark.line,
            benchmark.cpu_name,
            first.cpu_name
        );
        let subject = if row.opcode.is_empty() {
            &row.asm
        } else {
            &row.opcode
        };
        let key = (subject.clone(), &benchmark.config);
        let turn = taken.entry((key.clone(), benchmark.mode)).or_default();
        let places = places.entry(key).or_default();
        match places.get(*turn) {
            Some(&place) => merge(&mut rows[place], row),
            None => {
                places.push(rows.len());
                rows.push(row);
            }
        }
        *turn += 1;
    }
    let figures = [
        (Mode::Latency, "latency"),
        (Mode::InverseThroughput, "throughput"),
        (Mode::Uops, "uops"),
    ];
    let has = |(mode, _): &(Mode, _)| benchmarks.iter().any(|one| one.mode == *mode);
    let target = first.llvm_triple.split('-').next().unwrap_or_default();
    Ok(Results {
        format: FORMAT,
        tool: "llvm-exegesis".to_owned(),
        llvm: isa.map_or("", |isa| isa.llvm_version()).to_owned(),
        host: Host {
            target: isa.map_or(target, |isa| isa.arch().name()).to_owned(),
            cpu: first.cpu_name.clone(),
            emulated: benchmarks.iter().any(|one| one.remarks(remark::EMULATED)),
            ..Host::default()
        },
        method: Method {
            what: (figures
                .into_iter()
                .filter(has)
                .map(|(_, name)| name.to_owned()))
            .collect(),
            ..Method::default()
        },
        rows,
        ..Results::default()
    })
}

fn row(benchmark: &Benchmark, isa: Option<&Isa>) -> Row {
    let mut row = benchmark.row();
    let shown = if benchmark.is_own_code() {
        usize::MAX
    } else {
        1
    };
    let mut bytes = Vec::new();
    let mut text = |instruction: &Instruction| {
        let encoded = isa.and_then(|isa| {
            let inst = inst(isa, instruction)?;
            isa.encode(&inst, &mut bytes).ok()?;
            Some(isa.text(&inst, Syntax::default()))
        });
        encoded.unwrap_or_else(|| instruction.to_string())
    };
    let lines: Vec<String> = benchmark
        .instructions
        .iter()
        .take(shown)
        .map(&mut text)
        .collect();
    row.asm = lines.join("; ");
    row.hex = hex::encode(bytes);
    row
}

/// A row that has a figure from any mode is no fault.
fn merge(row: &mut Row, other: Row) {
    row.paths.extend(other.paths);
    row.rthroughput = row.rthroughput.take().or(other.rthroughput);
    row.uops = row.uops.take().or(other.uops);
    row.ports = row.ports.take().or(other.ports);
    row.status = match (row.status, other.status) {
        (Status::Fault, status) | (status, Status::Fault) => status,
        (first, second) => first.max(second),
    };
    if row.note.is_empty() {
        row.note = other.note;
    }
}
