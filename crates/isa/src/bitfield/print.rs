//! An instruction to text.
//!
//! The usual lines print in straight code. A branch that depends on the instruction would be
//! resolved late, after a chain of loads, and cost more than the work that it saves.

use std::hint::select_unpredictable;

use exegete_model::bitfield::{
    self, Line, Lookup, NO_ROW, Name, Notation, Number, SHORT_TEXT, Sections,
};
use exegete_model::container::{Container, Span};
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

    /// The texts of a line, in order, and the number that precedes the last.
    #[inline(always)]
    fn parts<const WIDE: bool>(
        &self,
        line: &Line,
        inst: &Inst,
        style: Style,
    ) -> Option<([Span; 5], &Number)> {
        let lookup = |index: usize| self.lookups.get(usize::from(line.lookups[index].get()));
        let text = |entry: usize| self.texts.get(entry).copied();
        let of_one = |index| text(entry::<false>(lookup(index)?, inst, style.hex));
        let third = if WIDE { of_one(2)? } else { Span::default() };
        let last = text(entry::<WIDE>(lookup(3)?, inst, style.hex))?;
        let number = self.numbers.get(usize::from(line.number.get()))?;
        Some(([line.head, of_one(0)?, of_one(1)?, third, last], number))
    }

    #[inline(always)]
    fn short(&self, text: Span) -> Option<([u8; SHORT_TEXT], usize)> {
        let block = self.strings.get(text.start()..text.start() + SHORT_TEXT)?;
        Some((*block.first_chunk()?, text.len()))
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

/// A number as it is to be written.
struct Figure {
    value: i64,
    is_signed: bool,
    hex: bool,
}

impl Figure {
    #[inline(always)]
    fn plain(number: &Number, inst: &Inst, hex: bool) -> Self {
        let scaled = inst
            .value(number.operand.into())
            .wrapping_mul(number.scale.get());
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
        let printed = match (style.hex, style.targets, self.family.has_narrow_lines) {
            (false, false, false) => {
                self.print_usual::<false, true>(selection, inst, address, text)
            }
            (false, false, true) => {
                self.print_usual::<false, false>(selection, inst, address, text)
            }
            (true, true, false) => self.print_usual::<true, true>(selection, inst, address, text),
            (true, true, true) => self.print_usual::<true, false>(selection, inst, address, text),
            _ => None,
        };
        if printed.is_none()
            && self
                .print_any(selection, inst, address, style, text)
                .is_none()
        {
            text.rewrite()
                .str(pack.get_opcode(inst.opcode()).map_or("", Opcode::name));
        }
    }

    /// Prints a usual line, in the default style or in that of a listing. Without `WIDE` it expects
    /// a narrow one, and tests for what it would otherwise do regardless.
    #[inline(never)]
    fn print_usual<const LISTING: bool, const WIDE: bool>(
        &self,
        selection: &Selection,
        inst: &Inst,
        address: u64,
        text: &mut Text,
    ) -> Option<()> {
        let style = Style {
            hex: LISTING,
            targets: LISTING,
            ..Style::default()
        };
        let lines = &self.lines;
        let line = self
            .selectors
            .line::<false, WIDE>(inst, selection, lines.rows)
            .filter(|line| line.is_usual != 0)?;
        if !WIDE && line.is_narrow == 0 {
            return self.print_usual::<LISTING, true>(selection, inst, address, text);
        }
        let ([head, first, second, third, last], number) =
            lines.parts::<WIDE>(line, inst, style)?;
        let before = [
            lines.short(head)?,
            lines.short(first)?,
            lines.short(second)?,
        ];
        let third = if WIDE {
            Some(lines.short(third)?)
        } else {
            None
        };
        let (last, len) = lines.short(last)?;
        let out = &mut text.rewrite();
        for (block, len) in before {
            out.block(&block, len);
        }
        if let Some((block, len)) = third {
            out.block(&block, len);
        }
        self.write(
            number,
            Figure::plain(number, inst, LISTING),
            address,
            style,
            out,
        );
        out.block(&last, len);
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
        let (lines, out) = (&self.lines, &mut text.rewrite());
        let mut line = self
            .selectors
            .line::<true, true>(inst, selection, lines.rows)?;
        loop {
            let ([before @ .., last], number) = lines.parts::<true>(line, inst, style)?;
            before
                .into_iter()
                .for_each(|text| out.span(lines.strings, text));
            let mut figure =
                Figure::plain(number, inst, number.is_hex[usize::from(style.hex)] != 0);
            let spare = u32::from(number.spare_bits);
            match (
                lines.name(number, figure.value, selection),
                Notation::from_byte(number.notation),
            ) {
                (Some(name), _) => out.span(lines.strings, name),
                (None, Notation::SystemRegister) => {
                    aarch64::print::system_register(figure.value, out)
                }
                (None, Notation::Plain) => {
                    figure.value = figure.value.wrapping_shl(spare).wrapping_shr(spare);
                    self.write(number, figure, address, style, out);
                }
                (None, notation) => {
                    let (value, is_signed, hex) =
                        aarch64::print::bitmask(notation, figure.value, spare, figure.hex);
                    self.write(
                        number,
                        Figure {
                            value,
                            is_signed,
                            hex,
                        },
                        address,
                        style,
                        out,
                    );
                }
            }
            out.span(lines.strings, last);
            if line.next == NO_ROW {
                return Some(());
            }
            line = lines.rows.get(usize::from(line.next.get()))?;
        }
    }

    #[inline(always)]
    fn write(
        &self,
        number: &Number,
        figure: Figure,
        address: u64,
        style: Style,
        out: &mut Writer<'_>,
    ) {
        let Figure {
            value,
            is_signed,
            hex,
        } = figure;
        let is_address = style.targets & (number.is_relative != 0);
        let target = (address & number.page_mask.get() as u64).wrapping_add_signed(value)
            & self.address_mask;
        let magnitude = if is_signed {
            value.unsigned_abs()
        } else {
            value as u64
        };
        let start = out.position();
        out.bytes_if(!is_address & (number.is_marked != 0), b"#");
        out.bytes_if(!is_address & is_signed & (value < 0), b"-");
        out.unsigned(
            select_unpredictable(is_address, target, magnitude),
            hex | is_address,
        );
        // A line with no number has one that is always 0.
        out.rewind_if(number.scale == 0, start);
    }
}
