//! Fits the pieces of a variant into the fixed places of a format.

use exegete_model::bitfield::SHORT_TEXT;

use super::variants::Texts;
use super::{Key, Number, Piece};
use crate::pack::asm;

/// What prints for an operand that its opcode cannot have.
pub const UNKNOWN: &str = "?";

/// A look-up with the text around it.
#[derive(Clone, Default)]
pub struct Slot {
    pub before: String,
    pub table: Option<(Key, Texts)>,
    /// In place of a table, a text for each style.
    pub styled: [String; 2],
    pub after: String,
}

/// A format, and the head of its line if it is the first.
#[derive(Default)]
pub struct Draft<'a> {
    pub head: String,
    pub slots: [Slot; 4],
    pub number: Option<Number<'a>>,
}

impl Draft<'_> {
    pub fn is_usual(&self) -> bool {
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

/// `pieces` with adjacent texts joined, one space for each run of blanks, and none at the ends.
fn tidy(pieces: Vec<Piece<'_>>) -> Vec<Piece<'_>> {
    let mut tidied = vec![Piece::Text(String::new())];
    for piece in pieces {
        let is_start = tidied.len() == 1;
        match (piece, tidied.last_mut()) {
            (Piece::Text(text), Some(Piece::Text(tail))) => {
                asm::append(tail, &text, is_start);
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
pub fn drafts(pieces: Vec<Piece<'_>>) -> Vec<Draft<'_>> {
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
