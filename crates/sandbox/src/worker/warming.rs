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

/// It heats every core alike, since one that is kept warm cannot show whether it needs that.
#[derive(Default)]
pub struct Warming {
    /// When the last one ended.
    last: Option<u64>,
}

impl Warming {
    /// Calls `heat` again and again for a while, if that is due.
    pub fn keep(&mut self, clock: impl Fn() -> u64, mut heat: impl FnMut()) {
        let since = |then: u64| clock().wrapping_sub(then);
        if self.last.is_none_or(|last| since(last) >= LASTING) {
            let start = clock();
            while since(start) < WARMING {
                heat();
            }
            self.last = Some(clock());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn no_job_meets_a_core_that_needs_2_ms_of_heat_and_forgets_it_after_30() {
        for millisecond in [2_000_000, 3_000_000] {
            let (now, warm_until) = (Cell::new(0), Cell::new(0));
            let (mut warming, mut heated) = (Warming::default(), 0);
            for _ in 0..1000 {
                let start = now.get();
                let heat = || {
                    now.set(now.get() + 10_000);
                    if now.get() - start > 2 * millisecond {
                        warm_until.set(now.get() + 30 * millisecond);
                    }
                };
                warming.keep(|| now.get(), heat);
                heated += now.get() - start;
                now.set(now.get() + millisecond);
                assert!(now.get() < warm_until.get());
            }
            assert!(heated < now.get() / 7, "{heated}");
        }
    }
}
