//! What a benchmark says of its first instruction.

use super::{Benchmark, Measurement, Mode, STRAY_UOPS, UOPS, remark};
use crate::{Figure, Path, PortUse, Ports, Row, Source, Status};

impl Benchmark {
    /// A row with its one kind of figure, and without `asm` and `hex`.
    pub fn row(&self) -> Row {
        let mut row = Row::default();
        if let Some(first) = self.instructions.first().filter(|_| !self.is_own_code()) {
            (row.opcode, row.operands) = (first.opcode.clone(), first.operands.clone());
        }
        if !self.error.is_empty() {
            (row.status, row.note) = (Status::Fault, self.error.clone());
            return row;
        }
        if self.remarks(remark::NOISY) {
            row.status = Status::Noisy;
        }
        let figure = |measurement| self.figure(measurement);
        let least =
            (self.measurements.iter().map(figure)).min_by(|a, b| a.value.total_cmp(&b.value));
        match self.mode {
            Mode::Uops => {
                let total = self.measurements.iter().find(|found| found.key == UOPS);
                (row.uops, row.ports) = (total.map(figure), self.ports());
            }
            Mode::Latency if !self.is_own_code() => row.paths.extend(least.map(|cycles| Path {
                cycles,
                ..Path::default()
            })),
            Mode::Unknown => {}
            _ => row.rthroughput = least,
        }
        row.note = self.config.clone();
        row
    }

    pub fn remark(&mut self, text: &str) {
        if !self.info.is_empty() {
            self.info += remark::SEPARATOR;
        }
        self.info += text;
    }

    /// Whether it measures a snippet file, and not an opcode. LLVM always has an `info` for an
    /// opcode, but tests and scripts leave it out, so several opcodes are needed as well.
    pub fn is_own_code(&self) -> bool {
        self.remarks(remark::OWN_CODE) || self.info.is_empty() && self.has_helpers()
    }

    /// Whether its `info` has one of exegete's [`remark`]s.
    pub fn remarks(&self, remark: &str) -> bool {
        self.info
            .split(remark::SEPARATOR)
            .any(|part| part == remark)
    }

    fn copies(&self) -> usize {
        let is_copy = |other: &&super::Instruction| other.opcode == self.instructions[0].opcode;
        self.instructions.iter().filter(is_copy).count()
    }

    fn has_helpers(&self) -> bool {
        self.copies() < self.instructions.len()
    }

    fn figure(&self, measurement: &Measurement) -> Figure {
        let length = self.instructions.len() as f64;
        // LLVM's value is a mean over all the snippet's instructions, helpers too.
        let (factor, upper_bound) = if self.is_own_code() {
            (length, false)
        } else if self.remarks(remark::PER_COPY) || !self.has_helpers() {
            (1.0, self.remarks(remark::UPPER_BOUND))
        } else {
            (length / self.copies() as f64, true)
        };
        Figure {
            value: (measurement.value * factor * 1000.0).round() / 1000.0,
            upper_bound,
            noisy: self.remarks(remark::NOISY),
            source: if self.remarks(remark::INFERRED) {
                Source::Inferred
            } else {
                Source::Counted
            },
            ..Figure::default()
        }
    }

    fn ports(&self) -> Option<Vec<PortUse>> {
        let mut remarks = self.info.split(remark::SEPARATOR);
        if let Some(uses) = remarks.find_map(|part| part.strip_prefix(remark::PORTS)) {
            return uses.split('+').map(inferred_use).collect();
        }
        let counters = || self.measurements.iter().filter(|found| found.key != UOPS);
        let counted = counters().map(|found| PortUse {
            ports: Ports::default(),
            cycles: self.figure(found).value,
            counter: found.key.clone(),
        });
        counters().next()?;
        Some(counted.filter(|used| used.cycles >= STRAY_UOPS).collect())
    }
}

/// The inverse of [`PortUse`]'s `Display`, for ports that have no counter.
fn inferred_use(text: &str) -> Option<PortUse> {
    let (cycles, names) = text.split_once("*p")?;
    let is_named = |port: &Ports| names.contains(&port.to_string()[1..]);
    let ports = (0..64).map(|number| Ports(1 << number)).filter(is_named);
    Some(PortUse {
        ports: Ports(ports.map(|port| port.0).sum()),
        cycles: cycles
            .parse()
            .ok()
            .filter(|cycles: &f64| cycles.is_finite())?,
        counter: String::new(),
    })
}
