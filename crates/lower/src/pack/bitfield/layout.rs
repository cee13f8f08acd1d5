//! Writes the sections by which variants print.

use std::rc::Rc;

use exegete_model::PackError;
use exegete_model::bitfield::{
    self, Format, GROUP, Line, Lookup, NO_ROW, Name, NumberOf, Phrase, Sections, Variants,
};
use exegete_model::container::{ContainerWriter, Pool, U16, index16};
use exegete_model::reach::ReachPool;
use rustc_hash::FxHashMap;

use super::conditions::Conditions;
use super::drafts::{Draft, Slot, UNKNOWN, drafts};
use super::selectors::{Selectors, lookup, near};
use super::variants::Texts;
use super::{Key, Variant};

type Result<T> = std::result::Result<T, PackError>;

/// The address of a table, and the text around it.
type Placed = (*const (), String, String);

pub struct Layout {
    letters: ReachPool<u8>,
    /// From the first opcode that was added to the last of the target.
    opcodes: std::ops::Range<usize>,
    variants: Vec<Variants>,
    selectors: Selectors,
    lines: ReachPool<Line>,
    formats: ReachPool<Format>,
    phrases: ReachPool<Phrase>,
    numbers: ReachPool<bitfield::Number>,
    names: Pool<Name>,
    /// Each entry keeps its table alive, so that no other takes its address.
    placed: FxHashMap<Placed, (Texts, Lookup)>,
}

impl Layout {
    pub fn new(opcodes: usize) -> Self {
        Self {
            letters: ReachPool::default(),
            opcodes: opcodes..opcodes,
            variants: Vec::new(),
            selectors: Selectors::new(),
            lines: ReachPool::default(),
            formats: ReachPool::default(),
            phrases: ReachPool::default(),
            numbers: ReachPool::default(),
            names: Pool::default(),
            placed: FxHashMap::default(),
        }
    }

    /// Adds the variants of an opcode. Opcodes come in order.
    pub fn add<'a>(
        &mut self,
        opcode: usize,
        variants: Vec<Variant<'a>>,
        conditions: &mut Conditions<'a, '_>,
    ) -> Result<()> {
        if self.opcodes.is_empty() {
            self.opcodes.start = opcode;
            self.variants = vec![Variants::default(); self.opcodes.len()];
        }
        let mut kept = Vec::new();
        for variant in variants {
            let Some(condition) = conditions.number(variant.condition) else {
                continue;
            };
            if variant
                .tests
                .iter()
                .any(|test| test.is_among && test.values.is_empty())
            {
                continue;
            }
            let is_last = condition == 0 && variant.tests.is_empty();
            let mut drafts = drafts(variant.pieces);
            let mut next = U16::new(NO_ROW);
            for draft in drafts.split_off(1).into_iter().rev() {
                let format = self.format(draft, next, conditions)?;
                next = self.formats.place16(&[format])?;
            }
            let first = drafts.swap_remove(0);
            let line = Line {
                head: self.phrase(&first.head)?,
                condition: condition.into(),
            };
            kept.push((variant.tests, line, self.format(first, next, conditions)?));
            if is_last {
                break;
            }
        }
        let mut next = U16::new(NO_ROW);
        for (position, group) in kept.chunks(GROUP).enumerate().rev() {
            let (tests, lines, mut formats): (Vec<_>, Vec<_>, Vec<_>) = group
                .iter()
                .map(|(tests, line, format)| (&tests[..], *line, *format))
                .collect();
            let mut numbered = formats
                .iter_mut()
                .filter(|format| format.is_usual & format.has_number != 0);
            let number = numbered
                .next()
                .map_or_else(NumberOf::default, |first| first.number);
            numbered.for_each(|format| format.is_usual = (format.number == number).into());
            let row = Variants {
                number,
                selector: self.selectors.add(&tests, next)?,
                lines: self.lines.place16(&lines)?,
                formats: self.formats.place16(&formats)?,
            };
            if position == 0 {
                self.variants[opcode - self.opcodes.start] = row;
            } else {
                next = index16(self.variants.len())?;
                self.variants.push(row);
            }
        }
        Ok(())
    }

    fn phrase(&mut self, text: &str) -> Result<Phrase> {
        Phrase::new(text, &mut self.letters)
    }

    fn format<'a>(
        &mut self,
        draft: Draft<'a>,
        next: U16,
        conditions: &mut Conditions<'a, '_>,
    ) -> Result<Format> {
        let mut format = Format {
            next,
            has_number: draft.number.is_some().into(),
            is_usual: (draft.is_usual() && next == NO_ROW).into(),
            ..Format::default()
        };
        for (place, slot) in format.lookups.iter_mut().zip(draft.slots) {
            *place = self.slot(slot)?;
        }
        let number = draft.number.unwrap_or_default();
        let mut names = Vec::new();
        for named in number.names.iter() {
            if let Some(condition) = conditions.number(named.condition.clone()) {
                let text = self.phrase(named.name)?;
                names.push(Name {
                    text,
                    value: named.value.into(),
                    condition: condition.into(),
                });
            }
        }
        let row = bitfield::Number {
            scale: number.scale.into(),
            bias: number.bias.into(),
            names: index16(self.names.place(&names))?,
            name_count: index16(names.len())?,
            spare_bits: number.spare_bits,
            is_hex: number.is_hex.map(u8::from),
            page_mask: (-i32::from(number.is_relative) << number.page_bits).into(),
            is_marked: number.is_marked.into(),
            notation: number.notation as u8,
        };
        format.number = NumberOf {
            number: self.numbers.place16(&[row])?,
            operand: near(number.operand)?,
        };
        Ok(format)
    }

    fn slot(
        &mut self,
        Slot {
            before,
            table,
            styled,
            after,
        }: Slot,
    ) -> Result<Lookup> {
        let Some((key, texts)) = table else {
            let [decimal, hex] =
                styled.map(|text| self.phrase(&[&before[..], &text, &after].concat()));
            return lookup(
                Key::default(),
                0,
                1,
                [decimal?, hex?].map(|text| self.phrases.place(&[text])),
            );
        };
        let place = (Rc::as_ptr(&texts).cast(), before, after);
        if let Some(&(_, row)) = self.placed.get(&place) {
            return Ok(Lookup {
                first: near(key.first)?,
                second: near(key.second)?,
                factor: key.factor,
                ..row
            });
        }
        let (_, before, after) = &place;
        let [lowest, highest] =
            [texts.first(), texts.last()].map(|end| end.map_or(0, |(key, _)| *key));
        let count = usize::from(index16((highest - lowest) as usize + 2)?.get());
        let mut starts = [0; 2];
        for (style, start) in starts.iter_mut().enumerate() {
            let mut phrases = vec![self.phrase(&[before, UNKNOWN, after].concat())?; count];
            for (key, text) in texts.iter() {
                phrases[(key - lowest) as usize] =
                    self.phrase(&[before, &text[style][..], after].concat())?;
            }
            *start = self.phrases.place(&phrases);
        }
        let row = lookup(key, lowest, count, starts)?;
        self.placed.insert(place, (texts, row));
        Ok(row)
    }

    pub fn write(self, sections: &mut Sections<&mut ContainerWriter>) {
        self.selectors.write(sections);
        sections.section(
            bitfield::FIRST_OPCODE,
            &[U16::new(self.opcodes.start as u16)],
        );
        sections.section(bitfield::VARIANTS, &self.variants);
        sections.reach(bitfield::LINES, &self.lines);
        sections.reach(bitfield::FORMATS, &self.formats);
        sections.reach(bitfield::PHRASES, &self.phrases);
        sections.reach(bitfield::LETTERS, &self.letters);
        sections.reach(bitfield::NUMBERS, &self.numbers);
        sections.section(bitfield::NAMES, self.names.rows());
    }
}
