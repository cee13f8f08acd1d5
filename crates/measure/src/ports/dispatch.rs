//! Counts µops by the dispatch slots that they take from fillers.

use exegete_results::Figure;

use super::{Judged, Mix, Subject};
use crate::Error;
use crate::lab::{Estimate, State};
use crate::plan::Ingredient;
use crate::session::Bench;

/// Gaps in fetching only ever add slots, so a count is rounded down from this much over.
const ROUNDING: f64 = 0.35;

pub(super) struct Dispatch {
    /// Slots in a cycle.
    pub width: f64,
    /// Instructions that take one slot and no port on this core, each with its own cycles.
    fillers: Vec<(Ingredient, f64)>,
}

impl Dispatch {
    /// Keeps the fillers beside which a register add counts as one µop. On one core a NOP fuses
    /// with its neighbour, and on another a move needs a port.
    pub fn calibrate(bench: &mut Bench) -> Result<(Self, State), Error> {
        const ROUND: usize = 15;
        let (candidates, add) = bench.planner.fillers()?;
        let mixes = candidates
            .iter()
            .flat_map(|filler| [vec![(filler, ROUND + 1)], vec![(&add, 1), (filler, ROUND)]]);
        let times = bench.time_mixes(&mixes.collect::<Vec<Mix>>())?;
        let state = times
            .iter()
            .flatten()
            .map(|time| time.state)
            .max()
            .unwrap_or(State::Settled);

        let mut fillers = Vec::new();
        for (filler, times) in candidates.iter().zip(times.chunks(2)) {
            if let [Some(alone), Some(with_add)] = times {
                let cycles = alone.cycles / (ROUND + 1) as f64;
                let error = (with_add.cycles / cycles - ROUND as f64 - 1.0).abs();
                fillers.push((filler.clone(), cycles, error));
            }
        }
        let least = |values: &mut dyn Iterator<Item = f64>| values.fold(f64::INFINITY, f64::min);
        let tolerated = least(&mut fillers.iter().map(|filler| filler.2)).max(ROUNDING);
        fillers.retain(|filler| filler.2 <= tolerated);
        let fastest = least(&mut fillers.iter().map(|filler| filler.1));
        fillers.retain(|filler| filler.1 < fastest * 1.03);
        let fillers = fillers
            .into_iter()
            .map(|(filler, cycles, _)| (filler, cycles))
            .collect();
        Ok((
            Self {
                width: fastest.recip().round(),
                fillers,
            },
            state,
        ))
    }

    /// The µops of each subject, which also learns its slots.
    pub fn count(
        &self,
        bench: &mut Bench,
        subjects: &mut [Option<Subject>],
    ) -> Result<Vec<Judged<Figure>>, Error> {
        // Enough that the subject's own units are idle half of the time.
        let fill = |subject: &Subject| {
            (self.width * (2.0 * subject.rthroughput).ceil().max(2.0)) as usize - 1
        };
        let mixes: Vec<Mix> = (subjects.iter().flatten())
            .flat_map(|subject| {
                self.fillers
                    .iter()
                    .map(move |(filler, _)| vec![(&subject.ingredient, 1), (filler, fill(subject))])
            })
            .collect();
        let times = bench.time_mixes(&mixes)?;
        let mut times = times.chunks(self.fillers.len().max(1));
        let count = |subject: &mut Option<Subject>| {
            let (subject, times) = subject
                .as_mut()
                .and_then(|subject| Some((subject, times.next()?)))?;
            let slots = |(time, (_, cycles)): (&Option<Estimate>, &(Ingredient, f64))| {
                time.map(|time| Estimate {
                    cycles: time.cycles / cycles - fill(subject) as f64,
                    spread: time.spread / cycles,
                    ..time
                })
            };
            let fewest = times
                .iter()
                .zip(&self.fillers)
                .filter_map(slots)
                .min_by(|a, b| a.cycles.total_cmp(&b.cycles))?;
            let helpers = subject.ingredient.helpers() as f64;
            subject.slots = (fewest.cycles + ROUNDING).floor().max(1.0 + helpers);
            let spread = fewest.spread.max((fewest.cycles - subject.slots).abs());
            let state =
                super::contention::state_of_count(fewest.state, fewest.spread, subject.slots);
            Some((
                Estimate {
                    cycles: subject.slots - helpers,
                    spread,
                    state,
                }
                .into(),
                state,
            ))
        };
        Ok(subjects.iter_mut().map(count).collect())
    }
}
