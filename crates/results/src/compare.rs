//! What differs between two sets of results.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde::Serialize;

use crate::{Figure, Results, Row};

/// Two figures agree if they differ by at most this share of the greater, or by this many cycles.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance(pub f64);

impl Tolerance {
    pub fn admits(self, a: f64, b: f64) -> bool {
        // Figures are stored in thousandths, which binary fractions miss by a hair.
        (a - b).abs() <= self.0 * a.max(b).max(1.0) + 1e-9
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Comparison<'a> {
    /// The figures that both sides have.
    pub compared: usize,
    pub agreeing: usize,
    /// The greatest ratio first, then what is no figure.
    pub differences: Vec<Difference<'a>>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Difference<'a> {
    pub opcode: &'a str,
    /// `status`, a column of the CSV, or `latency from A to B`.
    pub metric: String,
    pub first: Side,
    pub second: Side,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Side {
    Figure(f64),
    Text(String),
}

impl Difference<'_> {
    /// The second figure over the first.
    pub fn ratio(&self) -> Option<f64> {
        match (&self.first, &self.second) {
            (Side::Figure(first), Side::Figure(second)) if *first > 0.0 => Some(second / first),
            _ => None,
        }
    }
}

impl Results {
    /// Compares the first row of each opcode.
    pub fn compare<'a>(&'a self, second: &'a Results, tolerance: Tolerance) -> Comparison<'a> {
        let mut pairs = IndexMap::with_capacity_and_hasher(self.rows.len(), FxBuildHasher);
        for (side, results) in [self, second].into_iter().enumerate() {
            for row in &results.rows {
                pairs.entry(row.opcode.as_str()).or_insert([None; 2])[side].get_or_insert(row);
            }
        }
        let mut comparison = Comparison::default();
        for (opcode, rows) in pairs {
            let statuses = rows.map(|row| row.map_or("absent", |row| row.status.name()));
            comparison.add_text(opcode, "status", statuses);
            if let [Some(first), Some(second)] = rows {
                comparison.add_figures(first, second, tolerance);
            }
        }
        // Numbers that are not negative have the order of their bits.
        let size = |ratio: f64| ratio.ln().abs().to_bits();
        comparison
            .differences
            .sort_by_cached_key(|difference| Reverse(difference.ratio().map(size)));
        comparison
    }
}

impl<'a> Comparison<'a> {
    fn add_text(&mut self, opcode: &'a str, metric: &str, [first, second]: [&str; 2]) {
        if first != second {
            let (first, second) = (Side::Text(first.into()), Side::Text(second.into()));
            self.differences.push(Difference {
                opcode,
                metric: metric.to_owned(),
                first,
                second,
            });
        }
    }

    fn add_figures(&mut self, first: &'a Row, second: &Row, tolerance: Tolerance) {
        let opcode = &first.opcode;
        let mut add = |metric: &dyn Fn() -> String, a: Option<&Figure>, b: Option<&Figure>| {
            let (Some(a), Some(b)) = (a, b) else { return };
            self.compared += 1;
            if tolerance.admits(a.value, b.value) {
                self.agreeing += 1;
            } else {
                let (first, second) = (Side::Figure(a.value), Side::Figure(b.value));
                self.differences.push(Difference {
                    opcode,
                    metric: metric(),
                    first,
                    second,
                });
            }
        };
        let main = first.latency_path();
        let latency = main.map(|path| &path.cycles);
        add(&|| "latency".to_owned(), latency, second.latency());
        add(
            &|| "rthroughput".to_owned(),
            first.rthroughput.as_ref(),
            second.rthroughput.as_ref(),
        );
        add(
            &|| "uops".to_owned(),
            first.uops.as_ref(),
            second.uops.as_ref(),
        );
        let is_main = |path| main.is_some_and(|main| std::ptr::eq(main, path));
        for path in first.paths.iter().filter(|&path| !is_main(path)) {
            let twin = second
                .paths
                .iter()
                .find(|other| (&other.from, &other.to) == (&path.from, &path.to));
            add(
                &|| format!("latency from {} to {}", path.from, path.to),
                Some(&path.cycles),
                twin.map(|twin| &twin.cycles),
            );
        }
        if let (Some(a), Some(b)) = (port_shape(first), port_shape(second)) {
            self.add_text(opcode, "ports", [&a, &b]);
        }
    }
}

/// A row's port use without the ports' numbers, which hold only within one run.
fn port_shape(row: &Row) -> Option<String> {
    let describe = |used: &crate::PortUse| match used.counter.as_str() {
        "" => format!("{:.0} on {} ports", used.cycles, used.ports.count()),
        name => format!("{:.1} on {name}", used.cycles),
    };
    let mut uses: Vec<String> = row.ports.as_ref()?.iter().map(describe).collect();
    uses.sort();
    Some(uses.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn results(rows: &[(&str, f64)]) -> Results {
        let row = |&(opcode, value): &(&str, f64)| Row {
            opcode: opcode.into(),
            rthroughput: Some(Figure {
                value,
                ..Figure::default()
            }),
            ..Row::default()
        };
        Results {
            rows: rows.iter().map(row).collect(),
            ..Results::default()
        }
    }

    #[test]
    fn small_figures_have_an_absolute_tolerance_and_the_greatest_change_leads() {
        let first = results(&[("A", 0.25), ("B", 10.0), ("C", 4.0), ("D", 1.0)]);
        let second = results(&[("A", 0.28), ("B", 11.0), ("C", 2.0), ("E", 1.0)]);
        let comparison = first.compare(&second, Tolerance(0.03));
        assert_eq!((comparison.compared, comparison.agreeing), (3, 1));
        let listed: Vec<_> = comparison
            .differences
            .iter()
            .map(|difference| (difference.opcode, difference.ratio()))
            .collect();
        assert_eq!(
            listed,
            [("C", Some(0.5)), ("B", Some(1.1)), ("D", None), ("E", None)]
        );
    }
}
