//! From an opcode's operands to the planner's slots.

use exegete_isa::x86::{Address, Attributes, Field};
use exegete_isa::{Flags, Inst, Opcode, OperandInfo, OperandKind, Reg, RegClass};

use super::names::MASK_PAIR;
use super::{RBP, RDI, RSI, RSP, X86, values};
use crate::plan::{Access, File, Form, Reach, Role, Slot, Value, View};

/// Bases with the shortest encoding, which need no REX prefix.
const PLAIN_BASES: u32 = 0xff & !(1 << RSP | 1 << RBP);

impl X86 {
    /// The form of `opcode`, then its variants.
    pub(super) fn forms(&self, opcode: Opcode<'static>) -> Option<Vec<Form>> {
        let mut form = self.described(opcode)?;
        self.correct(&mut form, opcode)?;
        Some(self.with_variants(form, opcode))
    }

    /// The form as LLVM describes it.
    pub(super) fn described(&self, opcode: Opcode<'static>) -> Option<Form> {
        let mut form = Form {
            template: Inst::new(opcode),
            slots: Vec::new(),
            access: None,
            memory: Vec::new(),
            tail: Vec::new(),
            is_slow: false,
            is_special: false,
            reach: Reach::EveryPath,
            varies: "",
            note: "",
        };
        for operand in opcode.operands() {
            self.add_operand(&mut form, opcode, operand)?;
        }
        opcode
            .implicit_uses()
            .for_each(|reg| self.add_implicit(&mut form, opcode, reg, false));
        opcode
            .implicit_defs()
            .for_each(|reg| self.add_implicit(&mut form, opcode, reg, true));
        if form.access.is_some() {
            let is_vector = form
                .slots
                .iter()
                .any(|slot| matches!(slot.file, File::Vector | File::Mmx))
                || opcode.mnemonic().contains("cvt")
                || opcode.mnemonic().starts_with('v');
            let pattern = if is_vector {
                values::lanes(opcode)
            } else {
                values::INTEGER
            };
            form.memory.push(values::data(&pattern.to_le_bytes()));
        }
        Some(form)
    }

    fn add_operand(
        &self,
        form: &mut Form,
        opcode: Opcode<'static>,
        operand: OperandInfo<'static>,
    ) -> Option<()> {
        let first = operand.flat_index();
        let access = |displacement, bytes, cells| Access {
            displacement,
            cells,
            bytes,
            loads: opcode.is(Flags::MAY_LOAD),
            stores: opcode.is(Flags::MAY_STORE),
        };
        match operand.kind() {
            OperandKind::Register(class) if class.name() == "SEGMENT_REG" => {
                form.template.push(self.isa.register_named("ES")?);
            }
            // Tiles, the x87 stack and system registers: the planner does not choose among them.
            OperandKind::Register(class) if self.names.class(class).is_none() => {
                let twin = operand.tied_to().filter(|&twin| twin < operand.index());
                form.template
                    .push(class.members().nth(twin.unwrap_or(operand.index()))?);
            }
            OperandKind::Register(class) => {
                form.template.push(Reg::NONE);
                self.add_register(form, opcode, operand, class)?;
            }
            OperandKind::Immediate { bytes } => {
                form.template.push(values::immediate(operand, bytes))
            }
            OperandKind::Memory {
                bytes,
                vector_index,
            } => {
                form.template.extend(Address::new(Reg::NONE, 0));
                form.slots.push(address_slot("address", first, PLAIN_BASES));
                let is_cell = vector_index.is_none() && bytes > 0;
                form.access = Some(access(
                    first + 3,
                    bytes,
                    if is_cell {
                        values::cells(bytes)
                    } else {
                        vec![0]
                    },
                ));
                if let Some(class) = vector_index {
                    form.template.set(first + 1, 8);
                    form.slots
                        .push(self.vector_index(opcode, class, first + 2)?);
                }
            }
            OperandKind::Address => {
                form.template.extend(Address::new(Reg::NONE, 0));
                for (name, operand) in [("base", first), ("index", first + 2)] {
                    let slot = address_slot(name, operand, 0xffff & !(1 << RBP | 1 << 13));
                    form.slots.push(Slot {
                        role: Role::Data,
                        is_pinned: false,
                        ..slot
                    });
                }
            }
            OperandKind::Absolute { bytes } => {
                form.template = form.template.with(0).with(Reg::NONE);
                let cells = values::cells(bytes)
                    .iter()
                    .map(|cell| cell + values::DATA as i64)
                    .collect();
                form.access = Some(access(first, bytes, cells));
            }
            OperandKind::SourceIndex { .. } => {
                form.template = form.template.with(self.gpr(RSI, 8)).with(Reg::NONE)
            }
            OperandKind::DestinationIndex { .. } => form.template.push(self.gpr(RDI, 8)),
            OperandKind::PcRelative { .. } => form.template.push(0),
            OperandKind::Other => return None,
        }
        Some(())
    }

    fn add_register(
        &self,
        form: &mut Form,
        opcode: Opcode<'static>,
        operand: OperandInfo<'static>,
        class: RegClass,
    ) -> Option<()> {
        let is_mask = operand.x86_field() == Field::Mask;
        let twin = operand
            .tied_to()
            .map(|other| opcode.operand(other).flat_index());
        let tied = twin.and_then(|twin| {
            form.slots
                .iter()
                .position(|slot| slot.operands.contains(&twin))
        });
        let index = tied.unwrap_or(form.slots.len());
        if tied.is_none() {
            let (view, choices) = self.names.class(class)?;
            form.slots.push(slot(opcode, view, choices));
        }
        let slot = &mut form.slots[index];
        slot.operands.push(operand.flat_index());
        *if operand.is_def() {
            &mut slot.output
        } else {
            &mut slot.input
        } = Some(operand.name());
        if is_mask && opcode.x86()?.has(Attributes::MASKED) {
            // k0 means no mask.
            (slot.role, slot.choices) = (Role::WriteMask, slot.choices & !1);
        }
        Some(())
    }

    pub(super) fn add_implicit(&self, form: &mut Form, opcode: Opcode, reg: Reg, is_def: bool) {
        let Some(view) = self.names.view(reg) else {
            return;
        };
        if (view.file, view.number) == (File::Integer, RSP) {
            return;
        }
        let index = form
            .slots
            .iter()
            .position(|slot| is_register(slot, view.file, view.number));
        let index = index.unwrap_or_else(|| {
            form.slots.push(slot(opcode, view, 1 << view.number));
            form.slots.len() - 1
        });
        let slot = &mut form.slots[index];
        slot.bytes = slot.bytes.max(view.bytes);
        let name = if is_def {
            &mut slot.output
        } else {
            &mut slot.input
        };
        name.get_or_insert(self.isa.register(reg).name());
    }

    fn vector_index(&self, opcode: Opcode, class: RegClass, operand: usize) -> Option<Slot> {
        let (view, choices) = self.names.class(class)?;
        let lane = if opcode.mnemonic().contains("erq") {
            8
        } else {
            4
        };
        let slot = address_slot("index", operand, choices);
        Some(Slot {
            file: File::Vector,
            bytes: view.bytes,
            value: Value::Indices(lane),
            ..slot
        })
    }
}

pub(super) fn is_register(slot: &Slot, file: File, number: u8) -> bool {
    slot.file == file && slot.choices == 1 << number
}

/// A slot that is not yet an input or an output.
fn slot(opcode: Opcode, view: View, choices: u32) -> Slot {
    Slot {
        input: None,
        output: None,
        file: view.file,
        bytes: view.bytes,
        choices,
        is_pair: view.file == File::Mask && view.bytes == MASK_PAIR,
        operands: Vec::new(),
        role: Role::Data,
        value: Value::Bits(match view.file {
            File::Integer | File::Flags => values::INTEGER,
            File::Vector | File::Mmx => values::lanes(opcode),
            File::Mask => u64::MAX,
        }),
        is_pinned: false,
        merges: view.file == File::Integer && view.bytes < 4,
        is_consumed: false,
    }
}

fn address_slot(name: &'static str, operand: usize, choices: u32) -> Slot {
    Slot {
        input: Some(name),
        output: None,
        file: File::Integer,
        bytes: 8,
        choices,
        is_pair: false,
        operands: vec![operand],
        role: Role::Address,
        value: Value::Bits(values::DATA),
        is_pinned: true,
        merges: false,
        is_consumed: false,
    }
}
