//! What is particular to x86: encodings, the fields of operands, features and printing.

mod banks;
mod contexts;
mod decoder;
mod encoding;
mod operands;
mod plain;
mod recipes;
mod requirements;
mod templates;

use exegete_model::Flags;
use exegete_model::x86::{Attributes, BANKS, ENCODINGS, EncodingRow};
use exegete_tablegen::Result;

use super::{Description, Output, too_large};

pub(super) fn lower(description: &mut Description<'_>, output: &mut Output) -> Result<()> {
    let Description {
        registers,
        features,
        opcodes,
        syntaxes,
    } = description;
    *syntaxes = 2;
    let banks = banks::Banks::new(registers);
    let mut requirements = requirements::Requirements::default();
    let mut rows = Vec::new();
    let mut decoder = decoder::Tables::default();
    for (number, opcode) in opcodes.iter_mut().enumerate() {
        for operand in &mut opcode.operands {
            operands::classify(operand, registers, &banks)?;
        }
        let Some(encoding) = encoding::Encoding::read(opcode)? else {
            rows.push(EncodingRow::default());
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
        rows.push(encoding.row(output.strings.text(encoding.form).map_err(too_large)?));
    }
    output.sections.section(ENCODINGS, &rows);
    output.sections.section(BANKS, &banks.rows);
    decoder
        .write(&banks, &mut output.sections)
        .map_err(too_large)
}
