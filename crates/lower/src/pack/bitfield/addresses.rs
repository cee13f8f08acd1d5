//! Finds the operands that make up an address, from the brackets of the assembly string.

use exegete_model::Flags;
use exegete_model::bitfield::Role;
use exegete_model::schema::Kind;
use exegete_tablegen::Result;

use crate::pack::asm::{self, Token};
use crate::pack::opcodes::Opcode;

/// Each operand of the assembly string of an opcode that may access memory, with the text before it.
pub fn operands_in_order(opcode: &Opcode<'_>) -> Result<Vec<(String, usize)>> {
    let (mut found, mut before) = (Vec::new(), String::new());
    if opcode.flags.intersects(Flags::MAY_LOAD | Flags::MAY_STORE)
        && !opcode.flags.contains(Flags::PSEUDO)
    {
        for token in asm::tokens(opcode.record.string("AsmString")?, 0) {
            match token {
                Token::Text(text) => before = text,
                Token::Operand(name) => {
                    found.push((std::mem::take(&mut before), opcode.operand_named(&name)?.0))
                }
            }
        }
    }
    Ok(found)
}

/// Marks a base register, through which `bytes` are accessed.
pub fn mark_base(opcode: &mut Opcode<'_>, base: usize, bytes: Option<u16>) {
    let operand = &mut opcode.operands[base];
    (operand.field, operand.bytes) = (Role::Base as u8, bytes.unwrap_or(0));
}

/// Marks a register or a number that is added to a base.
pub fn mark_addend(opcode: &mut Opcode<'_>, addend: usize) {
    let operand = &mut opcode.operands[addend];
    operand.field = if operand.kind == Kind::Register {
        Role::Index
    } else {
        Role::Offset
    } as u8;
}
