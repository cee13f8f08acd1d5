//! Opcodes and their operands, as every target states them.

use exegete_model::schema::Kind;
use exegete_model::{Flags, Flow};
use exegete_tablegen::{Record, Records, Result, Value};
use rustc_hash::FxHashMap;

use super::asm::{self, Template};
use super::flags::Inference;
use super::registers::Registers;

/// The fields are those of `OperandRow`.
#[derive(Clone)]
pub struct Operand<'a> {
    pub name: &'a str,
    pub record: Record<'a>,
    pub kind: Kind,
    pub class: Option<u16>,
    pub bytes: u16,
    pub first: u8,
    pub count: u8,
    pub tie: Option<u8>,
    pub is_def: bool,
    pub early_clobber: bool,
    pub field: u8,
    pub coding: u8,
}

impl Operand<'_> {
    /// The place among its flat operands of the one with this name.
    pub fn part_named(&self, name: &str) -> Option<usize> {
        let parts = self.record.value("MIOperandInfo")?.as_dag()?;
        parts.args().position(|part| part.name == Some(name))
    }
}

/// The architecture sets `ENCODABLE`, `features`, `mnemonic` and `templates`.
pub struct Opcode<'a> {
    pub record: Record<'a>,
    pub flags: Flags,
    /// Its flow, if its flags do not state that.
    pub flow: Option<Flow>,
    pub operands: Vec<Operand<'a>>,
    pub uses: Vec<u16>,
    pub defs: Vec<u16>,
    /// As `OpcodeRow::features`.
    pub features: Vec<u16>,
    pub mnemonic: String,
    pub asm_start: String,
    /// On x86, one for each syntax; a missing one prints the opcode's name.
    pub templates: Vec<Template>,
}

impl<'a> Opcode<'a> {
    /// The logical operand that has this name, or a part with this name.
    pub fn operand_named(&self, name: &str) -> Result<(usize, &Operand<'a>)> {
        let whole = name.split('.').next().unwrap_or(name);
        let operands = || self.operands.iter().enumerate();
        operands()
            .find(|(_, operand)| operand.name == whole)
            .or_else(|| operands().find(|(_, operand)| operand.part_named(name).is_some()))
            .ok_or_else(|| {
                self.record
                    .error(format!("`{}` has no operand `${name}`", self.record))
            })
    }

    /// Applies constraints such as `$src = $dst, @earlyclobber $dst`.
    fn constrain(&mut self, constraints: &str) -> Result<()> {
        for constraint in constraints.split(',') {
            let names = constraint
                .split('$')
                .skip(1)
                .map(|name| name.trim_end_matches([' ', '\t', '=']));
            let indices = names.map(|name| Ok(self.operand_named(name)?.0));
            match indices.collect::<Result<Vec<_>>>()?[..] {
                [] => {}
                [index] => self.operands[index].early_clobber = true,
                [first, second] => {
                    self.operands[first].tie = Some(second as u8);
                    self.operands[second].tie = Some(first as u8);
                }
                _ => {
                    return Err(self
                        .record
                        .error(format!("cannot read the constraint `{constraint}`")));
                }
            }
        }
        Ok(())
    }
}

pub fn read<'a>(records: &'a Records, registers: &Registers<'a>) -> Result<Vec<Opcode<'a>>> {
    let mut inference = Inference::new(records)?;
    let mut types = FxHashMap::default();
    // A target may restate a common pseudo-instruction, to give its operands register classes.
    let mut restated = FxHashMap::default();
    for record in records.derived_from("TargetSpecializedStandardPseudoInstruction") {
        restated.insert(record.def("Instruction")?, record);
    }
    let read_one = |record: Record<'a>| {
        let facts = restated.get(&record).copied().unwrap_or(record);
        let mut opcode = Opcode {
            record,
            flags: inference.flags(facts)?,
            flow: None,
            operands: Vec::new(),
            uses: registers.numbers_of(&facts.defs("Uses")?)?,
            defs: registers.numbers_of(&facts.defs("Defs")?)?,
            features: Vec::new(),
            mnemonic: String::new(),
            asm_start: asm::start(facts.string("AsmString")?),
            templates: Vec::new(),
        };
        let mut first = 0u8;
        for (list, is_def) in [("OutOperandList", true), ("InOperandList", false)] {
            for argument in facts.dag(list)?.args() {
                // `(type $part, $part)` names the parts of an operand.
                let operand_type = argument
                    .value
                    .as_dag()
                    .map_or(argument.value, |parts| parts.operator());
                let operand_type = operand_type
                    .as_def()
                    .ok_or_else(|| record.error("an operand has no type"))?;
                if operand_type.name() == "variable_ops" {
                    opcode.flags |= Flags::VARIADIC;
                    continue;
                }
                let plain = types
                    .entry(operand_type)
                    .or_insert_with(|| of_type(operand_type, registers));
                let name = argument.name.unwrap_or_default();
                opcode.operands.push(Operand {
                    name,
                    first,
                    is_def,
                    ..*plain
                });
                first = first
                    .checked_add(plain.count)
                    .ok_or_else(|| record.error("it has over 255 operands"))?;
            }
        }
        opcode.constrain(facts.string("Constraints")?)?;
        Ok(opcode)
    };
    crate::opcode_order(records)?
        .into_iter()
        .map(read_one)
        .collect()
}

/// An operand of this type, with no name or place yet.
fn of_type<'a>(record: Record<'a>, registers: &Registers<'a>) -> Operand<'a> {
    let class = registers.class_of(record);
    let parts = record
        .value("MIOperandInfo")
        .and_then(Value::as_dag)
        .map_or(0, |parts| parts.len());
    let kind = match record.value("OperandType").and_then(Value::as_str) {
        _ if class.is_some() => Kind::Register,
        Some("OPERAND_PCREL") => Kind::PcRelative,
        Some("OPERAND_MEMORY") => Kind::Memory,
        Some(name) if parts <= 1 && !name.starts_with("OPERAND_GENERIC") => Kind::Immediate,
        _ => Kind::Other,
    };
    Operand {
        name: "",
        record,
        kind,
        class,
        bytes: 0,
        first: 0,
        count: u8::try_from(parts).unwrap_or(u8::MAX).max(1),
        tie: None,
        is_def: false,
        early_clobber: false,
        field: 0,
        coding: 0,
    }
}
