//! Concrete code, ready to be repeated.

use exegete_isa::{Inst, Isa, Syntax};
use exegete_sandbox::Fill;

use super::{Value, View};

/// Instructions in an iteration. The loop then costs under 1%, and any µop cache holds it.
pub(crate) const WIDE_BODY: usize = 192;
/// A chain hides the loop, so it needs fewer.
pub(crate) const CHAIN_BODY: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Inst(Inst),
    /// Bytes that a taken branch jumps over.
    Padding(u8),
}

impl From<Inst> for Step {
    fn from(inst: Inst) -> Self {
        Step::Inst(inst)
    }
}

/// A register that the set-up gives a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Definition {
    pub register: View,
    pub value: Value,
    /// The code reads that value, so the register is live on entry.
    pub is_live: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Snippet {
    /// Why the code was built so.
    pub why: String,
    pub definitions: Vec<Definition>,
    pub memory: Vec<Fill>,
    /// Set-up that definitions cannot express, such as filling the x87 stack.
    pub prologue: Vec<Inst>,
    /// The code that repeats.
    pub unit: Vec<Step>,
    /// The copies of the measured instruction in the unit.
    pub copies: u32,
    /// The units in one iteration of the loop.
    pub units: u32,
    /// Runs once an iteration, after the units.
    pub tail: Vec<Inst>,
    /// The code needs the flags that the last iteration left.
    pub keeps_flags: bool,
    /// Each copy waits for the one before.
    pub is_chain: bool,
}

impl Snippet {
    /// Repeats the unit until an iteration has about this many instructions.
    pub(crate) fn sized(self, instructions: usize) -> Self {
        Self {
            units: instructions.div_ceil(self.unit.len().max(1)) as u32,
            ..self
        }
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Inst> {
        self.unit.iter().filter_map(|step| match step {
            Step::Inst(inst) => Some(inst),
            Step::Padding(_) => None,
        })
    }

    /// Its reason and its first two copies, for a results file.
    pub(crate) fn summary(&self, isa: &Isa, syntax: Syntax) -> exegete_results::Snippet {
        let shown =
            self.instructions().count() * self.copies.min(2) as usize / self.copies.max(1) as usize;
        let lines: Vec<String> = self
            .instructions()
            .take(shown)
            .map(|inst| isa.text(inst, syntax))
            .collect();
        exegete_results::Snippet {
            why: self.why.clone(),
            code: lines.join("\n"),
        }
    }
}
