//! The snippets of every opcode, for CPUs that need not be the host.

use std::collections::{HashMap, HashSet};

use exegete_isa::{Arch, Flags, Inst, Isa, Opcode, Reg, Syntax};
use exegete_measure::plan::{Experiment, Goal, Plan, Value};
use exegete_measure::{Planner, named_operands};
use exegete_results::yaml::Instruction;
use exegete_results::{PathKind, Status};

fn planner(cpu: &str) -> Planner {
    let isas = [Arch::X86_64, Arch::AArch64, Arch::RiscV64].map(Isa::builtin);
    let isa = isas
        .into_iter()
        .find(|isa| isa.cpu_named(cpu).is_some())
        .unwrap();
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

/// The CPUs whose snippets are judged, one for each architecture.
const CPUS: [&str; 3] = ["znver5", "neoverse-v2", "sifive-p670"];

#[track_caller]
fn assert_none(faults: Vec<String>) {
    let sample: Vec<_> = faults.iter().step_by(faults.len() / 40 + 1).collect();
    assert!(
        faults.is_empty(),
        "{} faults, such as {sample:#?}",
        faults.len()
    );
}

#[test]
fn every_snippet_assembles_from_instructions_that_its_cpu_has() {
    let mut faults = Vec::new();
    for (cpu, fewest) in [
        ("x86-64", 1700),
        ("bdver2", 3400),
        ("knl", 5000),
        ("diamondrapids", 18_000),
        ("cortex-a53", 2000),
        ("neoverse-v2", 5000),
        ("sifive-u74", 150),
        ("sifive-p670", 10_000),
    ] {
        let planner = planner(cpu);
        let mut count = 0;
        for (opcode, plan) in plans(&planner) {
            count += 1;
            for experiment in &plan.experiments {
                faults.extend(
                    planner
                        .trial(&experiment.snippet)
                        .err()
                        .map(|error| format!("{cpu} {opcode}: {error}")),
                );
                let used = experiment
                    .snippet
                    .instructions()
                    .map(|inst| planner.isa().opcode(inst.opcode()));
                faults.extend(
                    used.filter(|used| !used.runs_with(&planner.features()))
                        .map(|used| format!("{cpu} {opcode}: uses {used}")),
                );
            }
        }
        faults.extend((count < fewest).then(|| format!("{cpu} has plans for {count} opcodes")));
    }
    assert_none(faults);
}

/// The copies of the measured instruction on the longest chain of registers through `repeats` units.
fn copies_on_a_chain(isa: &Isa, plan: &Plan, experiment: &Experiment, repeats: u32) -> u32 {
    let atoms = |reg| crate::dataflow::atoms(isa, reg);
    let mut depth: HashMap<Reg, u32> = HashMap::new();
    let first = experiment.snippet.instructions().next().unwrap();
    let length = experiment.snippet.instructions().count() / experiment.snippet.copies as usize;
    assert_eq!(first.opcode(), plan.instance.opcode());
    for (index, inst) in (0..repeats)
        .flat_map(|_| experiment.snippet.instructions())
        .enumerate()
    {
        let (effects, is_copy) = (isa.effects(inst), index % length == 0);
        let is_zero_idiom = !is_copy
            && isa.arch() == Arch::X86_64
            && isa.opcode(inst.opcode()).mnemonic().contains("xor");
        let waits = effects
            .reads()
            .filter(|_| !is_zero_idiom)
            .flat_map(atoms)
            .filter_map(|atom| depth.get(&atom))
            .max();
        let own = waits.unwrap_or(&0) + u32::from(is_copy);
        depth.extend(effects.writes().flat_map(atoms).map(|atom| (atom, own)));
    }
    depth.into_values().max().unwrap_or(0)
}

/// The plans that LLVM's description can judge, since it has all their registers and no sequence
/// of instructions stands in for one.
fn judged(planner: &Planner) -> impl Iterator<Item = (Opcode<'static>, Plan)> {
    plans(planner).filter(|(opcode, plan)| {
        let is_state = |reg| {
            matches!(
                opcode.pack().register(reg).name(),
                "RSP" | "ESP" | "FPSW" | "FPCW"
            )
        };
        let is_misdescribed = matches!(
            opcode.mnemonic(),
            "cmpxchg" | "cwd" | "cdq" | "cqo" | "clc" | "stc" | "loop" | "loope" | "loopne"
        );
        let is_sequence = plan.experiments[0].snippet.why == "each copy goes on to the next";
        !opcode.is(Flags::BRANCH | Flags::CALL | Flags::RETURN)
            && !opcode.implicit_defs().any(is_state)
            && !is_misdescribed
            && !is_sequence
    })
}

#[test]
fn every_latency_snippet_is_one_closed_chain() {
    let mut faults = Vec::new();
    for planner in CPUS.map(planner) {
        for (opcode, plan) in judged(&planner) {
            let is_chain = |experiment: &&Experiment| matches!(experiment.goal, Goal::Latency { kind, .. } if kind != PathKind::Memory);
            let is_open = |chain: &&Experiment| {
                copies_on_a_chain(planner.isa(), &plan, chain, 2) < 2 * chain.snippet.copies
            };
            faults.extend(
                plan.experiments
                    .iter()
                    .filter(is_chain)
                    .filter(is_open)
                    .map(|chain| format!("{opcode}: {:?}", chain.goal)),
            );
        }
    }
    assert_none(faults);
}

#[test]
fn every_opcode_has_a_stream_whose_chains_hold_few_of_its_copies() {
    let mut faults = Vec::new();
    for planner in CPUS.map(planner) {
        for (opcode, plan) in judged(&planner) {
            let share = |stream: &Experiment| {
                let [short, long] =
                    [2, 4].map(|repeats| copies_on_a_chain(planner.isa(), &plan, stream, repeats));
                // A copy that fills a group of registers keeps a unit busy that many times as long.
                let group = stream
                    .snippet
                    .definitions
                    .iter()
                    .map(|definition| definition.register.span)
                    .max()
                    .unwrap_or(1);
                f64::from(long - short) / f64::from(2 * stream.snippet.copies * u32::from(group))
            };
            let least = plan
                .experiments
                .iter()
                .filter(|experiment| experiment.goal == Goal::Throughput)
                .map(share)
                .fold(1.0, f64::min);
            // MMX and RISC-V's compressed forms have only seven registers to spare.
            faults.extend(
                (least > 0.15)
                    .then(|| format!("{opcode}: {least:.2} of the copies are on one chain")),
            );
        }
    }
    assert_none(faults);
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
        let writes_mask = |inst: &&Inst| {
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
fn copies_that_go_out_to_memory_never_wait_for_one_cache_line() {
    let isa = Isa::x86_64();
    for opcode in [
        "CLZERO64r",
        "MOVDIR64B64",
        "MOVDIRI64",
        "CLWB",
        "VMOVNTPSZmr",
    ] {
        let snippet = &plan("znver5", opcode).experiments[0].snippet;
        let is_step = |inst: &&Inst| isa.text(inst, Syntax::Att).starts_with("leaq 64(");
        let steps = snippet.instructions().filter(is_step).count();
        let distinct: HashSet<&Inst> = snippet.instructions().collect();
        assert_eq!((snippet.copies, snippet.units), (512, 1), "{opcode}");
        assert_eq!(steps.max(distinct.len()), 512, "{opcode}");
        let written: HashSet<u64> = snippet
            .memory
            .iter()
            .map(|fill| fill.address >> 12)
            .collect();
        assert!(written.len() >= 8, "{opcode} may meet the page of zeros");
    }
}

#[test]
fn narrow_stores_around_the_cache_never_complete_a_line() {
    for opcode in ["MOVNTI_64mr", "MOVNTPSmr", "VMOVNTDQYmr"] {
        let snippet = &plan("znver3", opcode).experiments[0].snippet;
        let cells = Vec::from_iter(snippet.instructions().map(|store| store.imm(3).unwrap()));
        assert_eq!(cells, [0, 64], "{opcode}");
    }
}

#[test]
fn narrow_stores_go_to_neighbouring_words() {
    let second_cell = |opcode, operand| {
        let snippet = &plan("znver3", opcode).experiments[0].snippet;
        snippet.instructions().nth(1).unwrap().imm(operand).unwrap()
    };
    assert_eq!(
        [second_cell("MOV8mi", 3), second_cell("ADD16mr", 3)],
        [4, 4]
    );
    assert_eq!(
        [second_cell("MOV64mr", 3), second_cell("MOV8rm", 4)],
        [8, 8]
    );
}

#[test]
fn x87_loads_take_cells_in_turn() {
    let snippet = &plan("znver3", "LD_F80m").experiments[0].snippet;
    let distinct: HashSet<&Inst> = snippet.instructions().step_by(2).collect();
    assert_eq!(distinct.len(), 16);
}

#[test]
fn a_helper_runs_in_the_units_of_its_instruction() {
    let helpers = |opcode| {
        let is_from_mask =
            |chain: &Experiment| matches!(chain.goal, Goal::Latency { from, .. } if from == "XMM0");
        let mut chains = plan("znver3", opcode).experiments.into_iter();
        let why = chains.find(is_from_mask).unwrap().snippet.why;
        why.split(',').next().unwrap().to_owned()
    };
    assert_eq!(helpers("BLENDVPDrr0"), "movaps + orps");
    assert_eq!(helpers("PBLENDVBrr0"), "pshufd");
}

#[test]
fn a_vector_benchmark_names_the_pseudo_instruction_with_its_groups_and_width() {
    let planner = planner("sifive-p670");
    let isa = planner.isa();
    let first = |opcode| {
        let configuration = planner.configurations(opcode, false, 1).unwrap().remove(0);
        planner.listing(opcode, &configuration.plan.experiments[0].snippet)[0]
    };
    let named = |name| {
        let operands = named_operands(&first(isa.opcode_named(name).unwrap()), isa);
        let opcode = String::new();
        Instruction { opcode, operands }.to_string()
    };
    assert_eq!(
        named("PseudoVADD_VV_M2"),
        " V6M2 V6M2 V2M2 V4M2 i_0x-1 i_0x5 i_0x3"
    );
    assert_eq!(
        named("PseudoVFMACC_VFPR64_M4_E64_MASK"),
        " V8M4 V8M4 F0_D V4M4 V0 i_0x7 i_0x-1 i_0x6 i_0x3"
    );
    let is_misnamed =
        |&(opcode, _): &(Opcode<'static>, Plan)| first(opcode).opcode() != opcode.id();
    let misnamed = plans(&planner).filter(is_misnamed);
    assert_none(misnamed.map(|(opcode, _)| opcode.to_string()).collect());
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

#[test]
fn only_a_chain_waits_for_its_vectors_and_it_keeps_its_address() {
    let (planner, isa) = (planner("znver5"), Isa::x86_64());
    for Experiment { snippet, .. } in plan("znver5", "PHADDWrm").experiments {
        let code = planner.trial(&snippet).unwrap().program.code;
        let (mut rest, mut lines) = (&code[..], Vec::new());
        while let Ok(inst) = isa.decode(rest) {
            rest = &rest[inst.size()..];
            lines.push(isa.text(&inst, Syntax::Att));
        }
        let last = |start: &str| lines.iter().rposition(|line| line.starts_with(start));
        let load = last("movups").unwrap();
        assert_eq!(
            lines[load].contains("(%rax)"),
            snippet.is_chain,
            "{lines:?}"
        );
        assert!(
            !snippet.is_chain || last("movabsq") > Some(load),
            "{lines:?}"
        );
    }
}
