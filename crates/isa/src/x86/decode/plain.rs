//! The fast way through the commonest instructions: `[66|F3|F2] [REX] [0F] opcode`.
//!
//! Which fields an instruction has cannot be predicted, so every field is computed for every
//! instruction, and the recipe sends the absent ones to spare slots.

use std::hint::select_unpredictable as select;

use super::modrm::{self, Layout};
use super::{Window, put_address, put_rest};
use crate::Inst;
use crate::x86::Engine;

/// For each byte, four times its number as a mandatory prefix: the start of its rows.
static FIRST_ROW: [u8; 256] = {
    let mut rows = [0; _];
    (rows[0x66], rows[0xf3], rows[0xf2]) = (4, 8, 12);
    rows
};

impl Engine {
    /// The size of the instruction, or `None` if it needs the general way.
    #[inline(always)]
    pub(super) fn decode_plain(&self, window: Window<'_>, inst: &mut Inst) -> Option<usize> {
        let first_row = FIRST_ROW[usize::from(window.byte(0))];
        if first_row == 0 {
            self.decode_after(0, 0, window, inst)
        } else {
            self.decode_after(1, first_row.into(), window, inst)
        }
    }

    #[inline(always)]
    fn decode_after(
        &self,
        start: usize,
        first_row: usize,
        window: Window<'_>,
        inst: &mut Inst,
    ) -> Option<usize> {
        let tables = &self.tables;
        let (first, second) = (window.word(start), window.word(start + 1));
        let has_rex = first & 0xf0 == 0x40;
        let (rex, word) = select(has_rex, (first as u8, second), (0, first));
        let is_escaped = word as u8 == 0x0f;
        if first_row >= 8 && !is_escaped {
            return None;
        }
        let word = select(is_escaped, word >> 8, word);
        let row = first_row + usize::from(rex >> 2 & 2) + usize::from(is_escaped);
        let opcode = word as u8;
        let cell = &tables.common_rows[row % 16][usize::from(opcode)];

        // The next instruction waits for the size, so that depends on the cell alone.
        let modrm_at = start + usize::from(has_rex) + usize::from(is_escaped) + 1;
        let (modrm, has_modrm) = ((word >> 8) as u8, cell.split != 0);
        let immediate_at = select(has_modrm, modrm_at + modrm::length(word >> 8), modrm_at);
        let size = immediate_at + usize::from(cell.immediate_bytes);
        let chosen @ (_, recipe) = tables.choose(cell, modrm)?;
        if recipe.plain_immediate_bytes != cell.immediate_bytes {
            return None;
        }

        let (r, x, b) = (rex << 1 & 8, rex << 2 & 8, rex << 3 & 8);
        let layout = Layout::of(word >> 8);
        let register = |code: u8| tables.address_registers[usize::from(code % 32)].into();
        let displacement = layout.displacement(window.word(modrm_at));
        let address = [
            register(layout.base | b),
            layout.scale.into(),
            register(layout.index | x),
            displacement,
            0,
        ];
        put_address(inst, recipe.memory, address);
        self.put_register(inst, &recipe.reg, modrm >> 3 & 7 | r, has_rex);
        self.put_register(
            inst,
            &recipe.rm,
            select(has_modrm, modrm, opcode) & 7 | b,
            has_rex,
        );
        put_rest(inst, chosen, opcode, window.word(immediate_at));
        inst.size = size as u8;
        Some(size)
    }
}
