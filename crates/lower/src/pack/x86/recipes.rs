//! Where the decoder puts each field of an opcode.

use exegete_model::schema::Kind;
use exegete_model::x86::decoding::{Recipe, RegisterSlots, SPARE_SLOT};
use exegete_model::x86::{Attributes, Bank, Field};

use super::encoding::Encoding;
use super::operands::hook;
use crate::pack::opcodes::{Opcode, Operand};

/// The recipe that places nothing.
pub fn empty() -> Recipe {
    let nowhere = RegisterSlots {
        slots: [SPARE_SLOT; 2],
        bank: Bank::Gpr64 as u8,
        rex_step: 0,
    };
    Recipe {
        reg: nowhere,
        rm: nowhere,
        vvvv: nowhere,
        mask: nowhere,
        memory: SPARE_SLOT,
        immediate: SPARE_SLOT,
        condition: SPARE_SLOT,
        index_bank: Bank::Gpr64 as u8,
        unused_vvvv: 31,
        ..Recipe::default()
    }
}

pub fn recipe(opcode: &Opcode<'_>, encoding: &Encoding<'_>) -> Recipe {
    let mut recipe = empty();
    recipe.disp8_shift = encoding.disp8_shift;
    recipe.needs_sib = encoding.has(Attributes::SIB).into();
    recipe.is_address32 = (encoding.address_bits == 32).into();
    recipe.is_prefix = encoding.has(Attributes::PREFIX_ONLY).into();
    for operand in &opcode.operands {
        recipe.count = operand.first + operand.count;
        let registers: u16 = match operand.kind {
            Kind::Register | Kind::DestinationIndex => 0b1,
            Kind::Memory | Kind::Address => 0b10101,
            Kind::Absolute => 0b10,
            Kind::SourceIndex => 0b11,
            _ => 0,
        };
        recipe.registers |= registers.checked_shl(operand.first.into()).unwrap_or(0);
        match Field::from_byte(operand.field) {
            Field::Reg => place_register(&mut recipe.reg, operand),
            Field::Rm | Field::OpcodeReg => place_register(&mut recipe.rm, operand),
            Field::Mask => place_register(&mut recipe.mask, operand),
            Field::Vvvv => {
                place_register(&mut recipe.vvvv, operand);
                recipe.unused_vvvv = 0;
            }
            Field::Memory => {
                (recipe.memory, recipe.index_bank) = (operand.first, operand.coding);
                if operand.class.is_some() {
                    recipe.needs_sib = 1;
                    recipe.unused_vvvv &= 15;
                }
            }
            Field::Condition => recipe.condition = operand.first,
            Field::Immediate if recipe.immediate == SPARE_SLOT => {
                place_immediate(&mut recipe, operand, encoding)
            }
            Field::DefaultFlags => (recipe.has_rare_fields, recipe.unused_vvvv) = (1, 0),
            _ => recipe.has_rare_fields = 1,
        }
    }
    recipe
}

fn place_register(place: &mut RegisterSlots, operand: &Operand<'_>) {
    place.slots = [operand.first, place.slots[0]];
    place.bank = operand.coding;
    place.rex_step = (operand.coding == Bank::Gpr8 as u8).into();
}

/// LLVM reads an immediate as signed, except a byte that it prints as unsigned and one whose size
/// follows the operand size.
fn place_immediate(recipe: &mut Recipe, operand: &Operand<'_>, encoding: &Encoding<'_>) {
    let is_unsigned = match operand.record.name() {
        "i32imm" => true,
        "i16imm" => encoding.operand_bits == 16,
        _ => hook(operand) == "U8Imm",
    };
    let mask = u64::MAX >> (64 - 8 * operand.bytes.clamp(1, 8));
    recipe.immediate = operand.first;
    recipe.immediate_bytes = operand.bytes as u8;
    recipe.immediate_mask = mask.into();
    recipe.immediate_sign = if is_unsigned { 0 } else { mask ^ mask >> 1 }.into();
}
