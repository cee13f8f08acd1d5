//! From the ticks of one job to cycles.

use exegete_sandbox::{Series, Timing};

use super::Yardsticks;

/// The second fastest run. Noise only adds time, but the fastest may owe its lead to a blip of the
/// core's clock.
const TRUSTED: usize = 1;

/// What one job showed: a few rounds within a fraction of a millisecond.
#[derive(Clone, Copy, Debug)]
pub(super) struct Visit {
    /// Cycles for one copy of the subject.
    pub cycles: f64,
    /// The same from the fastest run and from the median one. They differ from `cycles` for code
    /// that the core's scheduler runs now in one pattern, now in another.
    pub fastest: f64,
    pub typical: f64,
    /// Cycles for one instruction of the canary, which a neighbour on the core slows.
    pub canary: f64,
    pub ticks_per_cycle: f64,
}

impl Visit {
    /// `None` if interruptions left nothing to work with. `is_counted`: the ticks are cycles.
    pub fn new(
        timing: &Timing,
        copies: u32,
        yardsticks: &Yardsticks,
        is_counted: bool,
    ) -> Option<Self> {
        let [reference, canary] = timing.yardsticks.as_slice() else {
            return None;
        };
        let ticks_per_cycle = if is_counted {
            1.0
        } else {
            ticks_per_iteration(reference, TRUSTED)? / f64::from(yardsticks.reference.copies)
        };
        let cycles = |series, rank, copies| {
            Some(ticks_per_iteration(series, rank)? / ticks_per_cycle / f64::from(copies))
        };
        let subject = |rank| cycles(&timing.subject, rank, copies);
        Some(Self {
            cycles: subject(TRUSTED)?,
            fastest: subject(0).unwrap_or(0.0),
            typical: subject(timing.subject.ticks.len() / 2)?,
            canary: cycles(canary, TRUSTED, yardsticks.canary.copies)?,
            ticks_per_cycle,
        })
    }
}

/// The difference of the two lengths, which cancels the set-up and the reading of the clock.
/// `rank` chooses the long run, 0 for the fastest.
pub fn ticks_per_iteration(series: &Series, rank: usize) -> Option<f64> {
    let run = |length: usize, rank: usize| {
        let mut ticks: Vec<u64> = series.ticks.iter().map(|round| round[length]).collect();
        (rank < ticks.len()).then(|| *ticks.select_nth_unstable(rank).1)
    };
    let ticks = run(1, rank)?.checked_sub(run(0, rank.max(TRUSTED))?)?;
    let iterations = series.iterations[1].checked_sub(series.iterations[0])?;
    (ticks > 0 && iterations > 0).then(|| ticks as f64 / iterations as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overhead_interruptions_and_one_lucky_run_do_not_count() {
        let ticks = vec![[300, 2300], [9000, 2300], [300, 50_000], [300, 2000]];
        assert_eq!(
            ticks_per_iteration(
                &Series {
                    iterations: [2, 22],
                    ticks
                },
                TRUSTED
            ),
            Some(100.0)
        );
    }
}
