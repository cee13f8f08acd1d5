//! Counts events for each copy of some code, and puts the counts in rows.

use exegete_isa::Opcode;
use exegete_results::yaml::STRAY_UOPS;
use exegete_results::{Figure, PortUse, Ports, Row, Source};
use exegete_sandbox::{Census, Fault, Job, Series};

use super::{Counting, Quantity};
use crate::lab::{State, Trial, ticks_per_iteration};
use crate::plan::{Goal, Snippet};
use crate::reduce::{annotate, rounded};
use crate::session::Bench;
use crate::{Error, Request, Session};

const ROUNDS: u32 = 5;
const SPAN: u64 = 20_000;
/// Every core has this many counters beside the one for cycles, unless something else holds them.
const AT_ONCE: usize = 3;

/// For each quantity, its count for one copy; `None` if the kernel never left its events a counter.
pub type Tally = Result<Option<Vec<f64>>, Fault>;

impl Session<'_> {
    /// Says what the counters of the executors mean.
    pub fn with_counting(mut self, counting: &Counting) -> Self {
        self.counting = counting.clone();
        self
    }

    /// Where latencies and throughputs come from.
    pub fn source(&self) -> Source {
        if self
            .executors
            .iter()
            .all(|executor| executor.counts_cycles())
        {
            Source::Counted
        } else {
            Source::Inferred
        }
    }

    pub fn opened(&self) -> exegete_sandbox::Opened {
        self.executors[0].opened()
    }

    pub fn can_count(&self, quantity: &Quantity) -> bool {
        self.executors
            .iter()
            .all(|executor| quantity.failure(&executor.opened()).is_none())
    }

    /// Counts `quantities`, which must be open, in the trial of each item. What the loop itself
    /// adds is taken off. `None` for those that a stop left uncounted.
    pub fn count<Item: Sync>(
        &mut self,
        items: &[Item],
        trial: impl Fn(&Item) -> Result<Trial, Error> + Sync,
        quantities: &[&Quantity],
    ) -> Result<Vec<Option<Tally>>, Error> {
        let events: Vec<usize> = quantities
            .iter()
            .flat_map(|quantity| quantity.events.clone())
            .collect();
        let empty = self.planner.trial(&Snippet::default())?;
        self.settle("counters", items, |bench, items| {
            let trials: Vec<Trial> = items
                .iter()
                .map(|item| trial(item))
                .collect::<Result<_, _>>()?;
            let overhead = bench.tally(&empty, &events)?.ok().flatten();
            let count = |trial: &Trial| {
                let tally = bench.tally(trial, &events)?.map(|counts| {
                    let mut counts = counts?
                        .into_iter()
                        .zip(overhead.clone()?)
                        .map(|(all, overhead)| all - overhead);
                    let sum = |quantity: &&Quantity| {
                        counts
                            .by_ref()
                            .take(quantity.events.len())
                            .sum::<f64>()
                            .max(0.0)
                    };
                    Some(
                        quantities
                            .iter()
                            .map(sum)
                            .map(|sum| sum / f64::from(trial.copies))
                            .collect(),
                    )
                });
                let state = if tally == Ok(None) {
                    State::Open
                } else {
                    State::Settled
                };
                Ok((tally, state))
            };
            trials.iter().map(count).collect()
        })
    }

    /// The count of µops and those of the ports, as far as `request` wants them and they are open.
    fn countable(&self, request: &Request) -> (Option<Quantity>, Vec<Quantity>) {
        let counting = &self.counting;
        let has_ports =
            counting.units_are_ports() && counting.units.iter().all(|unit| self.can_count(unit));
        (
            counting
                .uops
                .clone()
                .filter(|uops| request.uops && self.can_count(uops)),
            if request.ports && has_ports {
                counting.units.clone()
            } else {
                Vec::new()
            },
        )
    }

    /// `request`, without what counters give.
    pub(crate) fn left_to_infer(&self, request: &Request) -> Request {
        let (uops, ports) = self.countable(request);
        Request {
            uops: request.uops && uops.is_none(),
            ports: request.ports && ports.is_empty(),
            ..*request
        }
    }

    /// Adds to `rows` what counters give, and says so of their cycles.
    pub(crate) fn add_counts(
        &mut self,
        opcodes: &[Opcode<'static>],
        rows: &mut [Option<Row>],
        request: &Request,
    ) -> Result<(), Error> {
        let source = self.source();
        for row in rows.iter_mut().flatten() {
            let latencies = row.paths.iter_mut().map(|path| &mut path.cycles);
            latencies
                .chain(&mut row.rthroughput)
                .for_each(|figure| figure.source = source);
        }
        let planner = self.planner;
        let stream = |index: usize| {
            let experiments = planner.plan(opcodes[index]).ok()?.experiments;
            experiments
                .into_iter()
                .find(|experiment| experiment.goal == Goal::Throughput)
        };
        let trial = |index| {
            let stream = stream(index).ok_or(Error::Architecture(planner.isa().arch()))?;
            Ok((planner.trial(&stream.snippet)?, stream.is_upper_bound))
        };
        self.count_rows(rows, trial, request)
    }

    /// Counts µops and ports for each row that has a throughput. `trial` gives its code by its
    /// index, and whether that has helpers.
    pub(crate) fn count_rows(
        &mut self,
        rows: &mut [Option<Row>],
        trial: impl Fn(usize) -> Result<(Trial, bool), Error> + Sync,
        request: &Request,
    ) -> Result<(), Error> {
        let (uops, ports) = self.countable(request);
        let quantities: Vec<&Quantity> = ports.iter().chain(&uops).collect();
        if quantities.is_empty() {
            return Ok(());
        }
        let runs = |index: &usize| {
            rows[*index]
                .as_ref()
                .is_some_and(|row| row.rthroughput.is_some())
        };
        let indices: Vec<usize> = (0..rows.len()).filter(runs).collect();
        let tallies = self.count(&indices, |&index| Ok(trial(index)?.0), &quantities)?;
        for (index, tally) in indices.into_iter().zip(tallies) {
            let (Some(row), Some(tally)) = (&mut rows[index], tally) else {
                rows[index] = None;
                continue;
            };
            let Ok(Some(counts)) = tally else {
                annotate(row, "the counters were taken by another program");
                continue;
            };
            if uops.is_some() {
                row.uops = Some(Figure {
                    value: rounded(counts[ports.len()]),
                    upper_bound: trial(index)?.1,
                    source: Source::Counted,
                    ..Figure::default()
                });
            }
            if !ports.is_empty() {
                let used = ports
                    .iter()
                    .zip(counts)
                    .filter(|&(_, count)| count >= STRAY_UOPS);
                let port_use = |(port, count): (&Quantity, f64)| PortUse {
                    ports: Ports::default(),
                    cycles: rounded(count),
                    counter: port.name.clone(),
                };
                row.ports = Some(used.map(port_use).collect());
            }
        }
        Ok(())
    }
}

impl Bench<'_> {
    /// The count of each event in one iteration. Events that had to share counters are never
    /// scaled: they are counted again, fewer at a time.
    fn tally(&mut self, trial: &Trial, events: &[usize]) -> Result<Tally, Error> {
        if events.len() <= AT_ONCE {
            let job = Job {
                program: trial.program.clone(),
                span: SPAN,
            };
            let census = Census {
                jobs: vec![job],
                events: events.to_vec(),
                rounds: ROUNDS,
            };
            let counts = self.executor.count(&census)?.remove(0);
            let per_iteration = |series: &Series| {
                (series.ticks.len() > 2).then(|| ticks_per_iteration(series).unwrap_or(0.0))
            };
            let tally = counts.map(|counts| counts.events.iter().map(per_iteration).collect());
            if tally != Ok(None) || events.len() <= 1 {
                return Ok(tally);
            }
        }
        let mut all = Vec::new();
        for part in events.chunks(AT_ONCE.min(events.len().div_ceil(2))) {
            match self.tally(trial, part)? {
                Ok(Some(counts)) => all.extend(counts),
                failure => return Ok(failure),
            }
        }
        Ok(Ok(Some(all)))
    }
}
