//! What LLVM's descriptions do not say of RISC-V's scalar instructions.

use exegete_isa::{Flags, Inst, Opcode};

use super::{DYNAMIC_ROUNDING, RETURN_ADDRESS, ZERO};
use crate::plan::{File, Form, Refusal, Value, encode, numbers};
use crate::risc::branch::SUBJECT;
use crate::risc::form::{LOADED, divisions};
use crate::risc::{Risc, op};

/// The one register of control and status that every user may write: `fflags`.
const EXCEPTION_FLAGS: i64 = 1;
const READS_AND_WRITES: i64 = 0b0011;

pub fn refusal(opcode: Opcode) -> Option<&'static str> {
    let mnemonic = opcode.mnemonic();
    let starts = |starts: &[&str]| starts.iter().any(|start| mnemonic.starts_with(start));
    Some(match mnemonic {
        "dret" | "mnret" | "mret" | "sret" | "wfi" | "sctrclr" | "cbo.inval" => "privileged",
        _ if starts(&["sfence", "sinval", "hfence", "hinval", "hlv", "hsv"]) => "privileged",
        "ecall" => "it enters the kernel",
        "ebreak" | "c.ebreak" | "unimp" | "c.unimp" => "it always traps",
        _ if starts(&["wrs."]) => "it waits for an event",
        _ if starts(&["cm.", "sspush", "sspop", "c.sspush", "c.sspop", "ssamo"]) => {
            "it needs a stack or a table that exegete does not set up"
        }
        _ => return None,
    })
}

pub fn forms(risc: &Risc, opcode: Opcode<'static>) -> Result<Vec<Form>, Refusal> {
    let mut form = risc.supported(opcode)?;
    for slot in form
        .slots
        .iter_mut()
        .filter(|slot| slot.file == File::Float)
    {
        slot.value = Value::Bits(numbers::below_one(8 * u32::from(slot.bytes)));
    }
    for operand in opcode.operands() {
        let value = match operand.type_name() {
            "csr_sysreg" => EXCEPTION_FLAGS,
            "frmarg" => DYNAMIC_ROUNDING,
            "fencearg" => READS_AND_WRITES,
            _ => continue,
        };
        form.template.set(operand.flat_index(), value);
    }
    if opcode.name() == "C_ADDI16SP" {
        form.slots[0].value = Value::Bits(LOADED);
    }
    let is_division = matches!(
        opcode.mnemonic().trim_end_matches(['u', 'w']),
        "div" | "rem"
    );
    Ok(if is_division {
        divisions(form)
    } else {
        vec![form]
    })
}

pub fn sequence(risc: &Risc, opcode: Opcode<'static>) -> Option<(Inst, Vec<Inst>, &'static str)> {
    const AIMED: &str = "with the instructions that set its target";
    let aim = || op!(risc, "AUIPC", SUBJECT, 0);
    match opcode.name() {
        "JALR" => {
            let jump = op!(risc, "JALR", ZERO, SUBJECT, 8)?;
            Some((jump, vec![aim()?, jump], AIMED))
        }
        name @ ("C_JR" | "C_JALR") => {
            let jump = op!(risc, name, SUBJECT)?;
            Some((
                jump,
                vec![aim()?, op!(risc, "ADDI", SUBJECT, SUBJECT, 10)?, jump],
                AIMED,
            ))
        }
        "JAL" => op!(risc, "JAL", RETURN_ADDRESS, 4).map(|call| (call, vec![call], "")),
        _ if opcode.is(Flags::BRANCH | Flags::CALL) => {
            // Its target is the next instruction, so it does not matter whether it is taken.
            let (mut branch, mut bytes) = (risc.described(opcode)?.template, Vec::new());
            encode(risc.isa, [&branch], &mut bytes).ok()?;
            branch.set(
                opcode.flat_operand_count().checked_sub(1)?,
                bytes.len() as i64,
            );
            Some((branch, vec![branch], ""))
        }
        _ => None,
    }
}
