//! RISC-V's vector instructions, whose cost depends on the element width and the register grouping.
//!
//! LLVM has a pseudo-instruction for each grouping, such as `PseudoVADD_VV_M2`, and its scheduling
//! models describe those. Each is measured as the real instruction under that `vtype`.

use exegete_isa::{Inst, Opcode, OperandInfo};

use super::pseudo::{Name, representative};
use super::{STAGE, VECTOR, ZERO};
use crate::plan::{File, Form, Reach, Refusal, Role, Slot, Value, View};
use crate::risc::form::set_lanes;
use crate::risc::{Risc, op};

const TAIL_AGNOSTIC: i64 = 1 << 6;
const MASK_AGNOSTIC: i64 = 1 << 7;
/// Wide enough for eight fields of 64 bits.
const STRIDE: u64 = 64;

/// Sets the widest elements, in one register.
pub fn widest(risc: &Risc) -> Option<Inst> {
    configure(
        risc,
        if risc.has("zve64x") { 64 } else { 32 },
        0,
        TAIL_AGNOSTIC,
    )
}

/// Sets the greatest vector length for this shape.
fn configure(risc: &Risc, element_bits: u32, grouping: i32, policy: i64) -> Option<Inst> {
    op!(
        risc,
        "VSETVLI",
        STAGE,
        ZERO,
        policy | i64::from(element_bits.ilog2() - 3) << 3 | i64::from(grouping & 7)
    )
}

/// `None` if `opcode` does not depend on `vtype`.
pub fn forms(risc: &Risc, opcode: Opcode<'static>) -> Option<Result<Vec<Form>, Refusal>> {
    let isa = risc.isa;
    let pseudo = if isa.can_encode(opcode) {
        representative(opcode)?
    } else {
        opcode
    };
    let name = Name::parse(pseudo.name())?;
    let base = isa
        .opcode_named(&name.base)
        .filter(|base| base.mnemonic() != "vsetvli" && base.mnemonic() != "vsetivli")?;
    Some(
        Refusal::unless_supported(opcode, &risc.features)
            .and_then(|()| variants(risc, base, pseudo, &name)),
    )
}

fn variants(
    risc: &Risc,
    base: Opcode<'static>,
    pseudo: Opcode<'static>,
    name: &Name,
) -> Result<Vec<Form>, Refusal> {
    let mut form = risc.supported(base)?;
    group(risc, &mut form, base, pseudo, name).ok_or_else(Refusal::unknown_operand)?;
    let (grouping, widths) = name.shapes();
    if base.name() == "VRGATHEREI16_VV" {
        // LLVM has a pseudo-instruction for every size of index, though only one size is legal.
        let size = 1 << (grouping + 4 - widths[0].ilog2() as i32).max(0);
        if size > 8 {
            return Err(Refusal::skipped(
                "not valid: its index would take 16 registers",
            ));
        }
        set_group(&mut form.slots[2], 1, size);
    }
    let lacks = |bits: u32| {
        name.half_precision(bits)
            .or((bits == 64).then_some("zve64x"))
            .filter(|feature| !risc.has(feature))
    };
    // A helper that writes one element must leave the other indices as they are.
    let is_indexed = form
        .slots
        .iter()
        .any(|slot| slot.role == Role::Address && slot.file == File::Vector);
    let policy = MASK_AGNOSTIC | if is_indexed { 0 } else { TAIL_AGNOSTIC };
    let mut forms = Vec::new();
    for &bits in widths.iter().filter(|&&bits| lacks(bits).is_none()) {
        let mut variant = form.clone();
        if !forms.is_empty() {
            (variant.varies, variant.reach) = ("the element width", Reach::DataPaths);
        }
        set_lanes(&mut variant, bits);
        variant
            .prologue
            .push(configure(risc, bits, grouping, policy).ok_or_else(Refusal::unknown_operand)?);
        forms.push(variant);
    }
    match widths.first().and_then(|&bits| lacks(bits)) {
        _ if !forms.is_empty() => Ok(forms),
        Some(feature) => Err(Refusal::unsupported(feature)),
        // Only carry-less multiplies have groupings that are too small for their usual elements.
        None => Err(Refusal::unsupported("zvbc32e")),
    }
}

/// Gives the vectors of `form` the sizes that `pseudo` has, and its mask.
fn group(
    risc: &Risc,
    form: &mut Form,
    base: Opcode<'static>,
    pseudo: Opcode<'static>,
    name: &Name,
) -> Option<()> {
    form.is_special = true;
    if name.is_tied {
        let source = form.slots.remove(1);
        form.slots[0].operands.extend(source.operands);
        form.slots[0].input = source.input;
    }
    let is_vector = |operand: &OperandInfo| {
        operand.type_name().starts_with("VR") && (operand.is_def() || operand.tied_to().is_none())
    };
    let slots = form
        .slots
        .iter_mut()
        .filter(|slot| slot.file == File::Vector && !slot.is_fixed());
    for (slot, operand) in slots.zip(pseudo.operands().filter(is_vector)) {
        let digit_after = |letter| {
            operand
                .type_name()
                .strip_prefix("VR")?
                .split_once(letter)?
                .1
                .chars()
                .next()?
                .to_digit(10)
        };
        let (fields, size) = (digit_after('N').unwrap_or(1), digit_after('M').unwrap_or(1));
        set_group(slot, fields, size);
    }
    let is_stride = |slot: &&mut Slot| {
        slot.role == Role::Address && slot.file == File::Integer && slot.input != Some("address")
    };
    form.slots
        .iter_mut()
        .filter(is_stride)
        .for_each(|slot| slot.pin(STRIDE));
    if name.is_masked {
        let operand = base
            .operands()
            .find(|operand| operand.type_name() == "VMaskOp")?;
        let mask = Slot::new(View::new(File::Vector, 0, VECTOR), 1, Value::Bits(u64::MAX));
        form.template
            .set(operand.flat_index(), risc.names.register(mask.view(0)));
        form.slots.push(Slot {
            input: Some("vm"),
            role: Role::WriteMask,
            is_pinned: true,
            ..mask
        });
    }
    Some(())
}

/// Makes `slot` so many groups of `size` registers, aligned to that size.
fn set_group(slot: &mut Slot, fields: u32, size: u32) {
    slot.span = (fields * size) as u8;
    slot.choices = (0..32)
        .step_by(size as usize)
        .fold(0, |choices, number| choices | 1 << number);
}
