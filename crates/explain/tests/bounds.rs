//! Each bound, on a made-up core whose costs are known, and on LLVM's models.

use exegete_cost::Scheduler;
use exegete_explain::{Bound, Costs, Explainer, Explanation, Measured, Modelled};
use exegete_isa::{Arch, Inst, Isa};
use exegete_model::sched::Schedule;
use exegete_results::{Core, Figure, Path, PathKind, PortGroup, PortUse, Ports, Results, Row};

const ALU: u64 = 0b0111;
const MULTIPLIER: u64 = 0b0001;
const MEMORY: u64 = 0b1000;

fn figure(value: f64) -> Figure {
    Figure {
        value,
        ..Figure::default()
    }
}

fn row(opcode: &str, ports: u64, paths: &[(&str, &str, f64)]) -> Row {
    let path = |&(from, to, cycles): &(&str, &str, f64)| Path {
        from: from.into(),
        to: to.into(),
        kind: if from == "address" {
            PathKind::Address
        } else {
            PathKind::Register
        },
        cycles: figure(cycles),
    };
    let used = PortUse {
        ports: Ports(ports),
        cycles: 1.0,
        ..PortUse::default()
    };
    Row {
        opcode: opcode.into(),
        paths: paths.iter().map(path).collect(),
        rthroughput: Some(figure(if ports == 0 {
            0.25
        } else {
            1.0 / f64::from(ports.count_ones())
        })),
        uops: Some(figure(1.0)),
        ports: Some(Vec::from_iter((ports != 0).then_some(used))),
        ..Row::default()
    }
}

fn core(probes: &[(&str, f64)]) -> Results {
    let simple = [("src1", "dst", 1.0), ("src2", "dst", 1.0)];
    Results {
        core: Some(Core {
            dispatch_width: 4.0,
            port_groups: vec![PortGroup {
                ports: Ports(ALU),
                blocker: "ADD64rr".into(),
            }],
        }),
        probes: probes
            .iter()
            .map(|&(name, cycles)| (name.to_owned(), cycles))
            .collect(),
        rows: vec![
            row("ADD64rr", ALU, &simple),
            row("ADD64ri8", ALU, &simple),
            row("XOR32rr", ALU, &simple),
            row("DEC64r", ALU, &simple),
            row(
                "ADC64rr",
                ALU,
                &[("EFLAGS", "EFLAGS", 2.0), ("src1", "dst", 1.0)],
            ),
            row(
                "IMUL64rr",
                MULTIPLIER,
                &[("src1", "dst", 3.0), ("src2", "dst", 5.0)],
            ),
            row("IMUL64rri8", MULTIPLIER, &[("src1", "dst", 3.0)]),
            row("MOV64rr", 0, &[("src", "dst", 0.25)]),
            row("MOV64rm", MEMORY, &[("address", "dst", 4.0)]),
            row("MOV64mr", MEMORY, &[]),
            row("JMP_1", 0, &[]),
        ],
        ..Results::default()
    }
}

fn explain_with(costs: impl Costs, mut bytes: &[u8]) -> Explanation {
    let (mut code, mut address) = (Vec::new(), 0);
    while !bytes.is_empty() {
        let inst = costs.isa().decode(bytes).unwrap();
        code.push((address, inst));
        (address, bytes) = (address + inst.size() as u64, &bytes[inst.size()..]);
    }
    Explainer::new(costs).explain(&code)
}

fn explain(probes: &[(&str, f64)], code: &[&[u8]]) -> Explanation {
    explain_with(Measured::new(Isa::x86_64(), &core(probes)), &code.concat())
}

fn assert_bound(explanation: Explanation, bound: Bound, cycles: f64) {
    assert_eq!(
        (explanation.bottleneck, explanation.bounds[bound]),
        (bound, cycles)
    );
}

const ADD_RBX_TO_RAX: &[u8] = &[0x48, 0x01, 0xd8];
const MULTIPLY_RAX_BY_RBX: &[u8] = &[0x48, 0x0f, 0xaf, 0xc3];
const COPY_RAX_TO_RBX: &[u8] = &[0x48, 0x89, 0xc3];
const ZERO_EAX: &[u8] = &[0x31, 0xc0];
const LOAD_RAX: &[u8] = &[0x48, 0x8b, 0x07];
const STORE_RAX: &[u8] = &[0x48, 0x89, 0x07];
const STORE_RAX_TWO_AHEAD: &[u8] = &[0x48, 0x89, 0x47, 0x10];
const ADVANCE_RDI: &[u8] = &[0x48, 0x83, 0xc7, 0x08];

#[test]
fn a_chain_takes_the_latency_of_the_operand_that_it_runs_through() {
    assert_bound(explain(&[], &[MULTIPLY_RAX_BY_RBX]), Bound::Dependency, 3.0);
    let crossed = explain(&[], &[MULTIPLY_RAX_BY_RBX, COPY_RAX_TO_RBX, ADVANCE_RDI]);
    let chain: Vec<_> = crossed.lines.iter().map(|line| line.in_chain).collect();
    assert_eq!(chain, [Some(5.0), Some(0.0), None]);
}

#[test]
fn stores_pay_for_each_change_of_block() {
    let probes = |half_a_line| {
        [
            ("store of 8, and 32 apart", half_a_line),
            ("store of 8, and 64 apart", 6.0),
            ("store of 1, and 64 apart", 9.0),
        ]
    };
    let (word, byte) = (|at| [0x48, 0x89, 0x47, at], |at| [0x40, 0x88, 0x47, at]);
    for (half_a_line, second, cycles) in [
        (2.0, word(32), 2.0),
        (6.0, word(32), 6.0),
        (6.0, word(24), 2.0),
        (2.0, word(64), 6.0),
        (2.0, byte(64), 9.0),
    ] {
        let mut results = core(&probes(half_a_line));
        results.rows.push(row("MOV8mr", MEMORY, &[]));
        let costs = Measured::new(Isa::x86_64(), &results);
        let explanation = explain_with(costs, &[STORE_RAX, &second].concat());
        assert_bound(explanation, Bound::Ports, cycles);
    }
}

#[test]
fn the_stack_has_its_own_forwarding_in_results_that_probed_it() {
    let (load, store) = ([0x48, 0x8b, 0x04, 0x24], [0x48, 0x89, 0x04, 0x24]);
    let code = [&load[..], MULTIPLY_RAX_BY_RBX, &store];
    let probes = [("forward based", 7.0), ("forward stack", 1.0)];
    assert_bound(explain(&probes, &code), Bound::Dependency, 3.0);
    assert_bound(explain(&probes[..1], &code), Bound::Dependency, 9.0);
}

#[test]
fn an_exchange_with_memory_is_not_forwarded_twice() {
    let mut results = core(&[("update based", 7.0)]);
    let paths = [("val", "dst", 8.0), ("memory", "memory", 8.0)];
    results.rows.push(row("XCHG64rm", MEMORY, &paths));
    results.rows.last_mut().unwrap().paths[1].kind = PathKind::Memory;
    let code = [ZERO_EAX, &[0x48, 0x87, 0x07]].concat();
    results.probes.insert("same register XOR32rr".into(), 0.25);
    let explanation = explain_with(Measured::new(Isa::x86_64(), &results), &code);
    assert_bound(explanation, Bound::Dependency, 8.0);
}

#[test]
fn the_carry_passes_a_decrement_but_not_an_add() {
    let (adc, dec) = (&[0x48, 0x11, 0xd1][..], &[0x48, 0xff, 0xce][..]);
    assert_bound(explain(&[], &[adc, dec]), Bound::Dependency, 2.0);
    assert_bound(explain(&[], &[adc, ADD_RBX_TO_RAX]), Bound::Dependency, 1.0);
}

#[test]
fn an_idiom_breaks_a_chain_only_on_a_core_that_knows_it() {
    let chain = |cycles| {
        explain(
            &[("same register XOR32rr", cycles)],
            &[ZERO_EAX, MULTIPLY_RAX_BY_RBX],
        )
        .bounds[Bound::Dependency]
    };
    assert_eq!([chain(1.0), chain(0.25)], [4.0, 0.0]);
}

#[test]
fn a_load_waits_for_the_store_to_its_address_in_whichever_pass() {
    let chain = |code: &[&[u8]]| {
        explain(&[("forward based", 6.0), ("forward global", 6.0)], code).bounds[Bound::Dependency]
    };
    assert_eq!(chain(&[LOAD_RAX, MULTIPLY_RAX_BY_RBX, STORE_RAX]), 8.0);
    assert_eq!(
        chain(&[LOAD_RAX, MULTIPLY_RAX_BY_RBX, STORE_RAX, ADVANCE_RDI]),
        1.0
    );
    assert_eq!(
        chain(&[
            LOAD_RAX,
            MULTIPLY_RAX_BY_RBX,
            STORE_RAX_TWO_AHEAD,
            ADVANCE_RDI
        ]),
        4.0
    );
}

#[test]
fn independent_work_is_bound_by_ports_by_dispatch_or_by_taken_branches() {
    let multiply = &[0x48, 0x6b, 0xc3, 0x07][..];
    assert_bound(
        explain(&[], &[multiply, multiply, ADVANCE_RDI]),
        Bound::Ports,
        2.0,
    );
    assert_bound(explain(&[], &[COPY_RAX_TO_RBX; 10]), Bound::Dispatch, 2.5);
    assert_bound(
        explain(&[("taken branch", 2.0)], &[ADVANCE_RDI, &[0xeb, 0xfa]]),
        Bound::FrontEnd,
        2.0,
    );
}

#[test]
fn an_instruction_with_no_row_is_named_and_not_free() {
    let negate = explain(&[], &[&[0x48, 0xf7, 0xd8]]);
    assert_eq!(
        negate.lines[0].cost.gap.as_deref(),
        Some("it was not measured")
    );
    assert!(negate.cycles >= 1.0);
}

#[test]
fn the_limit_of_one_mnemonic_is_never_taken_for_anothers() {
    let isa = Isa::x86_64();
    let mut mnemonics = std::collections::HashSet::new();
    let opcodes = isa.opcodes().filter(|opcode| {
        opcode.name().starts_with("VP")
            && opcode.name().ends_with("Zrr")
            && mnemonics.insert(opcode.mnemonic())
    });
    let opcodes: Vec<_> = opcodes.collect();
    assert!(opcodes.len() > 128);
    let slow = |name| Row {
        rthroughput: Some(figure(9.0)),
        ..row(name, ALU, &[])
    };
    let results = Results {
        rows: opcodes.iter().map(|opcode| slow(opcode.name())).collect(),
        ..core(&[])
    };
    let mut explainer = Explainer::new(Measured::new(isa, &results));
    for &other in &opcodes[1..] {
        let pair = explainer.explain(&[opcodes[0], other].map(|opcode| (0, Inst::new(opcode))));
        assert_eq!(pair.bounds[Bound::Ports], 9.0, "{}", other.name());
        assert!(pair.lines.iter().all(|line| line.cost.gap.is_none()));
    }
}

#[test]
fn llvms_models_serve_all_three_architectures() {
    let cases: [(Arch, &str, &[u8], f64); 7] = [
        (Arch::X86_64, "skylake", MULTIPLY_RAX_BY_RBX, 3.0),
        // addsd (%rdi), %xmm0: the load is not in the chain.
        (Arch::X86_64, "skylake", &[0xf2, 0x0f, 0x58, 0x07], 4.0),
        // fmul d0, d0, d1
        (Arch::AArch64, "neoverse-n1", &[0x00, 0x08, 0x61, 0x1e], 3.0),
        // fmadd d0, d1, d2, d0: the sum is needed two cycles after the factors.
        (Arch::AArch64, "neoverse-v2", &[0x20, 0x00, 0x42, 0x1f], 2.0),
        // mul x0, x0, x2; mul x1, x1, x2: the two halves of a pair are apart.
        (
            Arch::AArch64,
            "neoverse-v2",
            &[0x00, 0x7c, 0x02, 0x9b, 0x21, 0x7c, 0x02, 0x9b],
            2.0,
        ),
        // mul a0, a0, a2; mul a1, a1, a2
        (
            Arch::RiscV64,
            "sifive-u74",
            &[0x33, 0x05, 0xc5, 0x02, 0xb3, 0x85, 0xc5, 0x02],
            3.0,
        ),
        // mul a0, a0, a1
        (Arch::RiscV64, "sifive-u74", &[0x33, 0x05, 0xb5, 0x02], 3.0),
    ];
    for (arch, cpu, code, cycles) in cases {
        let schedule = exegete_packs::sched::of(arch.llvm_target())
            .and_then(Schedule::new)
            .unwrap();
        let scheduler = &Scheduler::new(schedule, schedule.cpu(cpu).unwrap());
        let explanation = explain_with(
            Modelled {
                isa: Isa::builtin(arch),
                scheduler,
            },
            code,
        );
        assert_bound(explanation, Bound::Dependency, cycles);
    }
}
