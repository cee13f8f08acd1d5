//! What x86 operands are, and which part of the encoding holds each.

use exegete_model::schema::Kind;
use exegete_model::x86::{Attributes, Bank, Field, ModRm};
use exegete_tablegen::{Result, Value};

use super::banks::Banks;
use super::encoding::Encoding;
use crate::pack::opcodes::{Opcode, Operand};
use crate::pack::registers::Registers;

/// The hooks that print sized memory: the bytes accessed, and Intel's word for them.
const SIZES: [(u16, &str); 8] = [
    (1, "byte"),
    (2, "word"),
    (4, "dword"),
    (8, "qword"),
    (10, "tbyte"),
    (16, "xmmword"),
    (32, "ymmword"),
    (64, "zmmword"),
];

/// The name of the C++ function that prints an operand, without `print`.
pub fn hook<'a>(operand: &Operand<'a>) -> &'a str {
    let method = operand.record.value("PrintMethod").and_then(Value::as_str);
    method.map_or("Operand", |method| method.trim_start_matches("print"))
}

/// Intel's word for an access of this size.
pub fn size_word(bytes: u16) -> Option<&'static str> {
    SIZES.iter().find(|size| size.0 == bytes).map(|size| size.1)
}

/// Sets the kind, size and bank of an operand. Only its printing hook tells them all.
pub fn classify<'a>(
    operand: &mut Operand<'a>,
    registers: &Registers<'a>,
    banks: &Banks,
) -> Result<()> {
    let hook = hook(operand);
    let stem = hook.trim_end_matches(|c: char| c.is_ascii_digit());
    let sized = SIZES
        .iter()
        .find(|size| hook.strip_suffix("mem") == Some(size.1));
    operand.bytes = sized.map_or(hook[stem.len()..].parse().unwrap_or(0) / 8, |size| size.0);
    operand.kind = match stem {
        "SrcIdx" => Kind::SourceIndex,
        "DstIdx" => Kind::DestinationIndex,
        "MemOffs" | "MemOffset" => Kind::Absolute,
        "MemReference" if operand.kind != Kind::Memory => Kind::Address,
        _ => operand.kind,
    };
    let bank_of =
        |class: u16| banks.holding(*registers.classes[usize::from(class)].members.first()?);
    if let Some(class) = operand.class {
        operand.coding = bank_of(class).unwrap_or_default() as u8;
    } else if matches!(operand.kind, Kind::Memory | Kind::Address) {
        let index = operand
            .record
            .dag("MIOperandInfo")?
            .arg(2)
            .and_then(|index| index.value.as_def());
        operand.class = index.and_then(|index| registers.class_of(index));
        operand
            .class
            .take_if(|class| bank_of(*class).is_none_or(Bank::is_gpr));
        operand.coding = operand.class.and_then(bank_of).unwrap_or(Bank::Gpr64) as u8;
    }
    Ok(())
}

/// The fields that a form's operands fill, in the order of the operands. A tied output shares its
/// input's field, and masks and small constants are known by their type, so those are left out.
fn fields(encoding: &Encoding<'_>) -> Result<Vec<Field>> {
    use Field::*;
    let rm = if encoding.modrm == ModRm::Memory {
        Memory
    } else {
        Rm
    };
    let form = encoding
        .form
        .trim_end_matches("CC")
        .trim_end_matches("FSIB");
    let mut fields = match form {
        "RawFrmMemOffs" => vec![Absolute],
        "RawFrmSrc" => vec![SourceIndex],
        "RawFrmDst" => vec![DestinationIndex],
        "RawFrmDstSrc" => vec![DestinationIndex, SourceIndex],
        "AddRegFrm" => vec![OpcodeReg],
        "MRMr0" => vec![Reg],
        "MRMDestReg" | "MRMDestMem" => vec![rm, Vvvv, Reg],
        "MRMSrcReg" | "MRMSrcMem" => vec![Reg, Vvvv, rm],
        "MRMSrcReg4VOp3" | "MRMSrcMem4VOp3" | "MRMDestMem4VOp3" => return Ok(vec![Reg, rm, Vvvv]),
        "MRMSrcRegOp4" | "MRMSrcMemOp4" => {
            return Ok(vec![Reg, Vvvv, ImmediateReg, rm, ImmediateLow]);
        }
        _ if encoding.modrm != ModRm::None && form.ends_with(['r', 'm']) => vec![Vvvv, rm],
        _ => Vec::new(),
    };
    let has_vvvv = encoding.record.bit("hasVEX_4V")?;
    if !has_vvvv || encoding.has(Attributes::ND) {
        fields.retain(|&field| field != Vvvv);
    }
    if has_vvvv && encoding.has(Attributes::ND) {
        fields.insert(0, Vvvv);
    }
    if encoding.record.def("ImmT")?.name() == "Imm8Reg" {
        fields.extend([ImmediateReg, ImmediateLow]);
    }
    Ok(fields)
}

/// Gives each operand its field, and each immediate its size. It returns whether every operand
/// has a field: a few opcodes carry one for the compiler alone.
pub fn place(opcode: &mut Opcode<'_>, encoding: &Encoding<'_>) -> Result<bool> {
    let mut fields = fields(encoding)?.into_iter();
    let immediate = encoding
        .record
        .def("ImmT")?
        .name()
        .trim_start_matches("Imm");
    let bits: u16 = immediate
        .trim_end_matches(char::is_alphabetic)
        .parse()
        .unwrap_or(0);
    let second = match encoding.form {
        "RawFrmImm16" => 2,
        _ => 1,
    };
    let mut sizes = [bits / 8, second].into_iter();

    let mut needs_mask = encoding.has(Attributes::MASKED);
    let is_mask = |operand: &Operand<'_>| operand.record.name().ends_with("WM");
    let is_tied_output = |operand: &Operand<'_>| operand.is_def && operand.tie.is_some();
    for operand in opcode
        .operands
        .iter_mut()
        .filter(|operand| !is_tied_output(operand))
    {
        let field = match operand.record.name() {
            "ccode" if encoding.has_source_condition => Field::SourceCondition,
            "ccode" => Field::Condition,
            "cflags" => Field::DefaultFlags,
            "AVX512RC" => Field::Rounding,
            _ if is_mask(operand) && std::mem::take(&mut needs_mask) => Field::Mask,
            _ => match (fields.next(), operand.kind) {
                (Some(field), _) => field,
                (None, Kind::Immediate | Kind::PcRelative) => Field::Immediate,
                (None, _) => Field::None,
            },
        };
        operand.field = field as u8;
        if field == Field::Immediate {
            operand.bytes = sizes.next().unwrap_or(0);
            let extended = ["i16i8imm", "i32i8imm", "i64i8imm"].contains(&operand.record.name());
            operand.coding =
                u8::from(extended || immediate == "32S" || operand.kind == Kind::PcRelative);
        }
        let fits = match field {
            Field::None => true,
            Field::Reg
            | Field::Rm
            | Field::Vvvv
            | Field::Mask
            | Field::OpcodeReg
            | Field::ImmediateReg => operand.kind == Kind::Register,
            Field::Memory => operand.count == 5,
            Field::Immediate => operand.bytes != 0,
            _ => operand.kind != Kind::Register,
        };
        if !fits {
            let (name, form) = (operand.name, encoding.form);
            return Err(encoding
                .record
                .error(format!("the form `{form}` has no place for `${name}`")));
        }
    }
    for index in 0..opcode.operands.len() {
        if let Operand {
            is_def: true,
            tie: Some(input),
            ..
        } = opcode.operands[index]
        {
            opcode.operands[index].field = opcode.operands[usize::from(input)].field;
        }
    }
    Ok(opcode
        .operands
        .iter()
        .all(|operand| operand.field != Field::None as u8))
}
