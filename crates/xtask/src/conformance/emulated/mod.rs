//! Snippets for AArch64 and RISC-V: how many there are beside llvm-exegesis's, and that they run
//! under qemu. No timing is judged.

mod cross_build;
mod objects;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use exegete_isa::{Arch, Isa, Opcode};
use exegete_measure::Planner;
use exegete_measure::plan::Plan;
use exegete_results::{Status, yaml};
use rayon::prelude::*;

use crate::llvm::Llvm;
use crate::process;
use crate::sweep::{cannot_run, report_share};

pub struct Target {
    arch: Arch,
    cpu: &'static str,
    /// qemu's model with the most features, and vectors of 128 bits as `cpu` has.
    model: &'static str,
    /// The model that runs the command itself. Its features may need longer vectors.
    host_model: &'static str,
    /// The features of `cpu` that Debian's qemu lacks, by the start of their name.
    unimplemented: &'static [&'static str],
    /// An opcode, and the start of its assembly.
    vector_add: (&'static str, &'static str),
}

const TARGETS: [Target; 2] = [
    Target {
        arch: Arch::AArch64,
        cpu: "neoverse-v2",
        model: "max,sve128=on,pauth-impdef=on",
        host_model: "max,pauth-impdef=on",
        unimplemented: &[],
        vector_add: ("ADD_ZZZ_S", "add\tz"),
    },
    Target {
        arch: Arch::RiscV64,
        cpu: "sifive-p670",
        model: "rv64,v=true,vlen=128,vext_spec=v1.0,Zfh=true",
        host_model: "rv64",
        unimplemented: &["zvb", "zvk", "zicbo"],
        vector_add: ("PseudoVADD_VV_M2", "vadd.vv\tv"),
    },
];

pub fn run(llvm: &Llvm, full: bool) -> Result<()> {
    let mut is_met = true;
    for target in &TARGETS {
        let isa = Isa::builtin(target.arch);
        let planner = Planner::new(
            isa,
            isa.cpu_named(target.cpu).context("no such CPU")?.features(),
        )?;
        let opcodes: Vec<Opcode> = isa.opcodes().collect();
        let mut plans: Vec<(Opcode, Plan)> = Vec::new();
        let mut skipped: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for (opcode, plan) in opcodes
            .par_iter()
            .map(|&opcode| (opcode, planner.plan(opcode)))
            .collect::<Vec<_>>()
        {
            match plan {
                Ok(plan) => plans.push((opcode, plan)),
                Err(refusal)
                    if refusal.status == Status::Skipped
                        && opcode.runs_with(&planner.features()) =>
                {
                    skipped
                        .entry(refusal.reason)
                        .or_default()
                        .push(opcode.name());
                }
                Err(_) => {}
            }
        }
        println!("{}:", target.cpu);
        skipped.iter().for_each(|(reason, names)| {
            println!("  {:>5} skipped: {reason} ({}, ...)", names.len(), names[0])
        });
        skipped.retain(|reason, _| !cannot_run(reason));
        let left_out: usize = skipped.values().map(Vec::len).sum();
        is_met &= report_share(
            "forms that user code can run, with snippets",
            plans.len(),
            plans.len() + left_out,
            95.0,
        );
        is_met &= covers_peer(llvm, target, &planner)?;
        is_met &= objects::run(llvm, target, &plans)?;
        // RISC-V's standard library is compiled too, which takes minutes.
        if full || target.arch == Arch::AArch64 {
            is_met &= cross_build::sweep(llvm, target, full)?;
        }
    }
    ensure!(is_met, "a target is missed");
    Ok(())
}

/// Whether `exegete llvm-exegesis` has a snippet for each opcode of the CPU that the peer has one for.
fn covers_peer(llvm: &Llvm, target: &Target, planner: &Planner) -> Result<bool> {
    let mut command = llvm.tool("llvm-exegesis");
    command.args([
        "--mode=inverse_throughput",
        "--opcode-index=-1",
        "--benchmark-phase=prepare-snippet",
    ]);
    command.args(["--mtriple", target.arch.name(), "--mcpu", target.cpu]);
    let benchmarks = yaml::read(&process::text(&mut command)?)?;
    let firsts = benchmarks
        .iter()
        .filter_map(|benchmark| benchmark.instructions.first());
    let mut theirs: Vec<Opcode> = firsts
        .filter_map(|first| planner.isa().opcode_named(&first.opcode))
        .collect();
    theirs.dedup();
    let total = theirs.len();
    // The peer also builds snippets of extensions that the CPU lacks, and of illegal groupings.
    let is_absent = |opcode: Opcode<'static>| {
        let is_vendor = opcode.name().starts_with("PseudoSF_") || opcode.name().ends_with("_INX");
        is_vendor
            || planner.plan(opcode).is_err_and(|refusal| {
                refusal.status == Status::Unsupported || refusal.reason.starts_with("not valid")
            })
    };
    theirs.retain(|&opcode| !is_absent(opcode));
    let missing: Vec<&str> = theirs
        .iter()
        .filter(|&&opcode| planner.configurations(opcode, false, 1).is_err())
        .map(|opcode| opcode.name())
        .collect();
    println!(
        "llvm-exegesis has snippets for {total} opcodes, {} of them the CPU's; we lack {}: {}",
        theirs.len(),
        missing.len(),
        missing[..missing.len().min(20)].join(" ")
    );
    Ok(missing.is_empty() && !theirs.is_empty())
}
