//! Every CPU's model against `llvm-mca -instruction-tables`.

use std::collections::{BTreeMap, HashSet};
use std::fs;

use anyhow::{Context, Result, ensure};
use exegete_cost::{Hold, Scheduler, Unresolved, pressure};
use exegete_isa::{Arch, Isa};
use exegete_model::sched::IdiomKind;
use rayon::prelude::*;

use super::corpus::{self, Instruction, squeezed};
use crate::llvm::Llvm;
use crate::process;

/// Unless the whole volume is asked for, a CPU that shares its model gets one instruction in so many.
const SAMPLE: usize = 97;

/// What llvm-mca prints of one instruction.
struct Printed {
    text: String,
    /// µops, latency and reciprocal throughput, and then the pressure on each unit.
    figures: Vec<f64>,
}

#[derive(Default)]
struct Counts {
    compared: usize,
    variants: usize,
    zero_idioms: usize,
    unsupported: usize,
    opaque: usize,
    solved: usize,
    differences: Vec<String>,
}

pub fn run(llvm: &Llvm, full: bool) -> Result<()> {
    let stems = [
        "resources-",
        "zero-idiom",
        "one-idiom",
        "dependency-breaking",
    ];
    let files = corpus::files(&llvm.source().join("llvm/test/tools/llvm-mca/X86"), &stems)?;
    let (narrow, wide): (Vec<_>, Vec<_>) = files
        .into_iter()
        .partition(|file| file.ends_with("resources-x86_32.s"));
    check(
        llvm,
        Arch::X86_64,
        &wide,
        &["-mtriple=x86_64", "-mattr=+64bit"],
        full,
    )?;
    check(llvm, Arch::X86_64, &narrow, &["-mtriple=i686"], full)
}

pub fn run_aarch64(llvm: &Llvm, full: bool) -> Result<()> {
    let files = corpus::files(
        &llvm.source().join("llvm/test/tools/llvm-mca/AArch64"),
        &[""],
    )?;
    check(
        llvm,
        Arch::AArch64,
        &files,
        // With its workaround, apple-a7's assembler would swap one `movi` for another.
        &["-mtriple=aarch64", "-mattr=+all,+v8.2a,-zcz-fp-workaround"],
        full,
    )
}

pub fn run_riscv(llvm: &Llvm, full: bool) -> Result<()> {
    let files = corpus::files(&llvm.source().join("llvm/test/tools/llvm-mca/RISCV"), &[""])?;
    // Without compression, the opcode does not depend on the CPU.
    let features = "-mattr=+m,+a,+d,+v,+zfh,+zfa,+zba,+zbb,+zbc,+zbs,+zbkb,+zicond,+zvfh,+zvbb,+zvbc,+zvkg,+zvkned,+zvknhb,-c,-zca";
    check(
        llvm,
        Arch::RiscV64,
        &files,
        &["-mtriple=riscv64", features],
        full,
    )?;
    check(
        llvm,
        Arch::RiscV32,
        &files,
        &["-mtriple=riscv32", features],
        full,
    )
}

fn check(
    llvm: &Llvm,
    arch: Arch,
    files: &[std::path::PathBuf],
    flags: &[&str],
    full: bool,
) -> Result<()> {
    let (isa, schedule) = (Isa::builtin(arch), super::schedule(arch)?);
    let mc_flags: Vec<String> = flags
        .iter()
        .map(|flag| flag.replace("-mtriple", "-triple"))
        .collect();
    let all = corpus::parse(llvm, isa, files, &mc_flags)?;
    ensure!(!all.is_empty(), "llvm-mc parsed no instruction");
    let mut models = HashSet::new();
    let cpus = schedule.cpus().iter().filter(|cpu| {
        let features = isa.cpu_named(cpu.name()).map(|cpu| cpu.features());
        let has = |name| {
            isa.feature_named(name)
                .zip(features.as_ref())
                .is_some_and(|(feature, set)| set.contains(feature.id()))
        };
        let fits = match arch {
            Arch::RiscV32 => has("32bit"),
            Arch::RiscV64 => has("64bit"),
            _ => true,
        };
        fits && !cpu.model().classes().is_empty()
    });
    let jobs: Vec<_> = cpus
        .map(|cpu| (cpu, models.insert(cpu.model()) || full))
        .collect();
    let counts = jobs.par_iter().map(|&(cpu, is_whole)| {
        let alone = |&index: &usize| {
            !all[index].source.is_empty()
                && all
                    .get(index + 1)
                    .is_none_or(|next| !next.source.is_empty())
        };
        let chosen = (0..all.len()).filter(|index| is_whole || index % SAMPLE == 0 && alone(index));
        let instructions: Vec<&Instruction> = chosen.map(|index| &all[index]).collect();
        let printed = ask(llvm, cpu.name(), flags, &instructions)?;
        compare(isa, &Scheduler::new(schedule, cpu), &instructions, printed)
    });
    let counts = counts.collect::<Result<Vec<Counts>>>()?;
    let sum = |field: fn(&Counts) -> usize| counts.iter().map(field).sum::<usize>();
    let differences = sum(|counts| counts.differences.len());
    println!(
        "llvm-mca {}: {} instructions of {} files on {} CPUs with {} models: {} rows compared ({} variants, {} zero idioms), \
         {} unsupported in both, {} opaque, {} pressures solved by exhaustion, {differences} differences",
        flags[0],
        all.len(),
        files.len(),
        jobs.len(),
        models.len(),
        sum(|counts| counts.compared),
        sum(|counts| counts.variants),
        sum(|counts| counts.zero_idioms),
        sum(|counts| counts.unsupported),
        sum(|counts| counts.opaque),
        sum(|counts| counts.solved),
    );
    for difference in counts
        .iter()
        .flat_map(|counts| counts.differences.iter().take(3))
        .take(30)
    {
        println!("  {difference}");
    }
    ensure!(differences == 0, "the models differ from llvm-mca's");
    Ok(())
}

fn ask(
    llvm: &Llvm,
    cpu: &str,
    flags: &[&str],
    instructions: &[&Instruction],
) -> Result<Vec<Printed>> {
    let input = tempfile::NamedTempFile::new()?;
    fs::write(
        &input,
        instructions
            .iter()
            .map(|instruction| format!("{}\n", instruction.source))
            .collect::<String>(),
    )?;
    let mut command = llvm.tool("llvm-mca");
    command
        .args(flags)
        .arg(format!("-mcpu={cpu}"))
        .args(["-instruction-tables", "-skip-unsupported-instructions=any"]);
    let output = process::text(command.arg(input.path()))?;
    let table = |title: &str| {
        let rows = output
            .split_once(title)
            .map_or("", |(_, rest)| rest)
            .lines();
        rows.skip_while(|line| !line.ends_with("Instructions:"))
            .skip(1)
            .take_while(|line| !line.is_empty())
    };
    let header = output
        .split_once("by instruction:\n")
        .and_then(|(_, rest)| rest.lines().next());
    let units = header
        .context("llvm-mca printed no pressure")?
        .matches('[')
        .count();
    let row = |(info, pressure): (&str, &str)| {
        let mut words = pressure.split_whitespace();
        let figures = info
            .split_whitespace()
            .take(3)
            .chain(words.by_ref().take(units));
        let figures = figures
            .map(|word| if word == "-" { Ok(0.0) } else { word.parse() })
            .collect::<Result<_, _>>();
        Ok(Printed {
            figures: figures.with_context(|| format!("{info}\n{pressure}"))?,
            text: squeezed(&words.collect::<String>()),
        })
    };
    table("Instruction Info:")
        .zip(table("Resource pressure by instruction:"))
        .map(row)
        .collect()
}

fn compare(
    isa: &Isa,
    scheduler: &Scheduler,
    instructions: &[&Instruction],
    printed: Vec<Printed>,
) -> Result<Counts> {
    let (mut counts, mut printed) = (Counts::default(), printed.into_iter().peekable());
    let mut solved = BTreeMap::new();
    for instruction in instructions {
        let theirs = printed.next_if(|row| row.text == instruction.printed);
        let instance = instruction.instance(isa)?;
        let mut differ = |what: String| {
            counts.differences.push(format!(
                "{} {} `{}`: {what}",
                scheduler.cpu.name(),
                instruction.opcode,
                instruction.source
            ))
        };
        let (class, theirs) = match (scheduler.resolve(&instance), theirs) {
            (Ok(class), Some(theirs)) => (class, theirs),
            (Err(Unresolved::Opaque(_)), _) => {
                counts.opaque += 1;
                continue;
            }
            (Err(_), None) => {
                counts.unsupported += 1;
                continue;
            }
            (ours, _) => {
                differ(format!(
                    "only one side has figures; ours is {:?}",
                    ours.map(|class| class.name)
                ));
                continue;
            }
        };
        let row = exegete_analysis::modelled::row(scheduler, &instance, false);
        // llvm-mca prints an open latency, -1, as unsigned.
        let figures = [row.uops.as_ref(), row.latency(), row.rthroughput.as_ref()];
        let mut ours =
            Vec::from(figures.map(|figure| figure.map_or(u32::MAX.into(), |figure| figure.value)));
        let demands = scheduler.machine.demands(&class.cost().holds);
        // llvm-mca counts a resource as busy from cycle 0, even if it is acquired later.
        let from_zero: Vec<Hold> = class
            .cost()
            .holds
            .iter()
            .map(|hold| Hold::new(hold.resource, hold.release))
            .collect();
        ours.extend(pressure::even(&scheduler.machine.demands(&from_zero)));
        ours.resize(theirs.figures.len().max(ours.len()), 0.0);
        if ours.len() != theirs.figures.len()
            || ours
                .iter()
                .zip(&theirs.figures)
                .any(|(a, b)| (a - b).abs() > 0.00501)
        {
            differ(format!(
                "{}\n    ours   {ours:.2?}\n    theirs {:.2?}",
                class.name, theirs.figures
            ));
        }
        if solved.insert(class.cost().holds, ()).is_none() {
            let (ideal, exact) = (
                pressure::ideal(&demands),
                pressure::ideal_by_exhaustion(&demands),
            );
            if ideal.iter().zip(&exact).any(|(a, b)| (a - b).abs() > 1e-6) {
                differ(format!("ideal pressure {ideal:?}, by exhaustion {exact:?}"));
            }
        }
        counts.compared += 1;
        counts.variants += usize::from(class.was_variant());
        counts.zero_idioms += usize::from(
            scheduler
                .idioms(&instance)
                .any(|idiom| idiom.kind() == IdiomKind::Zero),
        );
    }
    counts.solved = solved.len();
    counts.differences.extend(
        printed
            .next()
            .map(|row| format!("{}: lost step at `{}`", scheduler.cpu.name(), row.text)),
    );
    Ok(counts)
}
