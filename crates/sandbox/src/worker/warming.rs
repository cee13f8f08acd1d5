//! Keeps the core's allowance of current high.
//!
//! Firmware may share a socket's current among its cores by what each drew of late. A core that was
//! calm is then throttled to as little as half its width, for the first millisecond or two of hungry
//! code. A timed run is far shorter than that, and the yardsticks draw too little to show it.

// The clock of an x86 server has two to four million ticks in a millisecond.
/// Two of the firmware's periods, and a margin.
const WARMING: u64 = 7_000_000;
/// An allowance outlasts this.
const LASTING: u64 = 50_000_000;
/// Vector units that were switched off are back after this.
const WAKING: u64 = WARMING / 32;
/// A heater that gains this factor was throttled.
const GAIN: f64 = 1.05;

#[derive(Default)]
pub struct Warming {
    /// When the last one ended.
    last: Option<u64>,
    /// The pause is doubled this often. A core that shows no throttling is soon left alone.
    doublings: u32,
    was_throttled: bool,
}

impl Warming {
    /// Runs the heater for a while, if that is due. `heat` runs it briefly and gives its ticks.
    pub fn keep<E>(
        &mut self,
        clock: impl Fn() -> u64,
        mut heat: impl FnMut() -> Result<u64, E>,
    ) -> Result<(), E> {
        let since = |then: u64| clock().wrapping_sub(then);
        let pause = LASTING << self.doublings;
        if self.last.is_some_and(|last| since(last) < pause) {
            return Ok(());
        }
        let start = clock();
        let mut fastest_until = |end| {
            let mut fastest = heat()?;
            while since(start) < end {
                fastest = fastest.min(heat()?);
            }
            Ok(fastest as f64)
        };
        fastest_until(WAKING)?;
        let (cold, warm) = (fastest_until(2 * WAKING)?, fastest_until(WARMING)?);
        self.was_throttled |= cold > GAIN * warm;
        // The first may have found the core warm from another program.
        self.doublings = match self.last {
            Some(_) if !self.was_throttled => (self.doublings + 1).min(8),
            _ => 0,
        };
        self.last = Some(clock());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    const MILLISECOND: u64 = 2_500_000;

    /// Of four seconds of jobs, how many milliseconds go to heating, and how many jobs are throttled.
    /// The core needs 2 ms of heat, and forgets it after 30.
    fn simulate(throttles: bool, starts_warm: bool) -> (u64, usize) {
        let now = Cell::new(0);
        let warm_until = Cell::new(if starts_warm { 30 * MILLISECOND } else { 0 });
        let is_throttled = || throttles && now.get() >= warm_until.get();
        let (mut warming, mut heated, mut throttled) = (Warming::default(), 0, 0);
        for _ in 0..4000 {
            let start = now.get();
            let heat = || {
                let ticks = if is_throttled() { 20_000 } else { 10_000 };
                now.set(now.get() + ticks);
                if now.get() - start > 2 * MILLISECOND {
                    warm_until.set(now.get() + 30 * MILLISECOND);
                }
                Ok::<_, ()>(ticks)
            };
            warming.keep(|| now.get(), heat).unwrap();
            heated += now.get() - start;
            throttled += usize::from(is_throttled());
            now.set(now.get() + MILLISECOND);
        }
        (heated / MILLISECOND, throttled)
    }

    #[test]
    fn no_job_meets_a_throttled_core() {
        assert_eq!(simulate(true, false).1, 0);
    }

    #[test]
    fn throttling_that_a_warm_start_hides_is_found_at_its_first_return() {
        assert!(simulate(true, true).1 <= 10);
    }

    #[test]
    fn a_core_that_never_throttles_loses_under_a_hundredth_of_its_time() {
        assert!(simulate(false, false).0 < 40);
    }
}
