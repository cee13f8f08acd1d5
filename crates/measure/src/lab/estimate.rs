//! Decides when the visits to an experiment agree.

use super::canary::Quiet;
use super::visit::Visit;

/// After this many quiet visits, a figure that has not settled never will.
const ENOUGH_VISITS: usize = 24;
/// Code that has shown more than one speed gets this many, so that each speed is met again.
const VISITS_FOR_SPEEDS: usize = 5;
const FAR_SLOWER: f64 = 1.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Settled,
    /// Many quiet visits disagree, or the faster of two speeds is rare.
    Unstable,
    /// More visits may settle it.
    Open,
}

/// Cycles for one copy of an experiment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Estimate {
    pub cycles: f64,
    pub spread: f64,
    pub state: State,
}

impl Estimate {
    /// `is_chain`: the code waits on its own results, so a neighbour barely slows it.
    pub(super) fn new(visits: &[Visit], quiet: Quiet, is_chain: bool) -> Self {
        let sorted = |is_calm: bool, value: fn(&Visit) -> f64| {
            let kept = visits
                .iter()
                .filter(|visit| !is_calm || quiet.admits(visit.canary));
            let mut values: Vec<f64> = kept.map(value).collect();
            values.sort_by(f64::total_cmp);
            values
        };
        let calm = sorted(true, |visit| visit.cycles);
        let extremes = sorted(true, |visit| visit.fastest)
            .first()
            .copied()
            .zip(sorted(true, |visit| visit.typical).last().copied());
        let has_one_speed =
            extremes.is_some_and(|(fastest, slowest)| slowest - fastest <= margin(fastest) * 3.0);
        let strictness = if calm.len() < 8 { 1.0 } else { 2.0 };
        if let Some(cluster) = lowest_cluster(&calm, 2, strictness)
            .filter(|_| has_one_speed || calm.len() >= VISITS_FOR_SPEEDS)
        {
            // The faster of two speeds counts, if it is so common that another run would meet it too.
            let (fast, slow) =
                calm.split_at(calm.partition_point(|&cycles| cycles < FAR_SLOWER * cluster[0]));
            if fast.len() >= slow.len() {
                return Self::of(cluster, State::Settled);
            } else if calm.len() >= ENOUGH_VISITS {
                return Self {
                    spread: slow[slow.len() / 2] - cluster[0],
                    ..Self::of(cluster, State::Unstable)
                };
            }
        }
        let all = sorted(false, |visit| visit.cycles);
        match lowest_cluster(&all, 5, 1.0) {
            Some(cluster) if is_chain && calm.len() < VISITS_FOR_SPEEDS => {
                Self::of(cluster, State::Settled)
            }
            _ if calm.len() >= ENOUGH_VISITS => Self::of(&calm, State::Unstable),
            _ => Self::of(if calm.is_empty() { &all } else { &calm }, State::Open),
        }
    }

    /// What is left after a part that cost `part`.
    pub fn minus(self, part: Self) -> Self {
        Self {
            cycles: self.cycles - part.cycles,
            spread: self.spread + part.spread,
            state: self.state.max(part.state),
        }
    }

    fn of(sorted: &[f64], state: State) -> Self {
        let at = |index: usize| sorted.get(index).copied().unwrap_or(f64::NAN);
        let last = sorted.len().saturating_sub(1);
        Self {
            cycles: (at(last / 2) + at(last.div_ceil(2))) / 2.0,
            spread: at(last) - at(0),
            state,
        }
    }
}

/// The lowest run of at least `size` values that agree. Each lower value that it passes over
/// demands one more member, since noise rarely makes code faster.
fn lowest_cluster(sorted: &[f64], size: usize, strictness: f64) -> Option<&[f64]> {
    sorted.iter().enumerate().find_map(|(passed, &low)| {
        let high = low + margin(low) * strictness;
        let cluster = &sorted[passed..sorted.partition_point(|&value| value <= high)];
        (cluster.len() >= size + passed).then_some(cluster)
    })
}

/// How far readings of one speed may be apart.
fn margin(cycles: f64) -> f64 {
    (cycles * 0.015).max(0.008)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimate(visits: &[(f64, f64)]) -> Estimate {
        let visit = |&(cycles, canary)| Visit {
            cycles,
            fastest: cycles,
            typical: cycles,
            canary,
            ticks_per_cycle: 1.0,
        };
        Estimate::new(
            &visits.iter().map(visit).collect::<Vec<_>>(),
            Quiet(0.25),
            false,
        )
    }

    #[test]
    fn two_quiet_visits_that_agree_settle_a_figure() {
        let settled = estimate(&[(3.0, 0.25), (3.02, 0.25)]);
        assert_eq!((settled.state, settled.cycles), (State::Settled, 3.01));
        assert_eq!(estimate(&[(3.0, 0.25), (3.3, 0.25)]).state, State::Open);
    }

    #[test]
    fn agreement_under_a_neighbour_proves_nothing() {
        assert_eq!(estimate(&[(1.0, 0.5); 30]).state, State::Open);
    }

    #[test]
    fn a_faster_visit_must_be_outvoted() {
        assert_eq!(
            estimate(&[(1.0, 0.25), (2.0, 0.25), (2.0, 0.25)]).state,
            State::Open
        );
        assert_eq!(
            estimate(&[
                (1.0, 0.25),
                (2.0, 0.25),
                (2.0, 0.25),
                (2.0, 0.25),
                (2.0, 0.25)
            ])
            .cycles,
            2.0
        );
    }

    #[test]
    fn code_with_two_speeds_is_visited_again_and_gives_the_faster() {
        let visit = Visit {
            cycles: 0.5,
            fastest: 0.5,
            typical: 1.1,
            canary: 0.25,
            ticks_per_cycle: 1.0,
        };
        let after = |visits| Estimate::new(&vec![visit; visits], Quiet(0.25), false);
        assert_eq!(after(2).state, State::Open);
        assert_eq!((after(5).state, after(5).cycles), (State::Settled, 0.5));
    }

    #[test]
    fn a_speed_that_few_visits_meet_never_settles() {
        let among = |fast: usize, slow: usize| {
            let found = estimate(&[vec![(2.0, 0.25); fast], vec![(4.5, 0.25); slow]].concat());
            (found.state, found.cycles, found.spread)
        };
        assert_eq!(among(3, 3), (State::Settled, 2.0, 0.0));
        assert_eq!(among(2, 4).0, State::Open);
        assert_eq!(among(4, 20), (State::Unstable, 2.0, 2.5));
    }

    #[test]
    fn scattered_visits_end_as_unstable() {
        let visits: Vec<_> = (1..=30).map(|step| (f64::from(step), 0.25)).collect();
        assert_eq!(estimate(&visits).state, State::Unstable);
    }
}
