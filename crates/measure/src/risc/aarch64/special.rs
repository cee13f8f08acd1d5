//! What LLVM's descriptions do not say of AArch64 instructions.

use exegete_isa::{Flags, Inst, Opcode, Operand};

use super::{ALL_LANES, FIRST_FAULT};
use crate::plan::{File, Form, Reach, Refusal, Role, Slot, Value};
use crate::risc::branch::SUBJECT;
use crate::risc::form::{divisions, set_lanes};
use crate::risc::{Risc, op};

const THREAD_POINTER: i64 = 0xde82;
const CONDITION_FLAGS: i64 = 0xda10;
const INNER_SHAREABLE: i64 = 0b1011;
const WHOLE_SYSTEM: i64 = 0b1111;

#[rustfmt::skip]
const BY_MNEMONIC: &[(&str, &[&str])] = &[
    ("privileged", &["apas", "dcps1", "dcps2", "dcps3", "drps", "eret", "eretaa", "eretab", "hvc", "ldgm", "smc", "stgm", "stzgm"]),
    ("its operands choose among system operations, most of them privileged", &["mrrs", "msrr", "sys", "sysl", "sysp"]),
    ("it enters the kernel", &["svc"]),
    ("it always traps", &["brk", "hlt", "udf"]),
    ("it is a prefix of the next instruction", &["movprfx"]),
    ("it waits for an event", &["wfet", "wfit"]),
    ("it needs a signed target", &["blraa", "blraaz", "blrab", "blrabz", "braa", "braaz", "brab", "brabz", "retaa", "retab"]),
];

pub fn refusal(opcode: Opcode) -> Option<&'static str> {
    let (name, mnemonic) = (opcode.name(), opcode.mnemonic());
    let listed = BY_MNEMONIC
        .iter()
        .find(|(_, mnemonics)| mnemonics.contains(&mnemonic));
    listed.map(|(reason, _)| *reason).or(match name {
        _ if name.starts_with("MSRpstate") => Some("it changes the processor's mode"),
        "LDRAAwriteback" | "LDRABwriteback" => {
            Some("it strips the signature that its next copy needs")
        }
        _ => None,
    })
}

pub fn forms(risc: &Risc, opcode: Opcode<'static>) -> Result<Vec<Form>, Refusal> {
    let mut form = risc.supported(opcode)?;
    let (name, mnemonic) = (opcode.name(), opcode.mnemonic());
    let needs = |start: &str| {
        opcode
            .features()
            .all(|feature| feature.name().starts_with(start))
            && opcode.features().next().is_some()
    };
    if needs("sme") {
        return Err(Refusal::skipped(
            "it needs streaming mode, which exegete does not enter",
        ));
    }
    if opcode
        .features()
        .any(|feature| feature.name().starts_with("mops"))
    {
        return Err(Refusal::skipped(
            "it is one of three instructions that must run in order",
        ));
    }
    set_lanes(&mut form, lane_bits(opcode));
    for operand in opcode.operands() {
        let value = match operand.type_name() {
            "sve_pred_enum" => ALL_LANES,
            "barrier_op" if mnemonic == "isb" => WHOLE_SYSTEM,
            "barrier_op" if mnemonic != "tsb" => INNER_SHAREABLE,
            "mrs_sysreg_op" => THREAD_POINTER,
            "msr_sysreg_op" => CONDITION_FLAGS,
            _ if name == "HINT" => 0,
            _ => continue,
        };
        form.template.set(operand.flat_index(), value);
    }
    form.slots
        .iter_mut()
        .filter(|slot| slot.input == Some("Pg") && slot.file == File::Mask)
        .for_each(|slot| slot.role = Role::WriteMask);
    if opcode
        .implicit_uses()
        .any(|reg| risc.isa.register(reg).name() == "FFR")
    {
        form.prologue.extend(op!(risc, "SETFFR"));
        // A load that may stop early updates the record of that, and so waits for the last one.
        let record = Slot::new(FIRST_FAULT, 1 << FIRST_FAULT.number, Value::Bits(u64::MAX));
        form.slots
            .extend(mnemonic.starts_with("ld").then_some(Slot {
                merges: true,
                is_consumed: true,
                ..record
            }));
    }
    if matches!(name, "SDIVXr" | "SDIVWr" | "UDIVXr" | "UDIVWr") {
        return Ok(divisions(form));
    }
    // A shift or an extension of the second operand costs a cycle more on many cores.
    let shift = opcode
        .operands()
        .find(|operand| operand.type_name().contains("_shifted_reg"))
        .map(|operand| operand.flat_index() + 1);
    let shifted = shift.map(|shift| {
        let mut variant = Form {
            varies: "the shift",
            reach: Reach::DataPaths,
            ..form.clone()
        };
        variant.template.set(shift, 5);
        variant
    });
    Ok(std::iter::once(form).chain(shifted).collect())
}

/// The width of the lanes of an opcode's inputs, as far as its name and types tell.
fn lane_bits(opcode: Opcode) -> u32 {
    let name = opcode.name();
    let has_input = |types: &[&str]| {
        opcode
            .operands()
            .any(|operand| !operand.is_def() && types.contains(&operand.type_name()))
    };
    match () {
        () if name.contains("f16") || has_input(&["FPR16", "ZPR16"]) => 16,
        () if name.contains("f64") || has_input(&["FPR64", "ZPR64"]) => 64,
        () => 32,
    }
}

pub fn sequence(risc: &Risc, opcode: Opcode<'static>) -> Option<(Inst, Vec<Inst>, &'static str)> {
    let (name, bare) = (opcode.name(), Inst::new(opcode));
    if let Some(key) = name.strip_prefix("AUT") {
        let operands = risc
            .described(opcode)?
            .template
            .operands()
            .enumerate()
            .map(|(index, operand)| match index {
                0 | 1 => Operand::Reg(risc.names.register(SUBJECT)),
                _ => operand,
            })
            .collect::<Vec<_>>();
        let sign =
            Inst::new(risc.isa.opcode_named(&format!("PAC{key}"))?).with_all(operands.clone());
        let authenticate = bare.with_all(operands);
        return Some((
            authenticate,
            vec![sign, authenticate],
            "with the instruction that signs its pointer, in one chain",
        ));
    }
    if let Some(key) = name
        .strip_prefix("LDRA")
        .and_then(|rest| rest.strip_suffix("indexed"))
    {
        let load = op!(risc, name, "X0", "X1", 0)?;
        let sign = op!(risc, &format!("PACDZ{key}"), "X1", "X1")?;
        return Some((
            load,
            vec![op!(risc, "ORRXrs", "X1", "XZR", SUBJECT, 0)?, sign, load],
            "with the instructions that sign its address",
        ));
    }
    match name {
        "RET" => {
            let ret = op!(risc, "RET", "LR")?;
            Some((
                ret,
                vec![op!(risc, "BL", 2)?, op!(risc, "B", 2)?, ret],
                "with the call that it returns from, and a jump",
            ))
        }
        "BR" | "BLR" => {
            let branch = op!(risc, name, SUBJECT)?;
            Some((
                branch,
                vec![op!(risc, "ADR", SUBJECT, 8)?, branch],
                "with the instruction that sets its target",
            ))
        }
        _ if opcode.is(Flags::BRANCH | Flags::CALL) => {
            // Its target is the next instruction, so it does not matter whether it is taken.
            let mut branch = risc.described(opcode)?.template;
            branch.set(opcode.flat_operand_count().checked_sub(1)?, 1);
            Some((branch, vec![branch], ""))
        }
        _ => None,
    }
}
