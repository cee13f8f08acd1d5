//! A snippet under construction: which registers are taken, and what they must hold.

use exegete_isa::Inst;

use super::{Architecture, Definition, File, Form, Slot, Snippet, Step, Value, View};

const HIGH_VECTORS: u32 = 0xffff_0000;

/// The first `span` registers.
fn members(span: u8) -> u32 {
    (1 << span) - 1
}

pub(crate) struct Draft<'a> {
    pub arch: &'a dyn Architecture,
    free: [u32; File::COUNT],
    definitions: Vec<Definition>,
    constants: Vec<(View, Value)>,
    inputs: Vec<(View, Value)>,
    spares: Vec<View>,
    /// Take vectors from the top, and leave the low ones to forms that can name no others.
    pub spares_low_vectors: bool,
}

impl<'a> Draft<'a> {
    /// A draft in which the fixed registers of `forms` are already out of reach.
    pub fn new<'f>(arch: &'a dyn Architecture, forms: impl IntoIterator<Item = &'f Form>) -> Self {
        let mut free = arch.usable_registers();
        for slot in forms
            .into_iter()
            .flat_map(|form| &form.slots)
            .filter(|slot| slot.is_fixed())
        {
            free[slot.file as usize] &= !slot.choices;
        }
        Self {
            arch,
            free,
            definitions: Vec::new(),
            constants: Vec::new(),
            inputs: Vec::new(),
            spares: Vec::new(),
            spares_low_vectors: false,
        }
    }

    /// How many registers `slot` could still take.
    pub fn room_for(&self, slot: &Slot) -> usize {
        let (mut left, mut count) = (self.candidates(slot), 0);
        while left != 0 {
            left &= !(members(slot.span) << left.trailing_zeros());
            count += 1;
        }
        count
    }

    /// `count` registers for `slot` to take in turn; a fixed slot gets its only one.
    pub fn assign(&mut self, slot: &Slot, count: usize) -> Option<Vec<View>> {
        let count = if slot.is_fixed() { 1 } else { count };
        let mut next = || {
            let choices = if slot.is_fixed() {
                slot.choices
            } else {
                self.candidates(slot)
            };
            let high = choices & HIGH_VECTORS;
            let is_high = self.spares_low_vectors && slot.file == File::Vector && high != 0;
            let register = slot.view(
                self.take(slot.file, if is_high { high } else { choices }, slot.bytes)?
                    .number,
            );
            self.free[slot.file as usize] &= !(members(slot.span) << register.number);
            let value = match slot.value {
                Value::Bits(bits) => Value::Bits(bits + slot.stride * u64::from(register.number)),
                indices => indices,
            };
            self.define(register, value, slot.input.is_some());
            Some(register)
        };
        (0..count).map(|_| next()).collect()
    }

    /// One register for each slot of `form`. Inputs that stay as they are may be another form's too.
    pub fn assign_once(&mut self, form: &Form) -> Option<Vec<Vec<View>>> {
        let mut registers = vec![Vec::new(); form.slots.len()];
        let mut others = self.inputs.clone();
        for index in form.most_constrained_first() {
            let slot = &form.slots[index];
            let is_shareable =
                !slot.is_written() && !slot.is_fixed() && slot.span == 1 && slot.stride == 0;
            let fits = |&(view, value): &(View, Value)| {
                let is_wide_enough = view.bytes == slot.bytes || view.file == File::Integer;
                view.file == slot.file
                    && is_wide_enough
                    && value == slot.value
                    && slot.choices >> view.number & 1 == 1
            };
            registers[index] = match others.iter().position(fits).filter(|_| is_shareable) {
                Some(shared) => vec![others.remove(shared).0.with_bytes(slot.bytes)],
                None => {
                    let own = self.assign(slot, 1)?;
                    self.inputs
                        .extend(is_shareable.then_some((own[0], slot.value)));
                    own
                }
            };
        }
        Some(registers)
    }

    /// Takes over a register of code that was planned elsewhere.
    pub fn reserve(&mut self, definition: Definition) {
        self.free[definition.register.file as usize] &= !(1 << definition.register.number);
        self.definitions.push(definition);
    }

    /// A register that holds `value` throughout.
    pub fn constant(&mut self, file: File, bytes: u8, value: Value) -> Option<View> {
        let same =
            |(view, held): &&(View, Value)| (view.file, view.bytes, *held) == (file, bytes, value);
        if let Some(&(register, _)) = self.constants.iter().find(same) {
            return Some(register);
        }
        let register = self.take(file, self.free[file as usize], bytes)?;
        self.define(register, value, true);
        self.constants.push((register, value));
        Some(register)
    }

    /// The register of `file` that helpers may overwrite.
    pub fn spare(&mut self, file: File, bytes: u8) -> Option<View> {
        if !self.spares.iter().any(|spare| spare.file == file) {
            let spare = self.take(file, self.free[file as usize], bytes)?;
            self.spares.push(spare);
        }
        self.spares
            .iter()
            .find(|spare| spare.file == file)
            .map(|spare| spare.with_bytes(bytes))
    }

    /// Copy number `copy` of `form`, whose slots take their `registers` in turn.
    pub fn instance(&self, form: &Form, registers: &[Vec<View>], copy: usize) -> Inst {
        let mut inst = form.template;
        for (slot, turns) in form.slots.iter().zip(registers) {
            for &operand in &slot.operands {
                inst.set(operand, self.arch.register(turns[copy % turns.len()]));
            }
        }
        if let Some(access) = form
            .access
            .as_ref()
            .filter(|access| !access.cells.is_empty())
        {
            inst.set(access.displacement, access.cells[copy % access.cells.len()]);
        }
        inst
    }

    pub fn finish<'f>(
        self,
        forms: impl IntoIterator<Item = &'f Form>,
        unit: Vec<Step>,
        copies: usize,
        why: String,
    ) -> Snippet {
        let mut snippet = Snippet {
            why,
            definitions: self.definitions,
            unit,
            copies: copies as u32,
            units: 1,
            ..Snippet::default()
        };
        for form in forms {
            snippet.memory.extend_from_slice(&form.memory);
            snippet.prologue.extend_from_slice(&form.prologue);
            snippet.tail.extend_from_slice(&form.tail);
        }
        snippet
    }

    fn candidates(&self, slot: &Slot) -> u32 {
        let free = self.free[slot.file as usize];
        (0..slot.span).fold(slot.choices, |choices, member| choices & free >> member)
    }

    fn take(&mut self, file: File, choices: u32, bytes: u8) -> Option<View> {
        let number = (choices != 0).then(|| choices.trailing_zeros() as u8)?;
        self.free[file as usize] &= !(1 << number);
        Some(View::new(file, number, bytes))
    }

    fn define(&mut self, register: View, value: Value, is_live: bool) {
        if register.file != File::Flags {
            self.definitions.push(Definition {
                register,
                value,
                is_live,
            });
        }
    }
}
