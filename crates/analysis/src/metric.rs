//! The figures that are compared, and how close is close enough.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Metric {
    Latency,
    Rthroughput,
    Uops,
    Ports,
}

impl Metric {
    pub const ALL: [Self; 4] = [Self::Latency, Self::Rthroughput, Self::Uops, Self::Ports];

    pub fn name(self) -> &'static str {
        ["latency", "rthroughput", "uops", "ports"][self as usize]
    }

    /// The tolerance of a small figure, and the share that takes over for a large one.
    ///
    /// A model's latency and µops are whole numbers, and its throughput a small fraction, so the
    /// first is a little over half the step between the values that a model can have.
    fn margins(self) -> (f64, f64) {
        match self {
            Self::Latency => (0.6, 0.05),
            Self::Rthroughput => (0.045, 0.10),
            Self::Uops => (0.6, 0.10),
            Self::Ports => (0.15, 0.15),
        }
    }

    pub fn tolerance(self, value: f64, spread: f64) -> f64 {
        let (absolute, relative) = self.margins();
        absolute.max(relative * value) + spread
    }

    /// `value` on a scale on which one tolerance is one step everywhere.
    pub(crate) fn in_tolerances(self, value: f64) -> f64 {
        let (absolute, relative) = self.margins();
        let knee = absolute / relative;
        value.min(knee) / absolute + (value / knee).max(1.0).ln() / relative
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tolerance_follows_size_and_spread() {
        assert_eq!(Metric::Latency.tolerance(3.0, 0.0), 0.6);
        assert_eq!(Metric::Latency.tolerance(100.0, 2.0), 7.0);
        let step = |a, b| Metric::Latency.in_tolerances(b) - Metric::Latency.in_tolerances(a);
        assert!((step(3.0, 3.6) - 1.0).abs() < 0.03 && (step(100.0, 105.0) - 1.0).abs() < 0.03);
    }
}
