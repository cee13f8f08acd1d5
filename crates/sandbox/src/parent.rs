//! The parent's side: starting the worker, and replacing it when a program damages it.

use std::io::{self, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::batch::{Greeting, Reply};
use crate::{Batch, Cause, Error, Executor, Fault, Outcome};

/// The worker enforces each run's deadline itself. This catches a worker that no longer can.
const PATIENCE: Duration = Duration::from_secs(60);

/// A worker process on one core.
pub struct Sandbox {
    command: Command,
    core: usize,
    worker: Worker,
}

impl Sandbox {
    /// Starts `command`, which must call [`serve`](crate::serve), on the logical CPU `core`.
    pub fn start(mut command: Command, core: usize) -> Result<Self, Error> {
        // Its own group keeps Ctrl-C from the worker, so the parent can finish the batch.
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0);
        let worker = Worker::start(&mut command, core)?;
        Ok(Self {
            command,
            core,
            worker,
        })
    }
}

impl Executor for Sandbox {
    fn clock_step(&self) -> u64 {
        self.worker.clock_step
    }

    fn run(&mut self, batch: &Batch) -> Result<Vec<Outcome>, Error> {
        if let Ok(reply) = self.worker.ask::<Reply>(batch) {
            return reply.map_err(Error::Worker);
        }
        self.worker = Worker::start(&mut self.command, self.core)?;
        if batch.jobs.len() <= 1 {
            return Ok(vec![
                Err(Fault {
                    cause: Cause::Damage,
                    offset: None
                });
                batch.jobs.len()
            ]);
        }
        // Halving finds the job that did it, and costs the others nothing but time.
        let mut outcomes = Vec::new();
        for jobs in batch.jobs.chunks(batch.jobs.len().div_ceil(2)) {
            let half = Batch {
                jobs: jobs.to_vec(),
                yardsticks: batch.yardsticks.clone(),
                ..*batch
            };
            outcomes.extend(self.run(&half)?);
        }
        Ok(outcomes)
    }
}

struct Worker {
    child: Child,
    socket: BufReader<UnixStream>,
    clock_step: u64,
}

impl Worker {
    fn start(command: &mut Command, core: usize) -> Result<Self, Error> {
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
        };
        worker.clock_step = worker.ask::<Greeting>(&core)?.map_err(Error::Worker)?;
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
