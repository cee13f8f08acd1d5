//! A whole sweep of a simulated Neoverse V2, with LLVM's costs and a 25 MHz clock.

use std::sync::LazyLock;

use exegete_cost::{Instance, Scheduler};
use exegete_isa::{Arch, Inst, Isa, Opcode};
use exegete_measure::{Planner, Request, Session};
use exegete_model::sched::Schedule;
use exegete_results::{Figure, PathKind};

use crate::dataflow::{Core, Cost};
use crate::machine::Machine;

const CPU: &str = "neoverse-v2";

static MODEL: LazyLock<Scheduler> = LazyLock::new(|| {
    let schedule = Schedule::new(exegete_packs::sched::of("AArch64").unwrap()).unwrap();
    Scheduler::new(schedule, schedule.cpu(CPU).unwrap())
});

fn modelled(opcode: Opcode, inst: &Inst) -> Option<Cost> {
    let resolved = MODEL.resolve(&Instance::of(opcode.pack(), inst)).ok()?;
    let cost = resolved.cost();
    let demands = MODEL.machine.demands(&cost.holds);
    Some(Cost {
        latency: cost.latency().into(),
        slots: cost.uops.max(1).into(),
        ports: demands
            .iter()
            .map(|demand| (demand.units as u32, demand.cycles))
            .collect(),
    })
}

fn cost(opcode: Opcode, inst: &Inst) -> Cost {
    // The model gives a NOP a port, and the core does not.
    let free = || Cost {
        latency: 1.0,
        slots: 1.0,
        ports: Vec::new(),
    };
    modelled(opcode, inst)
        .filter(|_| !matches!(opcode.name(), "NOP" | "HINT"))
        .unwrap_or_else(free)
}

#[test]
fn a_sweep_recovers_99_percent_of_the_costs() {
    let isa = Isa::builtin(Arch::AArch64);
    let core = Core {
        isa,
        width: MODEL.machine.issue_width.into(),
        load_latency: 0.0,
        cost,
    };
    let mut machine = Machine::new(Core { ..core });
    (machine.clock_step, machine.ticks_per_cycle) = (1, 25e6 / 3e9);
    let planner = Planner::new(isa, isa.cpu_named(CPU).unwrap().features()).unwrap();
    let opcodes: Vec<Opcode> = isa.opcodes().collect();
    let rows = Session::new(&planner, vec![Box::new(machine)])
        .unwrap()
        .measure(&opcodes, &Request::default())
        .unwrap();

    let (mut judged, mut misses) = (0, Vec::new());
    for (&opcode, row) in opcodes.iter().zip(rows.iter().flatten()) {
        let Ok(plan) = planner.plan(opcode) else {
            continue;
        };
        let truth = cost(opcode, &plan.instance);
        let latency = row.longest(PathKind::Register).map(|path| &path.cycles);
        // A round trip is no latency, and a range has several costs.
        let is_one_cost = |figure: &&Figure| !figure.upper_bound && figure.least.is_none();
        for (figure, truth) in [
            (latency, truth.latency),
            (row.rthroughput.as_ref(), core.units_bound(&[truth])),
        ] {
            let Some(figure) = figure.filter(is_one_cost) else {
                continue;
            };
            judged += 1;
            if figure.noisy || (figure.value - truth).abs() > 0.05 * truth {
                misses.push(format!("{opcode}: {} for {truth:.2}", figure.value));
            }
        }
    }
    println!("{} of {judged} costs are recovered", judged - misses.len());
    let sample: Vec<_> = misses.iter().step_by(misses.len() / 60 + 1).collect();
    assert!(
        judged > 8000 && misses.len() * 100 <= judged,
        "{} misses, such as {sample:?}",
        misses.len()
    );
}
