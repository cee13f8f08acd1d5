//! Times blocks, staging each anew until it runs.

use std::collections::BTreeMap;

use exegete_isa::Syntax;
use exegete_results::{Figure, PortUse, Row, Status};
use exegete_sandbox::{Cause, Fault};

use super::{Block, Problem, Staged, Staging};
use crate::lab::{Estimate, State};
use crate::reduce::{annotate, rounded};
use crate::session::Bench;
use crate::{Error, Planner, Request, Session};

#[derive(Clone, Debug)]
pub struct Measured {
    /// Its `rthroughput` is the cycles of one pass.
    pub row: Row,
    /// Why there is no figure. The row's note says the same.
    pub problem: Option<Problem>,
    pub fault: Option<Fault>,
    /// What gave the figure, or the fault.
    pub staging: Staging,
}

impl Session<'_> {
    /// The cycles of one pass through each block; `None` for those that a stop left unmeasured.
    pub fn measure_blocks(
        &mut self,
        blocks: &[Block],
        first: Staging,
    ) -> Result<Vec<Option<Measured>>, Error> {
        let mut measured = self.settle("blocks", blocks, |bench, blocks| {
            measure(bench, blocks, first)
        })?;
        let source = self.source();
        let figures = measured
            .iter_mut()
            .flatten()
            .flat_map(|found| &mut found.row.rthroughput);
        figures.for_each(|figure| figure.source = source);
        Ok(measured)
    }

    /// Like [`Session::measure_blocks`], with µops and ports if `request` wants them.
    pub fn measure_block(
        &mut self,
        block: &Block,
        request: &Request,
    ) -> Result<Option<Measured>, Error> {
        let first = Staging {
            syntax: request.syntax,
            ..Staging::default()
        };
        let Some(mut measured) = self
            .measure_blocks(std::slice::from_ref(block), first)?
            .remove(0)
        else {
            return Ok(None);
        };
        let (Ok(staged), None) = (
            self.planner.stage(block, measured.staging),
            &measured.problem,
        ) else {
            return Ok(Some(measured));
        };
        let inferred = self.left_to_infer(request);
        if inferred.uops || inferred.ports {
            let isa = self.planner.isa();
            let instructions = block.decode(isa).unwrap_or_default();
            let mut times = BTreeMap::new();
            instructions
                .iter()
                .for_each(|(_, inst)| *times.entry(inst.opcode()).or_default() += 1.0);
            let opcodes: Vec<_> = times.keys().map(|&id| isa.opcode(id)).collect();
            let rows = self.measure(
                &opcodes,
                &Request {
                    latency: false,
                    ..inferred
                },
            )?;
            let Some(rows) = rows.into_iter().collect::<Option<Vec<Row>>>() else {
                return Ok(None);
            };
            add_up(
                &mut measured.row,
                &rows
                    .into_iter()
                    .zip(times.into_values())
                    .collect::<Vec<_>>(),
            );
        }
        let mut rows = [Some(measured.row)];
        self.count_rows(
            &mut rows,
            |_| Ok((staged.trial.clone(), staged.has_helpers)),
            request,
        )?;
        let [row] = rows;
        Ok(row.map(|row| Measured { row, ..measured }))
    }
}

/// Gives `whole` the µops and ports of its `parts`, each of which it holds so many times.
fn add_up(whole: &mut Row, parts: &[(Row, f64)]) {
    whole.uops = parts
        .iter()
        .try_fold(Figure::default(), |sum, (part, times)| {
            let uops = part.uops.as_ref()?;
            Some(Figure {
                value: rounded(sum.value + uops.value * times),
                spread: rounded(sum.spread + uops.spread * times),
                noisy: sum.noisy || uops.noisy,
                upper_bound: sum.upper_bound || uops.upper_bound,
                ..sum
            })
        });
    let by_ports = parts
        .iter()
        .try_fold(BTreeMap::new(), |mut sum, (part, times)| {
            for used in part.ports.as_ref()? {
                *sum.entry(used.ports).or_default() += used.cycles * times;
            }
            Some(sum)
        });
    let port_use = |(ports, cycles)| PortUse {
        ports,
        cycles,
        counter: String::new(),
    };
    whole.ports = by_ports.map(|sum| sum.into_iter().map(port_use).collect());
    let unknown = parts
        .iter()
        .find(|(part, _)| part.uops.is_none() && part.ports.is_none());
    annotate(
        whole,
        &match unknown {
            Some((part, _)) => format!(
                "the µops and ports of {} cannot be told by timing",
                part.opcode
            ),
            None => "µops and ports are the sums of the instructions' own".to_owned(),
        },
    );
}

fn measure(
    bench: &mut Bench,
    blocks: &[&Block],
    first: Staging,
) -> Result<Vec<(Measured, State)>, Error> {
    let planner = bench.planner;
    let unmeasured = |block: &&Block| Measured {
        row: planner.describe(block, first.syntax),
        problem: None,
        fault: None,
        staging: first,
    };
    let mut all: Vec<_> = blocks
        .iter()
        .map(|block| (unmeasured(block), State::Settled))
        .collect();
    let mut pending: Vec<usize> = (0..blocks.len()).collect();
    let mut staging = first;
    while !pending.is_empty() {
        let mut tried = Vec::new();
        for index in pending.drain(..) {
            match planner.arch.stage(blocks[index], staging) {
                Ok(staged) => tried.extend(staged.map(|staged| (index, staged))),
                Err(problem) => all[index].0.fail(Status::Skipped, problem),
            }
        }
        let trials: Vec<_> = tried.iter().map(|(_, staged)| &staged.trial).collect();
        for ((index, staged), reading) in tried.iter().zip(bench.lab.read(&trials, bench.executor)?)
        {
            let (measured, state) = &mut all[*index];
            match reading {
                Ok(estimate) => {
                    *state = estimate.state;
                    measured.succeed(estimate, staged, staging);
                }
                Err(fault) => {
                    // The first attempt is the truest, so its fault is the one to report.
                    if measured.fault.is_none() {
                        let (status, problem) =
                            planner.explain(blocks[*index], staged, fault, first.syntax);
                        measured.fault = Some(fault);
                        measured.fail(status, problem);
                    }
                    pending.extend(depends_on_values(fault.cause).then_some(*index));
                }
            }
        }
        staging.attempt += 1;
    }
    Ok(all)
}

fn depends_on_values(cause: Cause) -> bool {
    use Cause::{BadAddress, DivideError, Misaligned, Protection, TooMuchMemory};
    matches!(
        cause,
        BadAddress(_) | Protection | Misaligned | DivideError | TooMuchMemory
    )
}

impl Measured {
    fn fail(&mut self, status: Status, problem: Problem) {
        (self.row.status, self.row.note) = (status, problem.to_string());
        self.problem = Some(problem);
    }

    fn succeed(&mut self, estimate: Estimate, staged: &Staged, staging: Staging) {
        (self.problem, self.fault, self.staging) = (None, None, staging);
        let row = &mut self.row;
        (row.status, row.note) = (Status::Ok, staged.notes.join("; "));
        if estimate.state != State::Settled {
            row.status = Status::Noisy;
            annotate(row, "the figure would not settle");
        }
        row.rthroughput = Some(Figure {
            upper_bound: staged.has_helpers,
            ..estimate.into()
        });
    }
}

impl Planner {
    /// The row of `block` before anything runs.
    pub fn describe(&self, block: &Block, syntax: Syntax) -> Row {
        let instructions = block.decode(self.isa()).unwrap_or_default();
        let lines: Vec<String> = instructions
            .iter()
            .map(|(_, inst)| self.isa().text(inst, syntax))
            .collect();
        Row {
            asm: lines.join("; "),
            hex: hex::encode(&block.code),
            ..Row::default()
        }
    }

    /// Names the cause of `fault`, and the instruction.
    pub(crate) fn explain(
        &self,
        block: &Block,
        staged: &Staged,
        fault: Fault,
        syntax: Syntax,
    ) -> (Status, Problem) {
        let instructions = block.decode(self.isa()).unwrap_or_default();
        let is_past = matches!(fault.cause, Cause::SystemCall | Cause::Trap);
        let placed = fault.offset.and_then(|offset| {
            let offset = (offset as usize).checked_sub(is_past.into())?;
            let within = offset - staged.copies.iter().rfind(|&&start| start <= offset)?;
            let holds = |(start, inst): &(usize, exegete_isa::Inst)| within < start + inst.size();
            instructions.iter().position(holds)
        });
        let mut message = match fault.cause {
            Cause::Timeout => "the code does not end: after half a second it is still".to_owned(),
            Cause::SystemCall => "the sandbox forbids the system call".to_owned(),
            cause => cause.to_string(),
        };
        let (mut status, mut line) = (Status::Fault, None);
        match placed.or_else(|| self.arch.suspect(&instructions, fault)) {
            Some(index) => {
                let (offset, inst) = &instructions[index];
                line = block.line_at(*offset);
                let link = if placed.is_some() { "at" } else { "after" };
                let text = self.isa().text(inst, syntax);
                let lack = self
                    .isa()
                    .opcode(inst.opcode())
                    .missing_feature(&self.features());
                message = match lack.filter(|_| fault.cause == Cause::IllegalInstruction) {
                    Some(feature) => {
                        status = Status::Unsupported;
                        format!("`{text}` needs {}, which this CPU lacks", feature.name())
                    }
                    None => format!("{message} {link} `{text}`"),
                };
            }
            None if fault.cause == Cause::Timeout => message += " running",
            None => {}
        }
        for note in &staged.notes {
            message += &format!("; {note}");
        }
        (status, Problem { line, message })
    }
}
