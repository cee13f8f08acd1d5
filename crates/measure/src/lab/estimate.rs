//! Decides when the visits to an experiment agree.

use super::canary::Quiet;
use super::visit::Visit;

/// After this many quiet visits, a figure that has not settled never will.
const ENOUGH_VISITS: usize = 24;
/// Code that has shown more than one speed gets this many, so that each speed is met again.
const VISITS_FOR_SPEEDS: usize = 5;
/// A chain that looks congested gets this many, in which to show its true speed twice.
const VISITS_FOR_RARE_SPEEDS: usize = 48;
const FAR_SLOWER: f64 = 1.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Settled,
    /// Many quiet visits disagree, or a chain has two speeds.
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
    /// `is_wary`: such a chain may be congested in nearly every run.
    pub(super) fn new(visits: &[Visit], quiet: Quiet, is_chain: bool, is_wary: bool) -> Self {
        let sorted = |is_calm: bool, value: fn(&Visit) -> f64| {
            let kept = visits
                .iter()
                .filter(|visit| !is_calm || quiet.admits(visit.canary));
            let mut values: Vec<f64> = kept.map(value).collect();
            values.sort_by(f64::total_cmp);
            values
        };
        let calm = sorted(true, |visit| visit.cycles);
        let typical = sorted(true, |visit| visit.typical);
        let extremes = sorted(true, |visit| visit.fastest)
            .first()
            .copied()
            .zip(typical.last().copied());
        let has_one_speed =
            extremes.is_some_and(|(fastest, slowest)| slowest - fastest <= margin(fastest) * 3.0);
        let strictness = if calm.len() < 8 { 1.0 } else { 2.0 };
        if let Some(cluster) = lowest_cluster(&calm, 2, strictness)
            .filter(|_| has_one_speed || calm.len() >= VISITS_FOR_SPEEDS)
        {
            let (fast, slow) = typical
                .split_at(typical.partition_point(|&cycles| cycles < FAR_SLOWER * cluster[0]));
            // A chain cannot beat its latency, so a slower speed is congestion. Where that is common,
            // it may have touched the fastest runs too.
            if is_chain && is_wary && fast.len() >= 3 * slow.len() {
                return Self::of_chain(cluster, &calm, &sorted(true, |visit| visit.fastest));
            } else if !is_chain || fast.len() >= 3 * slow.len() {
                return Self::of(cluster, State::Settled);
            } else if slow.len() >= 3 * fast.len() || calm.len() >= ENOUGH_VISITS {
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

    /// A chain that mostly runs at the speed of `cluster`, given the reading and the fastest run of each
    /// visit, in order. Congestion can be the rule and the true speed rare, so single runs count as evidence.
    fn of_chain(cluster: &[f64], readings: &[f64], fastest: &[f64]) -> Self {
        let usual = Self::of(cluster, State::Settled);
        let faster =
            &fastest[..fastest.partition_point(|&cycles| FAR_SLOWER * cycles < cluster[0])];
        // A latency is whole cycles and steady, and congestion is seldom both.
        let quarter = readings.len() / 4;
        let wanders =
            readings[readings.len() - 1 - quarter] - readings[quarter] > margin(usual.cycles) / 2.0;
        let fraction = (usual.cycles - usual.cycles.round()).abs();
        let is_odd = wanders || fraction > margin(usual.cycles);
        let is_midway = 0.5 - fraction < margin(usual.cycles) / 2.0;
        if faster.len() >= 2 && (is_odd || 3 * faster.len() >= fastest.len()) {
            let fast = Self::of(faster, State::Unstable);
            Self {
                spread: usual.cycles - fast.cycles,
                ..fast
            }
        } else if is_odd && fastest.len() < VISITS_FOR_RARE_SPEEDS {
            Self::of(cluster, State::Open)
        } else if wanders || is_midway || is_odd && !faster.is_empty() {
            Self::of(cluster, State::Unstable)
        } else {
            usual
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
    fn code_with_two_speeds_gives_its_best_throughput_and_no_settled_latency() {
        let visit = Visit {
            cycles: 2.0,
            fastest: 2.0,
            typical: 4.5,
            canary: 0.25,
            ticks_per_cycle: 1.0,
        };
        assert_eq!(
            Estimate::new(&[visit; 2], Quiet(0.25), true, false).state,
            State::Open
        );
        let chain = Estimate::new(&[visit; 5], Quiet(0.25), true, false);
        assert_eq!(
            (chain.state, chain.cycles, chain.spread),
            (State::Unstable, 2.0, 2.5)
        );
        assert_eq!(
            Estimate::new(&[visit; 5], Quiet(0.25), false, false).cycles,
            2.0
        );
    }

    #[test]
    fn scattered_visits_end_as_unstable() {
        let visits: Vec<_> = (1..=30).map(|step| (f64::from(step), 0.25)).collect();
        assert_eq!(estimate(&visits).state, State::Unstable);
    }

    #[test]
    fn a_congested_chain_is_visited_until_it_shows_its_true_speed() {
        let chain = |usual: f64, visits: usize, fast_runs: usize| {
            let visit = |index| Visit {
                cycles: usual,
                fastest: if index < fast_runs { 2.0 } else { usual },
                typical: usual,
                canary: 0.25,
                ticks_per_cycle: 1.0,
            };
            let visits: Vec<Visit> = (0..visits).map(visit).collect();
            let estimate = Estimate::new(&visits, Quiet(0.25), true, true);
            (estimate.state, estimate.cycles)
        };
        assert_eq!(chain(4.0, 2, 0), (State::Settled, 4.0));
        assert_eq!(chain(4.5, 10, 1), (State::Open, 4.5));
        assert_eq!(chain(4.5, 10, 2), (State::Unstable, 2.0));
        assert_eq!(chain(4.2, 48, 1), (State::Unstable, 4.2));
        assert_eq!(chain(4.2, 48, 0), (State::Settled, 4.2));
        assert_eq!(chain(4.5, 48, 0), (State::Unstable, 4.5));
    }
}
