//! What the fields of AArch64 mean.

use exegete_decodergen::Encoding;
use exegete_model::bitfield::bitmask;
use exegete_tablegen::Result;

use super::AArch64;
use crate::pack::bitfield::{Coding, Declared};

/// Hooks that decode a whole instruction, and do no more than its operands' types say.
const PLAIN_HOOKS: [&str; 22] = [
    "DecodeAddSubERegInstruction",
    "DecodeAddSubImmShift",
    "DecodeAdrInstruction",
    "DecodeAuthLoadInstruction",
    "DecodeExclusiveLdStInstruction",
    "DecodeFMOVLaneInstruction",
    "DecodeLogicalImmInstruction",
    "DecodeModImmInstruction",
    "DecodeModImmTiedInstruction",
    "DecodeMoveImmInstruction",
    "DecodePRFMRegInstruction",
    "DecodePairLdStInstruction",
    "DecodeSVELogicalImmInstruction",
    "DecodeSignedLdStInstruction",
    "DecodeSyspXzrInstruction",
    "DecodeSystemPStateImm0_15Instruction",
    "DecodeSystemPStateImm0_1Instruction",
    "DecodeTestAndBranch",
    "DecodeThreeAddrSRegInstruction",
    "DecodeUnconditionalBranch",
    "DecodeUnsignedLdStInstruction",
    "DecodeSMESpillFillInstruction",
];

pub fn whole_hook(hook: &str, encoding: &mut Encoding<'_>) -> Option<bool> {
    // One field is both the offset of the slice and that of the address.
    if let ("DecodeSMESpillFillInstruction", [_, _, slice, _, offset]) =
        (hook, &mut encoding.operands[..])
    {
        offset.field = slice.field.clone();
    }
    match hook {
        "DecodeCPYMemOpInstruction"
        | "DecodeSETMemOpInstruction"
        | "DecodeSETMemGoOpInstruction" => Some(true),
        _ => PLAIN_HOOKS.contains(&hook).then_some(false),
    }
}

impl<'a> AArch64<'a, '_> {
    pub(super) fn codings_of(&self, operand: &Declared<'a>) -> Result<Option<Vec<Coding<'a>>>> {
        if let Some(class) = self.registers.class_of(operand.kind) {
            return Ok(self
                .register_coding(operand, class)
                .map(|coding| vec![coding]));
        }
        let method = operand.method();
        let size = method.number(0);
        let coding = match method.name {
            "" => return self.typed_codings(operand),
            "DecodeMRSSystemRegister"
            | "DecodeMSRSystemRegister"
            | "DecodeMatrixTileListRegisterClass"
            | "DecodeZeroImm" => Coding::unsigned(),
            "DecodeSImm" => Coding::signed(size as u32),
            "DecodePCRelLabel19" => Coding::signed(19),
            "DecodePCRelLabel9" => Coding::signed(9),
            "DecodePCRelLabel16" => Coding::total(|raw| -(raw as i64)),
            "DecodeSVEIncDecImm" => Coding::total(|raw| raw as i64 + 1),
            "DecodeFixedPointScaleImm32" => Coding::total(|raw| 64 - (raw | 32) as i64),
            "DecodeFixedPointScaleImm64" => Coding::total(|raw| 64 - raw as i64),
            "DecodeSVCROp" => {
                let named = self.names("SVCR")?;
                Coding::unsigned()
                    .only(move |raw| named.iter().any(|named| u64::from(named.value) == raw))
            }
            "DecodeMemExtend" => {
                let bit =
                    |bit: u32| Coding::total(move |raw| (raw >> bit) as i64).of_bits(1 << bit);
                return Ok(Some(vec![bit(1), bit(0)]));
            }
            "DecodeImm8OptLsl" => {
                let shift =
                    Coding::total(|raw| raw as i64 >> 5).only(move |raw| size > 8 || raw == 0);
                return Ok(Some(vec![
                    Coding::unsigned().of_bits(0xff),
                    shift.of_bits(0x100),
                ]));
            }
            name => return Ok(vector_shift(name).map(|coding| vec![coding])),
        };
        Ok(Some(vec![coding]))
    }

    /// Operands with no hook of their own. In an instruction that is decoded whole, the type tells.
    fn typed_codings(&self, operand: &Declared<'a>) -> Result<Option<Vec<Coding<'a>>>> {
        if operand.whole_hook.is_empty() {
            return Ok(Some(vec![Coding::unsigned()]));
        }
        let (is_rotation, is_wide) = (|raw: u64| raw >> 6 == 3, |raw: u64| raw & 32 != 0);
        let coding = match operand.kind.name() {
            "adrlabel" | "adrplabel" => Coding::signed(21),
            "am_b_target" | "am_bl_target" => Coding::signed(26),
            "am_tbrcond" => Coding::signed(14),
            name if name.starts_with("simm7s") => Coding::signed(7),
            "tbz_imm32_63" => Coding::total(|raw| raw as i64 | 32),
            "arith_shift32" => {
                Coding::unsigned().only(move |raw| !is_rotation(raw) && !is_wide(raw))
            }
            "arith_shift64" => Coding::unsigned().only(move |raw| !is_rotation(raw)),
            "logical_shift32" | "movimm32_shift" => {
                Coding::unsigned().only(move |raw| !is_wide(raw))
            }
            "arith_extend" | "arith_extend64" => Coding::unsigned().only(|raw| raw & 7 <= 4),
            "arith_extendlsl64" => Coding::total(|raw| raw as i64 | 0x18).only(|raw| raw & 7 <= 4),
            "logical_imm32" | "logical_imm64" => {
                Coding::unsigned().only(|raw| bitmask(raw).is_some())
            }
            "logical_vec_shift" | "logical_vec_hw_shift" => Coding::total(|raw| 8 * raw as i64),
            "move_vec_shift" => Coding::total(|raw| 0x108 + 8 * raw as i64),
            "VectorIndex1" => Coding::total(|_| 1),
            // The rest of the space belongs to `rprfm`.
            "prfop" if operand.whole_hook == "DecodePRFMRegInstruction" => {
                Coding::unsigned().only(|raw| raw < 24)
            }
            "pstatefield1_op" => self.pstate_field("PStateImm0_1")?,
            "pstatefield4_op" => self.pstate_field("PStateImm0_15")?,
            "addsub_shifted_imm32" | "addsub_shifted_imm64" => {
                let shift = Coding::total(|raw| 12 * (raw >> 12) as i64).only(|raw| raw >> 12 <= 1);
                return Ok(Some(vec![
                    Coding::unsigned().of_bits(0xfff),
                    shift.of_bits(0x3000),
                ]));
            }
            _ if operand.field.is_none() => return Ok(None),
            _ => Coding::unsigned(),
        };
        Ok(Some(vec![coding]))
    }

    fn pstate_field(&self, class: &str) -> Result<Coding<'a>> {
        let named = self.names(class)?;
        let gates = named
            .iter()
            .map(|named| (named.value.into(), named.condition.clone()))
            .collect();
        let is_named = move |raw| named.iter().any(|named| u64::from(named.value) == raw);
        Ok(Coding {
            gates,
            ..Coding::unsigned().only(is_named)
        })
    }

    /// A field numbers the members of its class.
    fn register_coding(&self, operand: &Declared<'a>, class: u16) -> Option<Coding<'a>> {
        let name = operand.method().name;
        if !(name.ends_with("RegisterClass")
            || ["DecodeZK", "DecodeZPRMul2_MinMax"].contains(&name))
        {
            return None;
        }
        let class = &self.registers.classes[usize::from(class)];
        let members = class.members.iter().map(|&member| Some(member));
        Some(Coding::register(match class.record.name() {
            _ if operand.kind.name() == "SyspXzrPairOperand" => vec![self.registers.number("XZR")],
            "WSeqPairsClass" | "XSeqPairsClass" | "GPR64x8Class" => {
                members.flat_map(|member| [member, None]).collect()
            }
            // LLVM names the whole vector register here, even where the instruction uses half.
            "FPR64"
                if operand.kind.name() == "V64"
                    && operand.whole_hook.starts_with("DecodeModImm") =>
            {
                (0..32)
                    .map(|index| self.registers.number(&format!("Q{index}")))
                    .collect()
            }
            _ => members.collect(),
        }))
    }
}

/// The coding of a hook such as `DecodeVecShiftR32ImmNarrow`.
fn vector_shift<'a>(hook: &str) -> Option<Coding<'a>> {
    let (direction, rest) = hook.strip_prefix("DecodeVecShift")?.split_at_checked(1)?;
    let (bits, suffix) = rest.split_once("Imm")?;
    let bits: u64 = bits.parse().ok()?;
    match (direction, suffix) {
        ("L", "") => Some(Coding::total(move |raw| (raw % bits) as i64)),
        ("R", "") => Some(Coding::total(move |raw| bits as i64 - raw as i64)),
        ("R", "Narrow") => Some(Coding::total(move |raw| {
            bits as i64 - (raw | (bits / 2)) as i64
        })),
        _ => None,
    }
}
