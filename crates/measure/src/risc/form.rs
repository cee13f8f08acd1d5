//! From an opcode's operands to the planner's slots.

use exegete_isa::{Flags, Opcode, Operand, OperandInfo, OperandKind, Reg, Role as Part};
use exegete_sandbox::Fill;
use exegete_sandbox::layout::SCRATCH;

use super::Risc;
use crate::plan::{Access, File, Form, Reach, Refusal, Role, Slot, Value, View, numbers};

/// What the base of a load holds. Those of stores lie beyond all loads, each a cache line on.
pub const LOADED: u64 = SCRATCH.start + 0x1000;
const STORED: u64 = LOADED + 0x800;
const LINE: u64 = 64;
const FILLED_BYTES: u32 = 1024;

/// An operand's first values include all that are worth choosing.
const VALUES_CONSIDERED: usize = 64;

impl Risc {
    /// The form of an opcode that the CPU has.
    pub(super) fn supported(&self, opcode: Opcode<'static>) -> Result<Form, Refusal> {
        Refusal::unless_encodable(opcode, self.isa)?;
        Refusal::unless_supported(opcode, &self.features)?;
        self.described(opcode).ok_or_else(Refusal::unknown_operand)
    }

    /// The form as LLVM describes it.
    pub(super) fn described(&self, opcode: Opcode<'static>) -> Option<Form> {
        let mut form = Form::new(opcode);
        let (loads, stores) = (opcode.is(Flags::MAY_LOAD), opcode.is(Flags::MAY_STORE));
        let mut is_in_address = false;
        for operand in opcode.operands() {
            for index in operand.flat_range() {
                self.add_operand(&mut form, opcode, operand, index)?;
            }
            let Some(slot) = form
                .slot_of(operand.flat_index())
                .filter(|_| !operand.is_def())
            else {
                continue;
            };
            if operand.role() == Part::Base {
                is_in_address = true;
                let has_own_memory =
                    slot.file == File::Integer && !slot.is_fixed() && (stores || slot.is_written());
                let address = if stores { STORED } else { LOADED };
                slot.pin(if operand.type_name() == "ZPR32" {
                    address << 32 | address
                } else {
                    address
                });
                (slot.input, slot.role, slot.stride) = (
                    Some("address"),
                    Role::Address,
                    if has_own_memory { LINE } else { 0 },
                );
            } else if is_in_address && !slot.is_fixed() {
                slot.pin(0);
                slot.role = Role::Address;
            }
        }
        for (reg, is_def) in opcode
            .implicit_uses()
            .map(|reg| (reg, false))
            .chain(opcode.implicit_defs().map(|reg| (reg, true)))
        {
            if let Some(view) = self.names.view(reg) {
                form.add_implicit(view, value_of(view), self.isa.register(reg).name(), is_def);
            }
        }
        if is_in_address {
            form.access = Some(Access {
                displacement: 0,
                cells: Vec::new(),
                bytes: 0,
                loads,
                stores,
            });
            form.memory.push(Fill {
                address: LOADED,
                length: FILLED_BYTES,
                pattern: numbers::SINGLE.to_le_bytes().to_vec(),
            });
        }
        form.is_special =
            opcode.is(Flags::SIDE_EFFECTS) || loads && stores || form.slots.is_empty();
        Some(form)
    }

    fn add_operand(
        &self,
        form: &mut Form,
        opcode: Opcode<'static>,
        operand: OperandInfo<'static>,
        index: usize,
    ) -> Option<()> {
        let values: Vec<Operand> = self
            .isa
            .operand_values(opcode, index)?
            .take(VALUES_CONSIDERED)
            .collect();
        let first = *values.first()?;
        let view_of = |value: &Operand| {
            if let Operand::Reg(reg) = value {
                self.names.view(*reg)
            } else {
                None
            }
        };
        let is_optional = values.contains(&Operand::Reg(Reg::NONE));
        let Some(view) = values.iter().find_map(view_of).filter(|_| !is_optional) else {
            // A label, an offset and a shift of another operand do least at zero.
            let is_label = matches!(operand.kind(), OperandKind::PcRelative { .. });
            let is_zero_best =
                is_label || operand.role() != Part::Other || index > operand.flat_index();
            let wanted = if is_optional {
                Operand::Reg(Reg::NONE)
            } else {
                Operand::Imm(if is_zero_best { 0 } else { 2 })
            };
            form.template.push(if values.contains(&wanted) {
                wanted
            } else {
                first
            });
            return Some(());
        };
        form.template.push(first);
        let choices = values
            .iter()
            .filter_map(view_of)
            .fold(0, |choices, view| choices | 1 << view.number);
        form.add_explicit(opcode, operand, index, || {
            Some(Slot::new(view, choices, value_of(view)))
        })?;
        Some(())
    }
}

fn value_of(view: View) -> Value {
    Value::Bits(match view.file {
        File::Integer | File::Flags => numbers::INTEGER,
        File::Mask => u64::MAX,
        File::Vector | File::Float | File::Mmx => numbers::SINGLE,
    })
}

/// Gives the floating-point and vector data of `form` lanes of so many bits.
pub fn set_lanes(form: &mut Form, bits: u32) {
    let holds_lanes =
        |slot: &&mut Slot| matches!(slot.file, File::Vector | File::Float) && !slot.is_pinned;
    form.slots
        .iter_mut()
        .filter(holds_lanes)
        .for_each(|slot| slot.value = Value::Bits(numbers::below_one(bits)));
}

/// A division by 3 of a number that fills the register, then of a small one.
pub fn divisions(form: Form) -> Vec<Form> {
    let variant = |dividend: u64, varies| {
        let mut variant = Form {
            varies,
            reach: Reach::EveryPath,
            is_special: true,
            ..form.clone()
        };
        let inputs = variant.slots.iter_mut().filter(|slot| slot.input.is_some());
        inputs
            .zip([dividend, 3])
            .for_each(|(slot, value)| slot.pin(value));
        variant
    };
    vec![variant(0x7fff_ffff_7fff_ffff, ""), variant(5, "the data")]
}
