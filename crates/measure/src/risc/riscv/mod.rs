//! 64-bit RISC-V: its registers, helpers and loop.

mod pseudo;
mod special;
mod vector;

use exegete_isa::{Inst, Opcode};
use exegete_sandbox::layout::HARNESS;

use super::harness::STACK_POINTER;
use super::{Dialect, Risc, op};
use crate::plan::{Definition, Draft, File, Form, Link, Refusal, Slot, Value, View, split_name};

const ZERO: &str = "X0";
const RETURN_ADDRESS: &str = "X1";
const STACK: &str = "X2";
const ARGUMENT: &str = "X10";
/// Holds the address of the harness's page, and values on their way to another file.
const PAGE: &str = "X29";
const STAGE: &str = "X30";
const COUNTER: &str = "X31";

/// The widths that stand for a vector, and for a group that has a name of its own.
const VECTOR: u8 = 16;
const GROUP: u8 = 32;

const DYNAMIC_ROUNDING: i64 = 7;

pub struct RiscV;

impl Dialect for RiscV {
    fn view_named(&self, name: &str) -> Option<View> {
        let (prefix, number, suffix) = split_name(name)?;
        let (file, bytes) = match (prefix, suffix) {
            ("X", _) if number == 0 => return None,
            ("X", "") => (File::Integer, 8),
            ("X", "_W") => (File::Integer, 4),
            ("X", "_H") => (File::Integer, 2),
            ("F", "_Q") => (File::Float, 16),
            ("F", "_D") => (File::Float, 8),
            ("F", "_F") => (File::Float, 4),
            ("F", "_H") => (File::Float, 2),
            ("V", "") => (File::Vector, VECTOR),
            ("V", _) => {
                return Some(View {
                    span: suffix.strip_prefix('M')?.parse().ok()?,
                    ..View::new(File::Vector, number, GROUP)
                });
            }
            _ => return None,
        };
        Some(View::new(file, number, bytes))
    }

    fn has_lists(&self, file: File) -> bool {
        file != File::Vector
    }

    fn usable_registers(&self) -> [u32; File::COUNT] {
        // Signal handlers need gp and tp, and v0 holds the mask.
        File::set(&[
            (File::Integer, 0x1fff_ffe0),
            (File::Float, u32::MAX),
            (File::Vector, !1),
        ])
    }

    fn move_and_add(&self) -> [&'static str; 2] {
        ["LUI", "ADD"]
    }

    fn nop(&self, risc: &Risc) -> Option<Inst> {
        op!(risc, "ADDI", ZERO, ZERO, 0)
    }

    fn refusal(&self, opcode: Opcode) -> Option<&'static str> {
        special::refusal(opcode)
    }

    fn forms(&self, risc: &Risc, opcode: Opcode<'static>) -> Result<Vec<Form>, Refusal> {
        vector::forms(risc, opcode).unwrap_or_else(|| special::forms(risc, opcode))
    }

    fn sequence(
        &self,
        risc: &Risc,
        opcode: Opcode<'static>,
    ) -> Option<(Inst, Vec<Inst>, &'static str)> {
        special::sequence(risc, opcode)
    }

    fn as_pseudo(
        &self,
        risc: &Risc,
        opcode: Opcode,
        inst: &Inst,
        prologue: &[Inst],
    ) -> Option<Inst> {
        pseudo::restore(risc.isa, opcode, inst, prologue.last()?.imm(2)?)
    }

    fn link(
        &self,
        risc: &Risc,
        draft: &mut Draft,
        link: Link,
        from: View,
        to: View,
    ) -> Option<Vec<Inst>> {
        use File::*;
        let usual = |view: View| {
            view.with_bytes(match view.file {
                Vector => VECTOR,
                Float => 4,
                _ => 8,
            })
        };
        let mut constant = |value| draft.constant(Integer, 8, value);
        let (from, to) = (usual(from), usual(to));
        Some(match (link, from.file, to.file) {
            (Link::Pin(value), ..) => vec![
                op!(risc, "AND", from, from, constant(Value::Bits(0))?)?,
                op!(risc, "ADD", to, from, constant(value)?)?,
            ],
            (Link::Add, ..) => vec![op!(risc, "ADD", to, from, constant(Value::Bits(1))?)?],
            (Link::VectorCopy, ..) => vec![op!(risc, "VMV1R_V", to, from)?],
            (Link::Cross, Integer, Float) => vec![op!(risc, "FMV_W_X", to, from)?],
            (Link::Cross, Float, Integer) => vec![op!(risc, "FMV_X_W", to, from)?],
            (Link::Cross, Integer, Vector) => vec![op!(risc, "VMV_S_X", to, to, from)?],
            (Link::Cross, Vector, Integer) => vec![op!(risc, "VMV_X_S", to, from)?],
            (Link::Cross, Float, Vector) => vec![op!(risc, "VFMV_S_F", to, to, from)?],
            (Link::Cross, Vector, Float) => vec![op!(risc, "VFMV_F_S", to, from)?],
            _ => return None,
        })
    }

    fn refresh(&self, risc: &Risc, draft: &mut Draft, slot: &Slot, register: View) -> Option<Inst> {
        match (register.file, register.span) {
            (File::Integer, 1) => op!(
                risc,
                "ADDI",
                register.with_bytes(8),
                draft.constant(File::Integer, 8, slot.value)?,
                0
            ),
            _ => None,
        }
    }

    fn entry(&self, risc: &Risc) -> Option<Vec<Inst>> {
        Some(vec![
            op!(risc, "LUI", PAGE, (HARNESS.start >> 12) as i64)?,
            op!(risc, "SD", STACK, PAGE, 0)?,
            op!(risc, "SD", RETURN_ADDRESS, PAGE, 8)?,
            op!(risc, "LUI", STACK, (STACK_POINTER >> 12) as i64)?,
            op!(risc, "ADDI", COUNTER, ARGUMENT, 0)?,
        ])
    }

    fn define(&self, risc: &Risc, definition: &Definition, offset: i64) -> Option<Vec<Inst>> {
        let register = definition.register;
        Some(match (register.file, register.bytes) {
            (File::Integer, _) => vec![op!(risc, "LD", register.with_bytes(8), PAGE, offset)?],
            // A load of the register's own width boxes the value, as arithmetic demands.
            (File::Float, 2) => vec![
                op!(risc, "FLH", register, PAGE, offset)
                    .or_else(|| op!(risc, "FLW", register.with_bytes(4), PAGE, offset))?,
            ],
            (File::Float, 4) => vec![op!(risc, "FLW", register, PAGE, offset)?],
            (File::Float, _) => vec![op!(risc, "FLD", register.with_bytes(8), PAGE, offset)?],
            _ => vec![
                vector::widest(risc)?,
                op!(risc, "LD", STAGE, PAGE, offset)?,
                op!(risc, "VMV_V_X", register.with_bytes(VECTOR), STAGE)?,
            ],
        })
    }

    fn loop_end(&self, risc: &Risc, length: i64) -> Option<Vec<Inst>> {
        const BRANCH_REACH: i64 = 4096;
        let count = op!(risc, "ADDI", COUNTER, COUNTER, -1)?;
        Some(if length + 4 <= BRANCH_REACH {
            vec![count, op!(risc, "BNE", COUNTER, ZERO, -(length + 4))?]
        } else {
            vec![
                count,
                op!(risc, "BEQ", COUNTER, ZERO, 8)?,
                op!(risc, "JAL", ZERO, -(length + 8))?,
            ]
        })
    }

    fn way_back(&self, risc: &Risc) -> Option<Vec<Inst>> {
        Some(vec![
            op!(risc, "LD", STACK, PAGE, 0)?,
            op!(risc, "LD", RETURN_ADDRESS, PAGE, 8)?,
            op!(risc, "JALR", ZERO, RETURN_ADDRESS, 0)?,
        ])
    }
}
