//! From an opcode's operands to the planner's slots.

use exegete_isa::x86::{Address, Attributes, Field};
use exegete_isa::{Flags, Opcode, OperandInfo, OperandKind, Reg, RegClass};

use super::names::MASK_PAIR;
use super::{RBP, RDI, RSI, RSP, X86, values};
use crate::plan::{Access, File, Form, Role, Slot, Value, View, numbers};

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
        let mut form = Form::new(opcode);
        for operand in opcode.operands() {
            self.add_operand(&mut form, opcode, operand)?;
        }
        opcode
            .implicit_uses()
            .for_each(|reg| self.add_implicit(&mut form, opcode, reg, false));
        opcode
            .implicit_defs()
            .for_each(|reg| self.add_implicit(&mut form, opcode, reg, true));
        if opcode.x86()?.address_bits() == Some(32) {
            form.slots
                .iter_mut()
                .filter(|slot| slot.input == Some("address"))
                .for_each(|base| base.bytes = 4);
        }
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
                numbers::INTEGER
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
                        values::cells_of(opcode, bytes)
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
                let cells = values::cells_of(opcode, bytes)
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
        let new = || {
            self.names
                .class(class)
                .map(|(view, choices)| slot(opcode, view, choices))
        };
        let slot = form.add_explicit(opcode, operand, operand.flat_index(), new)?;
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
        let like = slot(opcode, view, 0);
        let slot = form.add_implicit(view, like.value, self.isa.register(reg).name(), is_def);
        slot.merges = like.merges && slot.bytes < 4;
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
    let value = Value::Bits(match view.file {
        File::Integer | File::Flags => numbers::INTEGER,
        File::Vector | File::Mmx | File::Float => values::lanes(opcode),
        File::Mask => u64::MAX,
    });
    Slot {
        span: if view.file == File::Mask && view.bytes == MASK_PAIR {
            2
        } else {
            1
        },
        merges: view.file == File::Integer && view.bytes < 4,
        ..Slot::new(view, choices, value)
    }
}

fn address_slot(name: &'static str, operand: usize, choices: u32) -> Slot {
    let slot = Slot::new(
        View::new(File::Integer, 0, 8),
        choices,
        Value::Bits(values::DATA),
    );
    Slot {
        input: Some(name),
        operands: vec![operand],
        role: Role::Address,
        is_pinned: true,
        ..slot
    }
}
