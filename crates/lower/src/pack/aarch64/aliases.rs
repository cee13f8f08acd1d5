//! The preferred aliases that no `InstAlias` states, from the alias conditions of Arm's manual.

use exegete_decodergen::Predicate;
use exegete_model::bitfield::{Notation, bitmask};
use exegete_tablegen::Result;

use super::AArch64;
use super::printers::bitmask_number;
use crate::pack::bitfield::{Key, Number, Piece, Site, Test, Variant, signed};

/// `mnemonic`, then `operands` with commas between them.
pub fn form<'a>(mnemonic: &str, operands: impl IntoIterator<Item = Piece<'a>>) -> Variant<'a> {
    let mut pieces = vec![mnemonic.into()];
    for (position, operand) in operands.into_iter().enumerate() {
        pieces.extend([if position == 0 { " " } else { ", " }.into(), operand]);
    }
    Variant::new(pieces)
}

/// Whether one `movz` or `movn` makes `value` in a register of `bits`.
fn is_wide_move(value: u64, bits: i64) -> bool {
    let is_one_field = |value: u64| {
        (0..4).any(|field| value << (64 - bits) >> (64 - bits) & !(0xffff << (16 * field)) == 0)
    };
    is_one_field(value) || is_one_field(!value)
}

/// The element of `bits` that `mask` repeats, if it does.
fn repeated(mask: u64, bits: u32) -> Option<i64> {
    (mask.rotate_left(bits) == mask).then(|| signed(mask, bits))
}

/// Whether SVE's `dup` makes `mask` from a signed byte, shifted or not.
fn is_duplicate(mask: u64) -> bool {
    let fits = |element: i64| {
        element == signed(element as u64, 8) || element == signed(element as u64 >> 8, 8) << 8
    };
    [8, 16, 32, 64]
        .into_iter()
        .filter_map(|bits| repeated(mask, bits))
        .any(fits)
}

impl<'a> AArch64<'a, '_> {
    pub(super) fn aliases(&self, opcode: &str, site: Site<'_>) -> Result<Vec<Variant<'a>>> {
        let bits = if opcode.contains('X') { 64 } else { 32 };
        Ok(match opcode {
            "SBFMWri" | "SBFMXri" => self.field_moves(site, bits, true),
            "UBFMWri" | "UBFMXri" => self.field_moves(site, bits, false),
            "BFMWri" | "BFMXri" => self.field_inserts(site, bits),
            "MOVZWi" | "MOVZXi" => self.wide_moves(site, bits, false),
            "MOVNWi" | "MOVNXi" => self.wide_moves(site, bits, true),
            "ORRWri" | "ORRXri" => {
                let value = bitmask_number(2, bits, Notation::SignedBitmask);
                let is_own =
                    |encoded| bitmask(encoded as u64).is_some_and(|mask| !is_wide_move(mask, bits));
                let mov = form("mov", [self.plain(site), value.into()]);
                vec![
                    mov.when([self.is_zero_register(1, bits)])
                        .when(site.at(2).test(is_own)),
                ]
            }
            "ISB" | "TSB" => {
                let named = self.named_printer(site, opcode, 0, false)?;
                let form = |option: Variant<'a>| form(&opcode.to_lowercase(), option.pieces);
                // The default option of `isb` is left to the alias that omits it.
                named
                    .into_iter()
                    .map(|option| form(option).when([Test::is_not(0, 15)]))
                    .collect()
            }
            "SYSxt" => self.system_aliases(site)?,
            "SYSLxt" => self.system_read_aliases(site)?,
            "SYSPxt" | "SYSPxt_XZR" => self.system_pair_aliases(site)?,
            _ => Vec::new(),
        })
    }

    pub(super) fn alias_admits(&self, kind: &str, value: i64) -> Option<bool> {
        let is_named = |class, value: i64| {
            self.records
                .derived_from(class)
                .iter()
                .any(|record| record.int("Encoding").ok() == Some(value))
        };
        let repeats = |bits: &str| {
            let bits = bits.parse().ok()?;
            Some(bitmask(value as u64).filter(|&mask| repeated(mask, bits).is_some()))
        };
        match (kind, kind.split_once("logical_imm")) {
            ("btihint_op", _) => Some(is_named("BTI", value ^ 32)),
            ("psbhint_op", _) => Some(is_named("PSB", value)),
            ("inv_ccode", _) => Some(value < 14),
            (_, Some(("sve_", bits))) => Some(repeats(bits)?.is_some()),
            (_, Some(("sve_preferred_", bits))) => {
                Some(repeats(bits)?.is_some_and(|mask| !is_duplicate(mask)))
            }
            _ => None,
        }
    }

    fn is_zero_register(&self, operand: u8, bits: i64) -> Test {
        Test::is(
            operand,
            self.register(if bits == 64 { "XZR" } else { "WZR" }),
        )
    }

    /// `sbfm` and `ubfm`, whose operands are `d, n, immr, imms`.
    fn field_moves(&self, site: Site<'_>, bits: i64, is_signed: bool) -> Vec<Variant<'a>> {
        let field = Field::new(site.at(2), bits);
        let (to, from) = (self.plain(site), self.plain(site.at(1)));
        let sign = if is_signed { 's' } else { 'u' };
        let mut variants = Vec::new();
        for (letter, width) in [('b', 8), ('h', 16), ('w', 32)] {
            if width < bits && (is_signed || bits == 32) {
                let narrow = site.at(1).table(|register| self.narrow_name(register));
                let extend = form(&format!("{sign}xt{letter}"), [to.clone(), narrow]);
                variants.push(extend.when([Test::is(2, 0), Test::is(3, width - 1)]));
            }
        }
        let with = |mnemonic: &str, rest: &[Piece<'a>]| {
            form(mnemonic, [&[to.clone(), from.clone()], rest].concat())
        };
        variants.push(
            with(if is_signed { "asr" } else { "lsr" }, &field.taken[..1])
                .when([Test::is(3, bits - 1)]),
        );
        if !is_signed {
            variants.push(with("lsl", &field.placed[..1]).when([Test::is(field.span, -1)]));
        }
        variants.push(with(&format!("{sign}bfiz"), &field.placed).when([field.is_placed()]));
        variants.push(with(&format!("{sign}bfx"), &field.taken));
        variants
    }

    /// `bfm`, whose operands are `d, d, n, immr, imms`.
    fn field_inserts(&self, site: Site<'_>, bits: i64) -> Vec<Variant<'a>> {
        let field = Field::new(site.at(3), bits);
        let registers = [self.plain(site), self.plain(site.at(2))];
        let clear = form("bfc", [&registers[..1], &field.placed].concat())
            .when([self.is_zero_register(2, bits)])
            .with(vec![Predicate::Feature("HasV8_2aOps")]);
        vec![
            clear.clone().when([Test::is(3, 0)]),
            clear.when([field.is_placed()]),
            form("bfi", [&registers[..], &field.placed].concat()).when([field.is_placed()]),
            form("bfxil", [registers, field.taken].concat()),
        ]
    }

    /// `movz` and `movn`, whose operands are `d, imm16, shift`.
    fn wide_moves(&self, site: Site<'_>, bits: i64, is_inverted: bool) -> Vec<Variant<'a>> {
        let variant = |shift: i64| {
            let (scale, bias) = if is_inverted {
                (-1 << shift, -1)
            } else {
                (1 << shift, 0)
            };
            let value = Number {
                scale,
                bias,
                spare_bits: if shift + 16 == bits {
                    (64 - bits) as u8
                } else {
                    0
                },
                ..Number::marked(1)
            };
            form("mov", [self.plain(site), value.into()])
                .when([Test::is(2, shift)])
                .when((shift != 0).then(|| Test::is_not(1, 0)))
                .when((is_inverted && bits == 32).then(|| Test::is_not(1, 0xffff)))
        };
        site.at(2).values().map(variant).collect()
    }
}

/// The lowest bit and the width of a bit field, read from `immr` and `imms`.
struct Field<'a> {
    /// `imms - immr`.
    span: Key,
    /// If the field is moved down to bit 0.
    taken: [Piece<'a>; 2],
    /// If it is moved up from bit 0.
    placed: [Piece<'a>; 2],
}

impl Field<'_> {
    fn new(immr: Site<'_>, bits: i64) -> Self {
        let (imms, decimal) = (immr.next(), |value: i64| format!("#{value}"));
        let span = Key::difference(imms.operand, immr.operand);
        Self {
            span,
            taken: [
                immr.table(decimal),
                Piece::table(span, 0..bits, |span, _| decimal(span + 1)),
            ],
            placed: [
                immr.table(|immr| decimal((bits - immr) % bits)),
                imms.table(|imms| decimal(imms + 1)),
            ],
        }
    }

    fn is_placed(&self) -> Test {
        Test::among(self.span, -63..0)
    }
}
