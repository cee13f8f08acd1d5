//! Instructions to AT&T or Intel text, by the pack's templates.

use std::hint::select_unpredictable as select;

use exegete_model::Pack;
use exegete_model::container::Span;
use exegete_model::schema::{Piece, RegisterRow, Template};
use exegete_model::x86::{Attributes, Codec, Comparison};

use super::Engine;
use crate::text::Writer;
use crate::{Inst, Prefixes, Reg, Style, Syntax, Text};

/// Padded with a blank.
pub(super) const CONDITIONS: [[u8; 2]; 16] = [
    *b"o ", *b"no", *b"b ", *b"ae", *b"e ", *b"ne", *b"be", *b"a ", *b"s ", *b"ns", *b"p ", *b"np",
    *b"l ", *b"ge", *b"le", *b"g ",
];

pub(super) const ROUNDINGS: [&[u8; 8]; 4] = [b"{rn-sae}", b"{rd-sae}", b"{ru-sae}", b"{rz-sae}"];

const FLOAT_COMPARISONS: [&str; 32] = [
    "eq", "lt", "le", "unord", "neq", "nlt", "nle", "ord", "eq_uq", "nge", "ngt", "false",
    "neq_oq", "ge", "gt", "true", "eq_os", "lt_oq", "le_oq", "unord_s", "neq_us", "nlt_uq",
    "nle_uq", "ord_s", "eq_us", "nge_uq", "ngt_uq", "false_os", "neq_os", "ge_oq", "gt_oq",
    "true_us",
];

/// The name that a comparison's number has in a mnemonic.
pub(super) fn comparison_name(numbering: Comparison, number: i64) -> Option<&'static str> {
    let names: &[&str] = match numbering {
        Comparison::Sse => &FLOAT_COMPARISONS[..8],
        Comparison::Avx => &FLOAT_COMPARISONS,
        Comparison::Integer => &["eq", "lt", "le", "", "neq", "nlt", "nle"],
        Comparison::Xop => &["lt", "le", "gt", "ge", "eq", "neq", "false", "true"],
    };
    names
        .get(usize::try_from(number).ok()?)
        .copied()
        .filter(|name| !name.is_empty())
}

#[inline(always)]
fn condition(code: i64, out: &mut Writer<'_>) {
    let name = &CONDITIONS[code as usize % 16];
    out.block(name, 1 + usize::from(name[1] != b' '));
}

impl Engine {
    #[inline]
    pub(crate) fn print(
        &self,
        pack: &Pack<'_>,
        inst: &Inst,
        address: u64,
        style: Style,
        text: &mut Text,
    ) {
        match style.syntax {
            Syntax::Att => self.print_as::<false>(pack, inst, address, style, text),
            Syntax::Intel => self.print_as::<true>(pack, inst, address, style, text),
        }
    }

    fn print_as<const INTEL: bool>(
        &self,
        pack: &Pack<'_>,
        inst: &Inst,
        address: u64,
        style: Style,
        text: &mut Text,
    ) {
        let template = self
            .templates
            .get(inst.opcode().index())
            .map(|both| both[usize::from(INTEL)]);
        let Template { head, pieces } = template.unwrap_or_default();
        let (registers, strings) = (self.registers, pack.strings());
        Printer::<INTEL> {
            registers,
            strings,
            pack,
            inst,
            style,
        }
        .print(head, pieces.of(self.pieces), address, text);
    }
}

#[derive(Clone, Copy)]
struct Printer<'a, const INTEL: bool> {
    registers: &'a [RegisterRow],
    strings: &'a [u8],
    pack: &'a Pack<'a>,
    inst: &'a Inst,
    style: Style,
}

impl<const INTEL: bool> Printer<'_, INTEL> {
    #[inline(always)]
    fn print(self, head: Span, pieces: &[Piece], address: u64, text: &mut Text) {
        let out = &mut text.rewrite();
        if (self.inst.prefixes() - Prefixes::REX_W - Prefixes::DATA16).is_empty() {
            out.span(self.strings, head);
        } else {
            self.prefixed(self.pack.string(head), out);
        }
        for piece in pieces {
            let at = usize::from(piece.operand);
            let value = self.inst.value(at);
            // Tests in the order of their likelihood are predicted better than a jump table.
            let is = |codec| piece.codec == codec as u16;
            if is(Codec::Register) {
                self.name(value, out);
            } else if is(Codec::Memory) {
                if INTEL {
                    self.intel_memory(at, out)
                } else {
                    self.att_memory(at, out)
                }
            } else if is(Codec::Immediate) | is(Codec::PcRelative) {
                let is_target = is(Codec::PcRelative) & self.style.targets;
                let target = super::flow::relative(self.inst, address, at);
                out.bytes_if((value < 0) & !is_target, b"-");
                out.unsigned(
                    select(is_target, target, value.unsigned_abs()),
                    self.style.hex | is_target,
                );
            } else if is(Codec::Condition) {
                condition(value, out);
            } else {
                self.rare_operand(piece, out);
            }
            self.short(piece.text, out);
        }
    }

    #[inline(always)]
    fn prefixed(self, head: &str, out: &mut Writer<'_>) {
        let mut prefixes = self.inst.prefixes();
        if self
            .pack
            .opcode(self.inst.opcode())
            .x86()
            .is_some_and(|e| e.has(Attributes::LOCK))
        {
            prefixes -= Prefixes::LOCK;
        }
        out.bytes_if(prefixes.contains(Prefixes::XACQUIRE), b"xacquire ");
        out.bytes_if(prefixes.contains(Prefixes::XRELEASE), b"xrelease ");
        out.bytes_if(prefixes.contains(Prefixes::LOCK), b"lock ");
        out.bytes_if(prefixes.contains(Prefixes::NOTRACK), b"notrack ");
        out.bytes_if(prefixes.contains(Prefixes::REPNE), b"repne ");
        out.bytes_if(prefixes.contains(Prefixes::REP), b"rep ");
        // LLVM puts `addr32` after the pseudo-prefixes, such as `{evex}`.
        let pseudo = head
            .rfind("} ")
            .filter(|_| head.starts_with('{'))
            .map_or(0, |end| end + 2);
        out.str(&head[..pseudo]);
        out.bytes_if(prefixes.contains(Prefixes::ADDR32), b"addr32 ");
        out.str(&head[pseudo..]);
    }

    /// The name of a register, with no `%`; nothing for no register.
    #[inline(always)]
    fn name(self, reg: i64, out: &mut Writer<'_>) {
        if let Some(row) = self.registers.get(reg as usize) {
            self.short(row.asm_name, out);
        }
    }

    /// Text that is nearly always a few bytes.
    #[inline(always)]
    fn short(self, text: Span, out: &mut Writer<'_>) {
        match self
            .strings
            .get(text.start()..text.start() + 16)
            .and_then(<[u8]>::first_chunk::<16>)
        {
            Some(block) if text.len() <= 16 => out.block(block, text.len()),
            _ => out.str(text.text(self.strings)),
        }
    }

    #[inline(always)]
    fn register(self, reg: i64, out: &mut Writer<'_>) {
        out.bytes_if(!INTEL && reg != 0, b"%");
        self.name(reg, out);
    }

    #[inline(always)]
    fn segment(self, at: usize, out: &mut Writer<'_>) {
        if self.inst.value(at) != 0 {
            self.register(self.inst.value(at), out);
            out.bytes(b":");
        }
    }

    #[inline(always)]
    fn att_memory(self, at: usize, out: &mut Writer<'_>) {
        let [base, scale, index, displacement] = [0, 1, 2, 3].map(|n| self.inst.value(at + n));
        self.segment(at + 4, out);
        if displacement != 0 || base | index == 0 {
            out.signed(displacement, self.style.hex);
        }
        out.bytes_if(base | index != 0, b"(");
        self.register(base, out);
        if index != 0 {
            out.bytes(b",");
            self.register(index, out);
            out.bytes_if(scale != 1, &[b',', b'0' + (scale & 15) as u8]);
        }
        out.bytes_if(base | index != 0, b")");
    }

    #[inline(always)]
    fn intel_memory(self, at: usize, out: &mut Writer<'_>) {
        let [base, scale, index, displacement] = [0, 1, 2, 3].map(|n| self.inst.value(at + n));
        self.segment(at + 4, out);
        out.bytes(b"[");
        self.name(base, out);
        if index != 0 {
            out.bytes_if(base != 0, b" + ");
            out.bytes_if(scale != 1 || base == 0, &[b'0' + (scale & 15) as u8, b'*']);
            self.name(index, out);
        }
        if base | index == 0 {
            out.signed(displacement, self.style.hex);
        } else if displacement != 0 {
            out.bytes(if displacement < 0 { b" - " } else { b" + " });
            out.unsigned(displacement.unsigned_abs(), self.style.hex);
        }
        out.bytes(b"]");
    }

    #[inline(always)]
    fn rare_operand(self, piece: &Piece, out: &mut Writer<'_>) {
        let at = usize::from(piece.operand);
        let value = self.inst.value(at);
        let comparison = || comparison_name(Comparison::from_byte(piece.argument), value);
        let (open, close) = if INTEL { (b"[", b"]") } else { (b"(", b")") };
        match Codec::from_byte(piece.codec.get() as u8) {
            Codec::Byte => out.signed(value & 0xff, self.style.hex),
            Codec::SourceCondition if value & 14 == 10 => {
                out.bytes(if value & 1 == 0 { b"t" } else { b"f" })
            }
            Codec::SourceCondition => condition(value, out),
            Codec::DefaultFlags => {
                out.bytes(b"{dfv=");
                for (bit, name) in [(3, b"of"), (2, b"sf"), (1, b"zf"), (0, b"cf")] {
                    if value >> bit & 1 != 0 {
                        out.bytes_if((value & 15) >> bit > 1, b",");
                        out.bytes(name);
                    }
                }
                out.bytes(b"}");
            }
            Codec::Rounding => out.bytes(ROUNDINGS[value as usize % 4]),
            Codec::Stack | Codec::MaskPair => {
                let register = self.pack.get_register(Reg(value as u16));
                let digit = b'0' + register.map_or(0, |register| register.encoding() as u8 % 8);
                match piece.codec == Codec::Stack as u16 {
                    true => out.bytes(&[b's', b't', b'(', digit, b')']),
                    false => out.bytes(&[b'k', digit]),
                }
            }
            Codec::Absolute => {
                self.segment(at + 1, out);
                out.bytes_if(INTEL, open);
                out.signed(value, self.style.hex);
                out.bytes_if(INTEL, close);
            }
            codec @ (Codec::SourceIndex | Codec::DestinationIndex) => {
                match codec {
                    Codec::SourceIndex => self.segment(at + 1, out),
                    _ => out.str(if INTEL { "es:" } else { "%es:" }),
                }
                out.bytes(open);
                self.register(value, out);
                out.bytes(close);
            }
            Codec::ComparisonName => out.str(comparison().unwrap_or_default()),
            Codec::ComparisonNumber if comparison().is_none() => {
                out.str(if INTEL { ", " } else { "$" });
                out.signed(value & 0xff, self.style.hex);
                out.bytes_if(!INTEL, b", ");
            }
            _ => {}
        }
    }
}
