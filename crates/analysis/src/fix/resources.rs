//! Revises a model's units, groups and issue width from the measured port map.

use std::collections::BTreeMap;

use exegete_cost::pressure::{Units, members};
use exegete_cost::{Hold, Machine, Resource};
use exegete_model::sched::Model;
use exegete_results::{Core, Ports};

use super::render::Names;
use crate::Analysis;
use crate::ports::link;

/// A port or a group that fewer opcodes use gets no resource of its own.
const LEAST_USERS: usize = 3;

/// llvm-mca gives each resource a bit of a 64-bit mask.
const MOST_RESOURCES: usize = 63;

/// The revised resources. The model's own keep their indices, and new ones follow.
pub(super) struct Revision {
    pub machine: Machine,
    /// The resource that stands for each measured group.
    pub groups: BTreeMap<Ports, usize>,
    /// For each new resource, the old one whose definition it is written after.
    pub anchors: BTreeMap<usize, usize>,
    /// For each resource, whether the measured ports speak for it.
    pub is_observed: Vec<bool>,
    /// The resources that writes hold, as opposed to those that only describe a queue.
    pub holdable: Vec<usize>,
}

pub(super) fn revise(analysis: &Analysis, core: Option<&Core>, names: &mut Names) -> Revision {
    let (old, map) = (&analysis.scheduler.machine, &analysis.ports);
    let model = analysis.scheduler.cpu.model();
    let mut draft = Draft {
        resources: old.resources().to_vec(),
        anchors: BTreeMap::new(),
        pools: BTreeMap::new(),
        parts: Vec::new(),
        names,
    };
    draft.pools.extend(
        map.units
            .iter()
            .filter_map(|(&port, &unit)| Some((port, old.pool_of(unit)?))),
    );
    for (&port, &unit) in &map.extras {
        let users = map
            .groups
            .iter()
            .filter(|(group, _)| group.0 >> port & 1 == 1)
            .map(|(_, users)| users);
        if let Some(like) = old
            .pool_of(unit)
            .filter(|_| users.sum::<usize>() >= LEAST_USERS)
        {
            let queues = model
                .resources()
                .iter()
                .enumerate()
                .filter(|(_, queue)| queue.buffer_size() > 0);
            draft.add_port(port, like, &Vec::from_iter(queues.map(|(index, _)| index)));
        }
    }
    let unmatched = map.groups.iter().filter(|&(group, &users)| {
        users >= LEAST_USERS && members(group.0.into()).all(|port| !draft.pools.contains_key(&port))
    });
    for ports in link(unmatched.map(|(group, _)| group.0.into())) {
        draft.add_pool(Ports(ports as u64), last_declared(model));
    }
    draft.resize_pools();

    let mut popular: Vec<_> = map
        .groups
        .iter()
        .map(|(&group, &users)| (group, users))
        .collect();
    popular.sort_by_key(|&(_, users)| std::cmp::Reverse(users));
    let uses = model
        .definitions()
        .iter()
        .flat_map(|definition| definition.uses().iter());
    let mut holdable: Vec<usize> = uses.map(|used| used.resource() as usize).collect();
    let mut groups = BTreeMap::new();
    for (group, users) in popular {
        groups.extend(
            draft
                .resource_for(group, users >= LEAST_USERS, &holdable, |part| {
                    members(old.units(part))
                        .map(|unit| map.likeness(group, unit))
                        .fold(0.0, f64::max)
                })
                .map(|resource| (group, resource)),
        );
    }
    holdable.extend(groups.values());
    holdable.sort_unstable();
    holdable.dedup();
    draft.cover_overlaps();

    let measured_width = core
        .map(|core| core.dispatch_width.round())
        .filter(|width| (1.0..=64.0).contains(width));
    let machine = Machine::new(
        measured_width.map_or(old.issue_width, |width| width as u32),
        draft.resources,
    );
    let is_observed = (0..machine.resources().len()).map(|resource| {
        resource >= old.resources().len()
            || !map.visible(old, &[Hold::new(resource, 1)], &[]).is_empty()
    });
    Revision {
        is_observed: is_observed.collect(),
        machine,
        groups,
        anchors: draft.anchors,
        holdable,
    }
}

/// The last resource that is declared before any write could hold it.
fn last_declared(model: Model) -> usize {
    let first_write = model
        .definitions()
        .iter()
        .map(|definition| definition.place().line())
        .min();
    let lines = model
        .resources()
        .iter()
        .map(|resource| resource.place().line())
        .enumerate();
    let last = lines
        .filter(|&(_, line)| Some(line) < first_write)
        .max_by_key(|&(_, line)| line);
    last.map_or(0, |(index, _)| index)
}

struct Draft<'n, 'a> {
    resources: Vec<Resource>,
    anchors: BTreeMap<usize, usize>,
    /// The pool that each measured port is a unit of.
    pools: BTreeMap<usize, usize>,
    /// The parts of pools that stand for a measured group.
    parts: Vec<usize>,
    names: &'n mut Names<'a>,
}

impl Draft<'_, '_> {
    fn add(&mut self, resource: Resource, anchor: usize) -> usize {
        let anchor = self.anchors.get(&anchor).copied().unwrap_or(anchor);
        self.anchors.insert(self.resources.len(), anchor);
        self.resources.push(resource);
        self.resources.len() - 1
    }

    /// A port that the model lacks joins the pool that it is `like`. If that is a numbered unit,
    /// it becomes the next of the series, and joins the same `queues`.
    fn add_port(&mut self, port: usize, like: usize, queues: &[usize]) {
        let (stem, digits) = split_number(&self.resources[like].name);
        if self.resources[like].units > 1 || digits.is_empty() {
            self.pools.insert(port, like);
            return;
        }
        if self.resources.len() >= MOST_RESOURCES {
            return;
        }
        let (stem, width) = (stem.to_owned(), digits.len());
        let series = self.resources.iter().enumerate().filter(|(_, other)| {
            other.members.is_empty() && other.units == 1 && split_number(&other.name).0 == stem
        });
        let (last, number) = series
            .map(|(index, other)| (index, split_number(&other.name).1.parse().unwrap_or(0u32)))
            .max_by_key(|&(_, number)| number)
            .unwrap_or((like, 0));
        let name = self
            .names
            .fresh(&format!("{stem}{:0width$}", number.saturating_add(1)));
        let unit = self.add(
            Resource {
                name,
                units: 1,
                ..Resource::default()
            },
            last,
        );
        self.pools.insert(port, unit);
        for &queue in queues {
            if self.resources[queue].members.contains(&like) {
                self.resources[queue].members.push(unit);
            }
        }
    }

    /// Ports that are like none of the model's units become a pool, named after their numbers.
    fn add_pool(&mut self, ports: Ports, anchor: usize) {
        if self.resources.len() < MOST_RESOURCES {
            let name = self.names.prefixed(&format!(
                "Port{}",
                &ports.to_string()[1..].replace(['$', '%'], "_")
            ));
            let pool = self.add(
                Resource {
                    name,
                    units: ports.count(),
                    ..Resource::default()
                },
                anchor,
            );
            self.pools
                .extend(members(ports.0.into()).map(|port| (port, pool)));
        }
    }

    /// Some of the units of a pool: the last two of `LSU`'s four are `LSU23`.
    fn add_part(&mut self, pool: usize, group: Ports) -> usize {
        let ports = self
            .pools
            .iter()
            .filter(|&(_, &other)| other == pool)
            .enumerate();
        let slots: Vec<String> = ports
            .filter(|&(_, (&port, _))| group.0 >> port & 1 == 1)
            .map(|(slot, _)| slot.to_string())
            .collect();
        let whole = &self.resources[pool].name;
        let joint = if split_number(whole).1.is_empty() {
            ""
        } else {
            "_"
        };
        let name = self
            .names
            .fresh(&format!("{whole}{joint}{}", slots.concat()));
        self.add(
            Resource {
                name,
                units: slots.len() as u32,
                members: Vec::new(),
                part_of: Some(pool),
            },
            pool,
        )
    }

    fn ports_in(&self, pool: usize) -> u32 {
        self.pools.values().filter(|&&other| other == pool).count() as u32
    }

    fn resize_pools(&mut self) {
        for pool in 0..self.resources.len() {
            let count = self.ports_in(pool);
            if count > 0 {
                self.resources[pool].units = count;
            }
        }
        for pool in 0..self.resources.len() {
            if let Some(whole) = self.resources[pool].part_of {
                self.resources[whole].units =
                    self.resources[whole].units.max(self.resources[pool].units);
            }
        }
    }

    /// The pools that make up a resource, each once.
    fn pools_of(&self, resource: usize) -> Units {
        let members = &self.resources[resource].members;
        let bit = |pool: usize| -> Units { 1 << pool.min(127) };
        members.iter().fold(
            if members.is_empty() { bit(resource) } else { 0 },
            |set, &pool| set | bit(pool),
        )
    }

    /// The resource that is exactly `group`, made if need be and `may_add`, or else the nearest.
    fn resource_for(
        &mut self,
        group: Ports,
        may_add: bool,
        held: &[usize],
        likeness: impl Fn(usize) -> f64,
    ) -> Option<usize> {
        let ports: Vec<usize> = members(group.0.into())
            .filter_map(|port| self.pools.get(&port).copied())
            .collect();
        let pools = ports
            .iter()
            .fold(0, |set: Units, &pool| set | 1 << pool.min(127));
        let (first, count) = (*ports.first()?, ports.len() as u32);
        let may_add = may_add && self.resources.len() < MOST_RESOURCES - 2;
        if pools.count_ones() == 1 && count < self.resources[first].units {
            let is_free = |&part: &usize| {
                let Resource { part_of, units, .. } = self.resources[part];
                (part_of, units) == (Some(first), count)
                    && !self.parts.contains(&part)
                    && likeness(part) >= 0.5
            };
            let part = match (0..self.resources.len()).find(is_free) {
                Some(part) => part,
                None if may_add => self.add_part(first, group),
                None => return Some(first),
            };
            self.parts.push(part);
            return Some(part);
        }
        let all = 0..self.resources.len();
        let preference = |&resource: &usize| {
            std::cmp::Reverse(held.iter().filter(|&&other| other == resource).count())
        };
        // A group that lists a unit twice counts it twice, and so is not what it seems.
        let is_exact = |&resource: &usize| {
            self.pools_of(resource) == pools
                && self.resources[resource].members.len() <= pools.count_ones() as usize
        };
        if let Some(exact) = all.clone().filter(is_exact).min_by_key(preference) {
            return Some(exact);
        }
        if may_add {
            return Some(self.add_group(pools));
        }
        let overlapping = all.filter(|&resource| self.pools_of(resource) & pools != 0);
        overlapping.min_by_key(|&resource| (self.pools_of(resource) ^ pools).count_ones())
    }

    /// Names a group as LLVM does: `ALU0`, `ALU1` and `ALU3` make `ALU013`.
    fn add_group(&mut self, pools: Units) -> usize {
        let mut members: Vec<usize> = members(pools).collect();
        members.sort_by_key(|&pool| self.resources[pool].name.clone());
        let mut name = String::new();
        let mut last_stem = None;
        for &pool in &members {
            let full = &self.resources[pool].name;
            let (stem, digits) = split_number(full);
            match last_stem.replace(stem) {
                Some(last) if last == stem => {
                    name += &format!("{}{digits}", if digits.len() > 1 { "_" } else { "" })
                }
                Some(_) => name += &format!("_{}", self.names.without_prefix(full)),
                None => name += full,
            }
        }
        let group = Resource {
            name: self.names.fresh(&name),
            members: members.clone(),
            ..Resource::default()
        };
        self.add(group, members[0])
    }

    /// TableGen wants a group above any two that overlap.
    fn cover_overlaps(&mut self) {
        let groups = (0..self.resources.len())
            .filter(|&resource| !self.resources[resource].members.is_empty());
        let sets: Vec<(usize, Units)> = groups.map(|group| (group, self.pools_of(group))).collect();
        for family in link(sets.iter().map(|&(_, set)| set)) {
            let has_new_group = sets
                .iter()
                .any(|(group, set)| set & family != 0 && self.anchors.contains_key(group));
            if has_new_group && sets.iter().all(|&(_, set)| set != family) {
                self.add_group(family);
            }
        }
    }
}

/// `ALU12` is `ALU` and `12`.
fn split_number(name: &str) -> (&str, &str) {
    name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len())
}
