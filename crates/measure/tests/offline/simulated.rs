//! Planning and statistics against a simulated CPU, whose costs are known.

use exegete_isa::{Flags, Inst, Isa, Opcode};
use exegete_measure::{Planner, Request, Session};
use exegete_results::{Host, PathKind, Row, Status};
use exegete_sandbox::Executor;

use crate::dataflow::{Core, Cost};
use crate::machine::Machine;

const ALU: u32 = 0b1111;
const MULTIPLY: u32 = 0b0010;
const LOAD: u32 = 0b11_0000;
const STORE: u32 = 0b100_0000;
const VECTOR: u32 = 0b111_0000_0000;
const FMA: u32 = 0b011_0000_0000;

fn cost(opcode: Opcode, _: &Inst) -> Cost {
    let is_vector = opcode.operands().any(|operand| {
        operand
            .class()
            .is_some_and(|class| class.bits() >= 128 || class.name().starts_with("FR"))
    });
    let (latency, slots, mut ports) = match opcode.mnemonic() {
        "nop" => (0.0, 1.0, vec![]),
        "mov" if opcode.is(Flags::MOVE_REG | Flags::MAY_LOAD | Flags::MAY_STORE) => {
            (0.0, 1.0, vec![])
        }
        "imul" => (3.0, 1.0, vec![(MULTIPLY, 1.0)]),
        "mulx" => (4.0, 2.0, vec![(MULTIPLY, 1.0), (ALU, 1.0)]),
        mnemonic if mnemonic.starts_with("vfmadd") || mnemonic.contains("mulp") => {
            (5.0, 1.0, vec![(FMA, 1.0)])
        }
        mnemonic if mnemonic.contains("cvt") || mnemonic.ends_with("movq") => {
            (3.0, 1.0, vec![(VECTOR, 1.0)])
        }
        _ if is_vector => (1.0, 1.0, vec![(VECTOR, 1.0)]),
        _ => (1.0, 1.0, vec![(ALU, 1.0)]),
    };
    ports.extend(opcode.is(Flags::MAY_LOAD).then_some((LOAD, 1.0)));
    ports.extend(opcode.is(Flags::MAY_STORE).then_some((STORE, 1.0)));
    Cost {
        latency,
        slots,
        ports,
    }
}

fn machine() -> Machine {
    Machine::new(Core {
        isa: Isa::x86_64(),
        width: 6.0,
        load_latency: 5.0,
        cost,
    })
}

fn planner(cpu: &str) -> Planner {
    let isa = Isa::x86_64();
    Planner::new(isa, isa.cpu_named(cpu).unwrap().features()).unwrap()
}

fn opcodes(names: &[&str]) -> Vec<Opcode<'static>> {
    names
        .iter()
        .map(|name| Isa::x86_64().opcode_named(name).unwrap())
        .collect()
}

fn measure(machine: Machine, names: &[&str]) -> Vec<Row> {
    let planner = planner("haswell");
    let mut session = Session::new(&planner, vec![Box::new(machine)]).unwrap();
    session
        .measure(&opcodes(names), &Request::default())
        .unwrap()
        .into_iter()
        .flatten()
        .collect()
}

#[track_caller]
fn assert_near(measured: f64, truth: f64) {
    assert!(
        (measured - truth).abs() <= 0.03 * truth.max(1.0),
        "{measured} is not {truth}"
    );
}

#[track_caller]
fn assert_figures(row: &Row, latency: f64, rthroughput: f64) {
    assert_eq!(row.status, Status::Ok, "{row:?}");
    assert_near(row.latency().unwrap().value, latency);
    assert_near(row.rthroughput.as_ref().unwrap().value, rthroughput);
}

#[test]
fn costs_are_recovered_through_interruptions_and_a_wandering_clock() {
    let rows = measure(machine(), &["IMUL64rr", "VPADDDYrr", "VFMADD231PSYr"]);
    assert_figures(&rows[0], 3.0, 1.0);
    assert_figures(&rows[1], 1.0, 1.0 / 3.0);
    // Ten accumulators are the fewest that reach this.
    assert_figures(&rows[2], 5.0, 0.5);
}

#[test]
fn a_coarse_clock_gets_longer_runs() {
    let mut coarse = machine();
    coarse.clock_step = 3000;
    assert_figures(&measure(coarse, &["IMUL64rr"])[0], 3.0, 1.0);
}

#[test]
fn a_chain_of_xor_is_no_zero_idiom() {
    let row = &measure(machine(), &["XOR64rr"])[0];
    assert_eq!(row.paths.len(), 4);
    row.paths
        .iter()
        .for_each(|path| assert_near(path.cycles.value, 1.0));
}

#[test]
fn copies_of_adc_do_not_wait_for_each_others_flags() {
    // With its breaker it takes two of six slots, and without it a whole cycle.
    assert_figures(&measure(machine(), &["ADC64rr"])[0], 1.0, 1.0 / 3.0);
}

#[test]
fn helpers_are_subtracted_from_every_path() {
    let row = &measure(machine(), &["IMUL64rm"])[0];
    let paths: Vec<_> = row
        .paths
        .iter()
        .map(|path| {
            (
                path.from.as_str(),
                path.to.as_str(),
                path.cycles.value.round(),
            )
        })
        .collect();
    assert_eq!(
        paths,
        [
            ("src1", "dst", 3.0),
            ("src1", "EFLAGS", 3.0),
            ("address", "dst", 8.0),
            ("address", "EFLAGS", 8.0)
        ]
    );
}

#[test]
fn a_chain_between_register_files_is_closed_and_called_a_round_trip() {
    let row = &measure(machine(), &["VCVTSD2SI64rr_Int"])[0];
    let path = row.longest(PathKind::Register).unwrap();
    assert_near(path.cycles.value, 6.0);
    assert!(
        path.cycles.upper_bound && row.note.contains("round trip"),
        "{row:?}"
    );
}

#[test]
fn an_eliminated_move_is_labelled() {
    assert_eq!(
        measure(machine(), &["MOV64rr"])[0].note,
        "eliminated by the renamer"
    );
}

#[test]
fn throughput_waits_for_a_neighbour_to_leave() {
    let mut shared = machine();
    shared.is_shared = |job| (9..400).contains(&job);
    assert_figures(&measure(shared, &["ADD64rr"])[0], 1.0, 0.25);
}

#[test]
fn a_run_that_began_beside_a_neighbour_is_corrected_when_it_leaves() {
    let mut shared = machine();
    shared.is_shared = |job| job < 600;
    let mut names = vec!["ADD64rr"];
    let others = Isa::x86_64()
        .opcodes()
        .map(Opcode::name)
        .filter(|name| name.starts_with("VP") && name.ends_with("Yrr"));
    names.extend(others.take(300));
    assert_figures(&measure(shared, &names)[0], 1.0, 0.25);
}

#[test]
fn a_neighbour_that_never_leaves_makes_throughput_noisy_and_not_wrong() {
    let planner = planner("haswell");
    let comes: fn(u64) -> bool = |job| job > 8;
    for (is_shared, width) in [(comes, None), (|_| true, Some(4.5))] {
        let mut shared = machine();
        shared.is_shared = is_shared;
        let mut session = Session::new(&planner, vec![Box::new(shared)])
            .unwrap()
            .expecting_width(width);
        let row = session
            .measure(&opcodes(&["ADD64rr"]), &Request::default())
            .unwrap()
            .remove(0)
            .unwrap();
        assert_eq!(
            (row.status, row.note.as_str()),
            (Status::Noisy, "throughput would not settle")
        );
        assert_near(row.latency().unwrap().value, 1.0);
    }
}

#[test]
fn under_an_emulator_no_figure_is_ok() {
    let (planner, emulated) = (planner("haswell"), true);
    let session = Session::new(&planner, vec![Box::new(machine())]).unwrap();
    let mut session = session.on(&Host {
        emulated,
        ..Host::default()
    });
    // Each further call adds a visit, and those agree.
    for _ in 0..8 {
        let rows = session
            .measure(&opcodes(&["IMUL64rr"]), &Request::default())
            .unwrap();
        assert_eq!(rows[0].as_ref().unwrap().status, Status::Noisy);
    }
}

#[test]
fn a_core_that_another_would_disturb_is_left_out() {
    let planner = planner("haswell");
    let cores = |is_shared| {
        let mut second = machine();
        second.is_shared = is_shared;
        let executors: Vec<Box<dyn Executor + Send>> = vec![Box::new(machine()), Box::new(second)];
        Session::new(&planner, executors).unwrap().cores()
    };
    assert_eq!((cores(|_| false), cores(|_| true)), (2, 1));
}

#[test]
fn ports_and_uops_of_a_core_that_nobody_described_are_found() {
    let isa = Isa::x86_64();
    let features = ["sse2", "cmov", "bmi2", "nopl"].map(|name| isa.feature_named(name).unwrap());
    let mut set = exegete_isa::FeatureSet::default();
    features.into_iter().for_each(|feature| set.enable(feature));
    let planner = Planner::new(isa, set).unwrap();
    let mut session = Session::new(&planner, vec![Box::new(machine())]).unwrap();
    let request = Request {
        uops: true,
        ports: true,
        ..Request::default()
    };
    let rows = session
        .measure(
            &opcodes(&["MULX64rr", "MULPSrm", "PADDDrr", "MOV64rr"]),
            &request,
        )
        .unwrap();
    let shape = |row: &Row| {
        let ports: Vec<_> = row
            .ports
            .iter()
            .flatten()
            .map(|used| (used.cycles, used.ports.count()))
            .collect();
        (row.uops.as_ref().unwrap().value, ports)
    };
    let shapes: Vec<_> = rows.iter().flatten().map(shape).collect();
    assert_eq!(
        shapes,
        [
            (2.0, vec![(1.0, 1), (1.0, 4)]),
            (1.0, vec![(1.0, 2), (1.0, 2)]),
            (1.0, vec![(1.0, 3)]),
            (1.0, vec![])
        ]
    );
    assert_eq!(session.core.unwrap().dispatch_width, 6.0);
}
