//! The path through hardware counters, on a simulated CPU that has few of them.

use exegete_isa::Isa;
use exegete_measure::counters::{Counting, Pmu};
use exegete_measure::{Planner, Request, Session};
use exegete_results::{Host, Row, Source};
use exegete_sandbox::{
    Batch, Census, Counters, Counts, Error, Event, Executor, Fault, Opened, Outcome, Program,
    Series, Timing,
};

const UOPS: u64 = 100;
const RAW: u32 = 4;

/// Port `n` of a Haswell is event `n`.
fn encode(name: &str) -> Option<Event> {
    let config = name
        .strip_prefix("uops_executed_port:port_")
        .map_or(Some(UOPS), |port| port.parse().ok())?;
    Some(Event {
        kind: RAW,
        config,
        config1: 0,
    })
}

fn host(cpu: &str, core_kind: Option<&str>) -> Host {
    Host {
        cpu: cpu.to_owned(),
        core_kind: core_kind.map(str::to_owned),
        ..Host::default()
    }
}

/// `imul` takes 3 cycles and has 2 µops, one on port 1 and one on port 5. The loop has a µop on
/// port 6, and all else takes half a cycle, so a figure that used the reference chain would be wrong.
struct Simulated {
    counters: Counters,
    /// With more events than this at once, all are multiplexed.
    free: usize,
}

fn copies(program: &Program, mnemonic: &str) -> u64 {
    let isa = Isa::x86_64();
    let (mut rest, mut count) = (&program.code[..], 0);
    while let Ok(inst) = isa.decode(rest) {
        count += u64::from(mnemonic.is_empty() || isa.opcode(inst.opcode()).mnemonic() == mnemonic);
        rest = &rest[inst.size()..];
    }
    count
}

fn series(each_iteration: u64, rounds: u32) -> Series {
    let iterations = [2, 12];
    Series {
        iterations,
        ticks: vec![iterations.map(|count| 700 + count * each_iteration); rounds as usize],
    }
}

fn cycles(program: &Program) -> u64 {
    match copies(program, "imul") {
        0 => copies(program, "") / 2,
        count => 3 * count,
    }
}

impl Executor for Simulated {
    fn clock_step(&self) -> u64 {
        1
    }

    fn run(&mut self, batch: &Batch) -> Result<Vec<Outcome>, Error> {
        let time = |job: &exegete_sandbox::Job| series(cycles(&job.program), batch.rounds);
        let timing = |job| {
            Ok(Timing {
                subject: time(job),
                yardsticks: batch.yardsticks.iter().map(time).collect(),
            })
        };
        Ok(batch.jobs.iter().map(timing).collect())
    }

    fn opened(&self) -> Opened {
        Opened {
            clock: Some(Ok(())),
            events: vec![Ok(()); self.counters.events.len()],
            branches: None,
        }
    }

    fn count(&mut self, census: &Census) -> Result<Vec<Result<Counts, Fault>>, Error> {
        let rounds = if census.events.len() > self.free {
            0
        } else {
            census.rounds
        };
        let counts = |program: &Program| {
            let count = |&index: &usize| match self.counters.events[index].config {
                1 | 5 => copies(program, "imul"),
                6 => 30,
                UOPS => 2 * copies(program, "imul") + 30,
                _ => 0,
            };
            let events = census
                .events
                .iter()
                .map(|index| series(count(index), rounds));
            Ok(Counts {
                clock: series(cycles(program), rounds),
                events: events.collect(),
            })
        };
        Ok(census.jobs.iter().map(|job| counts(&job.program)).collect())
    }
}

fn imul(free: usize) -> Row {
    let isa = Isa::x86_64();
    let planner = Planner::new(isa, isa.cpu_named("haswell").unwrap().features()).unwrap();
    let counting = Counting::new(Pmu::default(), &host("haswell", None), encode);
    let cpu = Simulated {
        counters: counting.counters.clone(),
        free,
    };
    let mut session = Session::new(&planner, vec![Box::new(cpu)])
        .unwrap()
        .with_counting(&counting);
    let request = Request {
        uops: true,
        ports: true,
        ..Request::default()
    };
    session
        .measure(&[isa.opcode_named("IMUL64rr").unwrap()], &request)
        .unwrap()
        .remove(0)
        .unwrap()
}

#[test]
fn cycles_uops_and_ports_are_counted_however_few_counters_are_free() {
    for free in [4, 1] {
        let row = imul(free);
        let [throughput, uops] =
            [&row.rthroughput, &row.uops].map(|figure| figure.clone().unwrap());
        assert_eq!(
            (throughput.value, throughput.source),
            (3.0, Source::Counted)
        );
        assert_eq!((uops.value, uops.source), (2.0, Source::Counted));
        let ports: Vec<String> = row.ports.unwrap().iter().map(ToString::to_string).collect();
        assert_eq!(ports, ["1*HWPort1", "1*HWPort5"]);
    }
}

#[test]
fn events_that_are_always_multiplexed_give_no_figure() {
    let row = imul(0);
    assert_eq!((row.uops, row.ports), (None, None));
    assert!(
        row.note.contains("taken by another program"),
        "{}",
        row.note
    );
}

#[test]
fn every_event_of_a_hybrid_cpu_names_the_unit_of_its_cores() {
    let pmu = Pmu {
        hybrid_type: Some(8),
    };
    let big = Counting::new(pmu, &host("alderlake", Some("performance")), encode);
    assert_eq!(big.counters.clock.unwrap().config, 8 << 32);
    assert_eq!(big.units.len(), 7);
    assert!(big.counters.events.iter().all(|event| event.kind == 8));
    let small = Counting::new(pmu, &host("alderlake", Some("efficiency")), encode);
    assert!(small.counters.clock.is_some() && small.counters.events.is_empty());
}

#[test]
fn a_unit_is_the_sum_of_its_events_and_needs_all_of_them() {
    let sandy = |encode: fn(&str) -> Option<Event>| {
        Counting::new(Pmu::default(), &host("sandybridge", None), encode)
    };
    let loads = sandy(encode)
        .units
        .into_iter()
        .find(|unit| unit.name == "SBPort23");
    assert_eq!(loads.unwrap().events.len(), 2);
    let lacking = sandy(|name| encode(name).filter(|_| !name.ends_with("port_3")));
    assert!(lacking.units.is_empty() && lacking.uops.is_some());
}
