//! Says what is wrong with encodings, at their definitions.

use exegete_decodergen::{Conflict, Decoder, Encoding, EncodingId, Operand, Word};
use exegete_tablegen::{Diagnostic, Record, Result, limits};

use super::{Encodings, Reader};

/// The most encodings that one warning points to.
const SHOWN: usize = 4;

/// The errors so far, each with its message without the record's name.
#[derive(Default)]
pub(super) struct Errors(Vec<(String, Diagnostic)>);

impl Errors {
    /// Keeps an error of `record`, unless another record has the same: a mistake in a class reaches many.
    pub fn note(&mut self, record: Record, result: Result<()>) {
        let Err(error) = result else {
            return;
        };
        let kind = error.message().replace(&format!("`{record}`"), "");
        if self.0.len() < limits::ERRORS && self.0.iter().all(|(other, _)| *other != kind) {
            self.0.push((kind, error));
        }
    }

    pub fn into_result(self) -> Result<()> {
        let mut errors = self.0.into_iter().map(|(_, error)| error);
        let first = errors.next();
        first.map_or(Ok(()), |first| {
            Err(first.among(Vec::new(), errors.collect()))
        })
    }
}

/// An error at `record`, which also shows where its `field` was set.
pub(super) fn field_error(record: Record, field: &str, message: String) -> Diagnostic {
    with_field(record.error(message), record, field)
}

fn with_field(diagnostic: Diagnostic, record: Record, name: &str) -> Diagnostic {
    match record.field(name) {
        Some(field) => diagnostic.label(field.location(), format!("`{name}` is set here")),
        None => diagnostic,
    }
}

/// Points to the `def`, and to the outermost `defm` that made it.
fn point(diagnostic: Diagnostic, record: Record, text: String) -> Diagnostic {
    let diagnostic = diagnostic.label(record.location(), text);
    match record.instantiations().pop() {
        Some(place) => diagnostic.label(place, format!("`{record}` is instantiated here")),
        None => diagnostic,
    }
}

impl<'a> Reader<'a> {
    /// Warns once for all the records whose `field` is set at the same place.
    pub(super) fn warn(&mut self, record: Record, field: &str, message: String, help: &str) {
        let place = record
            .field(field)
            .map_or_else(|| record.location(), |field| field.location());
        if self.warned.insert(format!("{place} {help}")) {
            let warning = point(Diagnostic::warning(message), record, String::new());
            self.warnings
                .push(with_field(warning, record, field).help(help));
        }
    }

    /// Adds an operand to `encoding`, with a warning for bits that decoding loses or mixes.
    pub(super) fn push_operand(
        &mut self,
        definition: Record,
        mut operand: Operand<'a>,
        encoding: &mut Encoding<'a>,
    ) {
        let (mut seen, mut twice, mut wide) = (0, 0u64, false);
        if let Some(field) = &mut operand.field {
            field.pieces.retain_mut(|piece| {
                let room = u64::BITS.saturating_sub(piece.offset);
                wide |= piece.width > room;
                piece.width = piece.width.min(room);
                let bits = (!u64::MAX.unbounded_shl(piece.width)).unbounded_shl(piece.offset);
                twice |= seen & bits;
                seen |= bits;
                piece.width > 0
            });
        }
        let name = operand.name;
        if encoding.hook.is_none() && twice != 0 {
            let bit = twice.trailing_zeros();
            let message =
                format!("bit {bit} of the operand `${name}` is used twice in `{definition}`");
            let help = "the copies are ORed, so words in which they differ decode too; a `DecoderMethod` on the instruction can reject those";
            self.warn(definition, "Inst", message, help);
        }
        if encoding.hook.is_none() && wide {
            let message = format!(
                "only the low 64 bits of the operand `${name}` of `{definition}` are decoded"
            );
            self.warn(
                definition,
                "Inst",
                message,
                "a `DecoderMethod` on the instruction sees the whole word",
            );
        }
        encoding.operands.push(operand);
    }
}

impl Encodings<'_> {
    /// Builds the decision trees. The error is the first of the conflicts.
    pub fn decoder(&self) -> Result<Decoder<'_>, Diagnostic> {
        Decoder::new(&self.set).map_err(|conflicts| self.conflict(conflicts[0]))
    }

    /// The error for a conflict: both definitions, and bytes that match both.
    pub fn conflict(&self, conflict: Conflict) -> Diagnostic {
        let [first, second] = conflict.encodings.map(|id| self.set.encoding(id));
        let [first_name, second_name] = conflict.encodings.map(|id| self.name(id));
        let width = first.width.max(second.width);
        let word = conflict.word.hex(width);
        let message = format!("decoding conflict: {word} is both {first_name} and {second_name}");
        let mut error = conflict
            .encodings
            .into_iter()
            .fold(Diagnostic::error(message), |error, id| self.show(error, id));
        if width > 8 {
            let bytes = conflict
                .word
                .to_le_bytes(width)
                .into_iter()
                .map(|byte| format!("{byte:02X}"));
            let bytes = bytes.collect::<Vec<_>>().join(" ");
            error = error.note(format!("as little-endian bytes, that word is {bytes}"));
        }
        let shared = first.mask | second.mask;
        let free = (Word::ones(0..width) & !shared).count();
        error = error.note(match free {
            0 => "no other word matches both".to_owned(),
            _ if first.mask == second.mask && first.width == second.width => {
                "they fix the same bits, so every word of one is a word of the other".to_owned()
            }
            _ => format!(
                "so is every word that differs from it only in the {free} bits that neither fixes"
            ),
        });
        error.help("fix a bit in which they differ, move one to another `DecoderNamespace`, or set `isCodeGenOnly` on one")
    }

    /// A warning for each encoding that no word decodes to.
    pub fn unreachable(&self, decoder: &Decoder) -> Vec<Diagnostic> {
        let warnings = decoder.unreachable().into_iter().map(|found| {
            let message = format!("{} can never be decoded", self.name(found.encoding));
            let warning = self.show(Diagnostic::warning(message), found.encoding);
            let shown = &found.hidden_by[..found.hidden_by.len().min(SHOWN)];
            let mut names: Vec<_> = shown.iter().map(|&id| self.name(id)).collect();
            if found.hidden_by.len() > SHOWN {
                names.push(format!("one of {} more", found.hidden_by.len() - SHOWN));
            }
            let warning = shown
                .iter()
                .fold(warning, |warning, &id| self.show(warning, id));
            warning.note(format!(
                "every word that it matches is decoded as {}",
                names.join(" or ")
            ))
        });
        warnings.collect()
    }

    fn name(&self, id: EncodingId) -> String {
        let (instruction, definition) = (self.set.encoding(id).name, self.definitions[id as usize]);
        match definition.name() == instruction {
            true => format!("`{instruction}`"),
            false => format!("`{instruction}` (encoded by `{definition}`)"),
        }
    }

    fn show(&self, diagnostic: Diagnostic, id: EncodingId) -> Diagnostic {
        let text = format!("{} is {}", self.name(id), self.set.encoding(id).pattern());
        point(diagnostic, self.definitions[id as usize], text)
    }
}
