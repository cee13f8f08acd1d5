//! Instructions of one opcode, with operands drawn from those that it can have.

use exegete_isa::{Inst, Isa, Opcode, Operand};

/// Up to `count` instructions with their bytes. The ends of each range are drawn often, since
/// aliases depend on them.
pub fn of(isa: &Isa, opcode: Opcode<'_>, count: usize) -> Vec<(Inst, Vec<u8>)> {
    let mut dice = fastrand::Rng::with_seed(opcode.id().0.into());
    let choices = (0..opcode.flat_operand_count()).map(|index| {
        let values = isa.operand_values(opcode, index)?;
        Some(
            values
                .clone()
                .take(256)
                .chain(values.rev().take(256))
                .collect::<Vec<Operand>>(),
        )
    });
    let Some(choices) = choices.collect::<Option<Vec<_>>>() else {
        return Vec::new();
    };
    let mut draw = || {
        let mut inst = Inst::new(opcode);
        for values in &choices {
            let ends = [0, values.len() / 2];
            inst.push(
                values[if dice.u8(..3) == 0 {
                    ends[dice.usize(..2)]
                } else {
                    dice.usize(..values.len())
                }],
            );
        }
        for operand in opcode.operands().filter(|operand| !operand.is_def()) {
            if let Some(other) = operand.tied_to() {
                inst.set(
                    operand.flat_index(),
                    inst.operand(opcode.operand(other).flat_index())?,
                );
            }
        }
        let mut bytes = Vec::new();
        isa.encode(&inst, &mut bytes).ok().map(|()| (inst, bytes))
    };
    let attempts = if choices.is_empty() { 1 } else { 16 * count };
    (0..attempts).filter_map(|_| draw()).take(count).collect()
}
