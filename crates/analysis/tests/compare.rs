//! Verdicts and findings against LLVM's model of Haswell, whose figures llvm-mca confirms.

use exegete_analysis::{Analysis, Clustering, Kind, Metric, Verdict, modelled};
use exegete_cost::Scheduler;
use exegete_isa::Isa;
use exegete_model::sched::Schedule;
use exegete_results::{Figure, Operand, Path, PathKind, PortUse, Ports, Row, Status};

fn scheduler(cpu: &str) -> Scheduler<'static> {
    let schedule = Schedule::new(exegete_packs::sched::of("X86").unwrap()).unwrap();
    Scheduler::new(schedule, schedule.cpu(cpu).unwrap())
}

fn figure(value: f64) -> Figure {
    Figure {
        value,
        ..Figure::default()
    }
}

fn latency(opcode: &str, value: f64) -> Row {
    let path = Path {
        cycles: figure(value),
        ..Path::default()
    };
    Row {
        opcode: opcode.into(),
        paths: vec![path],
        ..Row::default()
    }
}

fn verdicts(rows: &[Row]) -> Vec<Verdict> {
    let haswell = scheduler("haswell");
    Analysis::new(Isa::x86_64(), &haswell, rows)
        .checks
        .iter()
        .map(|check| check.verdict)
        .collect()
}

fn findings(rows: &[Row]) -> Vec<(Kind, Vec<String>)> {
    let haswell = scheduler("haswell");
    let analysis = Analysis::new(Isa::x86_64(), &haswell, rows);
    let findings = analysis.findings(Clustering::Dbscan).into_iter();
    findings
        .map(|f| {
            (
                f.kind,
                f.members
                    .iter()
                    .map(|check| check.opcode.to_owned())
                    .collect(),
            )
        })
        .collect()
}

#[test]
fn a_model_agrees_with_itself() {
    let zen = scheduler("znver4");
    let rows = modelled::sweep(Isa::x86_64(), &zen);
    let analysis = Analysis::new(Isa::x86_64(), &zen, &rows);
    assert!(analysis.checks.len() > 40_000);
    assert!(
        analysis
            .checks
            .iter()
            .all(|check| check.verdict == Verdict::Agrees)
    );
}

#[test]
fn a_class_is_wrong_as_a_whole_only_if_its_members_agree() {
    let both = |first, second| findings(&[latency("ADD32rr", first), latency("ADD64rr", second)]);
    assert_eq!(both(1.02, 0.99), []);
    assert_eq!(
        both(2.0, 2.05),
        [(Kind::WholeClass, vec!["ADD32rr".into(), "ADD64rr".into()])]
    );
    assert_eq!(both(1.0, 2.0), [(Kind::MixedClass, vec!["ADD64rr".into()])]);
    assert_eq!(
        both(2.0, 4.0),
        [
            (Kind::MixedClass, vec!["ADD64rr".into()]),
            (Kind::MixedClass, vec!["ADD32rr".into()])
        ]
    );
}

#[test]
fn repeats_count_once_and_are_unstable_if_they_differ() {
    assert_eq!(
        verdicts(&[latency("IMUL64rr", 2.9), latency("IMUL64rr", 3.2)]),
        [Verdict::Agrees]
    );
    assert_eq!(
        verdicts(&[latency("IMUL64rr", 3.0), latency("IMUL64rr", 6.0)]),
        [Verdict::Unstable]
    );
    assert_eq!(
        verdicts(&[Row {
            status: Status::Noisy,
            ..latency("IMUL64rr", 9.0)
        }]),
        [Verdict::Unstable]
    );
}

#[test]
fn a_zero_idiom_is_judged_by_its_own_class() {
    let xor = |second: &str| Row {
        operands: ["EAX", "EAX", second]
            .map(|name| Operand::Register(name.into()))
            .into(),
        ..latency("XOR32rr", 0.2)
    };
    assert_eq!(
        verdicts(&[xor("EAX"), xor("ECX")]),
        [Verdict::Agrees, Verdict::Disagrees]
    );
}

#[test]
fn a_path_that_avoids_the_load_is_credited_with_the_read_advance() {
    let add = |from, kind, value| with_path("ADD64rm", [from, "dst"], kind, value);
    assert_eq!(
        verdicts(&[add("src1", PathKind::Register, 1.0)]),
        [Verdict::Agrees]
    );
    assert_eq!(
        verdicts(&[add("address", PathKind::Address, 6.0)]),
        [Verdict::Agrees]
    );
    assert_eq!(
        verdicts(&[add("address", PathKind::Address, 1.0)]),
        [Verdict::Disagrees]
    );
}

fn with_path(opcode: &str, [from, to]: [&str; 2], kind: PathKind, value: f64) -> Row {
    Row {
        paths: vec![Path {
            from: from.into(),
            to: to.into(),
            kind,
            cycles: figure(value),
        }],
        ..latency(opcode, 0.0)
    }
}

#[test]
fn an_input_with_no_read_advance_is_judged_by_the_whole_latency() {
    // The class's one advance falls on the mask, so `src1` waits for the load too.
    let with_load_under = |bound| {
        let mut xor = with_path("VXORPSZrmkz", ["address", "dst"], PathKind::Address, bound);
        xor.paths[0].cycles.upper_bound = true;
        xor.paths
            .extend(with_path("", ["src1", "dst"], PathKind::Register, 1.0).paths);
        findings(&[xor])[0].0
    };
    assert_eq!(with_load_under(11.0), Kind::MissingAdvance);
    assert_eq!(with_load_under(4.0), Kind::WholeClass);
}

#[test]
fn a_path_that_ends_before_the_store_is_a_lower_bound() {
    let add = |value| with_path("ADD64mr", ["address", "EFLAGS"], PathKind::Address, value);
    assert_eq!(verdicts(&[add(4.0)]), [Verdict::Unknown]);
    assert_eq!(verdicts(&[add(19.0)]), [Verdict::Disagrees]);
}

#[test]
fn bounds_and_ranges_disagree_only_with_what_they_exclude() {
    let with = |cycles| {
        let path = Path {
            cycles,
            ..Path::default()
        };
        verdicts(&[Row {
            paths: vec![path],
            ..latency("IMUL64rr", 0.0)
        }])[0]
    };
    assert_eq!(
        with(Figure {
            upper_bound: true,
            ..figure(8.0)
        }),
        Verdict::Unknown
    );
    assert_eq!(
        with(Figure {
            upper_bound: true,
            ..figure(1.0)
        }),
        Verdict::Disagrees
    );
    assert_eq!(
        with(Figure {
            least: Some(2.0),
            ..figure(8.0)
        }),
        Verdict::Agrees
    );
    assert_eq!(
        with(Figure {
            least: Some(5.0),
            ..figure(8.0)
        }),
        Verdict::Disagrees
    );
}

#[test]
fn measured_ports_take_the_names_of_the_models_resources() {
    let on = |opcode: &str, ports| Row {
        opcode: opcode.into(),
        ports: Some(vec![PortUse {
            ports: Ports(ports),
            cycles: 1.0,
            ..PortUse::default()
        }]),
        ..Row::default()
    };
    let rows = [
        on("ADD64rr", 0b11111),
        on("IMUL64rr", 0b10000),
        on("SHL64ri", 0b00011),
        on("PSHUFBrr", 0b00100),
    ];
    let haswell = scheduler("haswell");
    let checks = Analysis::new(Isa::x86_64(), &haswell, &rows).checks;
    assert!(checks.iter().all(|check| check.metric == Metric::Ports));
    let named: Vec<_> = checks
        .iter()
        .map(|check| (check.measured.to_string(), check.verdict))
        .collect();
    assert_eq!(
        named[0],
        ("1*[HWPort0156|p3]".to_owned(), Verdict::Disagrees)
    );
    assert_eq!(named[1], ("1*HWPort1".to_owned(), Verdict::Agrees));
    assert_eq!(named[2], ("1*HWPort06".to_owned(), Verdict::Agrees));
}
