//! Lays variants out as lines of a fixed shape.

use std::rc::Rc;

use exegete_model::PackError;
use exegete_model::bitfield::{
    self, GROUP, Line, Lookup, NO_ROW, Name, SHORT_TEXT, Sections, Variants,
};
use exegete_model::container::{ContainerWriter, Pool, Span, U16, index16};
use rustc_hash::FxHashMap;

use super::conditions::Conditions;
use super::selectors::{Selectors, lookup};
use super::variants::Texts;
use super::{Key, Number, Piece, Variant};

type Result<T> = std::result::Result<T, PackError>;

/// What prints for an operand that its opcode cannot have.
const UNKNOWN: &str = "?";

/// A look-up with the text around it.
#[derive(Clone, Default)]
struct Slot {
    before: String,
    table: Option<(Key, Texts)>,
    /// In place of a table, a text for each style.
    styled: [String; 2],
    after: String,
}

#[derive(Default)]
struct Draft<'a> {
    head: String,
    slots: [Slot; 4],
    number: Option<Number<'a>>,
}

impl Slot {
    fn is_empty(&self) -> bool {
        self.table.is_none()
            && [&self.before, &self.styled[0], &self.after]
                .iter()
                .all(|text| text.is_empty())
    }
}

impl Draft<'_> {
    /// Frees the third place if it can, and says whether the line is then narrow.
    fn narrow(&mut self) -> bool {
        if self.number.is_none() && self.slots[3].is_empty() {
            self.slots.swap(2, 3);
        }
        self.slots[2].is_empty()
            && self.slots[3]
                .table
                .as_ref()
                .is_none_or(|(key, _)| key.factor == 0)
    }

    fn is_usual(&self) -> bool {
        let length = |slot: &Slot| {
            let texts = slot
                .table
                .iter()
                .flat_map(|(_, texts)| texts.iter())
                .flat_map(|(_, styles)| styles)
                .chain(&slot.styled);
            slot.before.len()
                + texts.map(String::len).max().unwrap_or(0).max(UNKNOWN.len())
                + slot.after.len()
        };
        let is_short = self
            .slots
            .iter()
            .map(length)
            .chain([self.head.len()])
            .all(|length| length <= SHORT_TEXT);
        is_short && self.number.as_ref().is_none_or(Number::is_usual)
    }
}

/// The address of a table, and the text around it.
type Placed = (*const (), String, String);

pub struct Layout<'p> {
    strings: &'p mut Pool<u8>,
    variants: Vec<Variants>,
    selectors: Selectors,
    lines: Pool<Line>,
    lookups: Pool<Lookup>,
    texts: Pool<Span>,
    numbers: Pool<bitfield::Number>,
    names: Pool<Name>,
    /// Each entry keeps its table alive, so that no other takes its address.
    placed: FxHashMap<Placed, (Texts, Lookup)>,
}

impl<'p> Layout<'p> {
    pub fn new(strings: &'p mut Pool<u8>, opcodes: usize) -> Self {
        Self {
            strings,
            variants: vec![
                Variants {
                    selector: NO_ROW.into(),
                    lines: NO_ROW.into()
                };
                opcodes
            ],
            selectors: Selectors::default(),
            lines: Pool::default(),
            lookups: Pool::default(),
            texts: Pool::default(),
            numbers: Pool::default(),
            names: Pool::default(),
            placed: FxHashMap::default(),
        }
    }

    pub fn add<'a>(
        &mut self,
        opcode: usize,
        variants: Vec<Variant<'a>>,
        conditions: &mut Conditions<'a, '_>,
    ) -> Result<()> {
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
            let mut line = None;
            for draft in drafts(variant.pieces).into_iter().rev() {
                let next =
                    line.map_or(Ok(NO_ROW.into()), |line| index16(self.lines.place(&[line])))?;
                let first = self.line(draft, conditions)?;
                line = Some(Line {
                    is_usual: first.is_usual & u8::from(next == NO_ROW),
                    condition: condition.into(),
                    next,
                    ..first
                });
            }
            kept.extend(line.map(|line| (variant.tests, line)));
            if is_last {
                break;
            }
        }
        let mut next = U16::new(NO_ROW);
        for (position, group) in kept.chunks(GROUP).enumerate().rev() {
            let (tests, lines): (Vec<_>, Vec<_>) = group
                .iter()
                .map(|(tests, line)| (&tests[..], *line))
                .unzip();
            let row = Variants {
                selector: self.selectors.add(&tests, next)?,
                lines: index16(self.lines.place(&lines))?,
            };
            if position == 0 {
                self.variants[opcode] = row;
            } else {
                next = index16(self.variants.len())?;
                self.variants.push(row);
            }
        }
        Ok(())
    }

    fn line<'a>(
        &mut self,
        mut draft: Draft<'a>,
        conditions: &mut Conditions<'a, '_>,
    ) -> Result<Line> {
        let is_narrow = draft.narrow().into();
        let mut line = Line {
            is_narrow,
            head: self.strings.text(&draft.head)?,
            is_usual: draft.is_usual().into(),
            ..Line::default()
        };
        for (place, slot) in line.lookups.iter_mut().zip(draft.slots) {
            let row = self.slot(slot)?;
            *place = index16(self.lookups.place(&[row]))?;
        }
        let number = draft.number.unwrap_or_default();
        let mut names = Vec::new();
        for named in number.names.iter() {
            if let Some(condition) = conditions.number(named.condition.clone()) {
                let text = self.strings.text(named.name)?;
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
            operand: number.operand,
            spare_bits: number.spare_bits,
            is_hex: number.is_hex.map(u8::from),
            is_relative: number.is_relative.into(),
            page_mask: (-1 << number.page_bits).into(),
            is_marked: number.is_marked.into(),
            notation: number.notation as u8,
            padding: 0,
        };
        line.number = index16(self.numbers.place(&[row]))?;
        Ok(line)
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
                styled.map(|text| self.strings.text(&[&before[..], &text, &after].concat()));
            return lookup(
                Key::default(),
                0,
                1,
                [decimal?, hex?].map(|text| self.texts.place(&[text])),
            );
        };
        let place = (Rc::as_ptr(&texts).cast(), before, after);
        if let Some(&(_, row)) = self.placed.get(&place) {
            return Ok(Lookup {
                first: key.first,
                second: key.second,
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
            let mut spans = vec![self.strings.text(&[before, UNKNOWN, after].concat())?; count];
            for (key, text) in texts.iter() {
                spans[(key - lowest) as usize] = self
                    .strings
                    .text(&[before, &text[style][..], after].concat())?;
            }
            *start = self.texts.place(&spans);
        }
        let row = lookup(key, lowest, count, starts)?;
        self.placed.insert(place, (texts, row));
        Ok(row)
    }

    pub fn write(self, sections: &mut Sections<&mut ContainerWriter>) {
        self.selectors.write(sections);
        sections.section(bitfield::VARIANTS, &self.variants);
        sections.section(bitfield::LINES, self.lines.rows());
        sections.section(bitfield::LOOKUPS, self.lookups.rows());
        sections.section(bitfield::TEXTS, self.texts.rows());
        sections.section(bitfield::NUMBERS, self.numbers.rows());
        sections.section(bitfield::NAMES, self.names.rows());
    }
}

/// `pieces` with adjacent texts joined, one space for each run of blanks, and none at the ends.
fn tidy(pieces: Vec<Piece<'_>>) -> Vec<Piece<'_>> {
    let mut tidied = vec![Piece::Text(String::new())];
    for piece in pieces {
        let is_start = tidied.len() == 1;
        match (piece, tidied.last_mut()) {
            (Piece::Text(text), Some(Piece::Text(tail))) => {
                for character in text
                    .chars()
                    .map(|c| if c.is_whitespace() { ' ' } else { c })
                {
                    if character != ' ' || !(tail.ends_with(' ') || is_start && tail.is_empty()) {
                        tail.push(character);
                    }
                }
            }
            (piece, _) => tidied.extend([piece, Piece::Text(String::new())]),
        }
    }
    if let Some(Piece::Text(tail)) = tidied.last_mut() {
        tail.truncate(tail.trim_end().len());
    }
    tidied
}

/// Fills lines with `pieces`, each in the first place that is left for its kind.
fn drafts(pieces: Vec<Piece<'_>>) -> Vec<Draft<'_>> {
    const NUMBER: usize = 4;
    let (mut drafts, mut draft) = (Vec::new(), Draft::default());
    // The last place used: 0 is the head, and 5 the look-up after the number.
    let mut used = 0;
    let after_lookup = |used| if used < 3 { used + 1 } else { NUMBER + 1 };
    for piece in tidy(pieces) {
        let is_full = match piece {
            Piece::Text(_) => false,
            Piece::Styled(_) | Piece::Table(..) => used > NUMBER,
            Piece::Number(_) => used >= NUMBER,
        };
        if is_full {
            drafts.push(std::mem::take(&mut draft));
            used = 0;
        }
        match piece {
            Piece::Text(text) => match used {
                0 => draft.head = text,
                NUMBER => draft.slots[3].before = text,
                _ => draft.slots[(used - 1).min(3)].after = text,
            },
            Piece::Table(key, texts) => {
                // Only the last place can look up two operands.
                if key.factor != 0 {
                    used = used.max(3);
                }
                draft.slots[used.min(3)].table = Some((key, texts));
                used = after_lookup(used);
            }
            Piece::Styled(texts) => {
                draft.slots[used.min(3)].styled = texts;
                used = after_lookup(used);
            }
            Piece::Number(number) => (draft.number, used) = (Some(number), NUMBER),
        }
    }
    drafts.push(draft);
    drafts
}
