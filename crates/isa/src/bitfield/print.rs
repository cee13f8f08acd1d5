//! An instruction to text.

use exegete_model::bitfield::{self, Line, Lookup, Name, Notation, Number, Sections};
use exegete_model::container::{Container, Span, U16};
use exegete_model::{Opcode, Pack, PackError};

use super::select::entry;
use super::{Engine, Selection};
use crate::text::Writer;
use crate::{Inst, Style, Text, aarch64};

pub(super) struct Lines {
    rows: &'static [Line],
    lookups: &'static [Lookup],
    texts: &'static [Span],
    numbers: &'static [Number],
    names: &'static [Name],
    strings: &'static [u8],
}

impl Lines {
    pub fn new(
        container: Sections<Container<'static>>,
        strings: &'static [u8],
    ) -> Result<Self, PackError> {
        Ok(Self {
            rows: container.section(bitfield::LINES)?,
            lookups: container.section(bitfield::LOOKUPS)?,
            texts: container.section(bitfield::TEXTS)?,
            numbers: container.section(bitfield::NUMBERS)?,
            names: container.section(bitfield::NAMES)?,
            strings,
        })
    }

    #[inline(always)]
    fn look_up(&self, lookup: U16, inst: &Inst, style: Style, out: &mut Writer<'_>) {
        let lookup = self.lookups.get(usize::from(lookup.get()));
        if let Some(&text) =
            lookup.and_then(|lookup| self.texts.get(entry(lookup, inst, style.hex)))
        {
            out.span(self.strings, text);
        }
    }

    fn name(&self, number: &Number, value: i64, selection: &Selection) -> Option<Span> {
        let names = self
            .names
            .get(number.names.get().into()..)?
            .get(..number.name_count.get().into())?;
        let value = u16::try_from(value).ok()?;
        let from = &names[names.partition_point(|name| name.value.get() < value)..];
        let mut alike = from.iter().take_while(|name| name.value.get() == value);
        Some(alike.find(|name| selection.holds(name.condition))?.text)
    }
}

impl Engine {
    #[inline]
    pub(crate) fn print(
        &self,
        pack: &Pack<'_>,
        selection: &Selection,
        inst: &Inst,
        address: u64,
        style: Style,
        text: &mut Text,
    ) {
        let (lines, out) = (&self.lines, &mut text.rewrite());
        let Some(mut line) = self.selectors.line(inst, selection, lines.rows) else {
            return out.str(pack.get_opcode(inst.opcode()).map_or("", Opcode::name));
        };
        loop {
            let [first, second, third, last] = line.lookups;
            out.span(lines.strings, line.head);
            lines.look_up(first, inst, style, out);
            lines.look_up(second, inst, style, out);
            lines.look_up(third, inst, style, out);
            if let Some(number) = lines.numbers.get(usize::from(line.number.get())) {
                self.number(number, selection, inst, address, style, out);
            }
            lines.look_up(last, inst, style, out);
            match lines.rows.get(usize::from(line.next.get())) {
                Some(next) => line = next,
                None => return,
            }
        }
    }

    #[inline(always)]
    fn number(
        &self,
        number: &Number,
        selection: &Selection,
        inst: &Inst,
        address: u64,
        style: Style,
        out: &mut Writer<'_>,
    ) {
        let mut value = inst.value(number.operand.into());
        let mut hex = number.is_hex[usize::from(style.hex)] != 0;
        let mut is_signed = true;
        if u16::from(number.notation) | number.name_count.get() != 0 {
            if let Some(name) = self.lines.name(number, value, selection) {
                return out.span(self.lines.strings, name);
            }
            match Notation::from_byte(number.notation) {
                Notation::Plain => {}
                Notation::SystemRegister => return aarch64::print::system_register(value, out),
                notation => {
                    (value, is_signed, hex) =
                        aarch64::print::bitmask(notation, value, number.spare_bits, hex)
                }
            }
        }
        let spare = u32::from(number.spare_bits);
        let value = value
            .wrapping_mul(number.scale.get())
            .wrapping_add(number.bias.get())
            .wrapping_shl(spare);
        let value = if is_signed {
            value.wrapping_shr(spare)
        } else {
            (value as u64).wrapping_shr(spare) as i64
        };

        let is_address = style.targets & (number.is_relative != 0);
        let base = address
            .wrapping_shr(number.page_bits.into())
            .wrapping_shl(number.page_bits.into());
        let is_negative = is_signed & !is_address & (value < 0);
        let magnitude = if is_signed {
            value.unsigned_abs()
        } else {
            value as u64
        };
        let target = base.wrapping_add_signed(value) & self.address_mask;
        out.bytes_if(!is_address & (number.is_marked != 0), b"#");
        out.bytes_if(is_negative, b"-");
        out.unsigned(
            std::hint::select_unpredictable(is_address, target, magnitude),
            hex | is_address,
        );
    }
}
