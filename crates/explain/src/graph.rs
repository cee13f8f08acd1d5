//! The dependencies between the values of one pass, and from one pass into the next.

use exegete_cost::pressure::Units;

use crate::chain::Edge;
use crate::memory::Meeting;
use crate::wiring::{File, Homes, Use};
use crate::{Costs, Line};

pub(crate) struct Graph {
    /// Each instruction's values are what it loads, what it stores, and then its outputs.
    pub values: usize,
    /// In the order of the code.
    pub edges: Vec<Edge>,
    /// The units of a simple µop that needs the result of another in the same pass.
    pub back_to_back: Option<Units>,
}

/// What a register holds.
#[derive(Clone, Copy)]
struct Held {
    value: u32,
    /// `push` or `pop` wrote it.
    is_pushed: bool,
    /// The units of the µop that wrote it, if that is a simple one.
    units: Option<Units>,
}

/// The units of an instruction that is one µop on integer registers.
fn simple_units(line: &Line) -> Option<Units> {
    let wiring = &line.cost.wiring;
    let is_integer = wiring.outputs.iter().all(|wire| wire.file == File::Integer);
    match line.cost.demands[..] {
        [only] if is_integer && !wiring.loads && !wiring.stores => Some(only.units),
        _ => None,
    }
}

pub(crate) fn of(lines: &[Line], meetings: &[Meeting], homes: &Homes, costs: &impl Costs) -> Graph {
    let mut latest = vec![None; homes.count];
    let write = |latest: &mut [Option<Held>], line: &Line, first: u32| {
        let units = simple_units(line);
        for (value, wire) in (first + 2..).zip(&line.cost.wiring.outputs) {
            if let Some(home) = homes.of(wire.place, &line.inst) {
                latest[home] = Some(Held {
                    value,
                    is_pushed: wire.usage == Use::Stack,
                    units,
                });
            }
        }
    };
    let (mut firsts, mut values) = (Vec::with_capacity(lines.len()), 0);
    for line in lines {
        firsts.push(values);
        write(&mut latest, line, values);
        values += 2 + line.cost.wiring.outputs.len() as u32;
    }

    let mut edges = Vec::with_capacity(4 * lines.len());
    let mut back_to_back = None;
    let mut meetings = meetings.iter().peekable();
    for (position, (line, &first)) in lines.iter().zip(&firsts).enumerate() {
        let wiring = &line.cost.wiring;
        let edge = |from, to, cycles, passes, is_through_memory| Edge {
            from,
            to,
            cycles,
            passes,
            inst: position as u32,
            is_through_memory,
        };
        let meeting = meetings.next_if(|meeting| meeting.load.0 == position);
        if let Some(&Meeting {
            store: (at, store),
            load: (_, load),
            passes,
        }) = meeting
        {
            let stored = firsts[at] + 1;
            edges.push(edge(
                stored,
                first,
                costs.forwarding(&store, &load),
                passes,
                true,
            ));
            // Such a load waits until the store has retired, which it does after all earlier loads.
            if !store.contains(&load) {
                edges.push(edge(first, stored, 0.0, u32::from(at < position), true));
            }
        }
        for link in &line.cost.links {
            let to = link
                .to
                .map_or(first + 1, |output| first + 2 + output as u32);
            let Some(input) = link.from.map(|input| &wiring.inputs[input]) else {
                edges.extend(meeting.map(|_| edge(first, to, link.cycles, 0, false)));
                continue;
            };
            let home = homes.of(input.place, &line.inst);
            let Some(Held {
                value: from,
                is_pushed,
                units,
            }) = home.and_then(|home| latest[home])
            else {
                continue;
            };
            let competes = || line.demands().any(|demand| Some(demand.units) == units);
            if from < first && input.usage == Use::Data && !wiring.stores && competes() {
                back_to_back = back_to_back.max(units);
            }
            let syncs = is_pushed
                && input.usage == Use::Data
                && link.to.is_some_and(|output| {
                    homes.of(wiring.outputs[output].place, &line.inst) == home
                });
            let cycles = link.cycles + if syncs { costs.stack_sync() } else { 0.0 };
            edges.push(edge(from, to, cycles, u32::from(from >= first), false));
        }
        write(&mut latest, line, first);
    }
    Graph {
        values: values as usize,
        edges,
        back_to_back,
    }
}
