//! Matches the measured ports, whose numbers mean nothing, to the model's units.

use std::collections::BTreeMap;

use exegete_cost::pressure::{self, Demand, Units, members};
use exegete_cost::{Hold, Machine, Resource};
use exegete_results::{PortUse, Ports};

use crate::form::Forms;

/// Below this likeness, a group of ports is something that the model does not describe.
const LEAST_LIKENESS: f64 = 0.2;

/// What each measured port is in the model.
#[derive(Clone, Debug, Default)]
pub struct PortMap {
    /// The ports that are one of the model's units, with that unit.
    pub(crate) units: BTreeMap<usize, usize>,
    /// The ports that the model lacks, with the unit that is most like each.
    pub(crate) extras: BTreeMap<usize, usize>,
    /// The units that the measured ports speak for. Of others, such as queues, they say nothing.
    pub(crate) observed: Units,
    /// The measured groups, with the number of instructions that use each.
    pub(crate) groups: BTreeMap<Ports, usize>,
    likeness: Likeness,
}

impl PortMap {
    /// A port and a unit are alike if the same instructions use them. Each widest group of ports
    /// is first given to one family of units, so that a spare ALU cannot become an address unit.
    pub(crate) fn new(machine: &Machine, forms: &Forms) -> Self {
        let mut map = Self::default();
        let mut likeness = Likeness::default();
        for form in forms.all.iter().filter(|form| !form.has_noisy_ports) {
            let (used, Some((_, cost))) = (form.ports[0], forms.class_of(form)) else {
                continue;
            };
            let measured = demands(used);
            for demand in &measured {
                *map.groups.entry(Ports(demand.units as u64)).or_default() += 1;
            }
            likeness.add(
                &pressure::even(&measured),
                &pressure::even(&machine.demands(&cost.holds)),
            );
        }
        let families = families(machine, forms);
        let mut widest: Vec<_> = map
            .groups
            .iter()
            .map(|(&group, &users)| (group, users))
            .collect();
        widest.sort_by_key(|&(group, users)| std::cmp::Reverse((users > 2, group.count(), users)));
        let mut family_of = BTreeMap::new();
        for (group, _) in widest {
            let ports = members(group.0.into()).filter(|port| !family_of.contains_key(port));
            let ports: Vec<usize> = ports.collect();
            let fit = |&family: &Units| {
                let best = |&port: &usize| {
                    members(family)
                        .map(|unit| likeness.of(port, unit))
                        .fold(0.0, f64::max)
                };
                let is_taken = family & map.observed != 0;
                ports.iter().map(best).sum::<f64>() / ports.len().max(1) as f64
                    - if is_taken { 1e-9 } else { 0.0 }
            };
            // A family that is full takes only ports that share a group with its own.
            let has_room = |&&family: &&Units| {
                let inside = family_of
                    .iter()
                    .filter(|&(_, &other)| other == family)
                    .map(|(&port, _)| port);
                let count = inside.clone().count();
                count == 0
                    || count + ports.len() <= family.count_ones() as usize
                    || inside.into_iter().any(|port| group.0 >> port & 1 == 1)
            };
            let best = families
                .iter()
                .filter(has_room)
                .max_by(|a, b| fit(a).total_cmp(&fit(b)));
            if let Some(&family) = best.filter(|family| fit(family) >= LEAST_LIKENESS) {
                family_of.extend(ports.into_iter().map(|port| (port, family)));
                map.observed |= family;
            }
        }
        let pairs = family_of
            .iter()
            .flat_map(|(&port, &family)| members(family).map(move |unit| (port, unit)));
        let mut pairs: Vec<_> = pairs
            .map(|(port, unit)| (likeness.of(port, unit), port, unit))
            .collect();
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut favourite = BTreeMap::new();
        let mut taken: Units = 0;
        for &(alike, port, unit) in &pairs {
            let (best, _) = *favourite.entry(port).or_insert((alike, unit));
            if !map.units.contains_key(&port) && taken >> unit & 1 == 0 && alike >= best / 2.0 {
                map.units.insert(port, unit);
                taken |= 1 << unit;
            }
        }
        let extras = favourite
            .into_iter()
            .filter(|(port, _)| !map.units.contains_key(port));
        map.extras = extras.map(|(port, (_, unit))| (port, unit)).collect();
        Self { likeness, ..map }
    }

    /// From 0 to 1: how much the instructions that use these ports are those that use `unit`.
    pub(crate) fn likeness(&self, ports: Ports, unit: usize) -> f64 {
        let each = members(ports.0.into()).map(|port| self.likeness.of(port, unit));
        each.sum::<f64>() / f64::from(ports.count().max(1))
    }

    /// The pool that a port is a unit of. One of several units also takes the ports that are like them.
    fn pool(&self, machine: &Machine, port: usize) -> Option<usize> {
        let spare = || {
            machine
                .pool_of(*self.extras.get(&port)?)
                .filter(|&pool| machine.resources()[pool].units > 1)
        };
        self.units
            .get(&port)
            .and_then(|&unit| machine.pool_of(unit))
            .or_else(spare)
    }

    /// A group of ports in the model's words: a resource, or a list of pools and numbered ports.
    pub fn name(&self, machine: &Machine, ports: Ports) -> String {
        let resources = machine.resources();
        let mut pools: Vec<usize> = members(ports.0.into())
            .filter_map(|port| self.pool(machine, port))
            .collect();
        pools.sort_unstable();
        let (mut names, mut units, mut is_whole) = (Vec::new(), 0, true);
        for run in pools.chunk_by(|a, b| a == b) {
            let Resource {
                name, units: count, ..
            } = &resources[run[0]];
            units |= machine.units(run[0]);
            is_whole &= run.len() == *count as usize;
            names.push(if run.len() == *count as usize {
                name.clone()
            } else {
                format!("{} {name}", run.len())
            });
        }
        if let Some(exact) =
            (0..resources.len()).find(|&resource| is_whole && machine.units(resource) == units)
        {
            names = vec![resources[exact].name.clone()];
        }
        let lacking = members(ports.0.into()).filter(|&port| self.pool(machine, port).is_none());
        let lacking = Ports(lacking.fold(0, |set, port| set | 1 << port));
        names.extend((lacking.0 != 0).then(|| lacking.to_string()));
        if names.len() == 1 && is_whole {
            names.remove(0)
        } else {
            format!("[{}]", names.join("|"))
        }
    }

    /// The measured groups and their names.
    pub fn legend(&self, machine: &Machine) -> Vec<(Ports, String, usize)> {
        self.groups
            .iter()
            .map(|(&group, &users)| (group, self.name(machine, group), users))
            .collect()
    }

    pub(crate) fn describe(&self, machine: &Machine, used: &[PortUse]) -> String {
        let named = used.iter().filter(|used| used.cycles >= 0.05).map(|used| {
            let counter = if used.counter.is_empty() {
                self.name(machine, used.ports)
            } else {
                used.counter.clone()
            };
            PortUse { counter, ..*used }.to_string()
        });
        named.collect::<Vec<_>>().join("+")
    }

    /// The holds that a measurement like `used` could see.
    pub(crate) fn visible(&self, machine: &Machine, holds: &[Hold], used: &[PortUse]) -> Vec<Hold> {
        let counted = used
            .iter()
            .filter_map(|used| counted_resource(machine, &used.counter));
        let seen = counted.fold(self.observed, |units, resource| {
            units | machine.units(resource)
        });
        let is_seen = |hold: &&Hold| {
            machine
                .demands(&[**hold])
                .iter()
                .any(|demand| demand.units & seen != 0)
        };
        holds.iter().filter(is_seen).copied().collect()
    }

    /// The cycles that would have to move, appear or vanish for `holds` to load the units as `used` does.
    pub(crate) fn distance(&self, machine: &Machine, holds: &[Hold], used: &[PortUse]) -> f64 {
        let mut modelled = pressure::ideal(&machine.demands(holds));
        modelled.resize(Units::BITS as usize, 0.0);
        let mut differences = Vec::new();
        if used.iter().any(|used| !used.counter.is_empty()) {
            for used in used {
                let units = counted_resource(machine, &used.counter)
                    .map(|resource| machine.units(resource));
                differences.extend(units.map(|units| {
                    used.cycles - members(units).map(|unit| modelled[unit]).sum::<f64>()
                }));
            }
            // A counter on a group sees its members' cycles too. A listing of a model does not.
            return moved(&differences).min(distance_from_listing(machine, holds, used));
        }
        // A model cannot tell the units of a pool apart, so pools are compared as wholes.
        differences.resize(machine.resources().len(), 0.0);
        for (port, load) in pressure::ideal(&demands(used))
            .into_iter()
            .enumerate()
            .filter(|&(_, load)| load > 0.0)
        {
            match self.pool(machine, port) {
                Some(pool) => differences[pool] += load,
                None => differences.push(load),
            }
        }
        for unit in members(self.observed).filter(|&unit| modelled[unit] > 0.0) {
            if let Some(pool) = machine.pool_of(unit) {
                differences[pool] -= modelled[unit];
            }
        }
        moved(&differences)
    }
}

fn moved(differences: &[f64]) -> f64 {
    let sum = |sign: f64| {
        differences
            .iter()
            .map(|difference| (sign * difference).max(0.0))
            .sum::<f64>()
    };
    sum(1.0).max(sum(-1.0))
}

fn distance_from_listing(machine: &Machine, holds: &[Hold], used: &[PortUse]) -> f64 {
    let mut differences = vec![0.0; machine.resources().len() + 1];
    for hold in holds {
        differences[hold.resource] -= f64::from(hold.cycles());
    }
    for used in used {
        differences
            [counted_resource(machine, &used.counter).unwrap_or(machine.resources().len())] +=
            used.cycles;
    }
    moved(&differences)
}

/// The resource that a counter is named after. Old files give its number, which starts at 1.
pub(crate) fn counted_resource(machine: &Machine, counter: &str) -> Option<usize> {
    let numbered = || {
        counter
            .parse::<usize>()
            .ok()?
            .checked_sub(1)
            .filter(|&index| index < machine.resources().len())
    };
    machine.find(counter).or_else(numbered)
}

pub(crate) fn demands(used: &[PortUse]) -> Vec<Demand> {
    pressure::merge(used.iter().map(|used| Demand {
        units: used.ports.0.into(),
        cycles: used.cycles,
    }))
}

/// The sets of units that are linked by the groups that the measured classes hold.
fn families(machine: &Machine, forms: &Forms) -> Vec<Units> {
    let demands = forms
        .classes
        .iter()
        .flat_map(|(_, cost)| machine.demands(&cost.holds));
    link(demands.map(|demand| demand.units))
}

/// The unions of those sets that overlap, directly or through others.
pub(crate) fn link(sets: impl IntoIterator<Item = Units>) -> Vec<Units> {
    let mut linked: Vec<Units> = Vec::new();
    for set in sets {
        let joined = linked
            .extract_if(.., |other| *other & set != 0)
            .fold(set, |all, other| all | other);
        linked.push(joined);
    }
    linked.sort_unstable();
    linked
}

/// The cosine between a port's and a unit's loads, over all instructions.
#[derive(Clone, Debug, Default)]
struct Likeness {
    products: rustc_hash::FxHashMap<(usize, usize), f64>,
    ports: BTreeMap<usize, f64>,
    units: BTreeMap<usize, f64>,
}

impl Likeness {
    fn add(&mut self, ports: &[f64], units: &[f64]) {
        // Loads are capped, or a few microcoded instructions would decide everything.
        let busy = |loads: &[f64]| -> Vec<(usize, f64)> {
            let loads = loads.iter().map(|load| load.min(1.0)).enumerate();
            loads.filter(|&(_, load)| load > 0.0).collect()
        };
        let (ports, units) = (busy(ports), busy(units));
        for &(port, load) in &ports {
            *self.ports.entry(port).or_default() += load * load;
            for &(unit, other) in &units {
                *self.products.entry((port, unit)).or_default() += load * other;
            }
        }
        for (unit, load) in units {
            *self.units.entry(unit).or_default() += load * load;
        }
    }

    fn of(&self, port: usize, unit: usize) -> f64 {
        let product = self.products.get(&(port, unit));
        product.map_or(0.0, |product| {
            product / (self.ports[&port] * self.units[&unit]).sqrt()
        })
    }
}
