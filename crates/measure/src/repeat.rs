//! Ways to repeat code and to combine its readings, for users who prescribe them.

use exegete_sandbox::Fault;

use crate::figures::HelperCosts;
use crate::lab::{Estimate, State, Trial};
use crate::plan::{Configuration, Snippet, Step};
use crate::session::Bench;
use crate::{Error, Planner, Session};

/// A second try must be this much faster to count, as it has helpers.
const CLEARLY_FASTER: f64 = 0.94;

/// How much code there is in the loop, and how long it runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    /// The fewest instructions in the loop's body. Without it, the body fits any µop cache.
    pub body: Option<usize>,
    /// The fewest instructions in a timed span.
    pub instructions: usize,
}

impl Shape {
    pub(crate) fn iterations(self, body: usize) -> u64 {
        self.instructions.div_ceil(body.max(1)) as u64
    }
}

#[derive(Clone, Debug, Default)]
pub struct Protocol {
    /// The least figure of these shapes counts; with none, that of the default shape.
    pub shapes: Vec<Shape>,
    /// There are two shapes, and the figure is that of the copies which the second adds.
    pub takes_difference: bool,
    /// So many readings, combined so. Without it, readings are taken until they agree.
    pub repeats: Option<(u32, Aggregate)>,
    /// Readings come from the core's record of the last branches.
    pub samples_branches: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Aggregate {
    #[default]
    Min,
    Max,
    Mean,
    /// Every reading.
    All,
}

impl Aggregate {
    fn apply(self, readings: Vec<f64>) -> Vec<f64> {
        let all = readings.iter().copied();
        Vec::from_iter(match self {
            Aggregate::Min => all.reduce(f64::min),
            Aggregate::Max => all.reduce(f64::max),
            Aggregate::Mean => all
                .reduce(|a, b| a + b)
                .map(|sum| sum / readings.len() as f64),
            Aggregate::All => return readings,
        })
    }
}

impl Protocol {
    pub fn shapes(&self) -> impl Iterator<Item = Shape> {
        let default = self.shapes.is_empty().then(Shape::default);
        self.shapes.iter().copied().chain(default)
    }

    /// One figure from those of each shape, which had `trials`.
    fn combine(&self, trials: &[Trial], mut figures: Vec<Cycles>) -> Cycles {
        let state = figures
            .iter()
            .map(|figure| figure.state)
            .max()
            .unwrap_or(State::Open);
        match (trials, &figures[..]) {
            ([few, many], [first, second]) if self.takes_difference && many.copies > few.copies => {
                let [few, many] = [few.copies, many.copies].map(f64::from);
                let added =
                    |(first, second): (&f64, &f64)| (second * many - first * few) / (many - few);
                let readings = first
                    .readings
                    .iter()
                    .zip(&second.readings)
                    .map(added)
                    .collect();
                Cycles { readings, state }
            }
            _ => {
                figures.sort_by(|a, b| a.least().total_cmp(&b.least()));
                Cycles {
                    state,
                    ..figures.swap_remove(0)
                }
            }
        }
    }
}

/// The cycles of one copy.
#[derive(Clone, Debug)]
pub struct Cycles {
    /// One, but for [`Aggregate::All`]; none if every reading was disturbed.
    pub readings: Vec<f64>,
    pub state: State,
}

impl Cycles {
    fn least(&self) -> f64 {
        self.readings.iter().copied().fold(f64::INFINITY, f64::min)
    }
}

#[derive(Clone, Debug)]
pub struct TimedConfiguration {
    /// The index of the experiment that gave the figure.
    pub experiment: usize,
    pub cycles: Cycles,
    /// How much of that is the known cost of helpers.
    pub helpers: f64,
}

impl Planner {
    /// The program that times `snippet` in `shape`.
    pub fn shaped(&self, snippet: &Snippet, shape: Shape) -> Result<Trial, Error> {
        let length = snippet.instructions().count().max(1);
        let mut shaped = snippet.clone();
        if let Some(body) = shape.body {
            shaped.units = body.div_ceil(length).max(1) as u32;
            if !snippet.tail.is_empty() && shaped.units > snippet.units {
                // The tail undoes what so many units do, and no more.
                shaped.unit = snippet.unit.repeat(snippet.units as usize);
                shaped.unit.extend(shaped.tail.drain(..).map(Step::from));
                shaped.copies *= snippet.units;
                shaped.units = shaped.units.div_ceil(snippet.units);
            }
        }
        let mut trial = self.trial(&shaped)?;
        trial.program.fewest_iterations =
            shape.iterations(shaped.instructions().count() * shaped.units as usize);
        Ok(trial)
    }
}

impl Session<'_> {
    /// The cycles of some code that has one of `trials` for each shape of `protocol`.
    pub fn follow(
        &mut self,
        protocol: &Protocol,
        trials: &[Trial],
    ) -> Result<Option<Result<Cycles, Fault>>, Error> {
        let mut answers = self.settle("readings", &[trials], |bench, _| {
            let cycles = bench.follow(protocol, trials)?;
            let state = cycles
                .as_ref()
                .map_or(State::Settled, |cycles| cycles.state);
            Ok(vec![(cycles, state)])
        })?;
        Ok(answers.pop().flatten())
    }

    /// `None` for those that a stop left unmeasured.
    pub fn time_configurations(
        &mut self,
        configurations: &[&Configuration],
        protocol: &Protocol,
    ) -> Result<Vec<Option<Result<TimedConfiguration, Fault>>>, Error> {
        self.settle("configurations", configurations, |bench, configurations| {
            let helpers =
                HelperCosts::measure(bench, configurations.iter().map(|found| &found.plan))?;
            let mut trials = Vec::new();
            if protocol.shapes.is_empty() && protocol.repeats.is_none() {
                // Visits that are paid together lie further apart, and the lab remembers them.
                for experiment in configurations
                    .iter()
                    .flat_map(|found| &found.plan.experiments)
                {
                    trials.push(bench.planner.trial(&experiment.snippet)?);
                }
                bench.read(&trials)?;
            }
            let time = |configuration: &&&Configuration| {
                let timed = bench.time_configuration(configuration, protocol, &helpers)?;
                let state = timed
                    .as_ref()
                    .map_or(State::Settled, |timed| timed.cycles.state);
                Ok((timed, state))
            };
            configurations.iter().map(time).collect()
        })
    }
}

impl Bench<'_> {
    fn time_configuration(
        &mut self,
        configuration: &Configuration,
        protocol: &Protocol,
        costs: &HelperCosts,
    ) -> Result<Result<TimedConfiguration, Fault>, Error> {
        let mut tries = Vec::new();
        for (index, experiment) in configuration.plan.experiments.iter().enumerate() {
            let trials = protocol
                .shapes()
                .map(|shape| self.planner.shaped(&experiment.snippet, shape));
            let cycles = self.follow(protocol, &trials.collect::<Result<Vec<_>, _>>()?)?;
            tries.push(cycles.and_then(|cycles| {
                let nothing = Estimate {
                    cycles: 0.0,
                    spread: 0.0,
                    state: cycles.state,
                };
                let rest = costs.subtract(nothing, &experiment.subtract)?;
                let cycles = Cycles {
                    state: rest.state,
                    ..cycles
                };
                Ok(TimedConfiguration {
                    experiment: index,
                    cycles,
                    helpers: -rest.cycles,
                })
            }));
        }
        let better = |best: Result<TimedConfiguration, Fault>,
                      next: Result<TimedConfiguration, Fault>| {
            let (best, next) = (best?, next?);
            let state = best.cycles.state.max(next.cycles.state);
            let mut chosen = if next.cycles.least() < best.cycles.least() * CLEARLY_FASTER {
                next
            } else {
                best
            };
            chosen.cycles.state = state;
            Ok(chosen)
        };
        tries
            .into_iter()
            .reduce(better)
            .ok_or(Error::Architecture(self.planner.isa().arch()))
    }

    fn follow(
        &mut self,
        protocol: &Protocol,
        trials: &[Trial],
    ) -> Result<Result<Cycles, Fault>, Error> {
        let mut figures = Vec::new();
        for trial in trials {
            let cycles = match protocol.repeats {
                None => self
                    .read(std::slice::from_ref(trial))?
                    .remove(0)
                    .map(|estimate| Cycles {
                        readings: Vec::from_iter(
                            Some(estimate.cycles).filter(|cycles| cycles.is_finite()),
                        ),
                        state: estimate.state,
                    }),
                Some((count, aggregate)) => {
                    let readings = if protocol.samples_branches {
                        self.sample_branches(trial, count)?
                            .map(|readings| (readings, State::Settled))
                    } else {
                        self.lab.readings(trial, count as usize, self.executor)?
                    };
                    readings.map(|(readings, state)| Cycles {
                        readings: aggregate.apply(readings),
                        state,
                    })
                }
            };
            match cycles {
                Ok(cycles) => figures.push(cycles),
                Err(fault) => return Ok(Err(fault)),
            }
        }
        Ok(Ok(protocol.combine(trials, figures)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_difference_of_two_shapes_cancels_what_an_iteration_costs() {
        let trial = |copies| Trial {
            program: Default::default(),
            copies,
            is_chain: false,
        };
        // Three cycles a copy, and ten for the loop.
        let figures = || {
            [4.0, 3.5]
                .map(|cycles| Cycles {
                    readings: vec![cycles],
                    state: State::Settled,
                })
                .to_vec()
        };
        let combined = |takes_difference| {
            let protocol = Protocol {
                takes_difference,
                ..Protocol::default()
            };
            protocol
                .combine(&[trial(10), trial(20)], figures())
                .readings
        };
        assert_eq!((combined(true), combined(false)), (vec![3.0], vec![3.5]));
    }

    #[test]
    fn readings_are_aggregated_as_asked() {
        let of = |aggregate: Aggregate| aggregate.apply(vec![2.0, 1.0, 6.0]);
        assert_eq!(
            [Aggregate::Min, Aggregate::Max, Aggregate::Mean].map(of),
            [[1.0], [6.0], [3.0]]
        );
    }
}
