//! An instruction as the planner sees it: a template, and the registers that it reads and writes.

use exegete_isa::{Inst, OpcodeId};
use exegete_sandbox::Fill;

/// A set of registers that can carry a dependency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum File {
    Integer,
    Vector,
    Mask,
    Mmx,
    Flags,
}

impl File {
    pub(crate) const COUNT: usize = 5;
}

/// Some width of one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct View {
    pub file: File,
    pub number: u8,
    pub bytes: u8,
}

impl View {
    pub fn new(file: File, number: u8, bytes: u8) -> Self {
        Self {
            file,
            number,
            bytes,
        }
    }

    pub(crate) fn with_bytes(self, bytes: u8) -> Self {
        Self { bytes, ..self }
    }
}

/// What a register holds on entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// These 64 bits, repeated to fill the register.
    Bits(u64),
    /// 0, 1, 2 and so on, in lanes of this many bytes.
    Indices(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Data,
    Address,
    WriteMask,
}

/// One register of an instruction: an explicit operand with any tied to it, or an implicit one.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    /// Its name as an input, if it is one.
    pub input: Option<&'static str>,
    /// Its name as an output, if it is one.
    pub output: Option<&'static str>,
    pub file: File,
    pub bytes: u8,
    /// Bit `n` is set if it can be register `n`.
    pub choices: u32,
    /// It is register `n` and the next.
    pub is_pair: bool,
    /// The flat operands that name it.
    pub operands: Vec<usize>,
    pub role: Role,
    pub value: Value,
    /// The instruction leaves its normal path if the value drifts.
    pub is_pinned: bool,
    /// It is no input, yet the core may wait for its old value, as for a write of one byte.
    pub merges: bool,
    /// It is no output, yet the instruction destroys it, as a gather does its mask.
    pub is_consumed: bool,
}

impl Slot {
    pub fn is_fixed(&self) -> bool {
        self.choices.count_ones() == 1
    }

    pub fn is_written(&self) -> bool {
        self.output.is_some() || self.is_consumed
    }

    /// Whether one copy of the instruction can wait for the last through this register.
    pub fn carries(&self) -> bool {
        self.is_written() && (self.input.is_some() || self.merges)
    }

    pub fn pin(&mut self, value: u64) {
        (self.value, self.is_pinned) = (Value::Bits(value), true);
    }
}

/// The memory operand.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    /// The flat operand that holds the displacement, and its value for each cell that copies of
    /// the instruction take in turn.
    pub displacement: usize,
    pub cells: Vec<i64>,
    pub bytes: u16,
    pub loads: bool,
    pub stores: bool,
}

/// Which latencies a variant of a form is measured for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    EveryPath,
    DataPaths,
}

/// A code template for one opcode, with one choice of immediates and values.
#[derive(Clone, Debug)]
pub(crate) struct Form {
    /// The instruction, with its registers still to be set.
    pub template: Inst,
    pub slots: Vec<Slot>,
    pub access: Option<Access>,
    pub memory: Vec<Fill>,
    /// Runs once an iteration, to undo what the copies accumulate.
    pub tail: Vec<Inst>,
    /// It takes hundreds of cycles, so few copies are enough.
    pub is_slow: bool,
    /// It orders memory, changes state that registers do not show, or needs particular values.
    pub is_special: bool,
    pub reach: Reach,
    /// What this variant changes, such as `the immediate`.
    pub varies: &'static str,
    pub note: &'static str,
}

impl Form {
    pub fn opcode(&self) -> OpcodeId {
        self.template.opcode()
    }

    /// The indices of its slots, in the order in which to give them registers.
    pub fn most_constrained_first(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.slots.len()).collect();
        order.sort_by_key(|&index| {
            (
                self.slots[index].choices.count_ones(),
                self.slots[index].is_written(),
            )
        });
        order
    }
}
