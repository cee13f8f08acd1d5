//! What is particular to AArch64: the meaning of its fields, its printers and its aliases.

mod addresses;
mod aliases;
mod codings;
mod names;
mod printers;
mod system;

use exegete_decodergen::Encoding;
use exegete_model::bitfield::AARCH64_KEY;
use exegete_model::decode_table::Key;
use exegete_tablegen::{Record, Records, Result};

use super::bitfield::{self, Coding, Declared, Method, Site, Syntax, Target, Variant};
use super::registers::Registers;
use super::{Description, Output};

pub(super) fn lower<'a>(
    records: &'a Records,
    description: &mut Description<'a>,
    output: &mut Output,
) -> Result<()> {
    let Description {
        registers,
        features,
        opcodes,
    } = description;
    opcodes.iter_mut().try_for_each(addresses::mark)?;
    bitfield::lower(
        &AArch64 { records, registers },
        records,
        (registers, features),
        opcodes,
        output,
    )
}

struct AArch64<'a, 'r> {
    records: &'a Records,
    registers: &'r Registers<'a>,
}

impl AArch64<'_, '_> {
    /// The number of a register, or one that no register has.
    fn register(&self, name: &str) -> i64 {
        self.registers.number(name).map_or(-1, i64::from)
    }
}

impl<'a> Target<'a> for AArch64<'a, '_> {
    const TABLES: &'static [&'static str] = &["DecoderTable32", "DecoderTableFallback32"];
    const KEYS: &'static [Key] = &[AARCH64_KEY];

    fn address_bits(&self) -> u16 {
        64
    }

    fn fixed_feature(&self, _: &str) -> Option<bool> {
        None
    }

    fn whole_hook(&self, hook: &str, encoding: &mut Encoding<'a>) -> Option<bool> {
        codings::whole_hook(hook, encoding)
    }

    fn codings(&self, operand: &Declared<'a>) -> Result<Option<Vec<Coding<'a>>>> {
        self.codings_of(operand)
    }

    fn print(&self, method: &Method<'_>, site: &Site<'_>) -> Result<Option<Vec<Variant<'a>>>> {
        self.printer(method, *site)
    }

    fn admits(&self, operand_type: Record<'a>, value: i64) -> Option<bool> {
        self.alias_admits(operand_type.name(), value)
    }

    fn preferred(
        &self,
        opcode: Record<'a>,
        syntax: &Syntax<'a, '_, Self>,
    ) -> Result<Vec<Variant<'a>>> {
        syntax.opcode(opcode).map_or(Ok(Vec::new()), |(_, site)| {
            self.aliases(opcode.name(), site)
        })
    }
}
