//! A plot of measured against modelled figures, on logarithmic axes.

use std::collections::BTreeMap;
use std::fmt::Write;

use exegete_analysis::{Check, Metric, Verdict};

/// The side of the plot, as the page's `viewBox` has it.
const SIDE: f64 = 200.0;
/// Points in one square of this side share a mark, which bounds the size of the page.
const GRAIN: f64 = 3.0;

/// Larger figures are drawn at this one, so that a few microcoded forms do not squeeze the rest.
const MOST: f64 = 300.0;

pub struct Plot {
    /// Each tick's distance from the origin, and its value.
    pub ticks: Vec<(i32, f64)>,
    /// SVG paths.
    pub agreeing: String,
    pub disagreeing: String,
}

impl Plot {
    pub fn new(checks: &[Check], metric: Metric) -> Self {
        let judged = checks.iter().filter(|check| {
            check.metric == metric && matches!(check.verdict, Verdict::Agrees | Verdict::Disagrees)
        });
        let points = judged.filter_map(|check| {
            Some((
                check.verdict == Verdict::Agrees,
                check.model.as_ref()?.number,
                check.measured.number,
            ))
        });
        let most = points
            .clone()
            .map(|(_, model, measured)| model.max(measured))
            .fold(10.0, f64::max)
            .min(MOST);
        // The scale is linear below `knee`, so that zero has a place.
        let knee = if metric == Metric::Rthroughput {
            0.1
        } else {
            0.7
        };
        let scale = |value: f64| {
            (value.clamp(0.0, most) / knee).ln_1p() / (most * 1.2 / knee).ln_1p() * SIDE
        };
        let mut marks = BTreeMap::<_, (f64, f64, u32)>::new();
        for (agrees, model, measured) in points {
            let (x, y) = (scale(model), SIDE - scale(measured));
            marks
                .entry((agrees, (x / GRAIN) as i32, (y / GRAIN) as i32))
                .or_insert((x, y, 0))
                .2 += 1;
        }
        let (mut agreeing, mut disagreeing) = (String::new(), String::new());
        for ((agrees, ..), (x, y, count)) in marks {
            let radius = 1.5 + f64::from(count).log10();
            let (left, across) = (x - radius, 2.0 * radius);
            let _ = if agrees {
                write!(
                    agreeing,
                    "M{left:.1} {y:.1}a1 1 0 0 0 {across:.1} 0a1 1 0 0 0-{across:.1} 0"
                )
            } else {
                write!(
                    disagreeing,
                    "M{left:.1} {y:.1}l{radius:.1}-{radius:.1} {radius:.1} {radius:.1}-{radius:.1} {radius:.1}z"
                )
            };
        }
        let mut ticks = vec![(0, 0.0)];
        for value in [0.25, 1.0, 3.0, 10.0, 30.0, 100.0, MOST]
            .into_iter()
            .filter(|&value| value <= most)
        {
            let at = scale(value).round() as i32;
            ticks.extend(
                ticks
                    .last()
                    .is_some_and(|&(last, _)| at - last >= 20)
                    .then_some((at, value)),
            );
        }
        Self {
            ticks,
            agreeing,
            disagreeing,
        }
    }
}
