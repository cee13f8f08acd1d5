//! AArch64: its registers, helpers and loop.

mod special;

use exegete_isa::{Inst, Opcode};
use exegete_sandbox::layout::HARNESS;

use super::harness::STACK_POINTER;
use super::{Dialect, Risc, op};
use crate::plan::{Definition, Draft, File, Form, Link, Refusal, Slot, Value, View, split_name};

/// Holds the address of the harness's page, and values on their way to a vector.
const PAGE: &str = "X26";
const STAGE: &str = "X27";
const COUNTER: &str = "X28";

/// The widths that stand for a Z register, a predicate and a predicate that counts.
const SCALABLE: u8 = 32;
const PREDICATE: u8 = 2;
const COUNTING: u8 = 1;

/// The first-fault register, as a second set of flags.
const FIRST_FAULT: View = View {
    file: File::Flags,
    number: 1,
    bytes: 4,
    span: 1,
};

const NOT_EQUAL: i64 = 1;
const ALL_LANES: i64 = 31;

pub struct AArch64;

impl Dialect for AArch64 {
    fn view_named(&self, name: &str) -> Option<View> {
        let (prefix, number, suffix) = match name {
            "NZCV" => return Some(View::new(File::Flags, 0, 4)),
            "FP" => ("X", 29, ""),
            "LR" => ("X", 30, ""),
            _ => split_name(name)?,
        };
        let (file, bytes) = match prefix {
            "W" => (File::Integer, 4),
            "X" => (File::Integer, 8),
            "B" | "H" | "S" | "D" | "Q" => (File::Vector, 1 << "BHSDQ".find(prefix)?),
            "Z" => (File::Vector, SCALABLE),
            "P" => (File::Mask, PREDICATE),
            "PN" => (File::Mask, COUNTING),
            _ => return None,
        };
        suffix.is_empty().then(|| View::new(file, number, bytes))
    }

    fn usable_registers(&self) -> [u32; File::COUNT] {
        // x18 may be the platform's, and the harness has x26 and above.
        File::set(&[
            (File::Integer, 0x03fb_ffff),
            (File::Vector, u32::MAX),
            (File::Mask, 0xffff),
        ])
    }

    fn move_and_add(&self) -> [&'static str; 2] {
        ["MOVZXi", "ADDXrs"]
    }

    fn nop(&self, risc: &Risc) -> Option<Inst> {
        op!(risc, "NOP").or_else(|| op!(risc, "HINT", 0))
    }

    fn refusal(&self, opcode: Opcode) -> Option<&'static str> {
        special::refusal(opcode)
    }

    fn forms(&self, risc: &Risc, opcode: Opcode<'static>) -> Result<Vec<Form>, Refusal> {
        special::forms(risc, opcode)
    }

    fn sequence(
        &self,
        risc: &Risc,
        opcode: Opcode<'static>,
    ) -> Option<(Inst, Vec<Inst>, &'static str)> {
        special::sequence(risc, opcode)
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
        let whole = |view: View| {
            view.with_bytes(match view.file {
                Vector => SCALABLE,
                Mask => PREDICATE,
                _ => 8,
            })
        };
        let mut constant = |view: View, value| draft.constant(view.file, whole(view).bytes, value);
        let (zero, ones) = (Value::Bits(0), Value::Bits(u64::MAX));
        let (low_from, low_to, from, to) =
            (from.with_bytes(8), to.with_bytes(8), whole(from), whole(to));
        Some(match (link, from.file, to.file) {
            (Link::Pin(value), ..) => vec![
                op!(risc, "ANDXrs", from, from, constant(from, zero)?, 0)?,
                op!(risc, "ADDXrs", to, from, constant(to, value)?, 0)?,
            ],
            (Link::Add, ..) => vec![op!(
                risc,
                "ADDXrs",
                to,
                from,
                constant(from, Value::Bits(1))?,
                0
            )?],
            (Link::SetFlags, ..) => vec![op!(
                risc,
                "ADDSXrs",
                from,
                from,
                constant(from, Value::Bits(1))?,
                0
            )?],
            (Link::Select(value), ..) => {
                let value = constant(to, value)?;
                vec![op!(risc, "CSELXr", to, value, value, NOT_EQUAL)?]
            }
            (Link::VectorPin(value), ..) => vec![
                op!(risc, "AND_ZZZ", to, from, constant(from, zero)?)?,
                op!(risc, "ORR_ZZZ", to, to, constant(to, value)?)?,
            ],
            (Link::VectorCopy, ..) => vec![op!(risc, "NOTv8i8", low_to, low_from)?],
            (Link::Cross, Integer, Vector) => vec![op!(risc, "FMOVXDr", low_to, from)?],
            (Link::Cross, Vector, Integer) => vec![op!(risc, "FMOVDXr", to, low_from)?],
            (Link::Cross, Integer, Mask) => vec![op!(risc, "WHILELS_PXX_B", to, "XZR", from)?],
            (Link::Cross, Mask, Integer) => vec![op!(risc, "CNTP_XPP_B", to, from, from)?],
            (Link::Cross, Mask, Vector) => vec![op!(risc, "CPY_ZPzI_B", to, from, 1, 0)?],
            (Link::Cross, Vector, Mask) => vec![op!(
                risc,
                "CMPHS_PPzZZ_B",
                to,
                constant(to, ones)?,
                from,
                from
            )?],
            (Link::Cross, Mask, Mask) => vec![op!(risc, "ORR_PPzPP", to, from, from, from)?],
            _ => return None,
        })
    }

    fn refresh(&self, risc: &Risc, draft: &mut Draft, slot: &Slot, register: View) -> Option<Inst> {
        let mut constant = |file, bytes| draft.constant(file, bytes, slot.value);
        match (register.file, register.span) {
            _ if register == FIRST_FAULT => op!(risc, "SETFFR"),
            (File::Flags, _) => op!(
                risc,
                "ADDSXrs",
                "XZR",
                constant(File::Integer, 8)?,
                "XZR",
                0
            ),
            (File::Integer, 1) => op!(
                risc,
                "ORRXrs",
                register.with_bytes(8),
                "XZR",
                constant(File::Integer, 8)?,
                0
            ),
            (File::Vector, 1) => op!(risc, "MOVIv2d_ns", register.with_bytes(16), 0),
            (File::Mask, 1) => op!(risc, "PTRUE_B", register.with_bytes(PREDICATE), ALL_LANES),
            _ => None,
        }
    }

    fn entry(&self, risc: &Risc) -> Option<Vec<Inst>> {
        Some(vec![
            address(risc, PAGE, HARNESS.start)?,
            op!(risc, "ADDXri", STAGE, "SP", 0, 0)?,
            op!(risc, "STPXi", STAGE, "LR", PAGE, 0)?,
            address(risc, STAGE, STACK_POINTER)?,
            op!(risc, "ADDXri", "SP", STAGE, 0, 0)?,
            op!(risc, "ADDSXri", COUNTER, "X0", 0, 0)?,
        ])
    }

    fn define(&self, risc: &Risc, definition: &Definition, offset: i64) -> Option<Vec<Inst>> {
        let register = definition.register;
        let stage = || op!(risc, "LDRXui", STAGE, PAGE, offset / 8);
        Some(match (register.file, register.bytes) {
            (File::Integer, _) => vec![op!(
                risc,
                "LDRXui",
                register.with_bytes(8),
                PAGE,
                offset / 8
            )?],
            (File::Mask, _) => vec![op!(
                risc,
                "PTRUE_B",
                register.with_bytes(PREDICATE),
                ALL_LANES
            )?],
            (_, SCALABLE) => vec![stage()?, op!(risc, "DUP_ZR_D", register, STAGE)?],
            _ => vec![
                stage()?,
                op!(risc, "DUPv2i64gpr", register.with_bytes(16), STAGE)?,
            ],
        })
    }

    fn loop_end(&self, risc: &Risc, length: i64) -> Option<Vec<Inst>> {
        Some(vec![
            op!(risc, "SUBXri", COUNTER, COUNTER, 1, 0)?,
            op!(risc, "CBNZX", COUNTER, -(length / 4 + 1))?,
        ])
    }

    fn way_back(&self, risc: &Risc) -> Option<Vec<Inst>> {
        Some(vec![
            op!(risc, "LDPXi", STAGE, "LR", PAGE, 0)?,
            op!(risc, "ADDXri", "SP", STAGE, 0, 0)?,
            op!(risc, "RET", "LR")?,
        ])
    }
}

/// Loads an address of the layout, whose low 16 bits are zero.
fn address(risc: &Risc, register: &'static str, address: u64) -> Option<Inst> {
    op!(risc, "MOVZXi", register, (address >> 16) as i64, 16)
}
