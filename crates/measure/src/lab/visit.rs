//! From the ticks of one job to cycles.

use exegete_sandbox::{Series, Timing};

use super::{Trial, Yardsticks};

/// No blip of the core's clock gives one run this lead over all the others.
const CLEAR_LEAD: f64 = 1.1;
/// A chain's runs within this factor of their median are at its usual speed.
const ONE_SPEED: f64 = 1.15;

/// Chooses one of some runs, which are in order from the fastest.
type Pick = fn(&[u64]) -> Option<u64>;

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
        trial: &Trial,
        yardsticks: &Yardsticks,
        is_counted: bool,
    ) -> Option<Self> {
        let [reference, canary] = timing.yardsticks.as_slice() else {
            return None;
        };
        // A stream is as fast as it ever runs. A chain starts with a full scheduler, and is faster only
        // in the odd run in which that drains.
        let pick: Pick = if trial.is_chain { usual } else { trusted };
        let ticks_per_cycle = if is_counted {
            1.0
        } else {
            ticks_per_iteration(reference)? / f64::from(yardsticks.reference.copies)
        };
        let cycles = |ticks: f64, copies| ticks / ticks_per_cycle / f64::from(copies);
        let subject = |long| Some(cycles(slope(&timing.subject, [pick, long])?, trial.copies));
        Some(Self {
            cycles: subject(pick)?,
            fastest: subject(|runs| runs.first().copied()).unwrap_or(0.0),
            typical: subject(median)?,
            canary: cycles(ticks_per_iteration(canary)?, yardsticks.canary.copies),
            ticks_per_cycle,
        })
    }
}

/// The difference of the two lengths, which cancels the set-up and the reading of the clock.
pub fn ticks_per_iteration(series: &Series) -> Option<f64> {
    slope(series, [trusted; 2])
}

/// The same, between the short run and the long run that `picks` choose.
fn slope(series: &Series, picks: [Pick; 2]) -> Option<f64> {
    let run = |length: usize| {
        let mut ticks: Vec<u64> = series.ticks.iter().map(|round| round[length]).collect();
        ticks.sort_unstable();
        picks[length](&ticks)
    };
    let ticks = run(1)?.checked_sub(run(0)?)?;
    let iterations = series.iterations[1].checked_sub(series.iterations[0])?;
    (ticks > 0 && iterations > 0).then(|| ticks as f64 / iterations as f64)
}

/// The second fastest of `runs`. Noise only adds time, but the fastest may owe a small lead to a blip
/// of the core's clock.
fn trusted(runs: &[u64]) -> Option<u64> {
    let &[fastest, second] = runs.first_chunk()?;
    let is_clear = second as f64 > CLEAR_LEAD * fastest as f64;
    Some(if is_clear { fastest } else { second })
}

/// The second fastest of those `runs` that are at about the speed of the median one.
fn usual(runs: &[u64]) -> Option<u64> {
    let least = median(runs)? as f64 / ONE_SPEED;
    let alike = &runs[runs.partition_point(|&ticks| (ticks as f64) < least)..];
    alike.get(1).or(alike.first()).copied()
}

fn median(runs: &[u64]) -> Option<u64> {
    runs.get(runs.len() / 2).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(ticks: &[[u64; 2]]) -> Option<f64> {
        ticks_per_iteration(&Series {
            iterations: [2, 22],
            ticks: ticks.to_vec(),
        })
    }

    #[test]
    fn overhead_interruptions_and_one_lucky_run_do_not_count() {
        let ticks = [[300, 2300], [9000, 2300], [300, 50_000], [300, 2200]];
        assert_eq!(of(&ticks), Some(100.0));
    }

    #[test]
    fn a_chain_has_its_usual_speed_and_a_stream_its_best() {
        let trial = |is_chain| Trial {
            program: Default::default(),
            copies: 1,
            is_chain,
        };
        let series = |long: [u64; 6]| Series {
            iterations: [0, 100],
            ticks: long.map(|long| [0, long]).to_vec(),
        };
        let timing = Timing {
            subject: series([660, 300, 600, 600, 300, 660]),
            yardsticks: vec![series([100; 6]); 2],
        };
        let yardsticks = Yardsticks {
            reference: trial(true),
            canary: trial(false),
            heater: None,
        };
        let cycles = |is_chain| {
            Visit::new(&timing, &trial(is_chain), &yardsticks, false)
                .unwrap()
                .cycles
        };
        assert_eq!((cycles(true), cycles(false)), (6.0, 3.0));
    }

    #[test]
    fn one_run_at_the_faster_of_two_speeds_is_enough_at_either_length() {
        assert_eq!(of(&[[500, 2300], [500, 2300], [300, 2300]]), Some(100.0));
        assert_eq!(of(&[[300, 4500], [300, 2300], [300, 4500]]), Some(100.0));
    }
}
