//! Rows grouped by instruction and resolved class.

use exegete_cost::{Argument, Cost, Instance, Resolved, Scheduler, Unresolved};
use exegete_model::{Opcode, Pack};
use exegete_results::{Operand, PortUse, Row, Status};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use crate::Metric;
use crate::reading::Reading;

/// An opcode with these `operands`, or its general case if they are not all there.
pub fn instance<'a>(opcode: Opcode, operands: &'a [Operand]) -> Instance<'a> {
    let arguments = operands.iter().map(|operand| match operand {
        Operand::Immediate(value) => Argument::Immediate(*value),
        Operand::Register(name) => Argument::Register(name),
    });
    Instance {
        opcode: opcode.id().0.into(),
        operands: (operands.len() >= opcode.flat_operand_count()).then(|| arguments.collect()),
        is_locked: false,
    }
}

/// All that was measured of one opcode in one class.
pub(crate) struct Form<'a> {
    pub opcode: Opcode<'a>,
    /// The index in [`Forms::classes`].
    pub class: Result<usize, Unresolved>,
    pub row: &'a Row,
    /// Latency, throughput and µops.
    pub readings: [Option<Reading<'a>>; 3],
    /// From each row that has them.
    pub ports: Vec<&'a [PortUse]>,
    /// No row has settled ports.
    pub has_noisy_ports: bool,
}

pub(crate) struct Forms<'a> {
    pub all: Vec<Form<'a>>,
    pub classes: Vec<(Resolved<'a>, Cost)>,
}

impl<'a> Forms<'a> {
    /// Also returns the measured opcodes that `pack` lacks.
    pub fn collect(
        pack: &'a Pack<'a>,
        scheduler: &Scheduler<'a>,
        rows: &'a [Row],
    ) -> (Self, Vec<&'a str>) {
        let mut classes = IndexSet::<_, FxBuildHasher>::default();
        let mut unknown = IndexSet::<_, FxBuildHasher>::default();
        let mut groups = IndexMap::<_, (_, _, Vec<&Row>), FxBuildHasher>::default();
        for row in rows.iter().filter(|row| has_figures(row)) {
            let Some(opcode) = pack.opcode_named(&row.opcode) else {
                unknown.insert(row.opcode.as_str());
                continue;
            };
            let resolved = scheduler.resolve(&instance(opcode, &row.operands));
            let class = resolved.map(|resolved| classes.insert_full(resolved).0);
            let group = groups.entry((opcode.id(), class.clone().ok()));
            group.or_insert((opcode, class, Vec::new())).2.push(row);
        }
        let form =
            |(opcode, class, rows): (Opcode<'a>, Result<usize, Unresolved>, Vec<&'a Row>)| {
                let resolved = class.as_ref().ok().map(|&class| &classes[class]);
                let reading = |metric| {
                    let each = rows.iter().filter_map(|&row| {
                        let mut reading = match metric {
                            Metric::Latency => Reading::latency(row, opcode, resolved)?,
                            Metric::Rthroughput => Reading::new(metric, row.rthroughput.as_ref()?),
                            _ => Reading::new(metric, row.uops.as_ref()?),
                        };
                        reading.is_settled &= !is_noisy_throughout(row);
                        Some(reading)
                    });
                    Reading::merge(each.collect())
                };
                // Ports are inferred from throughputs, and are no better than those.
                let is_shaky = |row: &Row| {
                    is_noisy_throughout(row) || row.rthroughput.as_ref().is_some_and(|f| f.noisy)
                };
                let has_noisy_ports = rows.iter().all(|row| row.ports.is_none() || is_shaky(row));
                let ports = rows.iter().filter(|row| has_noisy_ports || !is_shaky(row));
                Form {
                    opcode,
                    row: rows[0],
                    readings: [Metric::Latency, Metric::Rthroughput, Metric::Uops].map(reading),
                    ports: ports.filter_map(|row| row.ports.as_deref()).collect(),
                    has_noisy_ports,
                    class,
                }
            };
        let all = groups.into_values().map(form).collect();
        let classes = classes.into_iter().map(|class| {
            let cost = class.cost();
            (class, cost)
        });
        (
            Self {
                all,
                classes: classes.collect(),
            },
            unknown.into_iter().collect(),
        )
    }

    pub fn class_of(&self, form: &Form) -> Option<&(Resolved<'a>, Cost)> {
        form.class.as_ref().ok().map(|&class| &self.classes[class])
    }
}

/// Whether a row holds anything to compare with a model.
pub fn has_figures(row: &Row) -> bool {
    let is_measured = matches!(row.status, Status::Ok | Status::Noisy) && !row.opcode.is_empty();
    is_measured
        && (!row.paths.is_empty()
            || row.rthroughput.is_some()
            || row.uops.is_some()
            || row.ports.is_some())
}

/// The row is noisy, and does not say which of its figures is.
fn is_noisy_throughout(row: &Row) -> bool {
    let paths = row.paths.iter().map(|path| &path.cycles);
    row.status == Status::Noisy
        && !paths
            .chain(&row.rthroughput)
            .chain(&row.uops)
            .any(|figure| figure.noisy)
}
