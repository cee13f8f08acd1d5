//! An instruction to text.
//!
//! The usual lines print in straight code. A branch that depends on the instruction would be
//! resolved late, after a chain of loads, and cost more than the work that it saves.

use exegete_model::bitfield::{
    self, Format, NO_ROW, Name, Notation, Number, Phrase, SHORT_TEXT, Sections,
};
use exegete_model::container::Container;
use exegete_model::reach::Reach;
use exegete_model::{Opcode, Pack, PackError};

use super::select::entry;
use super::{Engine, Selection};
use crate::digits::Digits;
use crate::text::Writer;
use crate::{Inst, Style, Text, aarch64};

pub(super) struct Formats {
    rows: Reach<'static, Format>,
    phrases: Reach<'static, Phrase>,
    letters: Reach<'static, u8>,
    numbers: Reach<'static, Number>,
    names: &'static [Name],
}

impl Formats {
    pub fn new(container: Sections<Container<'static>>) -> Result<Self, PackError> {
        Ok(Self {
            rows: container.reach(bitfield::FORMATS)?,
            phrases: container.reach(bitfield::PHRASES)?,
            letters: container.reach(bitfield::LETTERS)?,
            numbers: container.reach(bitfield::NUMBERS)?,
            names: container.section(bitfield::NAMES)?,
        })
    }

    /// Writes what a format has before its number with `put`, and returns what it has after.
    #[inline(always)]
    fn around(
        &self,
        format: &Format,
        inst: &Inst,
        hex: bool,
        mut put: impl FnMut(Phrase),
    ) -> Phrase {
        let [before @ .., last] = &format.lookups;
        for lookup in before {
            put(*self.phrases.at(entry::<false>(lookup, inst, hex)));
        }
        *self.phrases.at(entry::<true>(last, inst, hex))
    }

    #[inline(always)]
    fn put_short(&self, phrase: Phrase, out: &mut Writer<'_>) {
        let (block, len) = phrase.block::<SHORT_TEXT>(self.letters);
        out.block(block, len);
    }

    #[inline(always)]
    fn put(&self, phrase: Phrase, out: &mut Writer<'_>) {
        match phrase.block::<256>(self.letters) {
            (_, ..=SHORT_TEXT) => self.put_short(phrase, out),
            (block, len) => out.slice(&block[..len]),
        }
    }

    fn name(&self, number: &Number, value: i64, selection: &Selection) -> Option<Phrase> {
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

/// A number as it is to be written.
pub(crate) struct Figure {
    pub value: i64,
    pub is_signed: bool,
    pub hex: bool,
}

impl Figure {
    #[inline(always)]
    fn plain(number: &Number, operand: i64, hex: bool) -> Self {
        let scaled = operand.wrapping_mul(number.scale.get());
        Self {
            value: scaled.wrapping_add(number.bias.get()),
            is_signed: true,
            hex,
        }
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
        let printed = match (style.hex, style.targets) {
            (false, false) => self.print_usual::<false>(selection, inst, address, text),
            (true, true) => self.print_usual::<true>(selection, inst, address, text),
            _ => None,
        };
        if printed
            .or_else(|| self.print_any(selection, inst, address, style, text))
            .is_none()
        {
            text.rewrite()
                .str(pack.get_opcode(inst.opcode()).map_or("", Opcode::name));
        }
    }

    /// Prints a usual line, in the default style or in that of a listing.
    #[inline(never)]
    fn print_usual<const LISTING: bool>(
        &self,
        selection: &Selection,
        inst: &Inst,
        address: u64,
        text: &mut Text,
    ) -> Option<()> {
        let formats = &self.formats;
        let variants = self.selectors.variants(inst)?;
        let number = formats.numbers.at(variants.number.number);
        let figure = Figure::plain(number, inst.near(variants.number.operand), LISTING);
        let numeral = self.numeral(number, figure, LISTING.then_some(address));
        let (line, format) = self.selectors.variant::<false>(variants, inst, selection)?;
        let format = Some(formats.rows.at(format)).filter(|format| format.is_usual != 0)?;
        let out = &mut text.rewrite();
        formats.put_short(line.head, out);
        let last = formats.around(format, inst, LISTING, |phrase| {
            formats.put_short(phrase, out)
        });
        numeral.write_if(format.has_number != 0, out);
        formats.put_short(last, out);
        Some(())
    }

    #[inline(never)]
    fn print_any(
        &self,
        selection: &Selection,
        inst: &Inst,
        address: u64,
        style: Style,
        text: &mut Text,
    ) -> Option<()> {
        let (formats, out) = (&self.formats, &mut text.rewrite());
        let variants = self.selectors.variants(inst)?;
        let (line, mut next) = self.selectors.variant::<true>(variants, inst, selection)?;
        let address = style.targets.then_some(address);
        formats.put(line.head, out);
        while next != NO_ROW.into() {
            let format = formats.rows.at(next);
            let last = formats.around(format, inst, style.hex, |phrase| formats.put(phrase, out));
            let number = formats.numbers.at(format.number.number);
            let mut figure = Figure::plain(
                number,
                inst.near(format.number.operand),
                number.is_hex[usize::from(style.hex)] != 0,
            );
            let spare = u32::from(number.spare_bits);
            match (
                formats.name(number, figure.value, selection),
                Notation::from_byte(number.notation),
            ) {
                (Some(name), _) => formats.put(name, out),
                (None, Notation::SystemRegister) => {
                    aarch64::print::system_register(figure.value, out)
                }
                (None, notation) => {
                    match notation {
                        Notation::Plain => {
                            figure.value = figure.value.wrapping_shl(spare).wrapping_shr(spare)
                        }
                        _ => figure = aarch64::print::bitmask(notation, figure, spare),
                    }
                    self.numeral(number, figure, address)
                        .write_if(format.has_number != 0, out);
                }
            }
            formats.put(last, out);
            next = format.next.into();
        }
        Some(())
    }

    /// Converts a number. Given the instruction's `address`, it converts a distance to its target.
    #[inline(always)]
    fn numeral(&self, number: &Number, figure: Figure, address: Option<u64>) -> Numeral {
        let page_mask = address.map_or(0, |_| i64::from(number.page_mask.get()));
        let value = figure
            .value
            .wrapping_add(address.unwrap_or(0) as i64 & page_mask);
        // Both are all ones or all zeros.
        let not_target = !page_mask >> 63;
        let sign = value >> 63 & not_target & -i64::from(figure.is_signed);
        let magnitude = (value ^ sign).wrapping_sub(sign) as u64;
        let is_marked = number.is_marked & not_target as u8;
        Numeral {
            marks: (u16::from_le_bytes(*b"#-") >> (8 * (!is_marked & 1))).to_le_bytes(),
            marks_len: usize::from(is_marked) + (sign as usize & 1),
            digits: Digits::new(
                magnitude & (self.address_mask | not_target as u64),
                figure.hex | (not_target == 0),
            ),
        }
    }
}

/// The text of a number.
struct Numeral {
    marks: [u8; 2],
    marks_len: usize,
    digits: Digits,
}

impl Numeral {
    #[inline(always)]
    fn write_if(self, condition: bool, out: &mut Writer<'_>) {
        let start = out.position();
        out.block(&self.marks, self.marks_len);
        out.digits(self.digits);
        out.rewind_if(!condition, start);
    }
}
