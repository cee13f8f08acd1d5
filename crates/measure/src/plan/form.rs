//! An instruction as the planner sees it: a template, and the registers that it reads and writes.

use exegete_isa::{Inst, Opcode, OpcodeId, OperandInfo};
use exegete_sandbox::Fill;

/// A set of registers that can carry a dependency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum File {
    Integer,
    Vector,
    Mask,
    Mmx,
    /// Scalar floating point, where that has registers of its own.
    Float,
    Flags,
}

impl File {
    pub(crate) const COUNT: usize = 6;

    /// A set of registers for each file, from those that are not empty.
    pub(crate) fn set(members: &[(File, u32)]) -> [u32; File::COUNT] {
        let mut set = [0; File::COUNT];
        members
            .iter()
            .for_each(|&(file, numbers)| set[file as usize] = numbers);
        set
    }
}

/// Some width of one register, or of several consecutive ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct View {
    pub file: File,
    pub number: u8,
    pub bytes: u8,
    pub span: u8,
}

impl View {
    pub fn new(file: File, number: u8, bytes: u8) -> Self {
        Self {
            file,
            number,
            bytes,
            span: 1,
        }
    }

    /// Its first register, at another width.
    pub(crate) fn with_bytes(self, bytes: u8) -> Self {
        Self {
            bytes,
            span: 1,
            ..self
        }
    }
}

/// `X12` as `("X", 12, "")`.
pub(crate) fn split_name(name: &str) -> Option<(&str, u8, &str)> {
    let (prefix, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let (digits, suffix) = rest.split_at(
        rest.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(rest.len()),
    );
    Some((
        prefix,
        digits.parse().ok().filter(|&number| number < 32)?,
        suffix,
    ))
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
    /// The consecutive registers that it takes.
    pub span: u8,
    /// Unless this is zero, it is an address that the instruction leaves as it is, and copies take
    /// turns among registers whose values lie this far apart.
    pub stride: u64,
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
    /// A slot like `view` that is not yet an input or an output.
    pub fn new(view: View, choices: u32, value: Value) -> Self {
        Self {
            input: None,
            output: None,
            file: view.file,
            bytes: view.bytes,
            choices,
            span: view.span,
            stride: 0,
            operands: Vec::new(),
            role: Role::Data,
            value,
            is_pinned: false,
            merges: false,
            is_consumed: false,
        }
    }

    pub fn view(&self, number: u8) -> View {
        View {
            file: self.file,
            number,
            bytes: self.bytes,
            span: self.span,
        }
    }

    /// Whether copies do better with several registers for it.
    pub fn takes_turns(&self) -> bool {
        !self.is_fixed() && (self.stride != 0 || self.is_written() && !self.is_pinned)
    }

    /// Whether the instruction destroys a value that it needs.
    pub fn needs_refresh(&self) -> bool {
        self.is_pinned && self.is_written() && self.stride == 0
    }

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
    /// the instruction take in turn. There is none where each copy has a base of its own.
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
    /// Sets the state that it needs, after its registers.
    pub prologue: Vec<Inst>,
    /// Runs once an iteration, to undo what the copies accumulate.
    pub tail: Vec<Inst>,
    /// Runs after each copy of a stream, to move an address that has no displacement.
    pub advance: Option<Inst>,
    /// A stream has at least this many copies, which share the cost of the tail.
    pub fewest_copies: usize,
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
    /// A form that has no operands yet.
    pub fn new(opcode: Opcode) -> Self {
        Self {
            template: Inst::new(opcode),
            slots: Vec::new(),
            access: None,
            memory: Vec::new(),
            prologue: Vec::new(),
            tail: Vec::new(),
            advance: None,
            fewest_copies: 2,
            is_slow: false,
            is_special: false,
            reach: Reach::EveryPath,
            varies: "",
            note: "",
        }
    }

    /// The slot that the flat operand `index` names.
    pub fn slot_of(&mut self, index: usize) -> Option<&mut Slot> {
        self.slots
            .iter_mut()
            .find(|slot| slot.operands.contains(&index))
    }

    /// Adds the flat operand `index` of `operand` to the slot of its twin, or else to a new one.
    pub fn add_explicit(
        &mut self,
        opcode: Opcode,
        operand: OperandInfo<'static>,
        index: usize,
        new: impl FnOnce() -> Option<Slot>,
    ) -> Option<&mut Slot> {
        let twin = operand
            .tied_to()
            .map(|other| opcode.operand(other).flat_index());
        let tied = twin.and_then(|twin| {
            self.slots
                .iter()
                .position(|slot| slot.operands.contains(&twin))
        });
        let position = tied.unwrap_or(self.slots.len());
        if tied.is_none() {
            self.slots.push(new()?);
        }
        let slot = &mut self.slots[position];
        slot.operands.push(index);
        *if operand.is_def() {
            &mut slot.output
        } else {
            &mut slot.input
        } = Some(operand.name());
        Some(slot)
    }

    /// Adds a register that it uses or defines without naming it.
    pub fn add_implicit(
        &mut self,
        view: View,
        value: Value,
        name: &'static str,
        is_def: bool,
    ) -> &mut Slot {
        let known = self
            .slots
            .iter()
            .position(|slot| (slot.file, slot.choices) == (view.file, 1 << view.number));
        let position = known.unwrap_or(self.slots.len());
        self.slots.extend(
            known
                .is_none()
                .then(|| Slot::new(view, 1 << view.number, value)),
        );
        let slot = &mut self.slots[position];
        slot.bytes = slot.bytes.max(view.bytes);
        if is_def {
            &mut slot.output
        } else {
            &mut slot.input
        }
        .get_or_insert(name);
        slot
    }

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
