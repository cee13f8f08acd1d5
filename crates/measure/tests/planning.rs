//! The snippets of every opcode, for CPUs that need not be the host.

use std::collections::HashMap;

use exegete_isa::{Flags, Isa, Opcode, Reg};
use exegete_measure::Planner;
use exegete_measure::plan::{Experiment, Goal, Plan, Value};
use exegete_results::{PathKind, Status};

fn planner(cpu: &str) -> Planner {
    let isa = Isa::x86_64();
    Planner::new(isa, isa.cpu_named(cpu).unwrap().features()).unwrap()
}

fn plan(cpu: &str, opcode: &str) -> Plan {
    planner(cpu)
        .plan(Isa::x86_64().opcode_named(opcode).unwrap())
        .unwrap()
}

fn plans(planner: &Planner) -> impl Iterator<Item = (Opcode<'static>, Plan)> {
    planner
        .isa()
        .opcodes()
        .filter_map(|opcode| Some((opcode, planner.plan(opcode).ok()?)))
}

#[test]
fn every_snippet_assembles_from_instructions_that_its_cpu_has() {
    for (cpu, fewest) in [
        ("x86-64", 1700),
        ("bdver2", 3400),
        ("knl", 5000),
        ("diamondrapids", 18_000),
    ] {
        let planner = planner(cpu);
        let mut count = 0;
        for (opcode, plan) in plans(&planner) {
            count += 1;
            for experiment in &plan.experiments {
                planner
                    .trial(&experiment.snippet)
                    .unwrap_or_else(|error| panic!("{cpu} {opcode}: {error}"));
                for inst in experiment.snippet.instructions() {
                    let helper = planner.isa().opcode(inst.opcode());
                    assert!(
                        helper.runs_with(&planner.features()),
                        "{cpu} lacks {helper}, which {opcode} uses"
                    );
                }
            }
        }
        assert!(count >= fewest, "{cpu} has plans for {count} opcodes");
    }
}

/// The copies of `opcode` on the longest chain of registers through `repeats` units.
fn copies_on_a_chain(opcode: Opcode, experiment: &Experiment, repeats: u32) -> u32 {
    let isa = Isa::x86_64();
    let whole = |reg: Reg| {
        let register = isa.register(reg);
        // A pair of masks stands for its first.
        if register.name().contains("_K") {
            register.sub_registers().min().unwrap()
        } else {
            register.widest()
        }
    };
    let mut depth: HashMap<Reg, u32> = HashMap::new();
    for inst in (0..repeats).flat_map(|_| experiment.snippet.instructions()) {
        let effects = isa.effects(inst);
        let is_breaker =
            inst.opcode() != opcode.id() && isa.opcode(inst.opcode()).mnemonic().contains("xor");
        let waits = effects
            .reads()
            .filter(|_| !is_breaker)
            .filter_map(|reg| depth.get(&whole(reg)))
            .max();
        let own = waits.unwrap_or(&0) + u32::from(inst.opcode() == opcode.id());
        depth.extend(effects.writes().map(|reg| (whole(reg), own)));
    }
    depth.into_values().max().unwrap_or(0)
}

/// LLVM's description has all the registers of these, so it can judge their snippets.
fn is_described_whole(opcode: Opcode) -> bool {
    let is_stack = |reg| {
        matches!(
            opcode.pack().register(reg).name(),
            "RSP" | "ESP" | "FPSW" | "FPCW"
        )
    };
    let is_misdescribed = matches!(
        opcode.mnemonic(),
        "cmpxchg" | "cwd" | "cdq" | "cqo" | "clc" | "stc" | "loop" | "loope" | "loopne"
    );
    !opcode.is(Flags::BRANCH | Flags::CALL | Flags::RETURN)
        && !opcode.implicit_defs().any(is_stack)
        && !is_misdescribed
}

#[test]
fn every_latency_snippet_is_one_closed_chain() {
    for (opcode, plan) in
        plans(&planner("znver5")).filter(|(opcode, _)| is_described_whole(*opcode))
    {
        for experiment in &plan.experiments {
            if matches!(experiment.goal, Goal::Latency { kind, .. } if kind != PathKind::Memory) {
                let copies = 2 * experiment.snippet.copies;
                assert!(
                    copies_on_a_chain(opcode, experiment, 2) >= copies,
                    "{opcode}: {:?}",
                    experiment.goal
                );
            }
        }
    }
}

#[test]
fn every_opcode_has_a_stream_whose_chains_hold_few_of_its_copies() {
    for (opcode, plan) in
        plans(&planner("znver5")).filter(|(opcode, _)| is_described_whole(*opcode))
    {
        let streams = plan
            .experiments
            .iter()
            .filter(|experiment| experiment.goal == Goal::Throughput);
        let growth = |stream: &Experiment| {
            copies_on_a_chain(opcode, stream, 4) - copies_on_a_chain(opcode, stream, 2)
        };
        let share = streams
            .map(|stream| f64::from(growth(stream)) / f64::from(2 * stream.snippet.copies))
            .fold(1.0, f64::min);
        // MMX has only seven registers to spare.
        assert!(
            share <= 0.15,
            "{opcode}: {share} of the copies are on one chain"
        );
    }
}

#[test]
fn divide_is_set_up_with_a_quotient_that_fits() {
    let planner = planner("x86-64");
    for experiment in plan("x86-64", "IDIV32r").experiments {
        let value = |reg: Option<Reg>| {
            let definitions = &experiment.snippet.definitions;
            let definition = definitions
                .iter()
                .find(|definition| Some(planner.register(definition.register)) == reg)
                .unwrap();
            let Value::Bits(bits) = definition.value else {
                panic!("{definition:?}")
            };
            bits as i64
        };
        let named = |name| {
            value(
                Isa::x86_64()
                    .register_named(name)
                    .map(|register| register.id()),
            )
        };
        let divisor = value(experiment.snippet.instructions().next().unwrap().reg(0));
        assert!(i32::try_from((named("EDX") << 32 | named("EAX")) / divisor).is_ok());
    }
}

#[test]
fn a_gather_gets_its_mask_back_after_every_copy() {
    let isa = Isa::x86_64();
    for experiment in plan("skylake-avx512", "VPGATHERDDZrm").experiments {
        let writes_mask = |inst: &&exegete_isa::Inst| {
            inst.reg(0)
                .is_some_and(|reg| isa.register(reg).name().starts_with('K'))
        };
        assert_eq!(
            experiment
                .snippet
                .instructions()
                .filter(writes_mask)
                .count() as u32,
            experiment.snippet.copies
        );
    }
}

#[test]
fn refusals_give_their_reason() {
    let planner = planner("haswell");
    let refusal = |name| {
        planner
            .plan(Isa::x86_64().opcode_named(name).unwrap())
            .map(drop)
            .map_err(|refusal| (refusal.status, refusal.reason))
    };
    assert_eq!(
        refusal("VPADDDZrr"),
        Err((Status::Unsupported, "needs avx512f".to_owned()))
    );
    assert_eq!(
        refusal("HLT"),
        Err((Status::Skipped, "privileged".to_owned()))
    );
    assert_eq!(
        refusal("PHI"),
        Err((Status::Skipped, "pseudo-instruction".to_owned()))
    );
    assert_eq!(
        refusal("AAA"),
        Err((Status::Skipped, "not valid in 64-bit mode".to_owned()))
    );
}
