//! Several instructions side by side, none of which waits for another.

use exegete_isa::{Inst, Opcode};
use exegete_results::Operand;

use super::throughput::{Breakers, Stream};
use super::{Draft, File, Form, Goal, Planner, Role, Snippet, Step, Template, Value, WIDE_BODY};

/// The most instructions in one round of a mix. Any µop cache holds this many.
const LONGEST_ROUND: usize = 1200;
/// Each divides the last, so that the turns of all parts come full circle together.
const TURNS: [usize; 5] = [2, 3, 4, 6, 12];
/// Each part has memory of its own, so that no load waits for another part's store.
const MEMORY_APART: u64 = 256;

/// An instruction that can be part of a mix.
#[derive(Clone, Debug)]
pub struct Ingredient {
    kind: Kind,
    /// It is legacy SSE, which must not meet the upper halves of vectors.
    is_legacy: bool,
}

#[derive(Clone, Debug)]
enum Kind {
    Form(Box<Form>),
    /// Code with its registers chosen, which splits into equal copies.
    Fixed(Snippet),
}

impl Ingredient {
    pub(crate) fn from_inst(inst: Inst) -> Self {
        let snippet = Snippet {
            unit: vec![inst.into()],
            copies: 1,
            ..Snippet::default()
        };
        Self {
            kind: Kind::Fixed(snippet),
            is_legacy: false,
        }
    }

    fn form(&self) -> Option<&Form> {
        match &self.kind {
            Kind::Form(form) => Some(form),
            Kind::Fixed(_) => None,
        }
    }

    /// The other instructions that come with each copy.
    pub(crate) fn helpers(&self) -> usize {
        match &self.kind {
            Kind::Form(form) => form
                .slots
                .iter()
                .filter(|slot| Breakers::FIXED.apply_to(slot))
                .count(),
            Kind::Fixed(snippet) => snippet.instructions().count() / snippet.copies as usize - 1,
        }
    }

    /// Whether it is free to take any registers, needs no helper, and leaves no state behind.
    pub fn is_plain(&self) -> bool {
        self.form().is_some_and(|form| {
            let is_free = |slot: &super::Slot| {
                !slot.is_fixed() || (slot.file == File::Flags && slot.input.is_none())
            };
            !form.is_special && self.helpers() == 0 && form.slots.iter().all(is_free)
        })
    }

    /// Whether it has a result, and so needs a port, unless it is a copy that the renamer makes.
    pub(crate) fn computes(&self) -> bool {
        self.memory_use().1
            || self
                .form()
                .is_some_and(|form| form.slots.iter().any(|slot| slot.output.is_some()))
    }

    /// Whether a copy waits for an earlier one that had the same destination.
    pub(crate) fn carries(&self) -> bool {
        self.form().is_some_and(|form| {
            form.slots
                .iter()
                .any(|slot| slot.carries() || slot.stride != 0)
        })
    }

    /// Whether it loads, and whether it stores.
    pub(crate) fn memory_use(&self) -> (bool, bool) {
        self.form()
            .and_then(|form| form.access.as_ref())
            .map_or((false, false), |access| (access.loads, access.stores))
    }

    /// Whether it reads one register file and writes another, flags apart.
    pub(crate) fn crosses_files(&self) -> bool {
        let slots = self.form().into_iter().flat_map(|form| &form.slots);
        let mut files = slots
            .filter(|slot| slot.role == Role::Data && slot.file != File::Flags)
            .map(|slot| slot.file);
        files
            .next()
            .is_some_and(|first| files.any(|file| file != first))
    }

    /// The bytes of its widest vector, or 0.
    pub(crate) fn vector_bytes(&self) -> u8 {
        let slots = self.form().into_iter().flat_map(|form| &form.slots);
        slots
            .filter(|slot| slot.file == File::Vector)
            .map(|slot| slot.bytes)
            .max()
            .unwrap_or(0)
    }

    /// Whether it uses the registers that x87 and MMX share, or legacy SSE.
    pub(crate) fn is_exclusive(&self) -> bool {
        self.is_legacy
            || self
                .form()
                .is_some_and(|form| form.slots.iter().any(|slot| slot.file == File::Mmx))
    }

    /// Whether the two can run side by side with no transition between states.
    pub fn gets_along_with(&self, other: &Self) -> bool {
        !(self.is_legacy && other.vector_bytes() > 16
            || other.is_legacy && self.vector_bytes() > 16)
    }
}

impl Planner {
    /// Of the opcode's variants, the one with the immediates of `operands`, or else the first.
    pub fn ingredient(&self, opcode: Opcode<'static>, operands: &[Operand]) -> Option<Ingredient> {
        let is_like = |form: &Form| {
            (0..).zip(operands).all(|(index, operand)| {
                form.template
                    .imm(index)
                    .is_none_or(|value| *operand == Operand::Immediate(value))
            })
        };
        let kind =
            match self.arch.template(opcode).ok()? {
                Template::Forms(mut forms) => {
                    let position = forms.iter().position(is_like).unwrap_or(0);
                    Kind::Form(Box::new(forms.swap_remove(position)))
                }
                Template::Planned(plan) => {
                    let snippet = plan
                        .experiments
                        .into_iter()
                        .rfind(|experiment| experiment.goal == Goal::Throughput)?
                        .snippet;
                    Kind::Fixed(Some(snippet).filter(|snippet| {
                        snippet.unit.len().is_multiple_of(snippet.copies as usize)
                    })?)
                }
            };
        // The tail of a slow form is a fence, which would be counted as its µops.
        if matches!(&kind, Kind::Form(form) if form.is_slow && !form.tail.is_empty()) {
            return None;
        }
        let ingredient = Ingredient {
            kind,
            is_legacy: false,
        };
        Some(Ingredient {
            is_legacy: ingredient.vector_bytes() > 0 && self.arch.is_legacy(opcode),
            ..ingredient
        })
    }

    /// A snippet whose one copy is a round with so many of each part, evenly spread.
    ///
    /// Only the first part may be other than plain. `None` if the registers do not suffice.
    pub(crate) fn mix(&self, parts: &[(&Ingredient, usize)]) -> Option<Snippet> {
        let forms: Vec<Option<Form>> = (0..)
            .zip(parts)
            .map(|(index, (part, _))| part.form().map(|form| moved(form, index * MEMORY_APART)))
            .collect();
        let fixed = || {
            parts.iter().filter_map(|(part, _)| {
                if let Kind::Fixed(snippet) = &part.kind {
                    Some(snippet)
                } else {
                    None
                }
            })
        };
        let mut draft = Draft::new(&*self.arch, forms.iter().flatten());
        draft.spares_low_vectors = true;
        fixed()
            .flat_map(|snippet| &snippet.definitions)
            .for_each(|definition| draft.reserve(*definition));
        let mut streams = Vec::new();
        for form in &forms {
            streams.push(match form {
                Some(form) => Some(Stream::new(&mut draft, form, Breakers::FIXED)?),
                None => None,
            });
        }

        let length: usize = parts
            .iter()
            .map(|(part, count)| count * (1 + part.helpers()))
            .sum();
        let fixed_turns = fixed()
            .map(|snippet| snippet.copies as usize)
            .max()
            .unwrap_or(1);
        let most_rounds = (LONGEST_ROUND / length.max(1)).min(12);
        let rounds = if fixed_turns > 1 {
            fixed_turns
        } else {
            TURNS
                .into_iter()
                .rfind(|&turns| turns <= most_rounds)
                .unwrap_or(1)
        };
        if most_rounds == 0 || parts.is_empty() {
            return None;
        }
        // Those that wait for their destination choose first. The others may too, on some cores.
        for (carries, turns) in TURNS.map(|turns| (true, turns)).into_iter().take(3).chain([
            (false, 2),
            (true, 6),
            (false, 3),
            (false, 4),
            (true, 12),
            (false, 6),
            (false, 12),
        ]) {
            for (stream, (part, count)) in streams.iter_mut().zip(parts) {
                if let Some(stream) = stream
                    .as_mut()
                    .filter(|_| part.carries() == carries && (rounds * count).is_multiple_of(turns))
                {
                    stream.widen(&mut draft, turns..=turns)?;
                }
            }
        }

        let mut order: Vec<(f64, usize, usize)> = Vec::new();
        for (index, &(_, count)) in parts.iter().enumerate() {
            order.extend((0..count).map(|copy| (copy as f64 / count as f64, index, copy)));
        }
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut unit: Vec<Step> = Vec::with_capacity(rounds * length);
        for (round, &(_, index, copy)) in
            (0..rounds).flat_map(|round| order.iter().map(move |place| (round, place)))
        {
            let copy = round * parts[index].1 + copy;
            match (&streams[index], &parts[index].0.kind) {
                (Some(stream), _) => stream.emit(&mut draft, copy, &mut unit)?,
                (None, Kind::Fixed(snippet)) => {
                    let mut copies = snippet
                        .unit
                        .chunks(snippet.unit.len() / snippet.copies as usize);
                    unit.extend_from_slice(copies.nth(copy % snippet.copies as usize)?);
                }
                (None, Kind::Form(_)) => return None,
            }
        }
        let mut mix = draft
            .finish(forms.iter().flatten(), unit, rounds, String::new())
            .sized(WIDE_BODY);
        for snippet in fixed() {
            mix.memory.extend_from_slice(&snippet.memory);
            mix.prologue.extend_from_slice(&snippet.prologue);
            mix.tail.extend_from_slice(&snippet.tail);
        }
        Some(mix)
    }
}

/// `form` with its memory `distance` bytes further on.
fn moved(form: &Form, distance: u64) -> Form {
    let mut form = form.clone();
    for slot in form
        .slots
        .iter_mut()
        .filter(|slot| slot.role == Role::Address)
    {
        if let Value::Bits(address) = &mut slot.value {
            *address += distance;
        }
    }
    form.memory
        .iter_mut()
        .for_each(|fill| fill.address += distance);
    form
}
