//! The addresses of RISC-V: `offset(base)`.

use exegete_tablegen::Result;

use crate::pack::bitfield::addresses::{mark_addend, mark_base, operands_in_order};
use crate::pack::opcodes::Opcode;

pub fn mark(opcode: &mut Opcode<'_>) -> Result<()> {
    let bytes = opcode
        .record
        .string("AsmString")?
        .split_whitespace()
        .next()
        .and_then(access_bytes);
    let operands = operands_in_order(opcode)?;
    for (position, (before, operand)) in operands.iter().enumerate() {
        let printer = opcode.operands[*operand]
            .record
            .string("PrintMethod")
            .unwrap_or_default();
        if before.ends_with('(') || ["printZeroOffsetMemOp", "printRegReg"].contains(&printer) {
            mark_base(opcode, *operand, bytes);
        }
        if let Some(previous) = position.checked_sub(1).filter(|_| before == "(") {
            mark_addend(opcode, operands[previous].1);
        }
    }
    Ok(())
}

/// The bytes that a standard scalar load, store or atomic moves, as its mnemonic spells them.
fn access_bytes(mnemonic: &str) -> Option<u16> {
    let mut words = mnemonic.trim_start_matches("c.").split('.');
    let size = match words.next()? {
        "lr" | "sc" => words.next()?,
        word if word.starts_with("amo") => words.next()?,
        word => {
            let size = word.trim_start_matches('f').strip_prefix(['l', 's'])?;
            size.trim_end_matches("sp").trim_end_matches('u')
        }
    };
    let logarithm = ["b", "h", "w", "d", "q"]
        .iter()
        .position(|&letter| letter == size)?;
    Some(1 << logarithm)
}
