//! An executor that runs no code: an ideal core behind a coarse clock, with noise.

use std::collections::HashMap;

use exegete_sandbox::{Batch, Error, Executor, Job, Outcome, Series, Timing};

use crate::dataflow::Core;

const SET_UP_CYCLES: f64 = 300.0;

pub struct Machine {
    pub core: Core,
    pub clock_step: u64,
    /// The core's clock wanders a fifth to either side of this.
    pub ticks_per_cycle: f64,
    /// Whether a neighbour halves the core's width during the job with this number.
    pub is_shared: fn(u64) -> bool,
    jobs: u64,
    random: fastrand::Rng,
    /// The cycles of an iteration, alone and beside a neighbour.
    known: HashMap<Vec<u8>, [f64; 2]>,
}

impl Machine {
    pub fn new(core: Core) -> Self {
        Self {
            core,
            clock_step: 26,
            ticks_per_cycle: 0.7,
            is_shared: |_| false,
            jobs: 0,
            random: fastrand::Rng::with_seed(1),
            known: HashMap::new(),
        }
    }

    fn series(&mut self, job: &Job, rounds: u32, ticks_per_cycle: f64) -> Series {
        let core = &self.core;
        let cycles = self
            .known
            .entry(job.program.code.clone())
            .or_insert_with_key(|code| core.cycles(code))[usize::from((self.is_shared)(self.jobs))];
        let more = (job.span as f64 / ticks_per_cycle / cycles).ceil() as u64;
        let iterations = [more.div_ceil(6), more.div_ceil(6) + more];
        let mut run = |iterations: u64| {
            let interruption = if self.random.u32(..20) == 0 {
                self.random.f64() * 40_000.0
            } else {
                0.0
            };
            let ticks =
                (SET_UP_CYCLES + interruption + iterations as f64 * cycles) * ticks_per_cycle;
            (ticks / self.clock_step as f64 + self.random.f64()) as u64 * self.clock_step
        };
        Series {
            iterations,
            ticks: (0..rounds).map(|_| iterations.map(&mut run)).collect(),
        }
    }
}

impl Executor for Machine {
    fn clock_step(&self) -> u64 {
        self.clock_step
    }

    fn run(&mut self, batch: &Batch) -> Result<Vec<Outcome>, Error> {
        let time = |job| {
            self.jobs += 1;
            let rate = self.ticks_per_cycle * (1.0 + 0.2 * (self.jobs as f64 / 50.0).sin());
            let yardsticks = batch
                .yardsticks
                .iter()
                .map(|yardstick| self.series(yardstick, batch.rounds, rate))
                .collect();
            Ok(Timing {
                subject: self.series(job, batch.rounds, rate),
                yardsticks,
            })
        };
        Ok(batch.jobs.iter().map(time).collect())
    }
}
