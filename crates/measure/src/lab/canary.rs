//! Learns how fast the canary runs when the core is ours alone.

use std::collections::BTreeMap;

/// Readings within this factor of the quiet speed count as quiet.
const MARGIN: f64 = 1.03;
const FEWEST_READINGS: u32 = 8;
const BIN_WIDTH: f64 = 1.005;

/// A histogram of all the canary's readings.
#[derive(Default)]
pub struct Canary {
    bins: BTreeMap<i32, u32>,
    readings: u32,
    /// The quiet speed is at least this, whatever the readings since.
    known: Option<f64>,
}

/// The canary's cycles an instruction on an undisturbed core.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quiet(pub f64);

impl Quiet {
    /// A reading that is too fast is no better: it means that the reference chain was slowed.
    pub fn admits(self, canary: f64) -> bool {
        canary <= self.0 * MARGIN && canary >= self.0 / MARGIN
    }
}

impl Canary {
    pub fn record(&mut self, cycles: f64) {
        *self
            .bins
            .entry(cycles.log(BIN_WIDTH).round() as i32)
            .or_default() += 1;
        self.readings += 1;
        // A neighbour that comes and stays must not become the new normal.
        if self.readings >= FEWEST_READINGS && self.readings.is_power_of_two() {
            self.known = Some(self.quiet().0);
        }
    }

    /// Never takes a speed below `cycles` an instruction for the quiet one.
    pub fn expect(&mut self, cycles: f64) {
        self.known = Some(self.known.map_or(cycles, |known| known.min(cycles)));
    }

    /// The fastest peak of the histogram that is too high to be chance.
    pub fn quiet(&self) -> Quiet {
        let around = |bin: i32, reach: i32| self.bins.range(bin - reach..=bin + reach);
        let height = |bin| around(bin, 1).map(|(_, count)| count).sum::<u32>();
        let highest = self.bins.keys().map(|&bin| height(bin)).max().unwrap_or(0);
        let enough = (self.readings / 100).max(4).min(highest);
        let first = self.bins.keys().find(|&&bin| height(bin) >= enough);
        let peak = first.and_then(|&bin| around(bin, 5).max_by_key(|&(_, count)| count));
        let found = peak.map_or(f64::NAN, |(&bin, _)| BIN_WIDTH.powi(bin));
        Quiet(
            self.known
                .filter(|&known| found > known * MARGIN)
                .unwrap_or(found),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quiet_speed_is_found_under_a_neighbour_that_rarely_rests() {
        let mut canary = Canary::default();
        for (cycles, count) in [(0.5, 950), (0.25, 47), (0.2, 2), (0.1, 1)] {
            (0..count).for_each(|_| canary.record(cycles));
        }
        let quiet = canary.quiet();
        assert!(
            quiet.admits(0.25) && !quiet.admits(0.5) && !quiet.admits(0.2),
            "{quiet:?}"
        );
    }
}
