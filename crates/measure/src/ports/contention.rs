//! Counts the µops that only one group of ports can run.
//!
//! Beside a blocker that keeps the group busy, every other µop goes elsewhere. Each of those that
//! cannot adds one cycle, shared among the group's ports.

use exegete_results::{PortUse, Ports};

use super::{Judged, Mix, Subject};
use crate::Error;
use crate::lab::{Estimate, State};
use crate::session::Bench;

/// Less than this many cycles on a group is a scheduler's imperfection, not a µop.
const FAINTEST: f64 = 0.5;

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
    let mut mixes: Vec<Mix> = Vec::new();
    for &(subject, blocker) in pairs {
        let (copies, own) = (
            blocker.copies_beside(subject, width),
            &blocker.subject.ingredient,
        );
        mixes.push(vec![(&subject.ingredient, 1), (own, copies)]);
        // One 512-bit µop in flight closes a port of Intel's cores, so there the blocker is timed
        // beside a trace of the subject.
        mixes.push(if subject.ingredient.vector_bytes() == 64 {
            vec![(&subject.ingredient, 1), (own, 8 * copies)]
        } else {
            vec![(own, 16)]
        });
    }
    let times = bench.time_mixes(&mixes)?;
    let answer = |(index, (subject, blocker)): (usize, &(&Subject, &Blocker))| {
        let (times, mixes) = (&times[2 * index..], &mixes[2 * index..]);
        let (mixed, other, copies) = (times[0]?, times[1].or(times[0])?, mixes[0][1].1 as f64);
        let each = match mixes[1][..] {
            [(_, alone)] => other.cycles / alone as f64,
            _ if times[1].is_none() => blocker.subject.rthroughput,
            _ => (other.cycles - mixed.cycles) / (7.0 * copies),
        };
        let size = blocker.size() * (blocker.subject.rthroughput / each).min(1.0);
        let cycles = (mixed.cycles - copies * each).clamp(0.0, subject.rthroughput * 1.05) * size;
        let spread = mixed.spread * size;
        Some(Estimate {
            cycles,
            spread,
            state: state_of_count(mixed.state.max(other.state), spread, cycles),
        })
    };
    Ok(pairs.iter().enumerate().map(answer).collect())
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
                    cycles < FAINTEST / 2.0 && whole.contains(part)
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
    Ok(found
        .into_iter()
        .map(|found| found.map(|(needs, state)| (attribute(&needs), state)))
        .collect())
}

/// From the cycles confined to each group, its parts included, to the cycles of each group alone.
fn attribute(needs: &[(Ports, f64)]) -> Vec<PortUse> {
    let mut narrowest_first = needs.to_vec();
    narrowest_first.sort_by_key(|&(ports, _)| (ports.count(), ports));
    let mut uses: Vec<PortUse> = Vec::new();
    for (ports, cycles) in narrowest_first {
        let in_parts: f64 = uses
            .iter()
            .filter(|part| ports.contains(part.ports))
            .map(|part| part.cycles)
            .sum();
        if cycles - in_parts >= FAINTEST {
            uses.push(PortUse {
                ports,
                cycles: (cycles - in_parts).round(),
                counter: String::new(),
            });
        }
    }
    uses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_keeps_only_what_its_parts_do_not_explain() {
        let needs = [
            (Ports(0b111), 3.1),
            (Ports(0b011), 1.05),
            (Ports(0b001), 0.95),
            (Ports(0b1000), 0.2),
        ];
        let uses: Vec<String> = attribute(&needs).iter().map(ToString::to_string).collect();
        assert_eq!(uses, ["1*p0", "2*p012"]);
    }
}
