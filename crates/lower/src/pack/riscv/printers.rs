//! How the operands of RISC-V print.

use exegete_decodergen::Predicate::{Any, Feature};
use exegete_tablegen::Result;

use super::RiscV;
use crate::pack::bitfield::{Method, Named, Number, Piece, Site, Test, Variant, features_in};

const ROUNDING_MODES: [&str; 8] = ["rne", "rtz", "rdn", "rup", "rmm", "", "", "dyn"];

/// The constants of `fli`, from the Zfa extension.
const CONSTANTS: [&str; 32] = [
    "-1.0",
    "min",
    "1.52587890625e-05",
    "3.0517578125e-05",
    "0.00390625",
    "0.0078125",
    "0.0625",
    "0.125",
    "0.25",
    "0.3125",
    "0.375",
    "0.4375",
    "0.5",
    "0.625",
    "0.75",
    "0.875",
    "1.0",
    "1.25",
    "1.5",
    "1.75",
    "2.0",
    "2.5",
    "3.0",
    "4.0",
    "8.0",
    "16.0",
    "128.0",
    "256.0",
    "32768.0",
    "65536.0",
    "inf",
    "nan",
];

/// The extensions that give `vtype` its bit for an alternative format.
const ALTERNATIVE_FORMATS: [&str; 3] = [
    "FeatureStdExtZvfbfa",
    "FeatureStdExtZvfofp8min",
    "FeatureVendorXSfvfbfexp16e",
];
const ALTERNATIVE: i64 = 1 << 8;

/// The element width of a `vtype`, and its text.
fn element(vtype: i64) -> (i64, String) {
    let bits = 8 << (vtype >> 3 & 7);
    (
        bits,
        format!(
            "e{bits}{}",
            if vtype & ALTERNATIVE == 0 { "" } else { "alt" }
        ),
    )
}

/// The text of a `vtype`, unless it is reserved.
fn vector_type(vtype: i64) -> Option<String> {
    let (bits, element) = element(vtype);
    let group = ["m1", "m2", "m4", "m8", "", "mf8", "mf4", "mf2"][vtype as usize % 8];
    let policy = |bit: u32| if vtype >> bit & 1 == 0 { 'u' } else { 'a' };
    (bits <= 64 && !group.is_empty() && vtype >> 9 == 0)
        .then(|| format!("{element}, {group}, t{}, m{}", policy(6), policy(7)))
}

/// The same for SiFive's matrix extension.
pub fn matrix_type(vtype: i64) -> Option<String> {
    let (bits, element) = element(vtype);
    let widening = (1 << (vtype >> 9 & 3)) / 2;
    (vtype & !0x738 == 0 && (1..=64).contains(&(bits * widening)))
        .then(|| format!("{element}, w{widening}"))
}

/// The number of saved registers in a list of `cm.push`. There is no list that ends at `s10`.
fn saved_registers(list: i64) -> i64 {
    list - 4 + i64::from(list == 15)
}

impl<'a> RiscV<'a, '_> {
    pub(super) fn printer(
        &self,
        method: &Method<'_>,
        site: Site<'_>,
    ) -> Result<Option<Vec<Variant<'a>>>> {
        let name = |register: i64| self.registers.all[register as usize].asm_name;
        let number = Number::plain(site.operand);
        let rounding = |default: &str| {
            site.table(|mode| match ROUNDING_MODES[mode as usize % 8] {
                mode if mode == default => String::new(),
                mode => format!(", {mode}"),
            })
        };
        let stack = |sign: i64| {
            site.pairs(site.at(0), 1, |extra, list, _| {
                let saved = (saved_registers(list) + 1) as u64 * u64::from(self.xlen / 8);
                (sign * (saved.next_multiple_of(16) as i64 + extra)).to_string()
            })
        };
        let in_parentheses = site
            .is_register()
            .then(|| site.table(|register| format!("({})", name(register))));
        let piece = match (method.name, in_parentheses) {
            ("printOperand", Some(_)) => site.table(|register| name(register).to_owned()),
            ("printOperand", None) => site.number(number),
            ("printZeroOffsetMemOp", Some(base)) => base,
            ("printRegReg", Some(base)) => {
                return Ok(Some(vec![Variant::new([
                    site.next().table(|register| name(register).to_owned()),
                    base,
                ])]));
            }
            ("printVMaskReg", _) => site.table(|mask| {
                if mask == 0 {
                    String::new()
                } else {
                    format!(", {}.t", name(mask))
                }
            }),
            ("printBranchOperand", _) => Number {
                is_relative: true,
                ..number
            }
            .into(),
            ("printCSRSystemRegister", _) => Number {
                names: self.control_registers()?.into(),
                ..number
            }
            .into(),
            ("printFRMArg", _) => rounding("dyn"),
            ("printFRMArgLegacy", _) => rounding("rne"),
            ("printFPImmOperand", _) => {
                site.table(|index| CONSTANTS[index as usize % 32].to_owned())
            }
            ("printFenceArg", _) => site.table(|set| match set {
                0 => "0".to_owned(),
                _ => "iorw"
                    .chars()
                    .zip([8, 4, 2, 1])
                    .filter(|(_, bit)| set & bit != 0)
                    .map(|(letter, _)| letter)
                    .collect(),
            }),
            ("printRegList", _) => site.table(|list| match saved_registers(list) {
                0 => "{ra}".to_owned(),
                1 => "{ra, s0}".to_owned(),
                count => format!("{{ra, s0-s{}}}", count - 1),
            }),
            ("printStackAdj", _) => stack(1),
            ("printNegStackAdj", _) => stack(-1),
            ("printXSfmmVType", _) => site.table(|vtype| matrix_type(vtype).unwrap_or_default()),
            ("printVTypeI", _) => return Ok(Some(vector_types(site))),
            _ => return Ok(None),
        };
        Ok(Some(vec![Variant::new([piece])]))
    }

    fn control_registers(&self) -> Result<Vec<Named<'a>>> {
        let mut names = Vec::new();
        for record in self.records.derived_from("SysReg") {
            let is_absent = self.xlen == 64 && record.bit("isRV32Only")?;
            if !(is_absent || record.bit("isAltName")? || record.bit("isDeprecatedName")?) {
                let condition = features_in(record, "FeaturesRequired")?;
                names.push(Named {
                    value: record.get("Encoding")?,
                    name: record.string("Name")?,
                    condition,
                });
            }
        }
        names.sort_by_key(|named| (named.value, named.name));
        Ok(names)
    }
}

/// A `vtype` by its fields, or as a number if it is reserved.
fn vector_types<'a>(site: Site<'_>) -> Vec<Variant<'a>> {
    let valid = || site.values().filter(|&vtype| vector_type(vtype).is_some());
    let fields = |is_alternative: bool| {
        let values = || valid().filter(move |vtype| (vtype & ALTERNATIVE != 0) == is_alternative);
        let table = Piece::table(site.operand, values(), |vtype, _| {
            vector_type(vtype).unwrap_or_default()
        });
        Variant::new([table]).when([Test::among(site.operand, values())])
    };
    vec![
        fields(false),
        fields(true).with(vec![Any(ALTERNATIVE_FORMATS.map(Feature).into())]),
        Variant::new([Number::plain(site.operand).into()]),
    ]
}
