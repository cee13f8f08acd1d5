//! What a model says of an instruction, as a row of results.

use exegete_cost::pressure::{self, members};
use exegete_cost::{Cost, Instance, Machine, Scheduler, Unresolved};
use exegete_model::Pack;
use exegete_model::sched::IdiomKind;
use exegete_results::{Figure, Path, PortUse, Ports, Row, Status};

/// The model's figures for `instance`, or the reason that there are none.
///
/// Ports are named as counters would be: each resource with the cycles that are its own, or with
/// `shows_pressure` each pool with the cycles that an ideal scheduler gives it.
pub fn row(scheduler: &Scheduler, instance: &Instance, shows_pressure: bool) -> Row {
    let class = match scheduler.resolve(instance) {
        Ok(class) => class,
        Err(reason) => {
            let status = if matches!(reason, Unresolved::Opaque(_)) {
                Status::Skipped
            } else {
                Status::Unsupported
            };
            return Row {
                status,
                note: reason.to_string(),
                ..Row::default()
            };
        }
    };
    let mut notes = vec![class.name.as_str()];
    if class.was_variant() {
        notes.push(if instance.operands.is_some() {
            "a variant"
        } else {
            "the general case of a variant"
        });
    }
    notes.extend(scheduler.idioms(instance).map(|idiom| match idiom.kind() {
        IdiomKind::Zero => "zero idiom",
        IdiomKind::BreaksDependency => "breaks dependencies",
        IdiomKind::Move => "move may be eliminated",
    }));
    notes.dedup();
    let (machine, cost) = (&scheduler.machine, class.cost());
    let has_latency = cost.latencies.iter().all(|&latency| latency >= 0);
    notes.extend((!has_latency).then_some("the model leaves its latency open"));
    let figure = |value: f64| Figure {
        value,
        ..Figure::default()
    };
    let port = |(resource, cycles): (usize, f64)| PortUse {
        cycles,
        counter: machine.resources()[resource].name.clone(),
        ..PortUse::default()
    };
    let own = || {
        machine
            .totals(&cost.holds)
            .iter()
            .map(|hold| (hold.resource, hold.cycles().into()))
            .collect()
    };
    let cycles = if shows_pressure {
        pressure_by_pool(machine, &cost)
    } else {
        own()
    };
    Row {
        note: notes.join("; "),
        paths: Vec::from_iter(has_latency.then(|| Path {
            cycles: figure(class.latency().into()),
            ..Path::default()
        })),
        rthroughput: Some(figure(machine.rthroughput(&cost))),
        uops: Some(figure(cost.uops.into())),
        ports: Some(cycles.into_iter().map(port).collect()),
        ..Row::default()
    }
}

fn pressure_by_pool(machine: &Machine, cost: &Cost) -> Vec<(usize, f64)> {
    let loads = pressure::ideal(&machine.demands(&cost.holds));
    let pools =
        (0..machine.resources().len()).filter(|&pool| machine.resources()[pool].members.is_empty());
    let sums = pools.map(|pool| {
        (
            pool,
            members(machine.units(pool))
                .filter_map(|unit| loads.get(unit))
                .sum(),
        )
    });
    sums.filter(|&(_, cycles)| cycles > 0.0).collect()
}

/// The rows that a perfect sweep would give on a core that is just as the model says, with a
/// numbered port for each unit. Each opcode is in its general case.
pub fn sweep(pack: &Pack, scheduler: &Scheduler) -> Vec<Row> {
    let rows = pack
        .opcodes()
        .filter(|opcode| opcode.is_encodable())
        .filter_map(|opcode| {
            let instance = crate::instance(opcode, &[]);
            let demands = scheduler
                .machine
                .demands(&scheduler.resolve(&instance).ok()?.cost().holds);
            let ports = demands.iter().map(|demand| PortUse {
                ports: Ports(demand.units as u64),
                cycles: demand.cycles,
                ..PortUse::default()
            });
            Some(Row {
                opcode: opcode.name().to_owned(),
                ports: Some(ports.collect()),
                ..row(scheduler, &instance, false)
            })
        });
    rows.collect()
}
