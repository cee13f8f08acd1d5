//! Finds the core's groups of ports, from its own throughputs.
//!
//! The simplest instruction whose throughput the known groups do not explain becomes the blocker
//! of a new group. That repeats until the simple instructions are all explained.

use exegete_isa::Opcode;
use exegete_results::{Core, PortGroup, Ports, Row};

use super::contention::{Blocker, confined};
use super::dispatch::Dispatch;
use super::search::{EXPLAINED, Next, PIPELINED, Search, group_size};
use super::{Mix, Subject, numbering};
use crate::lab::State;
use crate::reduce::ELIMINATED;
use crate::{Error, Request, Session};

const MOST_GROUPS: usize = 24;
/// No scheduler fills two groups at once perfectly, so they seem to share this much of a port more.
const SCHEDULER_LOSS: f64 = 0.25;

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
            let Some(subjects) = self.survey(&opcodes)? else {
                return Ok(None);
            };
            let slots = self.slots(&Vec::from_iter(&subjects), dispatch)?;
            let blocker = |(subject, slots): (Subject, Option<f64>)| {
                let is_it = |group: &&PortGroup| group.blocker == subject.opcode.name();
                Some(Blocker {
                    ports: core.port_groups.iter().find(is_it)?.ports,
                    subject: Subject {
                        slots: slots?,
                        ..subject
                    },
                })
            };
            return Ok(slots.map(|slots| {
                subjects
                    .into_iter()
                    .zip(slots)
                    .filter_map(blocker)
                    .collect()
            }));
        }
        let Some(mut search) = Search::begin(self, dispatch)? else {
            return Ok(None);
        };
        let mut blockers: Vec<Blocker> = Vec::new();
        while blockers.len() < MOST_GROUPS {
            let subject = match search.next(self, &blockers)? {
                Next::Unexplained(subject) => *subject,
                Next::AllExplained => break,
                Next::Stopped => return Ok(None),
            };
            if !self.is_eliminated(subject.opcode)?
                && let Some(ports) = self.ports_of(&subject, &blockers, dispatch.width)?
                && blockers.iter().all(|known| known.ports != ports)
            {
                blockers.push(Blocker { subject, ports });
            }
        }
        Ok(Some(blockers))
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
