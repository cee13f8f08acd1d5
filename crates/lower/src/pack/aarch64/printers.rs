//! How the operands of AArch64 print.

use exegete_model::bitfield::Notation;
use exegete_tablegen::Result;

use super::AArch64;
use super::addresses::unit_bits;
use super::names::named;
use crate::pack::bitfield::{Method, Named, Number, Piece, Site, Test, Variant, signed};

const CONDITIONS: [&str; 16] = [
    "eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "al", "nv",
];
const SHIFTS: [&str; 5] = ["lsl", "lsr", "asr", "ror", "msl"];
const EXTENDS: [&str; 8] = [
    "uxtb", "uxth", "uxtw", "uxtx", "sxtb", "sxth", "sxtw", "sxtx",
];

/// `#value`, in the style's base.
pub fn immediate(value: i64, hex: bool) -> String {
    Number::marked(0).text(value, hex)
}

/// The bitmask in a flat operand, cut to `bits`.
pub fn bitmask_number<'a>(operand: u8, bits: i64, notation: Notation) -> Number<'a> {
    let is_hex = [notation == Notation::Bitmask, true];
    Number {
        notation,
        is_hex,
        spare_bits: (64 - bits) as u8,
        ..Number::marked(operand)
    }
}

fn shift(value: i64) -> String {
    match SHIFTS.get(value as usize >> 6) {
        Some(name) if value != 0 => format!(", {name} #{}", value & 63),
        _ => String::new(),
    }
}

/// How an index register of the kind `w` or `x` is extended, and scaled for an access of `bits`.
fn index_extend(kind: &str, bits: i64, is_signed: bool, is_scaled: bool) -> String {
    let amount = (bits / 8).max(1).ilog2();
    let sign = if is_signed { 's' } else { 'u' };
    match (kind, is_signed, is_scaled) {
        ("x", false, _) => format!("lsl #{amount}"),
        (_, _, true) => format!("{sign}xt{kind} #{amount}"),
        _ => format!("{sign}xt{kind}"),
    }
}

/// The suffix for elements of `bits`, or none.
fn element(bits: i64) -> &'static str {
    match bits {
        8 => ".b",
        16 => ".h",
        32 => ".s",
        64 => ".d",
        128 => ".q",
        _ => "",
    }
}

/// `.s` for the template argument `'s'`, and nothing for `0`.
fn suffix(letter: &str) -> String {
    if matches!(letter, "" | "0") {
        String::new()
    } else {
        format!(".{letter}")
    }
}

/// An 8-bit floating-point immediate: a sign, three bits of exponent and four of fraction.
fn float(value: i64) -> f64 {
    let exponent = signed(value as u64 >> 4, 3) as i32 + 1;
    let magnitude = (16 + (value & 15)) as f64 / 16.0 * 2f64.powi(exponent);
    if value & 0x80 == 0 {
        magnitude
    } else {
        -magnitude
    }
}

/// An 8-bit immediate for SVE elements of `bits`, which may be shifted left by 8.
fn shifted_byte(byte: i64, amount: i64, bits: i64, is_signed: bool, hex: bool) -> String {
    let value = if is_signed {
        signed(byte as u64, 8)
    } else {
        byte
    } << amount;
    match hex {
        _ if byte == 0 => immediate(0, hex) + &shift(amount),
        true => format!("#{:#x}", value as u64 & u64::MAX >> (64 - bits)),
        false => format!("#{value}"),
    }
}

impl<'a> AArch64<'a, '_> {
    pub(super) fn printer(
        &self,
        method: &Method<'_>,
        site: Site<'_>,
    ) -> Result<Option<Vec<Variant<'a>>>> {
        if let Some(pieces) = self
            .register_printer(method, site)
            .or_else(|| self.number_printer(method, site))
        {
            return Ok(Some(vec![Variant::new(pieces)]));
        }
        let named = |class| self.named_printer(site, class, 0, true);
        Ok(Some(match method.name {
            "printImmHex" => vec![
                Variant::new(["#0".into()]).when([Test::is(site.operand, 0)]),
                Variant::new([site.number(Number {
                    is_hex: [true; 2],
                    ..Number::marked(site.operand)
                })]),
            ],
            "printArithExtend" => self.extend(site),
            "printExtendedRegister" => {
                let register = Variant::new([self.plain(site)]);
                self.extend(site.next())
                    .iter()
                    .map(|extend| register.then(extend))
                    .collect()
            }
            "printMRSSystemRegister" => self.system_register(site, "Readable")?,
            "printMSRSystemRegister" => self.system_register(site, "Writeable")?,
            "printSystemPStateField" if site.kind == "pstatefield1_op" => named("PStateImm0_1")?,
            "printSystemPStateField" => named("PStateImm0_15")?,
            "printPrefetchOp" if method.word(0) == "true" => named("SVEPRFM")?,
            "printPrefetchOp" => self.prefetch(site)?,
            "printBarrierOption" => self.named_printer(site, "DB", 0, false)?,
            "printBarriernXSOption" => self.named_printer(site, "DBnXS", 0, false)?,
            "printBTIHintOp" => self.named_printer(site, "BTI", 32, true)?,
            "printCMHPriorityHintOp" => named("CMHPriorityHint")?,
            "printPHintOp" => named("PHint")?,
            "printPSBHintOp" => named("PSB")?,
            "printRPRFMOperand" => named("RPRFM")?,
            "printSVCROp" => named("SVCR")?,
            "printSVEPattern" => named("SVEPREDPAT")?,
            "printSVEVecLenSpecifier" => named("SVEVECLENSPECIFIER")?,
            "printTIndexHintOp" => named("TIndex")?,
            _ => return Ok(None),
        }))
    }

    /// A register by its name, or a number after `#`.
    pub(super) fn plain(&self, site: Site<'_>) -> Piece<'a> {
        match site.is_register() {
            true => site.table(|register| self.asm_name(register).to_owned()),
            false => site.number(Number::marked(site.operand)),
        }
    }

    /// Both registers of a pair.
    pub(super) fn pair(&self, site: Site<'_>) -> Piece<'a> {
        site.table(|register| {
            let parts = self.parts(register);
            format!(
                "{}, {}",
                self.asm_name(parts[0]),
                self.asm_name(parts[parts.len() - 1])
            )
        })
    }

    fn register_printer(&self, method: &Method<'_>, site: Site<'_>) -> Option<Vec<Piece<'a>>> {
        let with =
            |suffix: &str| site.table(|register| format!("{}{suffix}", self.asm_name(register)));
        let lettered =
            |letter: &str| site.table(|register| format!("{letter}{}", self.index(register)));
        let size = method.number(0);
        Some(vec![match method.name {
            "printOperand" | "printImm" | "printMatrixTile" => self.plain(site),
            "printVRegOperand" => lettered("v"),
            "printZPRasFPR" => lettered(element(size).trim_start_matches('.')),
            "printSVERegOp" => with(&suffix(method.word(0))),
            "printMatrix" | "printPredicateAsCounter" => with(element(size)),
            "printMatrixTileVector" => site.table(|register| {
                self.asm_name(register)
                    .replace('.', if size == 0 { "h." } else { "v." })
            }),
            "printGPR64as32" => site.table(|register| self.narrow_name(register)),
            "printGPR64x8" => {
                site.table(|register| self.asm_name(self.parts(register)[0]).to_owned())
            }
            "printGPRSeqPairsClassOperand" | "printSyspXzrPair" => self.pair(site),
            "printPostIncOperand" => site.table(|register| match self.asm_name(register) {
                "xzr" => format!("#{size}"),
                name => name.to_owned(),
            }),
            "printTypedVectorList" => {
                let layout = if size == 0 {
                    suffix(method.word(1))
                } else {
                    format!(".{size}{}", method.word(1))
                };
                site.table(|register| self.list(register, &layout))
            }
            "printRegWithShiftExtend" => {
                let (is_signed, bits, kind) =
                    (method.word(0) == "true", method.number(1), method.word(2));
                let mut text = suffix(method.word(3));
                if is_signed || bits != 8 || kind == "w" {
                    text += &format!(", {}", index_extend(kind, bits, is_signed, bits != 8));
                }
                with(&text)
            }
            "printShiftedRegister" => {
                return Some(vec![self.plain(site), site.next().table(shift)]);
            }
            _ => return None,
        }])
    }

    fn number_printer(&self, method: &Method<'_>, site: Site<'_>) -> Option<Vec<Piece<'a>>> {
        let (marked, size) = (Number::marked(site.operand), method.number(0));
        let unit = unit_bits(site.kind);
        let label = Number {
            scale: 1 << unit,
            is_relative: true,
            ..marked.clone()
        };
        Some(vec![match method.name {
            "printImmScale" | "printUImm12Offset" => site.number(Number {
                scale: size,
                ..marked
            }),
            "printSImm" => site.number(Number {
                spare_bits: (64 - size) as u8,
                ..marked
            }),
            "printAlignedLabel" => label.into(),
            "printAdrAdrpLabel" => Number {
                is_hex: [false; 2],
                page_bits: unit,
                ..label
            }
            .into(),
            "printLogicalImm" => bitmask_number(site.operand, size, Notation::Bitmask).into(),
            "printSVELogicalImm" => {
                bitmask_number(site.operand, size, Notation::VectorBitmask).into()
            }
            "printAddSubImm" => return Some(vec![marked.into(), site.next().table(shift)]),
            "printShifter" => site.table(shift),
            "printCondCode" => site.table(|code| CONDITIONS[code as usize % 16].to_owned()),
            "printInverseCondCode" => {
                site.table(|code| CONDITIONS[(code as usize % 16) ^ 1].to_owned())
            }
            "printSysCROperand" => site.table(|value| format!("c{value}")),
            "printVectorIndex" => site.table(|value| format!("[{}]", value * size.max(1))),
            "printMatrixIndex" => site.table(|value| (value * size.max(1)).to_string()),
            "printComplexRotationOp" => {
                site.table(|value| format!("#{}", value * size + method.number(1)))
            }
            "printFPImmOperand" => site.table(|value| format!("#{:.8}", float(value))),
            "printImmRangeScale" => site.styled(|value, hex| {
                let end = |bias| {
                    Number {
                        scale: size,
                        bias,
                        ..Number::plain(0)
                    }
                    .text(value, hex)
                };
                format!("{}:{}", end(0), end(method.number(1)))
            }),
            "printExactFPImm" => {
                let text = |index| {
                    self.records
                        .derived_from("ExactFPImm")
                        .into_iter()
                        .find_map(|record| {
                            (record.string("Name").ok()? == method.word(index))
                                .then(|| record.string("Repr").ok())?
                        })
                };
                let texts = [text(0)?, text(1)?];
                site.table(|value| format!("#{}", texts[usize::from(value != 0)]))
            }
            "printSIMDType10Operand" => site.table(|bits| {
                match u64::from_le_bytes(std::array::from_fn(|byte| {
                    (bits >> byte & 1) as u8 * 0xff
                })) {
                    0 => format!("#{:016}", 0),
                    value => format!("#{value:#016x}"),
                }
            }),
            "printMatrixTileList" => site.table(|bits| {
                let tiles = (0..8)
                    .filter(|tile| bits >> tile & 1 != 0)
                    .map(|tile| format!("za{tile}.d"));
                format!("{{{}}}", tiles.collect::<Vec<_>>().join(", "))
            }),
            "printMemExtend" => site.pairs(site.next(), 2, |is_signed, is_scaled, _| {
                index_extend(
                    method.word(0),
                    method.number(1),
                    is_signed != 0,
                    is_scaled != 0,
                )
            }),
            "printImm8OptLsl" => site.pairs(site.next(), 32, |byte, amount, hex| {
                shifted_byte(byte, amount, size, method.word(0).starts_with("int"), hex)
            }),
            _ => return None,
        }])
    }

    /// The extension of a register. Beside the stack pointer, one that changes nothing reads `lsl`.
    fn extend(&self, site: Site<'_>) -> Vec<Variant<'a>> {
        let table = |idle: &str| {
            site.table(
                |value| match (EXTENDS[(value as usize >> 3) % 8], value & 7) {
                    (name, 0) if name == idle => String::new(),
                    (name, 0) => format!(", {name}"),
                    (name, amount) => {
                        format!(", {} #{amount}", if name == idle { "lsl" } else { name })
                    }
                },
            )
        };
        let mut variants = Vec::new();
        for (pointer, idle) in [("SP", "uxtx"), ("WSP", "uxtw")] {
            let beside = |operand: u8| {
                Variant::new([table(idle)]).when([Test::is(operand, self.register(pointer))])
            };
            variants.extend([0, 1].map(beside));
        }
        variants.push(Variant::new([table("")]));
        variants
    }

    /// The name that `class` has for the value with the bits `flip` inverted, or else that number.
    pub(super) fn named_printer(
        &self,
        site: Site<'_>,
        class: &str,
        flip: i64,
        is_styled: bool,
    ) -> Result<Vec<Variant<'a>>> {
        let names = self.names(class)?;
        let number = Number {
            is_hex: [false, is_styled],
            ..Number::marked(site.operand)
        };
        if site.values().next().is_none() {
            let names = names.into_iter().map(|named| Named {
                condition: Vec::new(),
                ..named
            });
            return Ok(vec![Variant::new([Number {
                names: names.collect(),
                ..number
            }
            .into()])]);
        }
        let text = |value: i64, hex| match names
            .iter()
            .find(|named| i64::from(named.value) == value ^ flip)
        {
            Some(named) => named.name.to_owned(),
            None => number.text(value ^ flip, hex),
        };
        Ok(vec![Variant::new([site.styled(text)])])
    }

    fn prefetch(&self, site: Site<'_>) -> Result<Vec<Variant<'a>>> {
        Ok(vec![Variant::new([Number {
            names: self.names("PRFM")?.into(),
            ..Number::marked(site.operand)
        }
        .into()])])
    }

    /// `access` is the field that a register must have set.
    fn system_register(&self, site: Site<'_>, access: &str) -> Result<Vec<Variant<'a>>> {
        let usable = self
            .entries("SysReg")
            .into_iter()
            .filter(|record| record.bit(access).unwrap_or(false));
        let names = usable.map(named).collect::<Result<_>>()?;
        let number = Number {
            names,
            notation: Notation::SystemRegister,
            ..Number::plain(site.operand)
        };
        Ok(vec![Variant::new([number.into()])])
    }
}
