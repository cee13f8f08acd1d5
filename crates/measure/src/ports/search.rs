//! Finds the simplest instruction whose throughput the known groups of ports do not explain.
//!
//! Each timing can only rule a candidate out or make it less simple. So only those at the head of
//! the line are timed, and most candidates meet few blockers.

use exegete_isa::{Opcode, OperandKind};
use exegete_results::Ports;
use rustc_hash::FxHashSet;

use super::contention::{Blocker, confined};
use super::dispatch::Dispatch;
use super::fitting::most_cycles;
use super::{Judged, Subject};
use crate::lab::State;
use crate::{Error, Request, Session, figures};

/// A blocker has at most this many µops, and takes at most this many cycles.
const MOST_SLOTS: f64 = 2.0;
const SLOWEST: f64 = 10.0;
/// A bound explains a throughput if it reaches this share of it.
pub(super) const EXPLAINED: f64 = 0.8;
/// For a narrow group the share is higher, since µops leak into a group that they only overlap.
const CONFINED: f64 = 0.9;
/// A unit that is slower than this is not pipelined, and is no port.
pub(super) const PIPELINED: f64 = 1.5;
/// The candidates in the first step. Each step that finds nothing doubles it.
const FIRST_STEP: usize = 4;

pub(super) struct Search<'a> {
    dispatch: &'a Dispatch,
    line: Vec<Candidate>,
}

pub(super) enum Next {
    Unexplained(Box<Subject>),
    AllExplained,
    Stopped,
}

struct Candidate {
    subject: Subject,
    is_counted: bool,
    /// A bit for each blocker that it has run beside.
    met: u32,
    /// What it needs of those. A blocker should need nothing but its own group.
    impurity: u32,
}

impl<'a> Search<'a> {
    /// `None` after a stop.
    pub fn begin(session: &mut Session, dispatch: &'a Dispatch) -> Result<Option<Self>, Error> {
        let candidate = |subject| Candidate {
            subject,
            is_counted: false,
            met: 0,
            impurity: 0,
        };
        let subjects = session.survey(&session.candidates())?;
        Ok(subjects.map(|subjects| Self {
            dispatch,
            line: subjects.into_iter().map(candidate).collect(),
        }))
    }

    /// `blockers` are those of the last call, and perhaps more.
    pub fn next(&mut self, session: &mut Session, blockers: &[Blocker]) -> Result<Next, Error> {
        let mut step = FIRST_STEP;
        loop {
            self.line
                .retain(|candidate| may_block(&candidate.subject, self.dispatch.width));
            self.line.sort_by_cached_key(Candidate::simplicity);
            match self.line.first() {
                None => return Ok(Next::AllExplained),
                Some(first) if first.is_counted && first.unmet(blockers).is_none() => {
                    return Ok(Next::Unexplained(Box::new(self.line.remove(0).subject)));
                }
                Some(_) => {}
            }
            let head: Vec<Candidate> = self.line.drain(..step.min(self.line.len())).collect();
            let (pairs, alone) = head
                .into_iter()
                .partition(|candidate| candidate.unmet(blockers).is_some());
            if self.meet(session, pairs, blockers)?.is_none()
                || self.count(session, alone)?.is_none()
            {
                return Ok(Next::Stopped);
            }
            step *= 2;
        }
    }

    /// Runs each candidate beside one more blocker, and puts back those which that does not explain.
    fn meet(
        &mut self,
        session: &mut Session,
        candidates: Vec<Candidate>,
        blockers: &[Blocker],
    ) -> Result<Option<()>, Error> {
        let chosen: Vec<usize> = candidates
            .iter()
            .filter_map(|candidate| candidate.unmet(blockers))
            .collect();
        let pairs: Vec<_> = candidates
            .iter()
            .zip(&chosen)
            .map(|(candidate, &index)| (&candidate.subject, &blockers[index]))
            .collect();
        let needs = session.settle("finding the ports", &pairs, |bench, pairs| {
            let pairs: Vec<_> = pairs.iter().map(|&&pair| pair).collect();
            let needs = confined(bench, &pairs, self.dispatch.width)?.into_iter();
            Ok(needs
                .map(|need| {
                    need.map_or((f64::INFINITY, State::Settled), |need| {
                        (need.cycles, need.state)
                    })
                })
                .collect())
        })?;
        for ((mut candidate, index), need) in candidates.into_iter().zip(chosen).zip(needs) {
            let Some(need) = need else { return Ok(None) };
            if !explains(blockers[index].ports, need, candidate.subject.rthroughput) {
                candidate.met |= 1 << index;
                candidate.impurity += need.round() as u32;
                self.line.push(candidate);
            }
        }
        Ok(Some(()))
    }

    /// Counts the µops of each candidate, and puts back those whose count settles.
    fn count(
        &mut self,
        session: &mut Session,
        candidates: Vec<Candidate>,
    ) -> Result<Option<()>, Error> {
        let (counted, fresh): (Vec<_>, Vec<_>) = candidates
            .into_iter()
            .partition(|candidate| candidate.is_counted);
        self.line.extend(counted);
        let subjects: Vec<&Subject> = fresh.iter().map(|candidate| &candidate.subject).collect();
        let Some(slots) = session.slots(&subjects, self.dispatch)? else {
            return Ok(None);
        };
        for (mut candidate, slots) in fresh.into_iter().zip(slots) {
            if let Some(slots) = slots {
                (candidate.subject.slots, candidate.is_counted) = (slots, true);
                self.line.push(candidate);
            }
        }
        Ok(Some(()))
    }
}

impl Candidate {
    /// Wide groups first, since each may hold narrower ones, and for each the purest blocker.
    fn simplicity(&self) -> impl Ord + use<> {
        let Self {
            subject, impurity, ..
        } = self;
        let part = &subject.ingredient;
        (
            subject.slots as u32,
            (subject.rthroughput * 12.0).round() as u32,
            part.carries(),
            part.vector_bytes() > 0,
            *impurity,
            part.vector_bytes(),
            subject.opcode.id(),
        )
    }

    /// Of the blockers that it has not met, the likeliest to share its ports: the newest of those most like it.
    fn unmet(&self, blockers: &[Blocker]) -> Option<usize> {
        let own = &self.subject.ingredient;
        let likeness = |&index: &usize| {
            let other = &blockers[index].subject.ingredient;
            (
                own.memory_use() == other.memory_use(),
                own.crosses_files() == other.crosses_files(),
                (own.vector_bytes() > 0) == (other.vector_bytes() > 0),
            )
        };
        (0..blockers.len())
            .filter(|index| self.met >> index & 1 == 0)
            .max_by_key(likeness)
    }
}

impl Session<'_> {
    /// One plain opcode for each mnemonic and shape. One that both loads and computes is no blocker.
    fn candidates(&self) -> Vec<Opcode<'static>> {
        let all = || self.planner.isa().opcodes().collect();
        let mut opcodes = self.blockers_among.clone().unwrap_or_else(all);
        // The shortest name is the form with no mask and no broadcast.
        opcodes.sort_by_key(|opcode| opcode.name().len());
        let mut plain: Vec<_> = opcodes
            .into_iter()
            .filter_map(|opcode| {
                Some((
                    opcode,
                    self.planner
                        .ingredient(opcode, &[])
                        .filter(|part| part.is_plain() && part.computes())?,
                ))
            })
            .collect();
        if plain
            .iter()
            .any(|(_, part)| part.vector_bytes() > 0 && !part.is_exclusive())
        {
            plain.retain(|(_, part)| !part.is_exclusive());
        }
        let mut seen = FxHashSet::default();
        plain.retain(|(opcode, part)| {
            let only_moves =
                part.memory_use() == (false, false) || opcode.mnemonic().contains("mov");
            only_moves
                && !has_long_constant(*opcode)
                && seen.insert((
                    opcode.mnemonic(),
                    part.vector_bytes(),
                    part.memory_use(),
                    part.carries(),
                    part.crosses_files(),
                ))
        });
        plain.into_iter().map(|(opcode, _)| opcode).collect()
    }

    /// Those of `opcodes` whose throughput settled. `None` after a stop.
    pub(super) fn survey(
        &mut self,
        opcodes: &[Opcode<'static>],
    ) -> Result<Option<Vec<Subject>>, Error> {
        let request = Request {
            latency: false,
            ..Request::default()
        };
        let subjects = self.settle("looking for blockers", opcodes, |bench, opcodes| {
            let rows = figures::measure(bench, opcodes, &request)?;
            let answer = |(&&opcode, (row, state))| {
                let subject = Subject::new(bench, opcode, &row);
                (subject.filter(|_| state == State::Settled), state)
            };
            Ok(opcodes.iter().zip(rows).map(answer).collect())
        })?;
        let subjects: Option<Vec<_>> = subjects.into_iter().collect();
        Ok(subjects.map(|subjects| subjects.into_iter().flatten().collect()))
    }

    /// The dispatch slots of each subject, if they settle. `None` after a stop.
    pub(super) fn slots(
        &mut self,
        subjects: &[&Subject],
        dispatch: &Dispatch,
    ) -> Result<Option<Vec<Option<f64>>>, Error> {
        let slots = self.settle("looking for blockers", subjects, |bench, subjects| {
            let mut subjects: Vec<_> = subjects
                .iter()
                .map(|&&subject| Some(subject.clone()))
                .collect();
            let counts = dispatch.count(bench, &mut subjects)?;
            let answer = |(subject, count): (Option<Subject>, Judged<_>)| match subject.zip(count) {
                Some((subject, (_, State::Settled))) => (Some(subject.slots), State::Settled),
                other => (None, other.map_or(State::Settled, |(_, (_, state))| state)),
            };
            Ok(subjects.into_iter().zip(counts).map(answer).collect())
        })?;
        Ok(slots.into_iter().collect())
    }
}

/// Whether `need` cycles on `group` account for a throughput. An infinite need is one that could
/// not be timed, which rules a candidate out as well.
fn explains(group: Ports, need: f64, rthroughput: f64) -> bool {
    let size = f64::from(group.count());
    if size > 2.0 && need.is_finite() {
        need.min(most_cycles(rthroughput, group)) / size >= EXPLAINED * rthroughput
    } else {
        need / size >= CONFINED * rthroughput
    }
}

/// Such a constant takes more than its share of the µop cache, which then limits the throughput.
fn has_long_constant(opcode: Opcode) -> bool {
    opcode.operands().any(|operand| {
        matches!(
            operand.kind(),
            OperandKind::Immediate { bytes: 8 } | OperandKind::Absolute { .. }
        )
    })
}

/// Whether one group of ports, and not dispatch, may be what limits `subject`.
fn may_block(subject: &Subject, width: f64) -> bool {
    subject.slots <= MOST_SLOTS
        && subject.rthroughput <= SLOWEST
        && subject.slots / width < EXPLAINED * subject.rthroughput
        && group_size(subject).is_some()
}

/// The ports that give the subject's throughput: `n` for `1/n` cycles, and one for a unit that
/// is not pipelined. Any other throughput is the mark of something else than one group.
pub(super) fn group_size(subject: &Subject) -> Option<u32> {
    let size = subject.rthroughput.recip().round().max(1.0);
    (subject.rthroughput > PIPELINED || (subject.rthroughput * size - 1.0).abs() < 0.04)
        .then_some(size as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_ports_never_explain_two_a_cycle_however_much_they_are_upset() {
        assert!(!explains(Ports(0b111), 1.6, 0.5));
        assert!(explains(Ports(0b111), 1.0, 0.33) && explains(Ports(0b1111), 2.0, 0.5));
    }

    #[test]
    fn a_divider_explains_a_throughput_between_two_whole_numbers() {
        assert!(explains(Ports(0b1), 3.5, 3.5));
    }

    #[test]
    fn an_instruction_with_a_64_bit_constant_is_no_blocker() {
        let has = |name| has_long_constant(exegete_isa::Isa::x86_64().opcode_named(name).unwrap());
        assert!(has("MOV64ri") && has("MOV64ao64") && !has("MOV64ri32"));
    }
}
