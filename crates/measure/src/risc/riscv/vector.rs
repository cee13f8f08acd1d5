//! RISC-V's vector instructions, whose cost depends on the element width and the register grouping.
//!
//! LLVM has a pseudo-instruction for each grouping, such as `PseudoVADD_VV_M2`, and its scheduling
//! models describe those. Each is measured as the real instruction under that `vtype`.

use exegete_isa::{Inst, Opcode, OperandInfo};

use super::{STAGE, VECTOR, ZERO};
use crate::plan::{File, Form, Reach, Refusal, Role, Slot, Value, View};
use crate::risc::form::set_lanes;
use crate::risc::{Risc, op};

const TAIL_AGNOSTIC: i64 = 1 << 6;
const MASK_AGNOSTIC: i64 = 1 << 7;
/// Wide enough for eight fields of 64 bits.
const STRIDE: u64 = 64;

/// What the name of a pseudo-instruction says.
#[derive(Debug, Default, PartialEq)]
struct Name {
    base: String,
    /// The logarithm of each grouping in it.
    groupings: Vec<i32>,
    element_bits: Option<u32>,
    is_masked: bool,
    /// The destination is also the first source.
    is_tied: bool,
}

impl Name {
    fn parse(name: &str) -> Option<Self> {
        let mut words: Vec<&str> = name
            .strip_prefix("Pseudo")
            .filter(|rest| rest.starts_with('V'))?
            .split('_')
            .collect();
        let mut parsed = Self::default();
        while let Some(&word) = words.last() {
            let number = |prefix| {
                word.strip_prefix(prefix)?
                    .parse::<u32>()
                    .ok()
                    .filter(|number| number.is_power_of_two())
            };
            match (word, number("M"), number("MF"), number("E"), number("B")) {
                ("MASK", ..) => parsed.is_masked = true,
                ("TIED", ..) => parsed.is_tied = true,
                (_, Some(whole), ..) => parsed.groupings.insert(0, whole.ilog2() as i32),
                (_, _, Some(part), ..) => parsed.groupings.insert(0, -(part.ilog2() as i32)),
                (.., Some(bits), _) => parsed.element_bits = Some(bits),
                // A mask has one bit for so many bits of a register.
                (.., Some(ratio)) => {
                    (parsed.groupings, parsed.element_bits) =
                        (vec![3 - ratio.ilog2() as i32], Some(8))
                }
                _ => break,
            }
            words.pop();
        }
        parsed.base = words
            .join("_")
            .replace("VMSET_M", "VMXNOR_MM")
            .replace("VMCLR_M", "VMXOR_MM");
        for bits in [16, 32, 64] {
            if parsed.base.contains(&format!("FPR{bits}")) {
                (parsed.base, parsed.element_bits) =
                    (parsed.base.replace(&format!("FPR{bits}"), "F"), Some(bits));
            }
        }
        Some(parsed)
    }

    /// The grouping of the data, and the element widths that are legal with it.
    fn shapes(&self) -> (i32, Vec<u32>) {
        let base = self.base.as_str();
        let (first, last) = (
            self.groupings.first().copied().unwrap_or(0),
            self.groupings.last().copied().unwrap_or(0),
        );
        let is_memory = (base.starts_with("VL") || base.starts_with("VS"))
            && !base.starts_with("VSEXT")
            && !base.starts_with("VSHA");
        let in_name = base.rsplit_once('E').and_then(|(_, rest)| {
            rest.trim_start_matches('I')
                .trim_end_matches(|c: char| !c.is_ascii_digit())
                .parse::<u32>()
                .ok()
        });
        match in_name.filter(|&bits| is_memory && bits >= 8) {
            Some(index_bits) if base.contains("EI") => {
                return (
                    last,
                    vec![(f64::from(index_bits) * 2f64.powi(last - first)) as u32],
                );
            }
            Some(bits) => return (first, vec![bits]),
            None => {}
        }
        let starts = |starts: &[&str]| starts.iter().any(|start| base.starts_with(start));
        let narrowest = match base.rsplit_once("EXT_VF") {
            Some((_, factor)) => 8 * factor.parse().unwrap_or(1),
            None if starts(&["VCLMUL"]) => 64,
            None if starts(&["VAES", "VG", "VSHA", "VSM3", "VSM4"]) => 32,
            None if starts(&["VFNCVT_X", "VFNCVT_RTZ"]) => 8,
            None if starts(&["VF", "VMF"]) && !starts(&["VFIRST"]) => 16,
            None => 8,
        };
        let is_32_at_most = starts(&[
            "VW", "VFW", "VNS", "VNC", "VFNCVT", "VAES", "VG", "VSHA", "VSM3", "VSM4",
        ]);
        let widest = (if is_32_at_most { 32 } else { 64 }).min(64 >> (-first).max(0));
        let legal = [32, 64, 16, 8]
            .into_iter()
            .filter(|bits| (narrowest..=widest).contains(bits));
        (
            first,
            self.element_bits.map_or(legal.collect(), |bits| vec![bits]),
        )
    }

    /// The feature that half-precision lanes need, if elements of `bits` have such.
    fn half_precision(&self, bits: u32) -> Option<&'static str> {
        let starts = |starts: &[&str]| starts.iter().any(|start| self.base.starts_with(start));
        let float_bits = if starts(&["VFWCVT_F_X", "VFNCVT_X", "VFNCVT_RTZ"]) {
            2 * bits
        } else {
            bits
        };
        let is_float =
            starts(&["VF", "VMF"]) && !starts(&["VFIRST"]) && !self.base.contains("BF16");
        (is_float && float_bits == 16).then(|| {
            if starts(&["VFWCVT_F_F", "VFNCVT_F_F"]) {
                "zvfhmin"
            } else {
                "zvfh"
            }
        })
    }
}

/// Sets the widest elements, in one register.
pub fn widest(risc: &Risc) -> Option<Inst> {
    configure(
        risc,
        if risc.has("zve64x") { 64 } else { 32 },
        0,
        TAIL_AGNOSTIC,
    )
}

/// Sets the greatest vector length for this shape.
fn configure(risc: &Risc, element_bits: u32, grouping: i32, policy: i64) -> Option<Inst> {
    op!(
        risc,
        "VSETVLI",
        STAGE,
        ZERO,
        policy | i64::from(element_bits.ilog2() - 3) << 3 | i64::from(grouping & 7)
    )
}

/// `None` if `opcode` does not depend on `vtype`.
pub fn forms(risc: &Risc, opcode: Opcode<'static>) -> Option<Result<Vec<Form>, Refusal>> {
    let isa = risc.isa;
    // The real opcode stands for its usual case: one register, or the pseudo-instruction nearest to that.
    let pseudo = if isa.can_encode(opcode) {
        representative(opcode)?
    } else {
        opcode
    };
    let name = Name::parse(pseudo.name())?;
    let base = isa
        .opcode_named(&name.base)
        .filter(|base| base.mnemonic() != "vsetvli" && base.mnemonic() != "vsetivli")?;
    Some(
        Refusal::unless_supported(opcode, &risc.features)
            .and_then(|()| variants(risc, base, pseudo, &name)),
    )
}

fn representative(opcode: Opcode<'static>) -> Option<Opcode<'static>> {
    let name = opcode.name();
    let with_float = name.rfind("_").and_then(|_| {
        ["_VF", "_WF", "_V_F", "_S_F", "_F_S"]
            .iter()
            .find(|part| name.ends_with(*part) || name.ends_with("_VFM") && **part == "_VF")
    });
    let stem = with_float.map_or(name.to_owned(), |part| {
        let at = name.rfind(part).unwrap_or(0);
        format!("{}{}", &name[..at], name[at..].replacen('F', "FPR32", 1))
    });
    let suffixes = [
        "_M1_E32",
        "_M1",
        "_M1_M1",
        "_M1_E16_M1",
        "_B8",
        "_M1_E16",
        "",
    ];
    suffixes
        .iter()
        .find_map(|suffix| opcode.pack().opcode_named(&format!("Pseudo{stem}{suffix}")))
}

fn variants(
    risc: &Risc,
    base: Opcode<'static>,
    pseudo: Opcode<'static>,
    name: &Name,
) -> Result<Vec<Form>, Refusal> {
    let mut form = risc.supported(base)?;
    group(risc, &mut form, base, pseudo, name).ok_or_else(Refusal::unknown_operand)?;
    let (grouping, widths) = name.shapes();
    if base.name() == "VRGATHEREI16_VV" {
        // LLVM has a pseudo-instruction for every size of index, though only one size is legal.
        let size = 1 << (grouping + 4 - widths[0].ilog2() as i32).max(0);
        if size > 8 {
            return Err(Refusal::skipped(
                "not valid: its index would take 16 registers",
            ));
        }
        set_group(&mut form.slots[2], 1, size);
    }
    let lacks = |bits: u32| {
        name.half_precision(bits)
            .or((bits == 64).then_some("zve64x"))
            .filter(|feature| !risc.has(feature))
    };
    // A helper that writes one element must leave the other indices as they are.
    let is_indexed = form
        .slots
        .iter()
        .any(|slot| slot.role == Role::Address && slot.file == File::Vector);
    let policy = MASK_AGNOSTIC | if is_indexed { 0 } else { TAIL_AGNOSTIC };
    let mut forms = Vec::new();
    for &bits in widths.iter().filter(|&&bits| lacks(bits).is_none()) {
        let mut variant = form.clone();
        if !forms.is_empty() {
            (variant.varies, variant.reach) = ("the element width", Reach::DataPaths);
        }
        set_lanes(&mut variant, bits);
        variant
            .prologue
            .push(configure(risc, bits, grouping, policy).ok_or_else(Refusal::unknown_operand)?);
        forms.push(variant);
    }
    match widths.first().and_then(|&bits| lacks(bits)) {
        _ if !forms.is_empty() => Ok(forms),
        Some(feature) => Err(Refusal::unsupported(feature)),
        // Only carry-less multiplies have groupings that are too small for their usual elements.
        None => Err(Refusal::unsupported("zvbc32e")),
    }
}

/// Gives the vectors of `form` the sizes that `pseudo` has, and its mask.
fn group(
    risc: &Risc,
    form: &mut Form,
    base: Opcode<'static>,
    pseudo: Opcode<'static>,
    name: &Name,
) -> Option<()> {
    form.is_special = true;
    if name.is_tied {
        let source = form.slots.remove(1);
        form.slots[0].operands.extend(source.operands);
        form.slots[0].input = source.input;
    }
    let is_vector = |operand: &OperandInfo| {
        operand.type_name().starts_with("VR") && (operand.is_def() || operand.tied_to().is_none())
    };
    let slots = form
        .slots
        .iter_mut()
        .filter(|slot| slot.file == File::Vector && !slot.is_fixed());
    for (slot, operand) in slots.zip(pseudo.operands().filter(is_vector)) {
        let digit_after = |letter| {
            operand
                .type_name()
                .strip_prefix("VR")?
                .split_once(letter)?
                .1
                .chars()
                .next()?
                .to_digit(10)
        };
        let (fields, size) = (digit_after('N').unwrap_or(1), digit_after('M').unwrap_or(1));
        set_group(slot, fields, size);
    }
    let is_stride = |slot: &&mut Slot| {
        slot.role == Role::Address && slot.file == File::Integer && slot.input != Some("address")
    };
    form.slots
        .iter_mut()
        .filter(is_stride)
        .for_each(|slot| slot.pin(STRIDE));
    if name.is_masked {
        let operand = base
            .operands()
            .find(|operand| operand.type_name() == "VMaskOp")?;
        let mask = Slot::new(View::new(File::Vector, 0, VECTOR), 1, Value::Bits(u64::MAX));
        form.template
            .set(operand.flat_index(), risc.names.register(mask.view(0)));
        form.slots.push(Slot {
            input: Some("vm"),
            role: Role::WriteMask,
            is_pinned: true,
            ..mask
        });
    }
    Some(())
}

/// Makes `slot` so many groups of `size` registers, aligned to that size.
fn set_group(slot: &mut Slot, fields: u32, size: u32) {
    slot.span = (fields * size) as u8;
    slot.choices = (0..32)
        .step_by(size as usize)
        .fold(0, |choices, number| choices | 1 << number);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shapes(name: &str) -> (String, i32, Vec<u32>) {
        let name = Name::parse(name).unwrap();
        let (grouping, widths) = name.shapes();
        (name.base, grouping, widths)
    }

    #[test]
    fn names_give_the_opcode_the_grouping_and_the_legal_widths() {
        assert_eq!(
            shapes("PseudoVADD_VV_MF4_MASK"),
            ("VADD_VV".into(), -2, vec![16, 8])
        );
        assert_eq!(
            shapes("PseudoVWMUL_VX_M2"),
            ("VWMUL_VX".into(), 1, vec![32, 16, 8])
        );
        assert_eq!(
            shapes("PseudoVFMACC_VFPR64_M8_E64"),
            ("VFMACC_VF".into(), 3, vec![64])
        );
        assert_eq!(
            shapes("PseudoVLOXSEG2EI8_V_MF2_M1"),
            ("VLOXSEG2EI8_V".into(), 0, vec![16])
        );
        assert_eq!(
            shapes("PseudoVLE16FF_V_M4"),
            ("VLE16FF_V".into(), 2, vec![16])
        );
        assert_eq!(
            shapes("PseudoVMAND_MM_B64"),
            ("VMAND_MM".into(), -3, vec![8])
        );
        assert_eq!(
            shapes("PseudoVSEXT_VF4_M1"),
            ("VSEXT_VF4".into(), 0, vec![32, 64])
        );
    }
}
