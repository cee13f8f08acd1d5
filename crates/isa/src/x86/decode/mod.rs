//! Bytes to instructions.
//!
//! What compilers mostly emit takes [`plain`], which has no branch that depends on the
//! instruction. All else takes [`general`].

mod general;
mod plain;
mod prefixes;

use exegete_model::container::{Container, U16};
use exegete_model::x86::decoding::{self, Cell, Choice, Recipe, RegisterSlots};
use exegete_model::x86::modrm::MODRMS;
use exegete_model::{NEAR_SLOTS, Pack, PackError};

use super::{Engine, MAX_BYTES};
use crate::{DecodeError, Inst};

/// The start of the input, long enough to load eight bytes at any place in an instruction.
#[derive(Clone, Copy)]
struct Window<'a>(&'a [u8; 24]);

impl Window<'_> {
    /// The eight bytes at `at`. Past the longest instruction they are the wrong ones.
    #[inline(always)]
    fn word(self, at: usize) -> u64 {
        self.0[at % 16..]
            .first_chunk()
            .map_or(0, |bytes| u64::from_le_bytes(*bytes))
    }

    #[inline(always)]
    fn byte(self, at: usize) -> u8 {
        self.0[at % 16]
    }
}

pub(super) struct Tables {
    plain: plain::Plain,
    contexts: &'static [U16],
    rows: &'static [[U16; 16]],
    blocks: &'static [[Cell; 16]],
    choices: &'static [Choice],
    recipes: &'static [Recipe],
}

impl Tables {
    pub fn new(container: Container<'static>) -> Result<Self, PackError> {
        Ok(Self {
            plain: plain::Plain::new(container)?,
            contexts: container.section(decoding::CONTEXTS)?,
            rows: container.section(decoding::ROWS)?,
            blocks: container.section(decoding::CELLS)?,
            choices: container.section(decoding::CHOICES)?,
            recipes: container.section(decoding::RECIPES)?,
        })
    }

    #[inline(always)]
    fn cell(&self, context: decoding::Context, opcode: u8) -> Option<&Cell> {
        let row = self
            .rows
            .get(usize::from(self.contexts.get(context.index())?.get()))?;
        let block = self
            .blocks
            .get(usize::from(row[usize::from(opcode / 16)].get()))?;
        Some(&block[usize::from(opcode % 16)])
    }

    #[inline(always)]
    fn choose(&self, cell: &Cell, modrm: u8) -> Option<(Choice, &Recipe)> {
        let index = MODRMS[usize::from(modrm)].choices[usize::from(cell.split % 4)];
        let choice = *self
            .choices
            .get(usize::from(cell.choices.get()) + usize::from(index))?;
        Some((choice, self.recipes.get(usize::from(choice.recipe.get()))?))
    }
}

impl Engine {
    #[inline(always)]
    pub(crate) fn decode(
        &self,
        pack: &Pack<'_>,
        bytes: &[u8],
        inst: &mut Inst,
    ) -> Result<usize, DecodeError> {
        match bytes
            .first_chunk()
            .and_then(|bytes| self.tables.plain.decode(Window(bytes), inst))
        {
            Some(size) => Ok(size),
            None => self.decode_any(pack, bytes, inst),
        }
    }

    #[cold]
    #[inline(never)]
    fn decode_any(
        &self,
        pack: &Pack<'_>,
        bytes: &[u8],
        inst: &mut Inst,
    ) -> Result<usize, DecodeError> {
        let mut padded = [0; _];
        let window = bytes.first_chunk().unwrap_or_else(|| {
            padded[..bytes.len()].copy_from_slice(bytes);
            &padded
        });
        match self.decode_general(pack, Window(window), bytes.len(), inst) {
            Ok(size) | Err(size) if size > MAX_BYTES => Err(DecodeError::Invalid),
            Ok(size) | Err(size) if size > bytes.len() => Err(DecodeError::Truncated),
            Ok(size) => Ok(size),
            Err(_) => Err(DecodeError::Invalid),
        }
    }

    /// Stores a register field, and returns whether its number names a register.
    #[inline(always)]
    fn put_register(
        &self,
        inst: &mut Inst,
        place: &RegisterSlots,
        number: u8,
        has_rex: bool,
    ) -> bool {
        let bank = place.bank | place.rex_step & u8::from(has_rex);
        let reg = self.banks.by_byte(bank, number);
        inst.put(place.slots[0], reg.0.into());
        inst.put(place.slots[1], reg.0.into());
        reg.0 != 0
    }
}

/// Stores all but the registers and the address. `immediate` is the bytes from where one would be.
#[inline(always)]
fn put_rest(inst: &mut Inst, (choice, recipe): (Choice, &Recipe), opcode_byte: u8, immediate: u64) {
    let sign = recipe.immediate_sign.get();
    inst.put(
        recipe.immediate,
        (immediate & recipe.immediate_mask.get() ^ sign).wrapping_sub(sign) as i64,
    );
    inst.put(recipe.condition, (opcode_byte & 15).into());
    inst.head = recipe.head(choice);
}

/// Stores the five operands of an address.
#[inline(always)]
fn put_address(inst: &mut Inst, slot: u8, values: [i64; 5]) {
    inst.values[usize::from(slot % NEAR_SLOTS)..][..5].copy_from_slice(&values);
}
