//! From a plan, and the cycles of its experiments, to a row.

use exegete_isa::{Inst, Isa, Opcode, Operand, Syntax};
use exegete_results::{self as results, Figure, Path, PathKind, Row, Source, Status};

use crate::lab::{Estimate, State, Trial};
use crate::plan::{Experiment, Goal, Plan};
use crate::{Planner, Request};

/// A chain faster than this has no execution unit in it.
pub(crate) const ELIMINATED: f64 = 0.7;
/// No cache answers this fast.
const FORWARDED: f64 = 2.5;

pub(crate) struct Timed<'a> {
    pub experiment: &'a Experiment,
    pub estimate: Estimate,
}

/// The row of `opcode` before anything runs: `ok` if its snippets were planned and, if
/// `assembles`, also encoded.
pub fn unmeasured(
    planner: &Planner,
    opcode: Opcode<'static>,
    request: &Request,
    assembles: bool,
) -> Row {
    prepare(planner, opcode, request, assembles).0
}

pub(crate) fn prepare(
    planner: &Planner,
    opcode: Opcode<'static>,
    request: &Request,
    assembles: bool,
) -> (Row, Option<(Plan, Vec<Trial>)>) {
    let mut row = Row {
        opcode: opcode.name().to_owned(),
        ..Row::default()
    };
    let mut plan = match planner.plan_for(opcode, request) {
        Ok(plan) => plan,
        Err(refusal) => {
            planner
                .example(opcode)
                .iter()
                .for_each(|example| describe(&mut row, example, planner.isa(), request.syntax));
            return (
                Row {
                    status: refusal.status,
                    note: refusal.reason,
                    ..row
                },
                None,
            );
        }
    };
    describe(&mut row, &plan.instance, planner.isa(), request.syntax);
    annotate(&mut row, plan.note);
    plan.experiments
        .retain(|experiment| request.wants(experiment.goal));
    let snippets = plan
        .experiments
        .iter()
        .filter(|_| assembles)
        .map(|experiment| &experiment.snippet);
    match snippets.map(|snippet| planner.trial(snippet)).collect() {
        Ok(trials) => (row, Some((plan, trials))),
        Err(error) => (
            Row {
                status: Status::Fault,
                note: error.to_string(),
                ..row
            },
            None,
        ),
    }
}

impl Request {
    pub fn wants(&self, goal: Goal) -> bool {
        if goal == Goal::Throughput {
            self.throughput || self.uops || self.ports
        } else {
            self.latency
        }
    }
}

fn describe(row: &mut Row, inst: &Inst, isa: &Isa, syntax: Syntax) {
    let mut bytes = Vec::new();
    if isa.encode(inst, &mut bytes).is_ok() {
        row.hex = hex::encode(bytes);
    }
    row.asm = isa.text(inst, syntax);
    row.operands = named_operands(inst, isa);
}

/// The operands of `inst`, as files hold them.
pub fn named_operands(inst: &Inst, isa: &Isa) -> Vec<results::Operand> {
    let named = |operand| match operand {
        Operand::Reg(reg) => results::Operand::Register(isa.register(reg).name().to_owned()),
        Operand::Imm(value) => results::Operand::Immediate(value),
    };
    inst.operands().map(named).collect()
}

pub(crate) fn fill(row: &mut Row, timed: &[Timed], isa: &Isa, syntax: Syntax) {
    let varies = timed
        .iter()
        .map(|timed| timed.experiment.varies)
        .find(|varies| !varies.is_empty());
    for (index, first) in timed.iter().enumerate() {
        let goal = first.experiment.goal;
        if timed[..index]
            .iter()
            .any(|earlier| earlier.experiment.goal == goal)
        {
            continue;
        }
        let variants = best_tries(
            timed[index..]
                .iter()
                .filter(|timed| timed.experiment.goal == goal),
        );
        let (cycles, slowest) = figure(&variants, isa, syntax);
        if goal == Goal::Throughput && !slowest.varies.is_empty() {
            // The row shows the instance that its throughput holds for.
            let instance = slowest.snippet.instructions().next();
            instance.inspect(|instance| describe(row, instance, isa, syntax));
        }
        match goal {
            Goal::Throughput => row.rthroughput = Some(cycles),
            Goal::Latency { from, to, kind } => row.paths.push(Path {
                from: from.to_owned(),
                to: to.to_owned(),
                kind,
                cycles,
            }),
        }
    }
    for note in notes(row, varies.unwrap_or_default()) {
        annotate(row, &note);
    }
    if timed
        .iter()
        .any(|timed| timed.estimate.state != State::Settled)
    {
        row.status = Status::Noisy;
    }
}

/// For each variant, its first try, unless a later one is clearly faster.
fn best_tries<'a, 'e>(tries: impl Iterator<Item = &'a Timed<'e>>) -> Vec<&'a Timed<'e>> {
    let mut best: Vec<&Timed> = Vec::new();
    for timed in tries {
        match best.last_mut() {
            Some(last) if timed.experiment.is_retry => {
                if differ(timed.estimate.cycles, last.estimate.cycles) {
                    *last = timed;
                }
            }
            _ => best.push(timed),
        }
    }
    best
}

/// The figure of the slowest of `variants`, of which there is one at least, and its experiment.
fn figure<'a>(variants: &[&Timed<'a>], isa: &Isa, syntax: Syntax) -> (Figure, &'a Experiment) {
    let cycles = |timed: &Timed| timed.estimate.cycles;
    let slowest = variants.iter().copied().fold(variants[0], |slowest, next| {
        if differ(cycles(slowest), cycles(next)) {
            next
        } else {
            slowest
        }
    });
    let least = variants
        .iter()
        .map(|timed| cycles(timed))
        .fold(f64::INFINITY, f64::min);
    let figure = Figure {
        noisy: variants
            .iter()
            .any(|timed| timed.estimate.state != State::Settled),
        least: differ(least, cycles(slowest)).then(|| rounded(least)),
        upper_bound: slowest.experiment.is_upper_bound,
        snippet: Some(slowest.experiment.snippet.summary(isa, syntax)),
        ..slowest.estimate.into()
    };
    (figure, slowest.experiment)
}

impl From<Estimate> for Figure {
    fn from(estimate: Estimate) -> Self {
        Self {
            value: rounded(estimate.cycles),
            spread: rounded(estimate.spread),
            noisy: estimate.state != State::Settled,
            source: Source::Inferred,
            ..Self::default()
        }
    }
}

/// Whether `low` is below `high` by more than noise.
fn differ(low: f64, high: f64) -> bool {
    high - low > (0.06 * high).max(0.03)
}

/// To a thousandth, and never negative or NaN, which JSON cannot hold.
pub(crate) fn rounded(value: f64) -> f64 {
    (value.max(0.0) * 1000.0).round() / 1000.0
}

fn notes(row: &Row, varies: &str) -> Vec<String> {
    let mut notes = Vec::new();
    let range = |name, figure: &Figure| {
        Some(format!(
            "{name} {:.2} to {:.2}, by {varies}",
            figure.least?, figure.value
        ))
    };
    if let Some(Path { kind, cycles, .. }) = row.latency_path() {
        match (kind, cycles.upper_bound) {
            (PathKind::Address, true) => {
                notes.push("latency is a round trip from the address".to_owned())
            }
            (PathKind::Address, false) => notes.push("latency is from the address".to_owned()),
            (_, true) => notes.push("latency is a round trip between register files".to_owned()),
            _ if cycles.value < ELIMINATED => notes.push("eliminated by the renamer".to_owned()),
            _ => {}
        }
        notes.extend(range("latency", cycles));
    }
    if row
        .longest(PathKind::Memory)
        .is_some_and(|path| path.cycles.value < FORWARDED)
    {
        notes.push("the renamer forwards its store".to_owned());
    }
    if let Some(throughput) = &row.rthroughput {
        notes.extend(range("throughput", throughput));
        notes.extend(
            throughput
                .upper_bound
                .then(|| "throughput includes helpers".to_owned()),
        );
        notes.extend(
            throughput
                .noisy
                .then(|| "throughput would not settle".to_owned()),
        );
    }
    let noisy = row.paths.iter().filter(|path| path.cycles.noisy);
    notes.extend(
        noisy.map(|path| format!("latency from {} to {} would not settle", path.from, path.to)),
    );
    notes
}

pub(crate) fn annotate(row: &mut Row, note: &str) {
    if !row.note.is_empty() && !note.is_empty() {
        row.note += "; ";
    }
    row.note += note;
}
