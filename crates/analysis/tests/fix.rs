//! The patch, on a small model of x86's opcodes that needs nothing of LLVM.

use std::collections::BTreeMap;
use std::path::PathBuf;

use exegete_analysis::{Analysis, fix};
use exegete_cost::{Argument, Instance, Scheduler};
use exegete_isa::Isa;
use exegete_model::sched::Schedule;
use exegete_results::{Core, Figure, Path, PathKind, PortUse, Ports, Row};
use exegete_tablegen::{Options, Records};

const MODEL: &str = r#"def Toy4Model : SchedMachineModel { let IssueWidth = 2; }
let SchedModel = Toy4Model in {
def T4ALU0 : ProcResource<1>;
def T4ALU1 : ProcResource<1>; // the second
def T4Load : ProcResource<1>;
def T4ALU01 : ProcResGroup<[T4ALU0, T4ALU1]>;
def : WriteRes<WriteALU, [T4ALU01]>;
def T4Mul : SchedWriteRes<[T4ALU1]> { let Latency = 4; }
def : InstRW<[T4Mul], (instregex "IMUL(16|32|64)rr$")>;
def T4Slow : SchedWriteRes<[T4ALU1]> { let Latency = !add(T4Mul.Latency, 10); }
def : InstRW<[T4Slow], (instrs DIV64r, VXORPSZrmkz)>;
def T4Free : SchedWriteRes<[]> { let Latency = 0; }
def T4Xor : SchedWriteVariant<[
  SchedVar<CheckSameRegOperand<1, 2>, [T4Free]>,
  SchedVar<NoSchedPred, [WriteALU]>
]>;
def : InstRW<[T4Xor], (instrs XOR32rr, XOR64rr)>;
}
"#;

const MAIN: &str = r#"include "toy.td"
include "Toy4.td"
foreach P = ["toy4", "toy5"] in {
  def : Processor<P, Toy4Model>;
}
def Toy4Counters : Counters<["T4Load"]>;
def : PfmCountersBinding<"toy4", Toy4Counters>;
def : PfmCountersBinding<"toy5", Toy4Counters>;
"#;

const FOLDER: &str = "/tree/llvm/lib/Toy";

struct Tree {
    files: BTreeMap<PathBuf, String>,
    records: Records,
    pack: Vec<u8>,
}

impl Tree {
    fn toy(newline: &str) -> Self {
        let opcodes = Isa::x86_64()
            .opcodes()
            .map(|opcode| format!("def {} : Instruction<[WriteALU]>;\n", opcode.name()));
        let classes = include_str!("toy.td").to_owned() + &opcodes.collect::<String>();
        let files = [("toy.td", &*classes), ("Toy4.td", MODEL), ("Toy.td", MAIN)];
        Self::load(
            files
                .map(|(name, text)| {
                    (
                        PathBuf::from(FOLDER).join(name),
                        text.replace('\n', newline),
                    )
                })
                .into(),
        )
    }

    fn load(files: BTreeMap<PathBuf, String>) -> Self {
        let options = Options {
            include_dirs: vec![FOLDER.into()],
            overlay: files.clone(),
            ..Options::default()
        };
        let records = exegete_tablegen::load(format!("{FOLDER}/Toy.td"), &options)
            .unwrap_or_else(|error| panic!("{error}"));
        let opcodes: Vec<_> = Isa::x86_64()
            .opcodes()
            .map(|opcode| records.def(opcode.name()).unwrap())
            .collect();
        let pack = exegete_lower::sched::lower(&records, &opcodes)
            .unwrap_or_else(|error| panic!("{error}"));
        Self {
            files,
            records,
            pack,
        }
    }

    fn scheduler(&self, cpu: &str) -> Scheduler<'_> {
        let schedule = Schedule::new(&self.pack).unwrap();
        Scheduler::new(schedule, schedule.cpu(cpu).unwrap())
    }

    /// The tree with the patch for toy5, and the diff.
    fn patched(&self, rows: &[Row], core: Option<&Core>) -> (Self, String) {
        let scheduler = self.scheduler("toy5");
        let patch = fix::propose(
            &Analysis::new(Isa::x86_64(), &scheduler, rows),
            core,
            &self.records,
        )
        .unwrap();
        (
            Self::load(self.files.clone().into_iter().chain(patch.files).collect()),
            patch.diff,
        )
    }

    /// The class, latency and resources of an opcode, with one register throughout if `is_idiom`.
    fn says(&self, cpu: &str, opcode: &str, is_idiom: bool) -> String {
        let opcode = Isa::x86_64().opcode_named(opcode).unwrap().id().0.into();
        let instance = Instance {
            opcode,
            operands: is_idiom.then(|| vec![Argument::Register("EAX"); 3]),
            is_locked: false,
        };
        let scheduler = self.scheduler(cpu);
        let class = scheduler.resolve(&instance).unwrap();
        format!(
            "{} {} {}",
            class.name,
            class.latency(),
            scheduler.machine.describe(&class.cost().holds)
        )
    }
}

fn row(opcode: &str, latency: f64) -> Row {
    let cycles = Figure {
        value: latency,
        ..Figure::default()
    };
    Row {
        opcode: opcode.into(),
        paths: vec![Path {
            cycles,
            ..Path::default()
        }],
        ..Row::default()
    }
}

#[test]
fn agreeing_users_change_their_definition_and_the_rest_become_exceptions() {
    for newline in ["\n", "\r\n"] {
        let rows = [
            row("IMUL64rr", 3.0),
            row("IMUL32rr", 3.02),
            row("IMUL16rr", 6.0),
            row("ADD64rr", 1.0),
            row("XOR32rr", 2.0),
        ];
        let (tree, diff) = Tree::toy(newline).patched(&rows, None);
        assert_eq!(tree.says("toy5", "IMUL64rr", false), "T5Mul 3 1*T5ALU1");
        assert_eq!(
            tree.says("toy5", "IMUL16rr", false),
            "T5WriteIMUL16rr 6 1*T5ALU1"
        );
        assert_eq!(
            tree.says("toy5", "DIV64r", false),
            "T5Slow 14 1*T5ALU1",
            "it was not measured"
        );
        assert_eq!(
            tree.says("toy5", "XOR32rr", false),
            "T5WriteXOR32rr 2 1*T5ALU01"
        );
        assert_eq!(
            tree.says("toy5", "XOR32rr", true),
            "T5Free 0 ",
            "the zero idiom is kept"
        );
        assert_eq!(tree.says("toy5", "XOR64rr", false), "WriteALU 1 1*T5ALU01");
        assert_eq!(tree.says("toy4", "IMUL64rr", false), "T4Mul 4 1*T4ALU1");
        assert!(
            diff.contains("--- /dev/null\n+++ b/llvm/lib/Toy/Toy5.td\n"),
            "{diff}"
        );
        assert!(
            diff.contains(r#"+def Toy5Counters : Counters<["T5Load"]>;"#),
            "{diff}"
        );
        assert!(
            diff.contains(r#"+def : PfmCountersBinding<"toy5", Toy5Counters>;"#),
            "{diff}"
        );
    }
}

#[test]
fn units_and_issue_width_follow_the_port_map() {
    let on = |opcode, ports: u64, latency| Row {
        rthroughput: Some(Figure {
            value: 1.0 / f64::from(ports.count_ones()),
            ..Figure::default()
        }),
        ports: Some(vec![PortUse {
            ports: Ports(ports),
            cycles: 1.0,
            ..PortUse::default()
        }]),
        ..row(opcode, latency)
    };
    let rows = [
        on("ADD64rr", 7, 1.0),
        on("ADD32rr", 7, 1.0),
        on("OR64rr", 7, 1.0),
        on("IMUL64rr", 2, 4.0),
        on("AND64rr", 5, 1.0),
    ];
    let (tree, _) = Tree::toy("\n").patched(
        &rows,
        Some(&Core {
            dispatch_width: 3.97,
            ..Core::default()
        }),
    );
    assert_eq!(tree.scheduler("toy5").machine.issue_width, 4);
    assert_eq!(tree.scheduler("toy4").machine.issue_width, 2);
    assert_eq!(tree.says("toy5", "SUB64rr", false), "WriteALU 1 1*T5ALU012");
    assert_eq!(tree.says("toy5", "IMUL64rr", false), "T5Mul 4 1*T5ALU1");
    let groups = tree
        .scheduler("toy5")
        .machine
        .resources()
        .iter()
        .filter(|resource| !resource.members.is_empty())
        .count();
    assert_eq!(groups, 2, "one opcode's ports get no group");
}

#[test]
fn unsettled_figures_and_bounds_change_nothing() {
    let (mut noisy, mut bound) = (row("IMUL64rr", 9.0), row("DIV64r", 2.0));
    noisy.paths[0].cycles.noisy = true;
    bound.paths[0].cycles.upper_bound = true;
    let rows = [noisy, bound, row("ADD64rr", 2.0), row("ADD64rr", 5.0)];
    assert_eq!(Tree::toy("\n").patched(&rows, None).1, "");
}

#[test]
fn an_input_that_waits_for_no_load_gets_a_read_advance() {
    let mut xor = row("VXORPSZrmkz", 2.0);
    (xor.paths[0].from, xor.paths[0].to) = ("src1".into(), "dst".into());
    xor.paths.push(Path {
        from: "address".into(),
        to: "dst".into(),
        kind: PathKind::Address,
        cycles: Figure {
            value: 20.0,
            upper_bound: true,
            ..Figure::default()
        },
    });
    let (tree, diff) = Tree::toy("\n").patched(&[xor], None);
    for line in [
        "+def T5ReadAdvance12 : SchedReadAdvance<12>;",
        "+def : InstRW<[T5Slow, ReadDefault, T5ReadAdvance12], (instrs VXORPSZrmkz)>;",
    ] {
        assert!(diff.contains(line), "{diff}");
    }
    assert_eq!(
        tree.says("toy5", "VXORPSZrmkz", false),
        "T5Slow 14 1*T5ALU1"
    );
}
