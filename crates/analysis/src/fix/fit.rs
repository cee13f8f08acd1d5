//! The cost nearest to a given one that gives an instruction its measured figures.

use exegete_cost::{Cost, Hold, Machine};

use super::resources::Revision;
use crate::Metric;
use crate::form::Form;
use crate::reading::{Extent, Reading};

/// A figure within this share of its tolerance is left alone. One that only just agrees would
/// disagree with the next measurement.
const CLOSE: f64 = 0.5;

/// LLVM's tables hold µops in 13 bits, and cycles in 16, which several holds may add up in.
const MOST: f64 = 8000.0;

fn whole(value: f64) -> u32 {
    value.round().clamp(0.0, MOST) as u32
}

/// The write of `cost` that a latency is for.
fn measured_write(reading: &Reading, cost: &Cost) -> usize {
    let longest = reading.writes.first().copied();
    longest
        .filter(|&write| write < cost.latencies.len())
        .unwrap_or(0)
}

pub(super) struct Fitter<'a> {
    pub revision: &'a Revision,
    pub form: &'a Form<'a>,
}

impl Fitter<'_> {
    fn machine(&self) -> &Machine {
        &self.revision.machine
    }

    fn settled(&self, metric: Metric) -> Option<&Reading<'_>> {
        self.form.readings[metric as usize]
            .as_ref()
            .filter(|reading| reading.is_settled)
    }

    fn error(&self, metric: Metric, cost: &Cost) -> f64 {
        self.settled(metric).map_or(0.0, |reading| {
            reading.error(reading.predicted(self.machine(), cost))
        })
    }

    /// Whether there is a figure to fit, or one that only some costs respect.
    pub fn knows(&self, metric: Metric) -> bool {
        match metric {
            Metric::Ports => self.measured_holds().is_some(),
            _ => self.settled(metric).is_some_and(Reading::is_exact),
        }
    }

    /// `cost` itself if it has the measured figures.
    pub fn fit(&self, cost: &Cost) -> Cost {
        self.fit_resources(&self.fit_latency(cost))
    }

    pub fn fit_latency(&self, cost: &Cost) -> Cost {
        let Some(reading) = self
            .settled(Metric::Latency)
            .filter(|reading| !reading.figure.upper_bound)
        else {
            return cost.clone();
        };
        let latency = whole(reading.of_write()) as i32;
        let longest = measured_write(reading, cost);
        let mut fitted = cost.clone();
        for (write, cycles) in fitted.latencies.iter_mut().enumerate() {
            *cycles = match (write == longest, reading.is_exact()) {
                (true, true) => latency,
                (false, true) => latency.min(*cycles),
                (true, false) => latency.max(*cycles),
                (false, false) => *cycles,
            };
        }
        self.better(Metric::Latency, cost, fitted)
    }

    /// The inputs that need a `ReadAdvance` to have their measured latency under `cost`, each
    /// with its cycles.
    pub fn advances(&self, cost: &Cost) -> Vec<(usize, u32)> {
        let is_wrong = |_: &&Reading| self.error(Metric::Latency, cost) > CLOSE;
        let Some(reading) = self.settled(Metric::Latency).filter(is_wrong) else {
            return Vec::new();
        };
        let write = cost.latencies.get(measured_write(reading, cost));
        let (Extent::AfterLoad(inputs), Some(&latency)) = (&reading.extent, write) else {
            return Vec::new();
        };
        let advance = |&(input, cycles): &(usize, f64)| (input, whole(f64::from(latency) - cycles));
        let advances = inputs.iter().map(advance);
        advances.filter(|&(_, cycles)| cycles > 0).collect()
    }

    pub fn fit_resources(&self, cost: &Cost) -> Cost {
        let mut cost = cost.clone();
        if let Some(reading) = self
            .settled(Metric::Uops)
            .filter(|reading| reading.is_exact())
        {
            cost = self.better(
                Metric::Uops,
                &cost,
                Cost {
                    uops: whole(reading.value),
                    ..cost.clone()
                },
            );
        }
        let Some(mut holds) = self.measured_holds() else {
            let tuned = self.fit_throughput(&cost, &cost.holds);
            return self.better(Metric::Rthroughput, &cost, tuned);
        };
        let unseen = cost
            .holds
            .iter()
            .filter(|hold| !self.revision.is_observed[hold.resource]);
        // These say that it loads or stores. Cycles beyond the first only stood in for a throughput.
        let unseen: Vec<Hold> = unseen.copied().collect();
        let once = unseen
            .iter()
            .map(|hold| Hold::new(hold.resource, hold.cycles().min(1)));
        let as_they_are = Cost {
            holds: [&unseen[..], &holds].concat(),
            ..cost.clone()
        };
        if self.same_holds(&as_they_are.holds, &cost.holds)
            && self.error(Metric::Rthroughput, &cost) <= CLOSE
        {
            return cost;
        }
        holds.splice(..0, once);
        let tuned = self.fit_throughput(
            &Cost {
                holds: self.machine().totals(&holds),
                ..cost.clone()
            },
            &cost.holds,
        );
        if self.same_holds(&tuned.holds, &cost.holds) {
            cost
        } else {
            tuned
        }
    }

    fn better(&self, metric: Metric, old: &Cost, new: Cost) -> Cost {
        let error = self.error(metric, old);
        if error > CLOSE && self.error(metric, &new) < error - 0.05 {
            new
        } else {
            old.clone()
        }
    }

    /// Two names for one set of units are the same resource.
    fn same_holds(&self, a: &[Hold], b: &[Hold]) -> bool {
        self.machine().demands(a) == self.machine().demands(b)
    }

    fn measured_holds(&self) -> Option<Vec<Hold>> {
        let used = self
            .form
            .ports
            .first()
            .filter(|_| !self.form.has_noisy_ports)?;
        if self.revision.groups.is_empty() || used.iter().any(|used| !used.counter.is_empty()) {
            return None;
        }
        let holds = used.iter().filter_map(|used| {
            Some(Hold::new(
                *self.revision.groups.get(&used.ports)?,
                whole(used.cycles),
            ))
        });
        Some(self.machine().totals(&holds.collect::<Vec<_>>()))
    }

    /// Changes as little of `cost` as gives the measured throughput. `former` are its old holds.
    fn fit_throughput(&self, cost: &Cost, former: &[Hold]) -> Cost {
        let Some(reading) = self.settled(Metric::Rthroughput) else {
            return cost.clone();
        };
        if self.error(Metric::Rthroughput, cost) <= CLOSE {
            return cost.clone();
        }
        let base = self.relieved(cost, reading.value + CLOSE * reading.tolerance());
        if reading.figure.upper_bound || self.error(Metric::Rthroughput, &base) <= CLOSE {
            return base;
        }
        // Candidates come in the order of preference, so the first that is close enough wins.
        let mut best = (self.error(Metric::Rthroughput, cost), cost.clone());
        let mut consider = |candidate: Cost| {
            let error = self.error(Metric::Rthroughput, &candidate);
            if best.0 > CLOSE && error < best.0 - 0.05 {
                best = (error, candidate);
            }
        };
        consider(base.clone());
        for resource in self.bottlenecks(&base.holds, former) {
            let mut candidate = base.clone();
            let units = f64::from(self.machine().resources()[resource].units);
            let inside = base.holds.iter().filter(|hold| {
                self.machine().units(hold.resource) & !self.machine().units(resource) == 0
            });
            let cycles =
                whole(reading.value * units).saturating_sub(inside.map(|hold| hold.cycles()).sum());
            candidate.holds.push(Hold::new(resource, cycles));
            candidate.holds = self.machine().totals(&candidate.holds);
            consider(candidate);
        }
        best.1
    }

    /// The resources that could be what slows it down: the busiest that it holds first, and then
    /// their relatives, whose other sizes give other fractions of a cycle.
    fn bottlenecks(&self, holds: &[Hold], former: &[Hold]) -> Vec<usize> {
        let machine = self.machine();
        let mut held = [holds, if holds.is_empty() { former } else { &[] }].concat();
        let share = |hold: &Hold| {
            (
                self.revision.is_observed[hold.resource],
                (machine.rthroughput(&Cost {
                    holds: vec![*hold],
                    ..Cost::default()
                }) * 1e3) as u64,
            )
        };
        held.reverse();
        held.sort_by_key(|hold| std::cmp::Reverse(share(hold)));
        let touched = held
            .iter()
            .fold(0, |units, hold| units | machine.units(hold.resource));
        let mut others = self.revision.holdable.clone();
        others.retain(|&other| touched == 0 || machine.units(other) & touched != 0);
        others.sort_by_key(|&other| std::cmp::Reverse(machine.resources()[other].units));
        held.iter()
            .map(|hold| hold.resource)
            .chain(others)
            .collect()
    }

    /// Shortens, widens or drops holds until no resource is busy for more than `limit` cycles.
    fn relieved(&self, cost: &Cost, limit: f64) -> Cost {
        let machine = self.machine();
        let busiest = |holds: &[Hold]| {
            machine.rthroughput(&Cost {
                holds: holds.to_vec(),
                ..Cost::default()
            })
        };
        let mut holds = Vec::new();
        for hold in machine.totals(&cost.holds) {
            let most = |resource: usize| (limit / busiest(&[Hold::new(resource, 1)])) as u32;
            let units = machine.units(hold.resource);
            let wider = self
                .revision
                .holdable
                .iter()
                .filter(|&&other| units & !machine.units(other) == 0 && most(other) > 0);
            let wider = wider.min_by_key(|&&other| machine.resources()[other].units);
            let target = self
                .settled(Metric::Rthroughput)
                .map_or(limit, |reading| reading.value);
            let nearest = whole(target / busiest(&[Hold::new(hold.resource, 1)]))
                .clamp(1, most(hold.resource).max(1));
            match wider {
                _ if most(hold.resource) >= hold.cycles() => holds.push(hold),
                _ if most(hold.resource) > 0 => holds.push(Hold::new(hold.resource, nearest)),
                Some(&wider) => holds.push(Hold::new(wider, 1)),
                // Without a port map, too few units is likelier than an instruction that needs none.
                None if self.revision.groups.is_empty() => holds.push(Hold::new(hold.resource, 1)),
                None => {}
            }
        }
        // Holds that each fit may still overfill a group that they share.
        while busiest(&holds) > limit {
            let shortened = (0..holds.len()).map(|index| {
                let mut shorter = holds.clone();
                shorter[index].release -= (shorter[index].release / 32).max(1);
                machine.totals(&shorter)
            });
            let helpful = shortened
                .filter(|shorter| !shorter.is_empty() && busiest(shorter) < busiest(&holds));
            match helpful.max_by_key(Vec::len) {
                Some(shorter) => holds = shorter,
                None => break,
            }
        }
        Cost {
            holds,
            ..cost.clone()
        }
    }
}
