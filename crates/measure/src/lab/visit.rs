//! From the ticks of one job to cycles.

use exegete_sandbox::{Series, Timing};

use super::Yardsticks;

/// What one job showed: a few rounds within a fraction of a millisecond.
#[derive(Clone, Copy, Debug)]
pub struct Visit {
    /// Cycles for one copy of the subject.
    pub cycles: f64,
    /// Cycles for one instruction of the canary, which a neighbour on the core slows.
    pub canary: f64,
    pub ticks_per_cycle: f64,
}

impl Visit {
    /// `None` if interruptions left nothing to work with.
    pub fn new(timing: &Timing, copies: u32, yardsticks: &Yardsticks) -> Option<Self> {
        let [reference, canary] = timing.yardsticks.as_slice() else {
            return None;
        };
        let ticks_per_cycle =
            ticks_per_iteration(reference)? / f64::from(yardsticks.reference.copies);
        let cycles = |series, copies| {
            Some(ticks_per_iteration(series)? / ticks_per_cycle / f64::from(copies))
        };
        Some(Self {
            cycles: cycles(&timing.subject, copies)?,
            canary: cycles(canary, yardsticks.canary.copies)?,
            ticks_per_cycle,
        })
    }
}

/// The difference of the two lengths, which cancels the set-up and the reading of the clock.
fn ticks_per_iteration(series: &Series) -> Option<f64> {
    let ticks = second_fastest(series, 1)?.checked_sub(second_fastest(series, 0)?)?;
    let iterations = series.iterations[1].checked_sub(series.iterations[0])?;
    (ticks > 0 && iterations > 0).then(|| ticks as f64 / iterations as f64)
}

/// Noise only adds time, but the fastest run may owe its lead to a blip of the core's clock.
fn second_fastest(series: &Series, length: usize) -> Option<u64> {
    let mut fastest = [u64::MAX; 2];
    for ticks in series.ticks.iter().map(|round| round[length]) {
        fastest = [fastest[0].min(ticks), fastest[1].min(fastest[0].max(ticks))];
    }
    (series.ticks.len() >= 2).then_some(fastest[1])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overhead_interruptions_and_one_lucky_run_do_not_count() {
        let ticks = vec![[300, 2300], [9000, 2300], [300, 50_000], [300, 2000]];
        assert_eq!(
            ticks_per_iteration(&Series {
                iterations: [2, 22],
                ticks
            }),
            Some(100.0)
        );
    }
}
