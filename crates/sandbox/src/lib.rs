//! Times machine code in an isolated process.
//!
//! A [`Sandbox`] sends a [`Batch`] of programs to a worker that is pinned to one core, and gets
//! back clock ticks or a [`Fault`] for each. The worker is any program that calls [`serve`].
//! [`Executor`] is the seam at which tests put a simulated CPU instead.

mod batch;
mod counters;
mod fault;
pub mod layout;
mod parent;
mod space;
mod worker;

pub use batch::{Batch, Fill, Job, Outcome, Program, Series, Timing};
pub use counters::{Branch, Branches, Census, Counters, Counts, Event, Opened, Opening};
pub use fault::{Cause, Fault};
pub use parent::Sandbox;
pub use space::{Region, Space};
pub use worker::{CLOCK, is_emulated, serve};

/// Runs programs on one core.
pub trait Executor {
    /// The smallest difference that the clock can show, in ticks.
    fn clock_step(&self) -> u64;

    /// One outcome for each job, in order.
    fn run(&mut self, batch: &Batch) -> Result<Vec<Outcome>, Error>;

    /// Like [`Executor::run`], on a core that is used to hungry code: now and then, `heater` runs
    /// for some milliseconds between two jobs.
    fn run_warm(
        &mut self,
        batch: &Batch,
        _heater: Option<&Program>,
    ) -> Result<Vec<Outcome>, Error> {
        self.run(batch)
    }

    /// Which of its [`Counters`] work.
    fn opened(&self) -> Opened {
        Opened::default()
    }

    /// Whether its ticks are those of [`Counters::clock`].
    fn counts_cycles(&self) -> bool {
        self.opened().clock == Some(Ok(()))
    }

    /// The counts of each job, in order.
    fn count(&mut self, _: &Census) -> Result<Vec<Result<Counts, Fault>>, Error> {
        Err(Error::Worker("it has no counters".to_owned()))
    }

    /// The samples of [`Counters::branches`] in each of `runs` runs of a program.
    fn sample(
        &mut self,
        _: &Program,
        _runs: u32,
    ) -> Result<Vec<Result<Vec<Branches>, Fault>>, Error> {
        Err(Error::Worker("it has no counters".to_owned()))
    }
}

/// A failure of the sandbox itself. What a program does wrong is a [`Fault`].
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach the worker process")]
    Io(#[from] std::io::Error),
    #[error("the worker process failed: {0}")]
    Worker(String),
}
