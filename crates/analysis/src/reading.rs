//! A measured figure in the model's terms, and the merging of repeated ones.

use exegete_cost::{Cost, Machine, Resolved};
use exegete_model::{Flags, Opcode};
use exegete_results::{Figure, Path, PathKind, Row};

use crate::Metric;

/// One figure of one instruction, over all of its rows.
#[derive(Clone, Debug)]
pub(crate) struct Reading<'a> {
    pub metric: Metric,
    pub value: f64,
    /// Less than `value` if the figure is a range.
    pub least: f64,
    pub spread: f64,
    pub is_settled: bool,
    /// The figure that `value` is from.
    pub figure: &'a Figure,
    pub path: Option<&'a Path>,
    /// What to add to a latency to get the write's: the `ReadAdvance` of the path's input.
    pub advance: i32,
    /// The writes that a latency was measured to, the longest path's first. Empty for all.
    pub writes: Vec<usize>,
}

impl<'a> Reading<'a> {
    pub fn new(metric: Metric, figure: &'a Figure) -> Self {
        Self {
            metric,
            value: figure.value,
            least: figure
                .least
                .map_or(figure.value, |least| least.min(figure.value)),
            spread: figure.spread.max(0.0),
            is_settled: !figure.noisy && figure.value.is_finite(),
            figure,
            path: None,
            advance: 0,
            writes: Vec::new(),
        }
    }

    /// The path that says most about the latency of the class's writes.
    ///
    /// A model has one latency for a result and an advance for each input, so the write's
    /// latency is the greatest sum of a path and its advance.
    pub fn latency(row: &'a Row, opcode: Opcode, class: Option<&Resolved>) -> Option<Self> {
        let of_path = |path: &'a Path| Self {
            path: Some(path),
            ..Self::new(Metric::Latency, &path.cycles)
        };
        let Some(class) = class else {
            return row.latency_path().map(of_path);
        };
        let mut readings: Vec<(u8, Self)> = Vec::new();
        for path in &row.paths {
            let mut reading = of_path(path);
            if path.from.is_empty() {
                reading.advance = -class.forwarding_delay();
                readings.push((0, reading));
                continue;
            }
            reading.advance =
                input_index(opcode, &path.from).map_or(0, |input| class.advance(input, None));
            let explicit = opcode
                .operands()
                .find(|operand| operand.is_def() && operand.name() == path.to);
            // A load's latency includes the load, which a path from a register shows only through
            // its advance. A store's includes the store, which a path to the flags does not show.
            let skips_load = opcode.is(Flags::MAY_LOAD)
                && path.kind != PathKind::Address
                && reading.advance <= 0;
            let skips_store = opcode.is(Flags::MAY_STORE) && explicit.is_none();
            if skips_load || skips_store {
                continue;
            }
            let rank = match path.kind {
                PathKind::Register | PathKind::Address => 0,
                PathKind::Flags => 1,
                PathKind::Mask => 2,
                PathKind::Memory => continue,
            };
            let implicit =
                || Some(result_count(opcode) + position(opcode, opcode.implicit_defs(), &path.to)?);
            reading.writes = vec![
                explicit
                    .map(|operand| operand.flat_index())
                    .or_else(implicit)
                    .unwrap_or(usize::MAX),
            ];
            readings.push((rank + 3 * u8::from(path.cycles.upper_bound), reading));
        }
        let best = readings.iter().map(|&(rank, _)| rank).min()?;
        readings.retain(|&(rank, _)| rank == best);
        readings.sort_by(|(_, a), (_, b)| b.of_write().total_cmp(&a.of_write()));
        let writes = readings
            .iter()
            .flat_map(|(_, reading)| reading.writes.clone())
            .collect();
        Some(Self {
            writes,
            ..readings.swap_remove(0).1
        })
    }

    /// The median of repeated readings, which is settled only if they agree with each other.
    pub fn merge(mut readings: Vec<Self>) -> Option<Self> {
        if readings.iter().any(|reading| reading.is_settled) {
            readings.retain(|reading| reading.is_settled);
        }
        if readings.iter().any(|reading| !reading.figure.upper_bound) {
            readings.retain(|reading| !reading.figure.upper_bound);
        }
        readings.sort_by(|a, b| a.of_write().total_cmp(&b.of_write()));
        let range = readings.last()?.of_write() - readings.first()?.of_write();
        let mut median = readings.swap_remove((readings.len() - 1) / 2);
        median.is_settled &= range <= median.tolerance() || median.figure.upper_bound;
        if !median.figure.upper_bound {
            median.spread = median.spread.max(range / 2.0);
        }
        Some(median)
    }

    /// The value as the class states it.
    pub fn of_write(&self) -> f64 {
        self.value + f64::from(self.advance)
    }

    pub fn tolerance(&self) -> f64 {
        self.metric.tolerance(self.value, self.spread)
    }

    /// It is the instruction's own figure, fit to go into a fix.
    pub fn is_exact(&self) -> bool {
        self.is_settled && !self.figure.upper_bound
    }

    /// What `cost` predicts for this reading.
    pub fn predicted(&self, machine: &Machine, cost: &Cost) -> f64 {
        match self.metric {
            Metric::Latency => {
                let of =
                    |&write: &usize| cost.latencies.get(write).copied().unwrap_or(cost.latency());
                let write = self.writes.iter().map(of).max().unwrap_or(cost.latency());
                f64::from(write.saturating_sub(self.advance).max(0))
            }
            Metric::Rthroughput => {
                // LLVM's figure ignores the issue width, which the model knows of all the same.
                let stated = machine.rthroughput(cost);
                let issued = machine.issue_cycles(cost).max(stated);
                if self.error(issued) < self.error(stated) && self.error(issued) <= 1.0 {
                    issued
                } else {
                    stated
                }
            }
            Metric::Uops | Metric::Ports => cost.uops.into(),
        }
    }

    /// How far `predicted` is from what was measured, in tolerances.
    pub fn error(&self, predicted: f64) -> f64 {
        let under = if self.figure.upper_bound {
            0.0
        } else {
            self.least - predicted
        };
        (predicted - self.value).max(under).max(0.0) / self.tolerance()
    }
}

fn result_count(opcode: Opcode) -> usize {
    opcode
        .operands()
        .filter(|operand| operand.is_def())
        .map(|operand| operand.flat_range().len())
        .sum()
}

/// An input's place among a class's reads: the flat explicit inputs, then the implicit ones.
fn input_index(opcode: Opcode, name: &str) -> Option<usize> {
    let explicit = opcode
        .operands()
        .find(|operand| !operand.is_def() && operand.name() == name);
    let implicit =
        || Some(opcode.flat_operand_count() + position(opcode, opcode.implicit_uses(), name)?);
    let flat = explicit
        .map(|operand| operand.flat_index())
        .or_else(implicit)?;
    flat.checked_sub(result_count(opcode))
}

fn position(
    opcode: Opcode,
    mut registers: impl Iterator<Item = exegete_model::Reg>,
    name: &str,
) -> Option<usize> {
    registers.position(|register| opcode.pack().register(register).name() == name)
}
