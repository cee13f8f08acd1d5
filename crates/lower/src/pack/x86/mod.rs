//! What is particular to x86: encodings, the fields of operands, features and printing.

mod banks;
mod contexts;
mod decoder;
mod encoding;
mod operands;
mod plain;
mod recipes;
mod requirements;
mod stencils;
mod templates;

use exegete_model::container::{Pool, index16};
use exegete_model::x86::{
    Attributes, BANKS, ENCODINGS, EncodingRow, Map, NUMBERS, OPCODE_ENCODINGS, OpcodeEncoding,
};
use exegete_model::{Flags, Flow};
use exegete_tablegen::Result;

use super::opcodes::Opcode;
use super::{Description, Output, too_large};

pub(super) fn lower(description: &mut Description<'_>, output: &mut Output) -> Result<()> {
    let Description {
        registers,
        features,
        opcodes,
    } = description;
    let banks = banks::Banks::new(registers);
    let mut requirements = requirements::Requirements::default();
    let (mut rows, mut by_opcode) = (Pool::default(), Vec::new());
    rows.place(&[EncodingRow::default()]);
    let mut decoder = decoder::Tables::default();
    let mut stencils = stencils::Stencils::new(opcodes.len());
    for (number, opcode) in opcodes.iter_mut().enumerate() {
        for operand in &mut opcode.operands {
            operands::classify(operand, registers, &banks)?;
        }
        let Some(encoding) = encoding::Encoding::read(opcode)? else {
            by_opcode.push(OpcodeEncoding::default());
            continue;
        };
        let is_placed = operands::place(opcode, &encoding)?;
        opcode.flags.set(
            Flags::ENCODABLE,
            is_placed && !encoding.has(Attributes::NOT_64_BIT),
        );
        templates::make(opcode, &encoding)?;
        opcode.features = requirements.of(opcode, &encoding, features)?;
        decoder.add(number, opcode, &encoding).map_err(too_large)?;
        stencils.add(number, opcode, &encoding).map_err(too_large)?;
        opcode.flow = unflagged_flow(opcode, &encoding);
        let row = encoding.row(output.strings.text(encoding.form).map_err(too_large)?);
        by_opcode.push(OpcodeEncoding {
            row: index16(rows.place(&[row])).map_err(too_large)?,
            byte: encoding.opcode,
        });
    }
    output.sections.section(OPCODE_ENCODINGS, &by_opcode);
    output.sections.section(ENCODINGS, rows.rows());
    output.sections.section(BANKS, &banks.rows);
    let numbers = banks.numbers(registers);
    output.sections.section(NUMBERS, &numbers);
    stencils.write(&numbers, &mut output.sections);
    decoder
        .write(&banks, &mut output.sections)
        .map_err(too_large)
}

/// LLVM flags only what its code generator emits.
fn unflagged_flow(opcode: &Opcode<'_>, encoding: &encoding::Encoding<'_>) -> Option<Flow> {
    match (encoding.map, encoding.opcode) {
        (Map::OneByte, 0xcc) | (Map::Map0F, 0x0b | 0xb9) => Some(Flow::Trap),
        (Map::Map0F, 0x07 | 0x35) => Some(Flow::Return),
        (Map::Map0F, 0x01) if opcode.mnemonic.contains("ret") => Some(Flow::Return),
        _ => (opcode.mnemonic == "jmpabs").then_some(Flow::Jump),
    }
}
