//! Latency and throughput for a handful of opcodes, on one core.

use exegete_isa::Opcode;
use exegete_results::{PathKind, Row, Status};
use exegete_sandbox::Fault;

use crate::lab::{Estimate, Reading, State, Trial};
use crate::plan::{File, Goal, Helper, Plan, Snippet, Step};
use crate::reduce::{self, Timed};
use crate::session::Bench;
use crate::{Error, Request};

pub(crate) fn measure(
    bench: &mut Bench,
    opcodes: &[&Opcode<'static>],
    request: &Request,
) -> Result<Vec<(Row, State)>, Error> {
    let planner = bench.planner;
    let mut rows = Vec::new();
    let mut planned = Vec::new();
    let mut trials = Vec::new();
    for (index, &&opcode) in opcodes.iter().enumerate() {
        let (row, built) = reduce::prepare(planner, opcode, request, true);
        rows.push((row, State::Settled));
        if let Some((plan, its_trials)) = built {
            planned.push((index, plan));
            trials.extend(its_trials);
        }
    }
    let helpers = HelperCosts::measure(bench, planned.iter().map(|(_, plan)| plan))?;
    let mut readings = bench.read(&trials)?.into_iter();

    let mut crowded = Vec::new();
    for (index, plan) in &planned {
        let (row, state) = &mut rows[*index];
        let own: Vec<Reading> = readings.by_ref().take(plan.experiments.len()).collect();
        let timed = (plan.experiments.iter().zip(own))
            .map(|(experiment, reading)| {
                Ok(Timed {
                    experiment,
                    estimate: helpers.subtract(reading?, &experiment.subtract)?,
                })
            })
            .collect::<Result<Vec<Timed>, Fault>>();
        match timed {
            Ok(timed) => {
                *state = timed
                    .iter()
                    .map(|timed| timed.estimate.state)
                    .max()
                    .unwrap_or(State::Settled);
                reduce::fill(row, &timed, planner.isa(), request.syntax);
                crowded.extend(may_be_crowded(row, &timed).map(|snippet| (*index, snippet)));
            }
            Err(fault) => (row.status, row.note) = (Status::Fault, fault.cause.to_string()),
        }
    }

    let trials = crowded
        .iter()
        .map(|(_, snippet)| spaced(bench, snippet))
        .collect::<Result<Vec<_>, _>>()?;
    for ((index, _), reading) in crowded.iter().zip(bench.read(&trials)?) {
        let (row, state) = &mut rows[*index];
        match reading {
            Ok(Estimate {
                state: State::Open, ..
            }) => *state = State::Open,
            Ok(Estimate {
                state: State::Settled,
                cycles,
                ..
            }) if cycles < 1.5 => reduce::annotate(row, "latency 1 with NOPs between copies"),
            _ => {}
        }
    }
    Ok(rows)
}

impl Bench<'_> {
    pub fn read(&mut self, trials: &[Trial]) -> Result<Vec<Reading>, Error> {
        Ok(self
            .lab
            .read(&trials.iter().collect::<Vec<_>>(), self.executor)?)
    }
}

/// The row's longest chain, if it is a bare vector chain of two cycles. On some cores that is one
/// cycle, plus one that a full scheduler adds.
fn may_be_crowded<'a>(row: &Row, timed: &[Timed<'a>]) -> Option<&'a Snippet> {
    let path = row
        .longest(PathKind::Register)
        .filter(|path| (path.cycles.value - 2.0).abs() < 0.1)?;
    let is_it = |timed: &&Timed| matches!(timed.experiment.goal, Goal::Latency { from, to, .. } if from == path.from && to == path.to);
    let snippet = &timed.iter().find(is_it)?.experiment.snippet;
    let has_vectors = snippet
        .definitions
        .iter()
        .any(|definition| definition.register.file != File::Integer);
    (has_vectors && snippet.unit.len() == snippet.copies as usize).then_some(snippet)
}

/// `chain` with each copy dispatched in a cycle of its own.
fn spaced(bench: &Bench, chain: &Snippet) -> Result<Trial, Error> {
    let width = bench.lab.quiet().0.recip().round() as usize;
    let filler = Step::from(bench.planner.filler()?);
    let unit = chain.unit.iter().flat_map(|&step| {
        std::iter::once(step).chain(std::iter::repeat_n(filler, width.clamp(1, 16) - 1))
    });
    bench.planner.trial(&Snippet {
        unit: unit.collect(),
        is_chain: false,
        ..chain.clone()
    })
}

/// What each helper costs by itself, in this run.
pub(crate) struct HelperCosts(Vec<(Helper, Reading)>);

impl HelperCosts {
    pub fn measure<'a>(
        bench: &mut Bench,
        plans: impl Iterator<Item = &'a Plan> + Clone,
    ) -> Result<Self, Error> {
        let planner = bench.planner;
        let used = plans
            .flat_map(|plan| &plan.experiments)
            .flat_map(|experiment| &experiment.subtract);
        let is_needed = |helper: &Helper| {
            *helper == Helper::SetFlags || used.clone().any(|used| used == helper)
        };
        let chains: Vec<_> = Helper::ALL
            .into_iter()
            .filter(is_needed)
            .filter_map(|helper| Some((helper, helper.calibration(&*planner.arch)?)))
            .collect();
        let trials = chains
            .iter()
            .map(|(_, (snippet, _))| planner.trial(snippet))
            .collect::<Result<Vec<_>, _>>()?;
        let mut costs = Self(Vec::new());
        for ((helper, (_, others)), reading) in chains.iter().zip(bench.read(&trials)?) {
            let cost = reading.and_then(|estimate| costs.subtract(estimate, others));
            costs.0.push((*helper, cost));
        }
        Ok(costs)
    }

    pub fn subtract(&self, total: Estimate, helpers: &[Helper]) -> Reading {
        let mut costs = self.0.iter().filter(|(helper, _)| helpers.contains(helper));
        costs.try_fold(total, |rest, &(_, cost)| Ok(rest.minus(cost?)))
    }
}
