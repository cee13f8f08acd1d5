//! Counts the µops that only one group of ports can run.
//!
//! Beside a blocker that keeps the group busy, every other µop goes elsewhere. Each of those that
//! cannot adds one cycle, shared among the group's ports.

use exegete_results::{PortUse, Ports};

use super::fitting::Limits;
use super::{Judged, Mix, Subject, fitting};
use crate::Error;
use crate::lab::{Estimate, State};
use crate::session::Bench;

/// Less than this many cycles on a group is a scheduler's imperfection, not a µop.
const FAINTEST: f64 = 0.3;

/// A blocker that slows by this factor has lost a port.
const PORT_CLOSED: f64 = 1.15;
/// Added time within this share of the blocker's own is no evidence.
const PRECISION: f64 = 0.02;

pub(super) struct Blocker {
    pub subject: Subject,
    pub ports: Ports,
}

impl Blocker {
    pub fn size(&self) -> f64 {
        self.ports.count().into()
    }

    /// Enough copies to keep the group, and not `subject` or dispatch, the bottleneck.
    fn copies_beside(&self, subject: &Subject, width: f64) -> usize {
        let own = &self.subject;
        let spare_slots = (width - own.slots / own.rthroughput).max(1.0);
        let cycles = (2.0 * subject.rthroughput)
            .max(2.0 * subject.slots / spare_slots)
            .max(2.0);
        (cycles / own.rthroughput).round().max(2.0) as usize
    }
}

/// For each pair, the port-cycles that the subject needs of the blocker's group.
pub(super) fn confined(
    bench: &mut Bench,
    pairs: &[(&Subject, &Blocker)],
    width: f64,
) -> Result<Vec<Option<Estimate>>, Error> {
    const ALONE: usize = 16;
    const DILUTION: usize = 8;
    let mut mixes: Vec<Mix> = Vec::new();
    for &(subject, blocker) in pairs {
        let (copies, own) = (
            blocker.copies_beside(subject, width),
            &blocker.subject.ingredient,
        );
        let beside = |copies| vec![(&subject.ingredient, 1), (own, copies)];
        // One 512-bit µop in flight closes a port of Intel's cores, so the blocker is also timed
        // beside a trace of such a subject.
        let diluted = if subject.ingredient.vector_bytes() == 64 {
            beside(DILUTION * copies)
        } else {
            Vec::new()
        };
        mixes.extend([beside(copies), vec![(own, ALONE)], diluted]);
    }
    let times = bench.time_mixes(&mixes)?;
    let answer = |(times, (subject, blocker)): (&[Option<Estimate>], &(&Subject, &Blocker))| {
        let (mixed, alone) = (times[0]?, times[1]?);
        let copies = blocker.copies_beside(subject, width) as f64;
        let usual = alone.cycles / ALONE as f64;
        let slope = times[2]
            .map(|diluted| (diluted.cycles - mixed.cycles) / ((DILUTION - 1) as f64 * copies));
        let each = slope
            .filter(|&slope| slope > PORT_CLOSED * usual)
            .unwrap_or(usual);
        let size = blocker.size() * usual / each;
        let added = Some(mixed.cycles - copies * each)
            .filter(|&added| added > PRECISION * mixed.cycles)
            .unwrap_or(0.0);
        let cycles = added.clamp(0.0, subject.rthroughput * 1.05) * size;
        let spread = mixed.spread * size;
        Some(Estimate {
            cycles,
            spread,
            state: state_of_count(mixed.state.max(alone.state), spread, cycles),
        })
    };
    Ok(times.chunks(3).zip(pairs).map(answer).collect())
}

/// Readings that disagree by less than half a µop, or a tenth of many, still give one count.
pub(super) fn state_of_count(state: State, spread: f64, count: f64) -> State {
    if state == State::Unstable && spread < (0.1 * count).max(0.5) {
        State::Settled
    } else {
        state
    }
}

/// The port use of each subject.
pub(super) fn port_use(
    bench: &mut Bench,
    subjects: &[Option<Subject>],
    blockers: &[Blocker],
    width: f64,
) -> Result<Vec<Judged<Vec<PortUse>>>, Error> {
    let mut widest_first: Vec<&Blocker> = blockers.iter().collect();
    widest_first.sort_by_key(|blocker| std::cmp::Reverse(blocker.ports.count()));
    let mut found: Vec<Judged<Vec<(Ports, f64)>>> = subjects
        .iter()
        .map(|subject| subject.as_ref().map(|_| (Vec::new(), State::Settled)))
        .collect();
    for level in widest_first.chunk_by(|a, b| a.ports.count() == b.ports.count()) {
        let mut tests = Vec::new();
        for (index, (subject, found)) in subjects.iter().zip(&found).enumerate() {
            let (Some(subject), Some((needs, _))) = (subject, found) else {
                continue;
            };
            // What needs nothing of a group needs nothing of a part of it.
            let is_ruled_out = |part| {
                needs.iter().any(|&(whole, cycles): &(Ports, f64)| {
                    cycles < FAINTEST && whole.contains(part)
                })
            };
            let possible = level.iter().filter(|blocker| {
                !is_ruled_out(blocker.ports)
                    && subject
                        .ingredient
                        .gets_along_with(&blocker.subject.ingredient)
            });
            tests.extend(possible.map(|&blocker| (index, (subject, blocker))));
        }
        let pairs: Vec<_> = tests.iter().map(|&(_, pair)| pair).collect();
        for ((index, (_, blocker)), need) in tests.into_iter().zip(confined(bench, &pairs, width)?)
        {
            found[index] = found[index]
                .take()
                .zip(need)
                .map(|((mut needs, state), need)| {
                    needs.push((blocker.ports, need.cycles));
                    (needs, state.max(need.state))
                });
        }
    }
    let fit = |(found, subject): (Judged<Vec<_>>, &Option<Subject>)| {
        let ((needs, state), subject) = found.zip(subject.as_ref())?;
        // One slot may hold both the load and the store of a read-modify-write.
        let groups =
            subject.slots as usize + usize::from(subject.ingredient.memory_use() == (true, true));
        Some((
            fitting::port_use(
                &needs,
                Limits {
                    rthroughput: subject.rthroughput,
                    groups,
                },
            ),
            state,
        ))
    };
    Ok(found.into_iter().zip(subjects).map(fit).collect())
}
