//! The parent's side: starting the worker, and replacing it when a program damages it.

use std::io::{self, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::batch::{Greeting, Reply, Request};
use crate::{
    Batch, Branches, Cause, Census, Counters, Counts, Error, Executor, Fault, Job, Opened, Outcome,
    Program,
};

/// The worker enforces each run's deadline itself. This catches a worker that no longer can.
const PATIENCE: Duration = Duration::from_secs(60);

const DAMAGE: Fault = Fault {
    cause: Cause::Damage,
    offset: None,
};

/// A worker process on one core.
pub struct Sandbox {
    command: Command,
    core: usize,
    counters: Counters,
    worker: Worker,
}

impl Sandbox {
    /// Starts `command`, which must call [`serve`](crate::serve), on the logical CPU `core`.
    pub fn start(command: Command, core: usize) -> Result<Self, Error> {
        Self::counting(command, core, Counters::default())
    }

    /// Like [`Sandbox::start`], with those of `counters` that the kernel grants.
    pub fn counting(mut command: Command, core: usize, counters: Counters) -> Result<Self, Error> {
        // Its own group keeps Ctrl-C from the worker, so the parent can finish the batch.
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0);
        let worker = Worker::start(&mut command, core, &counters)?;
        Ok(Self {
            command,
            core,
            counters,
            worker,
        })
    }

    /// `None` if the worker died, and was replaced.
    fn ask<T: BorshDeserialize>(
        &mut self,
        request: Request<&Batch, &Census, &Program>,
    ) -> Result<Option<Vec<Result<T, Fault>>>, Error> {
        if let Ok(reply) = self.worker.ask::<Reply<T>>(&request) {
            return reply.map(Some).map_err(Error::Worker);
        }
        self.worker = Worker::start(&mut self.command, self.core, &self.counters)?;
        Ok(None)
    }
}

/// The outcomes of `jobs`, which together killed a worker. Halving finds the job that did it,
/// and costs the others nothing but time.
fn by_halves<T>(
    jobs: &[Job],
    mut run: impl FnMut(Vec<Job>) -> Result<Vec<Result<T, Fault>>, Error>,
) -> Result<Vec<Result<T, Fault>>, Error> {
    if jobs.len() <= 1 {
        return Ok(jobs.iter().map(|_| Err(DAMAGE)).collect());
    }
    let mut outcomes = Vec::new();
    for half in jobs.chunks(jobs.len().div_ceil(2)) {
        outcomes.extend(run(half.to_vec())?);
    }
    Ok(outcomes)
}

impl Executor for Sandbox {
    fn clock_step(&self) -> u64 {
        self.worker.clock_step
    }

    fn run(&mut self, batch: &Batch) -> Result<Vec<Outcome>, Error> {
        self.run_warm(batch, None)
    }

    fn run_warm(&mut self, batch: &Batch, heater: Option<&Program>) -> Result<Vec<Outcome>, Error> {
        match self.ask(Request::Time(batch, heater))? {
            Some(outcomes) => Ok(outcomes),
            None => by_halves(&batch.jobs, |jobs| {
                let yardsticks = batch.yardsticks.clone();
                let half = Batch {
                    jobs,
                    yardsticks,
                    ..*batch
                };
                self.run_warm(&half, heater)
            }),
        }
    }

    fn opened(&self) -> Opened {
        self.worker.opened.clone()
    }

    fn count(&mut self, census: &Census) -> Result<Vec<Result<Counts, Fault>>, Error> {
        match self.ask(Request::Count(census))? {
            Some(counts) => Ok(counts),
            None => by_halves(&census.jobs, |jobs| {
                let events = census.events.clone();
                self.count(&Census {
                    jobs,
                    events,
                    ..*census
                })
            }),
        }
    }

    fn sample(
        &mut self,
        program: &Program,
        runs: u32,
    ) -> Result<Vec<Result<Vec<Branches>, Fault>>, Error> {
        let samples = self.ask(Request::Sample(program, runs))?;
        Ok(samples.unwrap_or_else(|| vec![Err(DAMAGE)]))
    }
}

struct Worker {
    child: Child,
    socket: BufReader<UnixStream>,
    clock_step: u64,
    opened: Opened,
}

impl Worker {
    fn start(command: &mut Command, core: usize, counters: &Counters) -> Result<Self, Error> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(PATIENCE))?;
        let child = command.stdin(OwnedFd::from(theirs)).spawn();
        // The command would otherwise hold the worker's end open, and hide its death.
        command.stdin(Stdio::null());
        let socket = BufReader::with_capacity(1 << 16, ours);
        let mut worker = Self {
            child: child?,
            socket,
            clock_step: 0,
            opened: Opened::default(),
        };
        (worker.clock_step, worker.opened) = worker
            .ask::<Greeting>(&(core, counters))?
            .map_err(Error::Worker)?;
        Ok(worker)
    }

    fn ask<Answer: BorshDeserialize>(
        &mut self,
        question: &impl BorshSerialize,
    ) -> io::Result<Answer> {
        self.socket.get_mut().write_all(&borsh::to_vec(question)?)?;
        Answer::deserialize_reader(&mut self.socket)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
