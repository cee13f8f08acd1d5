//! Finds the core's groups of ports, from its own throughputs.
//!
//! The simplest instruction whose throughput the known groups do not explain becomes the blocker
//! of a new group. That repeats until the simple instructions are all explained.

use exegete_isa::Opcode;
use exegete_results::{Core, Ports, Row};
use rustc_hash::FxHashSet;

use super::contention::{Blocker, confined};
use super::dispatch::Dispatch;
use super::{Judged, Mix, Subject, numbering};
use crate::lab::State;
use crate::reduce::ELIMINATED;
use crate::{Error, Request, Session, figures};

const MOST_GROUPS: usize = 24;
/// A blocker has at most this many µops, and takes at most this many cycles.
const MOST_SLOTS: f64 = 2.0;
const SLOWEST: f64 = 10.0;
/// A bound explains a throughput if it reaches this share of it.
const EXPLAINED: f64 = 0.8;
/// For a narrow group the share is higher, since µops leak into a group that they only overlap.
const CONFINED: f64 = 0.9;
/// No scheduler fills two groups at once perfectly, so they seem to share this much of a port more.
const SCHEDULER_LOSS: f64 = 0.25;
/// A unit that is slower than this is not pipelined, and is no port.
const PIPELINED: f64 = 1.5;

impl Session<'_> {
    /// `None` after a stop.
    pub(super) fn blockers(
        &mut self,
        dispatch: &Dispatch,
        known: Option<&Core>,
    ) -> Result<Option<Vec<Blocker>>, Error> {
        let isa = self.planner.isa();
        if let Some(core) = known.filter(|core| !core.port_groups.is_empty()) {
            let opcodes: Vec<Opcode> = core
                .port_groups
                .iter()
                .filter_map(|group| isa.opcode_named(&group.blocker))
                .collect();
            let blocker = |subject: Subject| {
                let group = core
                    .port_groups
                    .iter()
                    .find(|group| group.blocker == subject.opcode.name())?;
                Some(Blocker {
                    subject,
                    ports: group.ports,
                })
            };
            return Ok(self
                .survey(&opcodes, dispatch)?
                .map(|subjects| subjects.into_iter().filter_map(blocker).collect()));
        }
        let Some(mut unexplained) = self.survey(&self.candidates(), dispatch)? else {
            return Ok(None);
        };
        unexplained.retain(|subject| {
            subject.slots <= MOST_SLOTS
                && subject.rthroughput <= SLOWEST
                && subject.slots / dispatch.width < EXPLAINED * subject.rthroughput
                && group_size(subject).is_some()
        });

        let mut blockers: Vec<Blocker> = Vec::new();
        while !unexplained.is_empty() && blockers.len() < MOST_GROUPS {
            unexplained.sort_by_key(simplicity);
            let subject = unexplained.remove(0);
            if self.is_eliminated(subject.opcode)? {
                continue;
            }
            let Some(ports) = self.ports_of(&subject, &blockers, dispatch.width)? else {
                continue;
            };
            if blockers.iter().any(|known| known.ports == ports) {
                continue;
            }
            let blocker = Blocker { subject, ports };
            let needs = self.settle("finding the ports", &unexplained, |bench, subjects| {
                let pairs: Vec<_> = subjects
                    .iter()
                    .map(|&subject| (subject, &blocker))
                    .collect();
                let needs = confined(bench, &pairs, dispatch.width)?.into_iter();
                Ok(needs
                    .map(|need| {
                        need.map_or((f64::INFINITY, State::Settled), |need| {
                            (need.cycles, need.state)
                        })
                    })
                    .collect())
            })?;
            let Some(needs) = needs.into_iter().collect::<Option<Vec<f64>>>() else {
                return Ok(None);
            };
            let mut needs = needs.into_iter();
            unexplained.retain_mut(|subject| {
                let need = needs.next().unwrap_or(f64::INFINITY);
                subject.impurity += need.round();
                need / blocker.size()
                    < if blocker.size() > 2.0 {
                        EXPLAINED
                    } else {
                        CONFINED
                    } * subject.rthroughput
            });
            blockers.push(blocker);
        }
        Ok(Some(blockers))
    }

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

    /// A copy that the renamer makes has a throughput, yet no port.
    fn is_eliminated(&mut self, opcode: Opcode<'static>) -> Result<bool, Error> {
        let rows = self.measure(&[opcode], &Request::default())?;
        Ok(rows
            .iter()
            .flatten()
            .filter_map(Row::latency)
            .any(|latency| latency.value < ELIMINATED))
    }

    /// Those of `opcodes` whose throughput and µops settled. `None` after a stop.
    fn survey(
        &mut self,
        opcodes: &[Opcode<'static>],
        dispatch: &Dispatch,
    ) -> Result<Option<Vec<Subject>>, Error> {
        let request = Request {
            latency: false,
            ..Request::default()
        };
        let subjects = self.settle("looking for blockers", opcodes, |bench, opcodes| {
            let rows = figures::measure(bench, opcodes, &request)?;
            let mut subjects: Vec<_> = opcodes
                .iter()
                .zip(&rows)
                .map(|(&&opcode, (row, _))| Subject::new(bench, opcode, row))
                .collect();
            let counts = dispatch.count(bench, &mut subjects)?;
            let answer =
                |((subject, count), (_, state)): ((Option<Subject>, Judged<_>), (_, State))| {
                    let state = count.as_ref().map_or(state, |count| count.1.max(state));
                    (
                        subject.filter(|_| count.is_some() && state == State::Settled),
                        state,
                    )
                };
            Ok(subjects
                .into_iter()
                .zip(counts)
                .zip(rows)
                .map(answer)
                .collect())
        })?;
        Ok(subjects
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .map(|subjects| subjects.into_iter().flatten().collect()))
    }

    /// Runs `subject` and each blocker at the rate that fills the ports of both. The more ports
    /// they share, the longer that takes.
    fn ports_of(
        &mut self,
        subject: &Subject,
        blockers: &[Blocker],
        width: f64,
    ) -> Result<Option<Ports>, Error> {
        let Some(size) = group_size(subject) else {
            return Ok(None);
        };
        let shared = self.settle("finding the ports", blockers, |bench, blockers| {
            let cycles = |blocker: &Blocker| {
                2.0 * subject
                    .rthroughput
                    .max(blocker.subject.rthroughput)
                    .max(1.0)
            };
            let copies = |blocker: &Blocker, of: &Subject| {
                (cycles(blocker) / of.rthroughput).round() as usize
            };
            let mixes: Vec<Mix> = blockers
                .iter()
                .map(|blocker| {
                    [subject, &blocker.subject]
                        .map(|part| (&part.ingredient, copies(blocker, part)))
                        .to_vec()
                })
                .collect();
            let times = bench.time_mixes(&mixes)?;
            let pairs: Vec<_> = blockers.iter().map(|&blocker| (subject, blocker)).collect();
            let needs = confined(bench, &pairs, width)?;
            Ok(blockers
                .iter()
                .zip(times)
                .zip(needs)
                .map(|((blocker, time), need)| {
                    let (Some(time), Some(need)) = (time, need) else {
                        return (0.0, State::Settled);
                    };
                    let parts = [
                        (subject, f64::from(size)),
                        (&blocker.subject, blocker.size()),
                    ];
                    let total = |each: &dyn Fn(&Subject, f64) -> f64| {
                        parts
                            .iter()
                            .map(|&(part, ports)| copies(blocker, part) as f64 * each(part, ports))
                            .sum::<f64>()
                    };
                    let port_cycles = total(&|part, ports| part.rthroughput * ports);
                    let is_dispatch_bound =
                        total(&|part, _| part.slots) / width > EXPLAINED * time.cycles;
                    let is_inside = need.cycles
                        >= EXPLAINED * subject.rthroughput * f64::from(size)
                        && f64::from(size) <= blocker.size();
                    // What crosses between two parts of the core passes through groups of both, one after
                    // the other. Its own bottleneck is then no part of either.
                    let side = |part: &Subject| {
                        (
                            part.ingredient.crosses_files(),
                            part.ingredient.memory_use() != (false, false),
                        )
                    };
                    let shared = match (is_inside, is_dispatch_bound) {
                        _ if side(subject) != side(&blocker.subject)
                            || cycles(blocker) > 2.0 * PIPELINED =>
                        {
                            0.0
                        }
                        (true, true) => size.into(),
                        (false, true) => 0.0,
                        (_, false) => {
                            f64::from(size) + blocker.size()
                                - port_cycles / time.cycles
                                - SCHEDULER_LOSS
                        }
                    };
                    (shared, time.state.max(need.state))
                })
                .collect())
        })?;
        let shared: Option<Vec<_>> = blockers
            .iter()
            .zip(shared)
            .map(|(blocker, shared)| Some((blocker.ports, shared?)))
            .collect();
        Ok(shared.and_then(|shared| numbering::place(size, &shared)))
    }
}

/// The ports that give the subject's throughput: `n` for `1/n` cycles, and one for a unit that
/// is not pipelined. Any other throughput is the mark of something else than one group.
fn group_size(subject: &Subject) -> Option<u32> {
    let size = subject.rthroughput.recip().round().max(1.0);
    (subject.rthroughput > PIPELINED || (subject.rthroughput * size - 1.0).abs() < 0.04)
        .then_some(size as u32)
}

/// Wide groups first, since each may hold narrower ones, and for each the purest blocker.
fn simplicity(subject: &Subject) -> impl Ord + use<> {
    let part = &subject.ingredient;
    (
        subject.slots as u32,
        (subject.rthroughput * 12.0).round() as u32,
        part.carries(),
        part.vector_bytes() > 0,
        subject.impurity as u32,
        part.vector_bytes(),
        subject.opcode.id(),
    )
}
