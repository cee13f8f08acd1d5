//! A core's resources, and what holding them means for throughput.

use exegete_model::sched::{Definition, Model};

use crate::pressure::{self, Demand, Units};

/// The figures of a write, or of a whole class.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cost {
    /// One for each result. A negative one is left open by the model.
    pub latencies: Vec<i32>,
    pub uops: u32,
    /// Each cycle is held once, on the narrowest resource that it was given to.
    pub holds: Vec<Hold>,
}

/// One unit of a resource is busy from cycle `acquire` until cycle `release`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hold {
    /// The index in [`Machine::resources`].
    pub resource: usize,
    pub acquire: u32,
    pub release: u32,
}

impl Hold {
    pub fn new(resource: usize, cycles: u32) -> Self {
        Self {
            resource,
            acquire: 0,
            release: cycles,
        }
    }

    pub fn cycles(self) -> u32 {
        self.release.saturating_sub(self.acquire)
    }
}

impl Cost {
    pub fn of(definition: Definition) -> Self {
        let holds = definition.uses().iter().map(|used| Hold {
            resource: used.resource() as usize,
            acquire: used.acquire(),
            release: used.release(),
        });
        Self {
            latencies: vec![definition.latency()],
            uops: definition.uops(),
            holds: holds.collect(),
        }
    }

    /// The latency of the slowest result.
    pub fn latency(&self) -> i32 {
        self.latencies.iter().copied().fold(0, i32::max)
    }
}

/// A pool of identical units, or a group of such pools.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resource {
    pub name: String,
    /// For a group, the sum over its members.
    pub units: u32,
    /// Empty for a pool.
    pub members: Vec<usize>,
    /// The pool of which this pool is a part: to hold this one is to hold that one too.
    pub part_of: Option<usize>,
}

/// The resources of a core, with their units numbered pool by pool.
#[derive(Clone, Debug)]
pub struct Machine {
    pub issue_width: u32,
    resources: Vec<Resource>,
    units: Vec<Units>,
    /// For each resource: itself and the pools that it is a part of.
    pools: Vec<Vec<usize>>,
    /// For each resource: those, and the groups that contain it.
    charged: Vec<Vec<usize>>,
}

impl Machine {
    pub fn of(model: Model) -> Self {
        let resources = model.resources().iter().map(|resource| Resource {
            name: resource.name().to_owned(),
            units: resource.units(),
            members: resource
                .members()
                .iter()
                .map(|member| member as usize)
                .collect(),
            part_of: usize::try_from(resource.part_of()).ok(),
        });
        Self::new(model.issue_width(), resources.collect())
    }

    /// The indices in `resources` must be valid. Units past the 128th share the last number.
    pub fn new(issue_width: u32, mut resources: Vec<Resource>) -> Self {
        let mut next = 0u32;
        let mut units = Vec::new();
        for resource in &resources {
            let count = if resource.members.is_empty() {
                resource.units.clamp(1, Units::BITS)
            } else {
                0
            };
            units.push(
                (next..next + count).fold(0, |set: Units, n| set | 1 << n.min(Units::BITS - 1)),
            );
            next += count;
        }
        for index in 0..resources.len() {
            let members = resources[index].members.clone();
            if !members.is_empty() {
                units[index] = members.iter().fold(0, |set, &member| set | units[member]);
                resources[index].units =
                    members.iter().map(|&member| resources[member].units).sum();
            }
        }
        let chain = |index| std::iter::successors(Some(index), |&i: &usize| resources[i].part_of);
        let pools: Vec<Vec<usize>> = (0..resources.len())
            .map(|i| chain(i).take(resources.len()).collect())
            .collect();
        let charged = pools.iter().enumerate().map(|(index, pools)| {
            let contains = |&group: &usize| {
                group != index
                    && !resources[group].members.is_empty()
                    && units[index] & !units[group] == 0
            };
            pools
                .iter()
                .copied()
                .chain((0..resources.len()).filter(contains))
                .collect()
        });
        Self {
            issue_width: issue_width.max(1),
            charged: charged.collect(),
            pools,
            units,
            resources,
        }
    }

    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.resources
            .iter()
            .position(|resource| resource.name == name)
    }

    /// The units of a resource.
    pub fn units(&self, resource: usize) -> Units {
        self.units[resource]
    }

    /// The pool that a unit belongs to.
    pub fn pool_of(&self, unit: usize) -> Option<usize> {
        (0..self.resources.len())
            .find(|&i| self.resources[i].members.is_empty() && self.units[i] >> unit & 1 == 1)
    }

    /// Cycles an instruction as LLVM reckons them: those of the busiest resource, or the time to
    /// issue it if it holds none.
    pub fn rthroughput(&self, cost: &Cost) -> f64 {
        // LLVM merges the holds of one resource, keeping the first one's start.
        let mut merged: Vec<Hold> = Vec::new();
        for hold in &cost.holds {
            for &resource in &self.charged[hold.resource] {
                match merged.iter_mut().find(|other| other.resource == resource) {
                    Some(other) => other.release = other.release.saturating_add(hold.release),
                    None => merged.push(Hold { resource, ..*hold }),
                }
            }
        }
        let busy = merged.iter().filter(|hold| hold.cycles() > 0);
        let shares = busy.map(|hold| {
            f64::from(hold.cycles()) / f64::from(self.resources[hold.resource].units.max(1))
        });
        shares.reduce(f64::max).unwrap_or(self.issue_cycles(cost))
    }

    /// The time that the µops take to issue.
    pub fn issue_cycles(&self, cost: &Cost) -> f64 {
        f64::from(cost.uops) / f64::from(self.issue_width)
    }

    /// The cycles that `holds` ask of each set of units.
    pub fn demands(&self, holds: &[Hold]) -> Vec<Demand> {
        let each = holds.iter().flat_map(|hold| {
            self.pools[hold.resource].iter().map(|&pool| Demand {
                units: self.units[pool],
                cycles: hold.cycles().into(),
            })
        });
        pressure::merge(each)
    }

    /// Cycles a pass through independent instructions: the busiest unit's under an ideal
    /// scheduler, or the time to issue them if that is longer.
    pub fn cycles_of_mix<'c>(&self, costs: impl IntoIterator<Item = &'c Cost>) -> f64 {
        let (mut holds, mut issue) = (Vec::new(), 0.0);
        for cost in costs {
            holds.extend(&cost.holds);
            issue += self.issue_cycles(cost);
        }
        pressure::ideal(&self.demands(&holds))
            .into_iter()
            .fold(issue, f64::max)
    }

    /// One hold for each resource that is held at all, in the order of first use.
    pub fn totals(&self, holds: &[Hold]) -> Vec<Hold> {
        let mut totals: Vec<Hold> = Vec::new();
        for hold in holds.iter().filter(|hold| hold.cycles() > 0) {
            match totals
                .iter_mut()
                .find(|total| total.resource == hold.resource)
            {
                Some(total) => total.release = total.release.saturating_add(hold.cycles()),
                None => totals.push(Hold::new(hold.resource, hold.cycles())),
            }
        }
        totals
    }

    /// The holds as text, such as `1*HWPort23+2*HWPort0156`.
    pub fn describe(&self, holds: &[Hold]) -> String {
        let term = |hold: Hold| format!("{}*{}", hold.cycles(), self.resources[hold.resource].name);
        Vec::from_iter(self.totals(holds).into_iter().map(term)).join("+")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ports 0 and 1, their group, two memory pipes, and one store pipe among those.
    fn machine() -> Machine {
        let resource = |name: &str, units, members: &[usize], part_of| Resource {
            name: name.into(),
            units,
            members: members.into(),
            part_of,
        };
        let resources = vec![
            resource("P0", 1, &[], None),
            resource("P1", 1, &[], None),
            resource("P01", 2, &[0, 1], None),
            resource("Mem", 2, &[], None),
            resource("Store", 1, &[], Some(3)),
        ];
        Machine::new(4, resources)
    }

    fn cost(uops: u32, holds: &[(usize, u32)]) -> Cost {
        let holds = holds
            .iter()
            .map(|&(resource, cycles)| Hold::new(resource, cycles));
        Cost {
            latencies: vec![1],
            uops,
            holds: holds.collect(),
        }
    }

    #[test]
    fn a_hold_also_charges_the_groups_and_pools_above_it() {
        assert_eq!(machine().rthroughput(&cost(3, &[(0, 1), (2, 2)])), 1.5);
        assert_eq!(machine().rthroughput(&cost(3, &[(4, 1), (3, 2)])), 1.5);
        assert_eq!(machine().rthroughput(&cost(3, &[])), 0.75);
    }

    #[test]
    fn a_mix_is_bound_by_its_busiest_unit_or_by_issue() {
        let (first, either, nop) = (cost(1, &[(0, 1)]), cost(1, &[(2, 1)]), cost(9, &[]));
        assert_eq!(machine().cycles_of_mix([&first, &first, &either]), 2.0);
        assert_eq!(machine().cycles_of_mix([&first, &nop]), 2.5);
    }
}
