//! What is particular to RISC-V: the meaning of its fields, its printers and its compressed forms.

mod addresses;
mod codings;
mod compressed;
mod printers;

use exegete_decodergen::Encoding;
use exegete_model::Flow;
use exegete_model::bitfield::RISCV_KEYS;
use exegete_model::decode_table::Key;
use exegete_tablegen::{Record, Records, Result};

use super::bitfield::{self, Coding, Declared, Method, Site, Syntax, Target, Variant};
use super::registers::Registers;
use super::{Description, Output};

/// One pack serves both widths, since nearly all of it is the same for them.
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
    for register in &mut registers.all {
        if let Some(record) = records.def(&register.name)
            && let Some(abi_name) = record.get::<Vec<&str>>("AltNames")?.first()
        {
            register.asm_name = abi_name;
        }
    }
    let mut expansions = records.derived_from("CompressPat");
    expansions.retain(|pattern| !pattern.bit("isCompressOnly").unwrap_or(false));
    opcodes.iter_mut().try_for_each(addresses::mark)?;
    for opcode in opcodes.iter_mut() {
        opcode.flow = unflagged_flow(opcode.record.name());
    }
    [32, 64].into_iter().try_for_each(|xlen| {
        let target = RiscV {
            records,
            registers,
            xlen,
            expansions: &expansions,
        };
        bitfield::lower(&target, records, (registers, features), opcodes, output)
    })
}

/// LLVM flags only the pseudo-instructions that stand for these.
fn unflagged_flow(name: &str) -> Option<Flow> {
    match name {
        "JAL" => Some(Flow::Call),
        "JALR" | "CM_JALT" => Some(Flow::IndirectCall),
        "C_JR" | "CM_JT" => Some(Flow::IndirectJump),
        "EBREAK" | "C_EBREAK" | "UNIMP" | "C_UNIMP" => Some(Flow::Trap),
        _ => None,
    }
}

struct RiscV<'a, 'r> {
    records: &'a Records,
    registers: &'r Registers<'a>,
    /// The width of a general register.
    xlen: u16,
    /// The `CompressPat` records that also apply backwards.
    expansions: &'r [Record<'a>],
}

impl<'a> Target<'a> for RiscV<'a, '_> {
    /// Vendors come first, as they may reuse standard encodings.
    const TABLES: &'static [&'static str] = &[
        "DecoderTableXqci16",
        "DecoderTableXqccmp16",
        "DecoderTableXwchc16",
        "DecoderTableZicfiss16",
        "DecoderTable16",
        "DecoderTableRV32Only16",
        "DecoderTableZcOverlap16",
        "DecoderTableXCV32",
        "DecoderTableXRivos32",
        "DecoderTableXqci32",
        "DecoderTableXVentana32",
        "DecoderTableXTHead32",
        "DecoderTableXSfvector32",
        "DecoderTableXSfsystem32",
        "DecoderTableXSfcease32",
        "DecoderTableXMIPS32",
        "DecoderTableXAndes32",
        "DecoderTableXSMT32",
        "DecoderTable32",
        "DecoderTableRV32Only32",
        "DecoderTableZfinx32",
        "DecoderTableZdinxRV32Only32",
        "DecoderTableZdinxGPRPairRV3232",
        "DecoderTableXqci48",
    ];
    const KEYS: &'static [Key] = &RISCV_KEYS;

    /// Those that start with `X` are vendors'.
    fn is_common(namespace: &str) -> bool {
        !namespace.starts_with('X')
    }

    fn address_bits(&self) -> u16 {
        self.xlen
    }

    fn fixed_feature(&self, record_name: &str) -> Option<bool> {
        (record_name == "Feature64Bit").then_some(self.xlen == 64)
    }

    fn whole_hook(&self, _: &str, _: &mut Encoding<'a>) -> Option<bool> {
        None
    }

    fn codings(&self, operand: &Declared<'a>) -> Result<Option<Vec<Coding<'a>>>> {
        Ok(self.coding(operand).map(|coding| vec![coding]))
    }

    fn print(&self, method: &Method<'_>, site: &Site<'_>) -> Result<Option<Vec<Variant<'a>>>> {
        self.printer(method, *site)
    }

    fn admits(&self, operand_type: Record<'a>, value: i64) -> Option<bool> {
        codings::admits(operand_type.name(), value)
    }

    fn preferred(
        &self,
        opcode: Record<'a>,
        syntax: &Syntax<'a, '_, Self>,
    ) -> Result<Vec<Variant<'a>>> {
        self.expanded(opcode, syntax)
    }
}
