//! The addresses of AArch64: `[base, addend]`, and labels.

use exegete_model::bitfield::Role;
use exegete_model::schema::Kind;
use exegete_tablegen::Result;

use crate::pack::bitfield::addresses::{mark_addend, mark_base, operands_in_order};
use crate::pack::opcodes::Opcode;

/// The logarithm of the bytes in which a PC-relative operand of this type counts.
pub fn unit_bits(kind: &str) -> u8 {
    match kind {
        "adrlabel" => 0,
        "adrplabel" => 12,
        _ => 2,
    }
}

pub fn mark(opcode: &mut Opcode<'_>) -> Result<()> {
    let bytes = access_bytes(opcode.record.name());
    for label in opcode
        .operands
        .iter_mut()
        .filter(|operand| operand.kind == Kind::PcRelative)
    {
        label.coding = unit_bits(label.record.name());
        match label.record.name() {
            "adrplabel" => label.field = Role::Page as u8,
            "am_ldrlit" => (label.field, label.bytes) = (Role::Literal as u8, bytes.unwrap_or(0)),
            _ => {}
        }
    }
    let operands = operands_in_order(opcode)?;
    for (position, (before, operand)) in operands.iter().enumerate() {
        // A bracket straight after a register selects a slice of it.
        if before.ends_with(" [") || before.ends_with("\t[") {
            mark_base(opcode, *operand, bytes);
            if let Some((_, addend)) = operands
                .get(position + 1)
                .filter(|(before, _)| before == ", ")
            {
                mark_addend(opcode, *addend);
            }
        }
    }
    Ok(())
}

/// The bytes that a plain load or store of one register or a pair moves, as its name spells them.
fn access_bytes(opcode: &str) -> Option<u16> {
    let modes = ["ui", "i", "pre", "post", "roW", "roX", "l"];
    let rest = modes.iter().find_map(|mode| opcode.strip_suffix(mode))?;
    let rest = rest
        .strip_prefix("LD")
        .or_else(|| rest.strip_prefix("ST"))?;
    let families = [("R", 1), ("UR", 1), ("P", 2), ("NP", 2)];
    let (size, count) = families
        .iter()
        .find_map(|&(family, count)| Some((rest.strip_prefix(family)?, count)))?;
    let bytes = match size {
        "B" | "BB" | "SBW" | "SBX" => 1,
        "H" | "HH" | "SHW" | "SHX" => 2,
        "W" | "S" | "SW" => 4,
        "X" | "D" => 8,
        "Q" => 16,
        _ => return None,
    };
    Some(count * bytes)
}
