//! Decides when the visits to an experiment agree.

use super::canary::Quiet;
use super::visit::Visit;

/// After this many quiet visits, a figure that has not settled never will.
const ENOUGH_VISITS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Settled,
    /// Many quiet visits disagree.
    Unstable,
    /// More visits may settle it.
    Open,
}

/// Cycles for one copy of an experiment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub cycles: f64,
    pub spread: f64,
    pub state: State,
}

impl Estimate {
    /// `is_chain`: the code waits on its own results, so a neighbour barely slows it.
    pub(super) fn new(visits: &[Visit], quiet: Quiet, is_chain: bool) -> Self {
        let sorted = |keep: &dyn Fn(&Visit) -> bool| {
            let mut cycles: Vec<f64> = visits
                .iter()
                .filter(|visit| keep(visit))
                .map(|visit| visit.cycles)
                .collect();
            cycles.sort_by(f64::total_cmp);
            cycles
        };
        let calm = sorted(&|visit| quiet.admits(visit.canary));
        let strictness = if calm.len() < 8 { 1.0 } else { 2.0 };
        if let Some(cluster) = lowest_cluster(&calm, 2, strictness) {
            return Self::of(cluster, State::Settled);
        }
        let all = sorted(&|_| true);
        match lowest_cluster(&all, 5, 1.0) {
            Some(cluster) if is_chain => Self::of(cluster, State::Settled),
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
        let high = low + (low * 0.015).max(0.008) * strictness;
        let cluster = &sorted[passed..sorted.partition_point(|&value| value <= high)];
        (cluster.len() >= size + passed).then_some(cluster)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimate(visits: &[(f64, f64)]) -> Estimate {
        let visit = |&(cycles, canary)| Visit {
            cycles,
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
            estimate(&[(1.0, 0.25), (2.0, 0.25), (2.0, 0.25), (2.0, 0.25)]).cycles,
            2.0
        );
    }

    #[test]
    fn scattered_visits_end_as_unstable() {
        let visits: Vec<_> = (1..=30).map(|step| (f64::from(step), 0.25)).collect();
        assert_eq!(estimate(&visits).state, State::Unstable);
    }
}
