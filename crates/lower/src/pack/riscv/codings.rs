//! What the fields of RISC-V mean.

use exegete_decodergen::Predicate::{Feature, Not};

use super::RiscV;
use super::printers::matrix_type;
use crate::pack::bitfield::{Coding, Declared, signed};

/// Whether `value` passes the `MCOperandPredicate` of a type that an alias or a compressed form
/// names. The types that say no more than the field's own width and alignment always pass.
pub fn admits(kind: &str, value: i64) -> Option<bool> {
    let is_number = ["simm", "uimm", "bare_simm", "c_lui_imm"]
        .iter()
        .any(|start| kind.starts_with(start));
    Some(match kind {
        "XSfmmVTypeOp" => matrix_type(value).is_some(),
        "hack_bare_symbol_qc_e_li" => false,
        "uimm10" => (0..1 << 10).contains(&value),
        "uimm5nonzero" => (1..1 << 5).contains(&value),
        _ if is_number => value != 0 || !kind.ends_with("nonzero"),
        _ => return None,
    })
}

/// `coding`, with `values` left out of the embedded base, which has only 16 general registers.
fn not_embedded<'a>(coding: Coding<'a>, values: impl IntoIterator<Item = i64>) -> Coding<'a> {
    let gate = |value| (value, vec![Not(Feature("FeatureStdExtE").into())]);
    Coding {
        gates: values.into_iter().map(gate).collect(),
        gates_are_usual: true,
        ..coding
    }
}

impl<'a> RiscV<'a, '_> {
    pub(super) fn coding(&self, operand: &Declared<'a>) -> Option<Coding<'a>> {
        let method = operand.method();
        let (first, second) = (method.number(0) as u32, method.number(1) as u64);
        let (is_nonzero, xlen) = (|raw| raw != 0, u64::from(self.xlen));
        let plus_one = || Coding::total(|raw| raw as i64 + 1);
        let register_list =
            |least| not_embedded(Coding::unsigned().only(move |raw| raw >= least), 7..16);
        Some(match method.name {
            "" | "decodeUImmOperand" => Coding::unsigned(),
            "decodeUImmNonZeroOperand" => Coding::unsigned().only(is_nonzero),
            "decodeUImmOperandGE" => Coding::unsigned().only(move |raw| raw >= second),
            "decodeUImmPlus1Operand" => plus_one(),
            "decodeUImmPlus1OperandGE" => plus_one().only(move |raw| raw + 1 >= second),
            "decodeUImmLog2XLenOperand" => Coding::unsigned().only(move |raw| raw < xlen),
            "decodeUImmLog2XLenNonZeroOperand" => {
                Coding::unsigned().only(move |raw| (1..xlen).contains(&raw))
            }
            "decodeUImmSlistOperand" => {
                Coding::checked(|raw| [0, 1, 2, 4, 8, 16, 15, 31].get(raw as usize).copied())
            }
            "decodeSImmOperand" => Coding::signed(first),
            "decodeSImmNonZeroOperand" => Coding::signed(first).only(is_nonzero),
            "decodeSImmOperandAndLslN" => Coding::total(move |raw| signed(raw << second, first)),
            "decodeCLUIImmOperand" => {
                Coding::total(|raw| signed(raw, 6) & 0xf_ffff).only(is_nonzero)
            }
            "decodeImmZibiOperand" => Coding::total(|raw| if raw == 0 { -1 } else { raw as i64 }),
            "decodeImmThreeOperand" => Coding::total(|_| 3),
            "decodeImmFourOperand" => Coding::total(|_| 4),
            "decodeFRMArg" => Coding::unsigned().only(|raw| !matches!(raw, 5 | 6)),
            "decodeRTZArg" => Coding::unsigned().only(|raw| raw == 1),
            "decodeZcmpRlist" => register_list(4),
            "decodeXqccmpRlistS0" => register_list(5),
            "decodeVMaskReg" => Coding::register(vec![self.registers.number("V0"), Some(0)]),
            name if name.ends_with("RegisterClass") => self.register_coding(operand)?,
            _ => return None,
        })
    }

    /// A field holds a register's own number, except in the compressed forms.
    fn register_coding(&self, operand: &Declared<'a>) -> Option<Coding<'a>> {
        let class = &self.registers.classes[usize::from(self.registers.class_of(operand.kind)?)];
        let (name, number) = (class.record.name(), |member: u16| {
            self.registers.all[usize::from(member)].encoding
        });
        let mut members = class.members.clone();
        members.sort_by_key(|&member| number(member));
        let numbered = |numbers: std::ops::Range<u16>| {
            let find = |wanted| {
                members
                    .iter()
                    .copied()
                    .find(|&member| number(member) == wanted)
            };
            Coding::register(numbers.map(find).collect())
        };
        Some(match name {
            _ if name == "SR07" || operand.field.is_none() => {
                Coding::register(members.iter().copied().map(Some).collect())
            }
            _ if name.ends_with('C') => numbered(8..16),
            _ if name.starts_with("GPR") && !name.contains("Pair") => {
                let upper = members.iter().filter(|&&member| number(member) >= 16);
                not_embedded(numbered(0..32), upper.map(|&member| member.into()))
            }
            _ => numbered(0..32),
        })
    }
}
