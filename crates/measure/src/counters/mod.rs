//! Hardware counters, where the machine has them.
//!
//! [`Counting`] chooses the events. A worker that can open the cycle counter uses it as its clock.
//! µops and ports are counted in runs of their own, and whatever cannot be counted is inferred.

mod branches;
mod names;
mod pfm;
mod pmu;
mod tally;

use exegete_results::Host;
use exegete_sandbox::{Counters, Event, Opened};

use self::names::Role;
pub use self::pmu::{Pmu, VALIDATION_EVENTS, explain};
pub use self::tally::Tally;
use crate::host::EFFICIENCY;

/// A count that is the sum of some events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quantity {
    pub name: String,
    /// Indices into [`Counters::events`].
    pub events: Vec<usize>,
}

impl Quantity {
    /// The system's error number, if one of its events did not open.
    pub fn failure(&self, opened: &Opened) -> Option<i32> {
        let failure = |&index: &usize| {
            opened
                .events
                .get(index)
                .map_or(Some(0), |opening| opening.err())
        };
        self.events.iter().find_map(failure)
    }
}

/// The events to ask the kernel for, and what they mean. The default is none.
#[derive(Clone, Debug, Default)]
pub struct Counting {
    pub counters: Counters,
    pub uops: Option<Quantity>,
    /// By the name of a processor resource in LLVM's model. All of them, or none.
    pub units: Vec<Quantity>,
    pub validation: Vec<Quantity>,
    pmu: Option<Pmu>,
    /// The CPU whose events LLVM names, if this is one.
    cpu: String,
}

impl Counting {
    /// For this machine. Named events need libpfm4; cycles do not.
    pub fn of_host(host: &Host) -> Self {
        Pmu::find(host.core_kind.as_deref())
            .map_or(Self::default(), |pmu| Self::new(pmu, host, pfm::encode))
    }

    /// `encode` knows events by libpfm's names.
    pub fn new(pmu: Pmu, host: &Host, encode: impl Fn(&str) -> Option<Event>) -> Self {
        // Event numbers change between cores, and LLVM describes only the performance cores.
        let is_described = !host.cpu_is_nearest && host.core_kind.as_deref() != Some(EFFICIENCY);
        let mut counting = Self {
            pmu: Some(pmu),
            cpu: if is_described {
                host.cpu.clone()
            } else {
                String::new()
            },
            ..Self::default()
        };
        counting.counters.clock = Some(pmu.cycles());
        let mut named = |role| -> Option<Vec<Quantity>> {
            let sums = names::of(&counting.cpu, role)
                .map(|(name, sum)| Some((name, sum.map(&encode).collect::<Option<Vec<_>>>()?)));
            let sums: Vec<_> = sums.collect::<Option<_>>()?;
            Some(
                sums.into_iter()
                    .map(|(name, events)| counting.add(name, events))
                    .collect(),
            )
        };
        let (uops, units) = (named(Role::Uops), named(Role::Unit));
        Self {
            uops: uops.and_then(|mut uops| uops.pop()),
            units: units.unwrap_or_default(),
            ..counting
        }
    }

    pub fn has_hardware(&self) -> bool {
        self.pmu.is_some()
    }

    /// Adds one of [`VALIDATION_EVENTS`]: the event that LLVM names, or else the kernel's own.
    pub fn validate(&mut self, name: &str) {
        let named = names::of(&self.cpu, Role::Validation).find(|(known, _)| *known == name);
        let named = named.and_then(|(_, sum)| sum.map(pfm::encode).collect());
        if let Some(events) = named.or_else(|| Some(vec![self.pmu?.generic(name)?])) {
            let quantity = self.add(name, events);
            self.validation.push(quantity);
        }
    }

    /// Samples the record of the last branches after every `period` taken ones.
    pub fn sample_branches(&mut self, period: u64) {
        self.counters.branches = self.pmu.map(|pmu| (pmu.taken_branches(), period));
    }

    /// Whether the units are ports. AMD's counters only tell kinds of µop apart, and timing tells more.
    fn units_are_ports(&self) -> bool {
        !self.units.is_empty() && self.units.iter().all(|unit| unit.name.contains("Port"))
    }

    fn add(&mut self, name: &str, events: Vec<Event>) -> Quantity {
        let first = self.counters.events.len();
        let pmu = self.pmu;
        self.counters.events.extend(
            events
                .into_iter()
                .map(|event| pmu.map_or(event, |pmu| pmu.own(event))),
        );
        Quantity {
            name: name.to_owned(),
            events: (first..self.counters.events.len()).collect(),
        }
    }
}
