//! The fast way through the commonest instructions: `[66|F3|F2] [REX] [0F] opcode`.
//!
//! Which fields an instruction has cannot be predicted, so every field is computed for every
//! instruction, and its entry sends the absent ones to spare slots.

use std::hint::{black_box, select_unpredictable as select};

use exegete_model::x86::plain::NOT_PLAIN;
use exegete_model::{OpcodeId, Reg};

use super::{Tables, Window, put_address};
use crate::{Inst, Prefixes};

/// The low bits of `word` with their sign, given 64 less their number.
#[inline(always)]
fn signed(word: u64, shift: u8) -> i64 {
    (word.wrapping_shl(shift.into()) as i64).wrapping_shr(shift.into())
}

impl Tables {
    /// The size of the instruction, or `None` if it needs the general way. `start` bytes of
    /// prefixes, which hold the mandatory one with the number `prefix` and name `segment`, come first.
    #[inline(always)]
    pub(super) fn decode_plain(
        &self,
        window: Window<'_>,
        start: usize,
        prefix: u8,
        segment: Reg,
        inst: &mut Inst,
    ) -> Option<usize> {
        let tables = self.plain;
        let lead = &tables.leads[usize::from(window.byte(start))];
        let row = &tables.cells.as_chunks::<512>().0
            [(2 * usize::from(prefix) + usize::from(lead.cells.get() / 512)) % 8];
        let has_rex = window.byte(start) & 0xf0 == 0x40;
        let byte = |at: usize| {
            select(
                has_rex,
                usize::from(window.byte(start + at + 1)),
                usize::from(window.byte(start + at)),
            )
        };
        let is_escaped = byte(0) == 0x0f;
        let cell = &row[select(is_escaped, 256 + byte(1), byte(0))];
        let modrm = &tables.modrms[select(is_escaped, byte(2), byte(1))];
        let word = select(has_rex, window.word(start + 2), window.word(start + 1));
        let word = select(is_escaped, word >> 8, word);

        // The next instruction waits for the size, so that comes from the cell and is checked later.
        let modrm_at = start + 1 + usize::from(has_rex) + usize::from(is_escaped);
        let immediate_at = select(cell.split != 0, modrm_at + modrm.bytes(word), modrm_at);
        let mut size = immediate_at + usize::from(cell.immediate_bytes);
        let choice = usize::from(cell.choices.get())
            + usize::from(modrm.choices[usize::from(cell.split % 4)]);
        let entry = self.entries.get(choice)?;
        if entry.immediate_bytes != cell.immediate_bytes {
            if entry.immediate_bytes == NOT_PLAIN {
                return None;
            }
            // Hidden from the compiler, which would otherwise always take the size from the entry.
            size = black_box(immediate_at + usize::from(entry.immediate_bytes));
        }

        let immediate = signed(window.word(immediate_at), entry.immediate_shift);
        inst.put(
            entry.immediate_slot,
            immediate & entry.immediate_mask.get() as i64,
        );
        inst.put(entry.condition_slot, entry.condition.into());
        let address =
            &tables.addresses[(usize::from(lead.addresses.get()) + modrm.layout(word)) % 4096];
        let displacement = signed(
            window.word(modrm_at + usize::from(address.head)),
            address.shift,
        ) & i64::from(address.keep);
        let (base, index) = (address.base.get().into(), address.index.get().into());
        put_address(
            inst,
            entry.memory_slot,
            [
                base,
                address.scale.into(),
                index,
                displacement,
                segment.0.into(),
            ],
        );
        let mut put_register = |slots: &[u8; 2], bank: &[u8; 2], number: u8| {
            let reg =
                tables.registers[usize::from(bank[usize::from(lead.is_rex % 2)] | number)].get();
            inst.put(slots[0], reg.into());
            inst.put(slots[1], reg.into());
        };
        put_register(
            &entry.reg_slots,
            &entry.reg_bank,
            word as u8 >> 3 & 7 | lead.r,
        );
        put_register(
            &entry.rm_slots,
            &entry.rm_bank,
            word as u8 & entry.rm_mask | lead.b,
        );
        let (opcode, registers, prefixes, count) =
            (entry.opcode, entry.registers, entry.prefixes, entry.count);
        inst.opcode = OpcodeId(opcode.get());
        inst.registers = registers.get();
        inst.prefixes = Prefixes::from_bits_retain(prefixes.get());
        inst.count = count;
        inst.size = size as u8;
        Some(size)
    }
}
