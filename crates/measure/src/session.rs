//! Spreads work over the cores, and returns to whatever was disturbed.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use exegete_isa::Opcode;
use exegete_results::{Clock, Core, Host, Row};
use exegete_sandbox::Executor;

use crate::counters::Counting;
use crate::lab::{Lab, Quiet, State};
use crate::{Error, Planner, Request, figures};

/// Items in one piece of work. The visits to each are then some 50 ms apart.
const CHUNK: usize = 128;
/// How long to wait for a neighbour to leave, beyond twice the time of the first pass.
const PATIENCE: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(10);
/// The canary's visits in the test of whether cores disturb each other.
const PROBE_VISITS: usize = 100;
const BRIEF_VISITS: usize = 10;
/// Passes on a quiet core that settle nothing, after which the rest counts as noisy.
const FRUITLESS_PASSES: u32 = 12;

/// Follows a session, and may end it early.
pub trait Watcher: Sync {
    /// A stage of `total` items begins.
    fn begin(&self, _stage: &str, _total: usize) {}
    fn advance(&self, _items: usize) {}
    fn wants_stop(&self) -> bool {
        false
    }
}

impl Watcher for () {}

pub struct Session<'a> {
    pub(crate) planner: &'a Planner,
    pub(crate) lab: Lab,
    pub(crate) executors: Vec<Box<dyn Executor + Send>>,
    /// What the executors' counters mean.
    pub(crate) counting: Counting,
    watcher: &'a dyn Watcher,
    /// The dispatch width and the ports, once they are measured. Set it to keep the port numbers
    /// of an earlier run on this CPU.
    pub core: Option<Core>,
    /// The opcodes among which to look for those that block ports. A few take milliseconds, and
    /// find only their own ports; without a list it is all, which takes seconds.
    pub blockers_among: Option<Vec<Opcode<'static>>>,
}

/// One core's share of a session.
pub(crate) struct Bench<'a> {
    pub planner: &'a Planner,
    pub lab: &'a Lab,
    pub executor: &'a mut dyn Executor,
}

impl<'a> Session<'a> {
    /// Keeps the longest run of `executors`, from the first, that do not disturb each other.
    pub fn new(
        planner: &'a Planner,
        mut executors: Vec<Box<dyn Executor + Send>>,
    ) -> Result<Self, Error> {
        let first = executors
            .first_mut()
            .ok_or(exegete_sandbox::Error::Worker("there is none".to_owned()))?;
        let lab = Lab::new(planner.yardsticks()?, &mut **first)?;
        let mut session = Self {
            planner,
            lab,
            executors,
            counting: Counting::default(),
            watcher: &(),
            core: None,
            blockers_among: None,
        };
        if session.executors.len() > 1 {
            let alone = session.canary_speeds(1, PROBE_VISITS)?[0];
            let mut count = session.executors.len();
            while count > 1
                && !session
                    .canary_speeds(count, PROBE_VISITS)?
                    .iter()
                    .all(|&together| Quiet(alone).admits(together))
            {
                count -= count.div_ceil(4);
            }
            session.executors.truncate(count);
        }
        Ok(session)
    }

    pub fn watched_by(self, watcher: &'a dyn Watcher) -> Self {
        Self { watcher, ..self }
    }

    /// Tells it that the core is at least this wide. A neighbour that is there from the first moment
    /// to the last would otherwise pass for the core's own speed.
    pub fn expecting_width(self, width: Option<f64>) -> Self {
        width.inspect(|&width| self.lab.expect_width(width));
        self
    }

    /// Uses what is known of `host`. Under an emulator, no figure is worth waiting for.
    pub fn on(mut self, host: &Host) -> Self {
        if host.emulated {
            self.lab.hurry();
        }
        self.expecting_width(crate::host::least_width(host))
    }

    /// How many of the executors it uses.
    pub fn cores(&self) -> usize {
        self.executors.len()
    }

    pub fn clock(&self) -> Clock {
        Clock {
            name: if self.executors[0].counts_cycles() {
                "cycle counter"
            } else {
                exegete_sandbox::CLOCK
            }
            .to_owned(),
            step: self.executors[0].clock_step(),
            ticks_per_cycle: crate::reduce::rounded(self.lab.ticks_per_cycle()),
        }
    }

    /// A row for each opcode; `None` for those that a stop left unmeasured.
    pub fn measure(
        &mut self,
        opcodes: &[Opcode<'static>],
        request: &Request,
    ) -> Result<Vec<Option<Row>>, Error> {
        let mut rows = self.settle("latency and throughput", opcodes, |bench, opcodes| {
            figures::measure(bench, opcodes, request)
        })?;
        let inferred = self.left_to_infer(request);
        if inferred.uops || inferred.ports {
            let known = self.core.take();
            self.core = self
                .add_ports(opcodes, &mut rows, &inferred, known.as_ref())?
                .or(known);
        }
        self.add_counts(opcodes, &mut rows, request)?;
        if !request.throughput {
            rows.iter_mut()
                .flatten()
                .for_each(|row| row.rthroughput = None);
        }
        Ok(rows)
    }

    /// Runs `work` on all `items`, then again on those whose figures are still open.
    pub(crate) fn settle<Item: Sync, Answer: Send>(
        &mut self,
        stage: &str,
        items: &[Item],
        work: impl Fn(&mut Bench, &[&Item]) -> Result<Vec<(Answer, State)>, Error> + Sync,
    ) -> Result<Vec<Option<Answer>>, Error> {
        let (watcher, start) = (self.watcher, Instant::now());
        let mut answers: Vec<Option<(Answer, State, Quiet)>> = items.iter().map(|_| None).collect();
        let mut pending: Vec<usize> = (0..items.len()).collect();
        let (mut deadline, mut fruitless) = (None, 0);
        watcher.begin(stage, items.len());
        loop {
            let next = AtomicUsize::new(0);
            let chunks: Vec<&[usize]> = pending.chunks(CHUNK).collect();
            // If cores have come to disturb each other since they were tested, one alone escapes it.
            let cores = if deadline.is_some() {
                1
            } else {
                self.executors.len()
            };
            let shares = self.on_cores(cores, |bench| {
                let mut done = Vec::new();
                while let Some(chunk) = chunks
                    .get(next.fetch_add(1, Relaxed))
                    .filter(|_| !watcher.wants_stop())
                {
                    let results = work(
                        bench,
                        &chunk.iter().map(|&index| &items[index]).collect::<Vec<_>>(),
                    )?;
                    let quiet = bench.lab.quiet();
                    done.extend(
                        chunk
                            .iter()
                            .zip(results)
                            .map(|(&index, (answer, state))| (index, (answer, state, quiet))),
                    );
                    watcher.advance(chunk.len());
                }
                Ok(done)
            })?;
            for (index, answer) in shares.into_iter().flatten() {
                answers[index] = Some(answer);
            }
            let now = self.lab.quiet();
            let is_final = |&(_, state, then): &(Answer, State, Quiet)| {
                state != State::Open && now.admits(then.0)
            };
            let was_pending = pending.len();
            pending = (0..items.len())
                .filter(|&index| !answers[index].as_ref().is_some_and(is_final))
                .collect();
            if watcher.wants_stop() {
                pending.iter().for_each(|&index| answers[index] = None);
                break;
            }
            if pending.is_empty()
                || self.lab.is_hurried()
                || Instant::now()
                    > *deadline.get_or_insert(Instant::now() + PATIENCE + 2 * start.elapsed())
            {
                break;
            }
            // Waiting helps only against a neighbour, and not if the code itself upsets the canary.
            if pending.len() == was_pending && now.admits(self.canary_speeds(1, BRIEF_VISITS)?[0]) {
                fruitless += 1;
                if fruitless == FRUITLESS_PASSES {
                    break;
                }
            }
            watcher.begin("returning to disturbed figures", pending.len());
            std::thread::sleep(PAUSE);
        }
        Ok(answers
            .into_iter()
            .map(|answer| answer.map(|(answer, ..)| answer))
            .collect())
    }

    fn canary_speeds(&mut self, cores: usize, visits: usize) -> Result<Vec<f64>, Error> {
        self.on_cores(cores, |bench| {
            Ok(bench.lab.canary_speed(visits, bench.executor)?)
        })
    }

    /// Runs `task` once for each of the first `cores` executors, all at the same time.
    fn on_cores<T: Send>(
        &mut self,
        cores: usize,
        task: impl Fn(&mut Bench) -> Result<T, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let (planner, lab, task) = (self.planner, &self.lab, &task);
        let run = move |executor: &mut Box<dyn Executor + Send>| {
            task(&mut Bench {
                planner,
                lab,
                executor: &mut **executor,
            })
        };
        let (first, others) = self.executors[..cores].split_at_mut(1);
        std::thread::scope(|scope| {
            let start =
                |executor| std::thread::Builder::new().spawn_scoped(scope, move || run(executor));
            let threads: Result<Vec<_>, _> = others.iter_mut().map(start).collect();
            let threads = threads.map_err(Error::Thread)?;
            let joined = threads.into_iter().map(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            std::iter::once(run(&mut first[0])).chain(joined).collect()
        })
    }
}
