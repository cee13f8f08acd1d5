//! Instructions that are timed only as part of a fixed sequence: branches, calls and returns.

use exegete_isa::Opcode;

use super::Risc;
use crate::plan::{Definition, Experiment, File, Goal, Plan, Snippet, Step, Value, View};

/// The register that sequences use, by its number in both architectures.
pub const SUBJECT: View = View {
    file: File::Integer,
    number: 10,
    bytes: 8,
    span: 1,
};

/// A predictor holds few branches for each line of code.
const BRANCHES: u32 = 32;

impl Risc {
    pub(super) fn plan_sequence(&self, opcode: Opcode<'static>) -> Option<Plan> {
        let (instance, code, note) = self
            .dialect
            .sequence(self, opcode)
            .filter(|_| self.isa.can_encode(opcode))?;
        let snippet = Snippet {
            why: "each copy goes on to the next".to_owned(),
            definitions: vec![Definition {
                register: SUBJECT,
                value: Value::Bits(super::form::LOADED),
                is_live: true,
            }],
            unit: code
                .into_iter()
                .chain(self.dialect.nop(self))
                .map(Step::from)
                .collect(),
            copies: 1,
            units: BRANCHES,
            ..Snippet::default()
        };
        let experiment = Experiment {
            is_upper_bound: !note.is_empty(),
            ..Experiment::new(Goal::Throughput, snippet)
        };
        Some(Plan {
            instance,
            experiments: vec![experiment],
            note,
        })
    }
}
