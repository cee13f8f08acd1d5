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
    pub extent: Extent,
}

/// How much of a write's latency a path runs through. One that runs through less is a lower bound.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Extent {
    Whole,
    /// It starts at a register that is not needed until the load is done, and that the model gives
    /// no advance. Holds each such input of the instruction, with the cycles from it to the write.
    AfterLoad(Vec<(usize, f64)>),
    /// It ends at the flags, and the write goes on to a store.
    BeforeStore,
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
            extent: Extent::Whole,
        }
    }

    /// The path that says most about the latency of the class's writes.
    ///
    /// A model has one latency for a result and an advance for each input, so the write's
    /// latency is the greatest sum of a path and its advance.
    pub fn latency(row: &'a Row, opcode: Opcode, class: Option<&Resolved>) -> Option<Self> {
        let Some(class) = class else {
            return row.latency_path().map(Self::of_path);
        };
        let ranked = |path| Self::in_class(path, opcode, class).map(|found| (found.rank(), found));
        let mut readings: Vec<_> = row.paths.iter().filter_map(ranked).collect();
        // An advance is no remedy where nothing is loaded, or the latency is too long even for the load.
        let allows_latency = |load: &'a Path| {
            let most = load.cycles.value + Self::of_path(load).tolerance();
            f64::from(class.latency()) <= most
        };
        readings.retain(|(_, reading)| {
            !matches!(reading.extent, Extent::AfterLoad(_))
                || row.longest(PathKind::Address).is_some_and(allows_latency)
        });
        let best = readings.iter().map(|&(rank, _)| rank).min()?;
        readings.retain(|&(rank, _)| rank == best);
        readings.sort_by(|(_, a), (_, b)| b.of_write().total_cmp(&a.of_write()));
        let mut readings = readings.into_iter().map(|(_, reading)| reading);
        let mut longest = readings.next()?;
        for other in readings {
            if let (Extent::AfterLoad(inputs), Extent::AfterLoad(more)) =
                (&mut longest.extent, other.extent)
                && other.is_settled
                && other.writes.first() == longest.writes.first()
            {
                inputs.extend(more);
            }
            longest.writes.extend(other.writes);
        }
        Some(longest)
    }

    fn of_path(path: &'a Path) -> Self {
        Self {
            path: Some(path),
            ..Self::new(Metric::Latency, &path.cycles)
        }
    }

    /// `path` in the terms of `class`, unless it says nothing of the class's latency.
    fn in_class(path: &'a Path, opcode: Opcode, class: &Resolved) -> Option<Self> {
        if path.from.is_empty() {
            return Some(Self {
                advance: -class.forwarding_delay(),
                ..Self::of_path(path)
            });
        }
        let input = input_index(opcode, &path.from);
        let advance = input.map_or(0, |input| class.advance(input, None));
        let explicit = opcode
            .operands()
            .find(|operand| operand.is_def() && operand.name() == path.to)
            .map(|operand| operand.flat_index());
        let implicit =
            || Some(result_count(opcode) + position(opcode, opcode.implicit_defs(), &path.to)?);
        let skips_load =
            opcode.is(Flags::MAY_LOAD) && path.kind != PathKind::Address && advance <= 0;
        let skips_store = opcode.is(Flags::MAY_STORE) && explicit.is_none();
        let extent = match (path.kind, skips_load, skips_store) {
            (PathKind::Memory, ..) => return None,
            (_, false, false) => Extent::Whole,
            _ if path.cycles.upper_bound => return None,
            (PathKind::Register, true, false) if advance == 0 => {
                Extent::AfterLoad(vec![(input?, path.cycles.value)])
            }
            (PathKind::Address, false, true) => Extent::BeforeStore,
            _ => return None,
        };
        Some(Self {
            advance,
            writes: vec![explicit.or_else(implicit).unwrap_or(usize::MAX)],
            extent,
            ..Self::of_path(path)
        })
    }

    /// The lower it is, the more the reading says.
    fn rank(&self) -> (bool, bool, u8) {
        let named = self.path.filter(|path| !path.from.is_empty());
        let kind = match named.map(|path| path.kind) {
            Some(PathKind::Flags) => 1,
            Some(PathKind::Mask) => 2,
            _ => 0,
        };
        let is_bound = self.figure.upper_bound;
        (is_bound, self.extent != Extent::Whole, kind)
    }

    /// The median of repeated readings, which is settled only if they agree with each other.
    pub fn merge(mut readings: Vec<Self>) -> Option<Self> {
        if readings.iter().any(|reading| reading.is_settled) {
            readings.retain(|reading| reading.is_settled);
        }
        let bounds = |reading: &Self| (reading.figure.upper_bound, reading.extent != Extent::Whole);
        let best = readings.iter().map(bounds).min()?;
        readings.retain(|reading| bounds(reading) == best);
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

    /// It is the write's own figure, and no bound on it.
    pub fn is_exact(&self) -> bool {
        self.is_settled && !self.figure.upper_bound && self.extent == Extent::Whole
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
        let over = if self.extent == Extent::BeforeStore {
            0.0
        } else {
            predicted - self.value
        };
        over.max(under).max(0.0) / self.tolerance()
    }

    /// Whether `predicted` lies on the open side of a bound, where it is neither right nor wrong.
    pub fn leaves_open(&self, predicted: f64) -> bool {
        let beyond = (predicted - self.value) / self.tolerance();
        self.figure.upper_bound && beyond < -1.0
            || self.extent == Extent::BeforeStore && beyond > 1.0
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
