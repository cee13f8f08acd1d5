//! The verdict on each figure of each instruction.

use std::fmt;

use exegete_cost::{Cost, Machine};
use exegete_results::{Path, Snippet};

use crate::form::{Form, Forms};
use crate::reading::{Extent, Reading};
use crate::{Metric, PortMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    Agrees,
    Disagrees,
    /// The figure is noisy, or its repeats differ.
    Unstable,
    /// The model has no figure, or the measurement only bounds it.
    Unknown,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Agrees => "agrees",
            Verdict::Disagrees => "disagrees",
            Verdict::Unstable | Verdict::Unknown => "unknown",
        }
    }
}

/// A figure. For ports, the number is the cycles on all ports, and the text says where they go.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quantity {
    pub number: f64,
    pub text: Option<String>,
}

impl From<f64> for Quantity {
    fn from(number: f64) -> Self {
        Self { number, text: None }
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.text.as_deref() {
            Some("") => f.write_str("none"),
            Some(text) => f.write_str(text),
            None => write!(f, "{:.2}", self.number),
        }
    }
}

/// One figure of one instruction, set beside the model's.
#[derive(Clone, Debug)]
pub struct Check<'a> {
    pub opcode: &'a str,
    pub asm: &'a str,
    /// The resolved class; empty if there is none.
    pub class: String,
    pub metric: Metric,
    pub measured: Quantity,
    pub model: Option<Quantity>,
    pub verdict: Verdict,
    pub tolerance: f64,
    /// What qualifies the figure or explains the verdict.
    pub note: String,
    /// For a latency, the operands that both figures are between.
    pub path: Option<&'a Path>,
    pub snippet: Option<&'a Snippet>,
    /// The latency disagrees because the path's input has no `ReadAdvance`.
    pub(crate) lacks_advance: bool,
    /// The index of what it was made from.
    pub(crate) source: usize,
}

impl Check<'_> {
    /// The path that a latency is for, and the note.
    pub fn remarks(&self) -> String {
        let path = self
            .path
            .map(|path| format!("from {} to {}", path.from, path.to));
        let note = Some(self.note.clone()).filter(|note| !note.is_empty());
        Vec::from_iter(path.into_iter().chain(note)).join("; ")
    }
}

/// How many checks of one metric had each verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub agrees: usize,
    pub disagrees: usize,
    pub unstable: usize,
    pub unknown: usize,
}

impl Tally {
    pub fn of(checks: &[Check], metric: Metric) -> Self {
        let mut tally = Self::default();
        for check in checks.iter().filter(|check| check.metric == metric) {
            *match check.verdict {
                Verdict::Agrees => &mut tally.agrees,
                Verdict::Disagrees => &mut tally.disagrees,
                Verdict::Unstable => &mut tally.unstable,
                Verdict::Unknown => &mut tally.unknown,
            } += 1;
        }
        tally
    }

    pub fn total(self) -> usize {
        self.agrees + self.disagrees + self.unstable + self.unknown
    }
}

pub(crate) fn all<'a>(forms: &Forms<'a>, machine: &Machine, ports: &PortMap) -> Vec<Check<'a>> {
    let mut checks = Vec::with_capacity(forms.all.len() * 2);
    for (source, form) in forms.all.iter().enumerate() {
        let class = forms.class_of(form);
        let cost = class.map(|(_, cost)| cost);
        let blank = |metric| Check {
            opcode: form.opcode.name(),
            asm: &form.row.asm,
            class: class.map_or(String::new(), |(class, _)| class.name.clone()),
            metric,
            measured: Quantity::default(),
            model: None,
            verdict: Verdict::Unknown,
            tolerance: 0.0,
            note: form
                .class
                .as_ref()
                .err()
                .map_or(String::new(), ToString::to_string),
            path: None,
            snippet: None,
            lacks_advance: false,
            source,
        };
        if let (None, Some(path)) = (&form.readings[0], form.row.latency_path()) {
            checks.push(Check {
                measured: path.cycles.value.into(),
                note: "the model's latency includes a memory access that this path avoids".into(),
                path: Some(path),
                ..blank(Metric::Latency)
            });
        }
        for reading in form.readings.iter().flatten() {
            checks.push(of_reading(blank(reading.metric), reading, machine, cost));
        }
        if !form.ports.is_empty() {
            checks.push(of_ports(blank(Metric::Ports), form, machine, cost, ports));
        }
    }
    checks
}

fn of_reading<'a>(
    mut check: Check<'a>,
    reading: &Reading<'a>,
    machine: &Machine,
    cost: Option<&Cost>,
) -> Check<'a> {
    let predicted = cost.map(|cost| reading.predicted(machine, cost));
    let is_bound = reading.figure.upper_bound;
    check.verdict = match predicted {
        None => Verdict::Unknown,
        Some(_) if !reading.is_settled => Verdict::Unstable,
        Some(predicted) if reading.error(predicted) > 1.0 => Verdict::Disagrees,
        Some(predicted) if reading.leaves_open(predicted) => Verdict::Unknown,
        Some(_) => Verdict::Agrees,
    };
    check.lacks_advance = check.verdict == Verdict::Disagrees
        && matches!(reading.extent, Extent::AfterLoad(_))
        && predicted > Some(reading.value);
    if check.verdict == Verdict::Unstable {
        check.note = format!(
            "unstable: its readings differ by {:.2}",
            reading.spread * if reading.figure.noisy { 1.0 } else { 2.0 }
        );
    } else if is_bound && predicted.is_some() {
        check.note = "an upper bound: it includes helper instructions".into();
    } else if reading.extent == Extent::BeforeStore {
        check.note = "a lower bound: the model's latency includes the store".into();
    } else if check.lacks_advance {
        check.note = "the model has no ReadAdvance for this input".into();
    } else if reading.least < reading.value && predicted.is_some() {
        check.note = format!("as low as {:.2} with other data", reading.least);
    }
    Check {
        measured: reading.value.into(),
        model: predicted.map(Quantity::from),
        tolerance: reading.tolerance(),
        path: reading.path.filter(|path| !path.from.is_empty()),
        snippet: reading.figure.snippet.as_ref(),
        ..check
    }
}

fn of_ports<'a>(
    mut check: Check<'a>,
    form: &Form<'a>,
    machine: &Machine,
    cost: Option<&Cost>,
    map: &PortMap,
) -> Check<'a> {
    let used = form.ports[0];
    let cycles = used.iter().map(|used| used.cycles).sum();
    check.measured = Quantity {
        number: cycles,
        text: Some(map.describe(machine, used)),
    };
    check.tolerance = Metric::Ports.tolerance(cycles, 0.0);
    check.snippet = form
        .row
        .rthroughput
        .as_ref()
        .and_then(|figure| figure.snippet.as_ref());
    let Some(cost) = cost else {
        return check;
    };
    let visible = map.visible(machine, &cost.holds, used);
    check.model = Some(Quantity {
        number: visible.iter().map(|hold| f64::from(hold.cycles())).sum(),
        text: Some(machine.describe(&visible)),
    });
    let differs = |used: &&[_]| map.distance(machine, &cost.holds, used) > check.tolerance;
    let is_wrong = differs(&used);
    check.verdict =
        if form.has_noisy_ports || form.ports[1..].iter().any(|used| differs(used) != is_wrong) {
            Verdict::Unstable
        } else if is_wrong {
            Verdict::Disagrees
        } else {
            Verdict::Agrees
        };
    check
}
