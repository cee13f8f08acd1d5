//! What differs between two sets of results.

use std::collections::{HashMap, HashSet};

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
        let by_opcode = |results: &'a Results| -> HashMap<&str, &Row> {
            results
                .rows
                .iter()
                .rev()
                .map(|row| (row.opcode.as_str(), row))
                .collect()
        };
        let sides = [by_opcode(self), by_opcode(second)];
        let mut seen = HashSet::new();
        let mut comparison = Comparison::default();
        for opcode in self
            .rows
            .iter()
            .chain(&second.rows)
            .map(|row| row.opcode.as_str())
            .filter(|&opcode| seen.insert(opcode))
        {
            let rows = sides.each_ref().map(|side| side.get(opcode).copied());
            comparison.add_text(
                opcode,
                "status",
                rows.map(|row| row.map_or("absent", |row| row.status.name()).to_owned()),
            );
            if let [Some(first), Some(second)] = rows {
                comparison.add_figures(first, second, tolerance);
            }
        }
        let size =
            |difference: &Difference| difference.ratio().map_or(-1.0, |ratio| ratio.ln().abs());
        comparison
            .differences
            .sort_by(|a, b| size(b).total_cmp(&size(a)));
        comparison
    }
}

impl<'a> Comparison<'a> {
    fn add_text(&mut self, opcode: &'a str, metric: &str, [first, second]: [String; 2]) {
        if first != second {
            let (first, second) = (Side::Text(first), Side::Text(second));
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
        add(&|| "latency".to_owned(), first.latency(), second.latency());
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
        for path in first
            .paths
            .iter()
            .filter(|&path| Some(path) != first.latency_path())
        {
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
            self.add_text(opcode, "ports", [a, b]);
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
