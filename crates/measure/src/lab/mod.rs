//! Turns programs into cycles: visits each one until its readings agree.
//!
//! The lab remembers every visit by the program's content. Asking again for a settled program
//! costs nothing, and asking again for an open one adds to its evidence.

mod canary;
mod estimate;
mod visit;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, MutexGuard, PoisonError};

use exegete_sandbox::{Batch, Error, Executor, Fault, Job, Program};
use rustc_hash::{FxHashMap, FxHashSet};

use self::canary::Canary;
pub(crate) use self::canary::Quiet;
pub(crate) use self::estimate::Estimate;
pub use self::estimate::State;
use self::visit::Visit;
pub(crate) use self::visit::ticks_per_iteration;

/// The shortest timed span. Longer ones are more often interrupted.
const SPAN_CYCLES: f64 = 10_000.0;
/// A span covers this many steps of the clock, so that the step is well under 1% of it.
const SPAN_STEPS: u64 = 220;
/// The rounds in each of the visits that one call may pay.
const ROUNDS: [u32; 5] = [6, 6, 8, 12, 16];

/// A program, and how to read its time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Trial {
    pub program: Program,
    /// The copies of the subject in one iteration.
    pub copies: u32,
    /// The code waits on its own results, and so leaves most of the core idle.
    pub is_chain: bool,
}

/// The programs that run between the rounds of every trial.
pub(crate) struct Yardsticks {
    /// A chain of one cycle a copy, which turns ticks into cycles.
    pub reference: Trial,
    /// Code as wide as the core, which slows when anything else runs on it.
    pub canary: Trial,
    /// Code that draws as much current as any, where cores are known to ration that.
    pub heater: Option<Program>,
}

pub(crate) type Reading = Result<Estimate, Fault>;

/// Shared by the threads that drive the executors.
pub(crate) struct Lab {
    yardsticks: Yardsticks,
    span: u64,
    /// The rounds of each visit that one call may pay.
    rounds: &'static [u32],
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    trials: FxHashMap<u64, Result<Vec<Visit>, Fault>>,
    canary: Canary,
    ticks_per_cycle: Vec<f32>,
}

impl Lab {
    /// Learns the clock's rate and the canary's speed, in a millisecond or two.
    pub fn new(yardsticks: Yardsticks, executor: &mut dyn Executor) -> Result<Self, Error> {
        let shortest = executor.clock_step() * SPAN_STEPS;
        let mut lab = Self {
            yardsticks,
            span: shortest.max(4000),
            rounds: &ROUNDS,
            notes: Mutex::default(),
        };
        lab.canary_speed(8, executor)?;
        lab.span = shortest.max((SPAN_CYCLES * lab.ticks_per_cycle()) as u64);
        Ok(lab)
    }

    /// The best present estimate of each trial, after a few visits to those that need them.
    pub fn read(
        &self,
        trials: &[&Trial],
        executor: &mut dyn Executor,
    ) -> Result<Vec<Reading>, Error> {
        let keys: Vec<u64> = trials.iter().map(|trial| key(trial)).collect();
        let mut readings = self.judge(trials, &keys);
        for &rounds in self.rounds {
            let mut seen = FxHashSet::default();
            let is_open = |index: &usize| {
                readings[*index].is_ok_and(|estimate| estimate.state == State::Open)
            };
            let open: Vec<usize> = (0..trials.len())
                .filter(is_open)
                .filter(|&index| seen.insert(keys[index]))
                .collect();
            if open.is_empty() {
                break;
            }
            let visits = self.visit(open.iter().map(|&index| trials[index]), rounds, executor)?;
            let mut notes = self.notes();
            for (&index, visit) in open.iter().zip(visits) {
                match (
                    notes.trials.entry(keys[index]).or_insert(Ok(Vec::new())),
                    visit,
                ) {
                    (Ok(visits), Ok(visit)) => visits.extend(visit),
                    (known, Err(fault)) => *known = Err(fault),
                    (Err(_), Ok(_)) => {}
                }
            }
            drop(notes);
            readings = self.judge(trials, &keys);
        }
        Ok(readings)
    }

    /// The cycles of `count` new visits, without those that a neighbour disturbed unless all were.
    pub fn readings(
        &self,
        trial: &Trial,
        count: usize,
        executor: &mut dyn Executor,
    ) -> Result<Result<(Vec<f64>, State), Fault>, Error> {
        let mut visits = Vec::new();
        for _ in 0..count {
            match self
                .visit(std::iter::once(trial), ROUNDS[0], executor)?
                .remove(0)
            {
                Ok(visit) => visits.extend(visit),
                Err(fault) => return Ok(Err(fault)),
            }
        }
        let quiet = self.quiet();
        let is_calm = |visit: &Visit| quiet.admits(visit.canary);
        let state = if !self.is_hurried() && visits.iter().any(is_calm) {
            visits.retain(is_calm);
            State::Settled
        } else {
            State::Open
        };
        Ok(Ok((
            visits.iter().map(|visit| visit.cycles).collect(),
            state,
        )))
    }

    /// The canary's median cycles an instruction over `visits` visits, now.
    pub fn canary_speed(&self, visits: usize, executor: &mut dyn Executor) -> Result<f64, Error> {
        let trials = std::iter::repeat_n(&self.yardsticks.canary, visits);
        let visits = self
            .visit(trials, ROUNDS[0], executor)?
            .into_iter()
            .flatten()
            .flatten();
        Ok(median(visits.map(|visit| visit.canary).collect()))
    }

    /// What quiet means now. It moves if the run began under a neighbour that later left.
    pub fn quiet(&self) -> Quiet {
        self.notes().canary.quiet()
    }

    /// Takes a core that dispatches fewer than `width` instructions a cycle for a shared one.
    pub fn expect_width(&self, width: f64) {
        self.notes().canary.expect(width.recip());
    }

    /// Pays each program one short visit, which shows that it runs and settles nothing.
    pub fn hurry(&mut self) {
        (self.rounds, self.span) = (&[2], self.span / 8);
    }

    pub fn is_hurried(&self) -> bool {
        self.rounds.len() == 1
    }

    pub fn ticks_per_cycle(&self) -> f64 {
        median(
            self.notes()
                .ticks_per_cycle
                .iter()
                .map(|&ticks| ticks.into())
                .collect(),
        )
    }

    fn visit<'a>(
        &self,
        trials: impl Iterator<Item = &'a Trial> + Clone,
        rounds: u32,
        executor: &mut dyn Executor,
    ) -> Result<Vec<Result<Option<Visit>, Fault>>, Error> {
        let job = |trial: &Trial, span| Job {
            program: trial.program.clone(),
            span,
        };
        let Yardsticks {
            reference,
            canary,
            heater,
        } = &self.yardsticks;
        let may_be_hungry = |trial: &Trial| !trial.is_chain && !std::ptr::eq(trial, canary);
        let needs_heat = !self.is_hurried() && trials.clone().any(may_be_hungry);
        let batch = Batch {
            yardsticks: vec![job(reference, self.span), job(canary, self.span / 2)],
            jobs: trials.clone().map(|trial| job(trial, self.span)).collect(),
            rounds,
        };
        let outcomes = executor.run_warm(&batch, heater.as_ref().filter(|_| needs_heat))?;
        let is_counted = executor.counts_cycles();
        let visits: Vec<_> = (trials.zip(outcomes))
            .map(|(trial, outcome)| {
                outcome.map(|timing| Visit::new(&timing, trial, &self.yardsticks, is_counted))
            })
            .collect();
        let mut notes = self.notes();
        for visit in visits.iter().flatten().flatten() {
            notes.canary.record(visit.canary);
            notes.ticks_per_cycle.push(visit.ticks_per_cycle as f32);
        }
        Ok(visits)
    }

    fn judge(&self, trials: &[&Trial], keys: &[u64]) -> Vec<Reading> {
        let notes = self.notes();
        let quiet = notes.canary.quiet();
        let judge = |(trial, key): (&&Trial, &u64)| {
            let visits = notes.trials.get(key).map_or(Ok(&[][..]), |visits| {
                visits.as_deref().map_err(|fault| *fault)
            })?;
            let estimate = Estimate::new(visits, quiet, trial.is_chain);
            let state = if self.is_hurried() {
                State::Open
            } else {
                estimate.state
            };
            Ok(Estimate { state, ..estimate })
        };
        trials.iter().zip(keys).map(judge).collect()
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn key(trial: &Trial) -> u64 {
    let mut hasher = DefaultHasher::new();
    trial.hash(&mut hasher);
    hasher.finish()
}

/// NaN if there are no values.
fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}
