//! LLVM's pseudo-instructions for vectors: what their names say, and their operands.

use exegete_isa::{Inst, Isa, Opcode, Operand, OperandInfo, Reg};

use super::DYNAMIC_ROUNDING;
use crate::plan::split_name;

/// As a vector length, this asks for the greatest.
const LONGEST: i64 = -1;

/// What the name of a pseudo-instruction says.
#[derive(Debug, Default, PartialEq)]
pub struct Name {
    pub base: String,
    /// The logarithm of each grouping in it.
    groupings: Vec<i32>,
    element_bits: Option<u32>,
    pub is_masked: bool,
    /// The destination is also the first source.
    pub is_tied: bool,
}

impl Name {
    pub fn parse(name: &str) -> Option<Self> {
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
    pub fn shapes(&self) -> (i32, Vec<u32>) {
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
    pub fn half_precision(&self, bits: u32) -> Option<&'static str> {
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

/// The pseudo-instruction of a real opcode's usual case: one register, or the nearest to that.
pub fn representative(opcode: Opcode<'static>) -> Option<Opcode<'static>> {
    let name = opcode.name();
    let with_float = ["_VF", "_WF", "_V_F", "_S_F", "_F_S"]
        .iter()
        .find(|part| name.ends_with(*part) || name.ends_with("_VFM") && **part == "_VF");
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

/// `real`, which runs under `vtype`, as `pseudo`. `None` if that is not its pseudo-instruction.
pub fn restore(isa: &Isa, pseudo: Opcode, real: &Inst, vtype: i64) -> Option<Inst> {
    let base = isa.opcode(real.opcode());
    let name = Name::parse(pseudo.name()).filter(|name| name.base == base.name())?;
    let is_own = |operand: &OperandInfo| operand.is_def() || operand.tied_to().is_none();
    let own = base
        .operands()
        .filter(is_own)
        .flat_map(|operand| operand.flat_range());
    let mut given: Vec<Operand> = own.filter_map(|index| real.operand(index)).collect();
    if name.is_tied {
        given.remove(1);
    }
    let mut given = given.into_iter();
    let number = |reg: Reg| Some(split_name(isa.register(reg.get()?).name())?.1);
    let mut inst = Inst::new(pseudo);
    for operand in pseudo.operands() {
        let twin = operand.tied_to().filter(|_| !operand.is_def());
        inst.push(match (operand.type_name(), twin, operand.class()) {
            (_, Some(twin), _) => inst.operand(twin)?,
            ("AVL", ..) => LONGEST.into(),
            ("sew", ..) => (3 + (vtype >> 3 & 7)).into(),
            ("vec_policy", ..) => (vtype >> 6 & 3).into(),
            ("vec_rm", ..) if name.base.starts_with("VF") => DYNAMIC_ROUNDING.into(),
            ("vec_rm" | "sew_mask", ..) => 0.into(),
            // A load that may stop early also gives the length that it reached.
            (.., Some(class)) if operand.is_def() && operand.name() == "vl" => {
                class.members().next()?.into()
            }
            (.., Some(class)) => {
                let wanted = match given.next() {
                    Some(Operand::Reg(reg)) => number(reg),
                    _ => None,
                };
                // Only an index that LLVM makes larger than is legal has no group of its own number.
                let distance =
                    |&member: &Reg| number(member).unwrap_or(0).abs_diff(wanted.unwrap_or(0));
                class.members().min_by_key(distance)?.into()
            }
            _ => given.next()?,
        });
    }
    Some(inst)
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
