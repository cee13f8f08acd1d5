//! The fast way through the commonest instructions: `[66|F3|F2] [REX] [0F] opcode`.
//!
//! Which fields an instruction has cannot be predicted, so every field is computed for every
//! instruction, and its entry sends the absent ones to spare slots.

use std::hint::select_unpredictable as select;

use exegete_model::container::Container;
use exegete_model::reach::Reach;
use exegete_model::x86::plain::{
    Address, ENTRIES, Entry, First, NOT_PLAIN, Opcodes, Summary, TABLES, Tables,
};
use exegete_model::x86::{Bank, Prefix};
use exegete_model::{PackError, Reg};

use super::{Window, put_address};
use crate::Inst;
use crate::x86::banks::Banks;

pub(super) struct Plain {
    tables: &'static Tables,
    /// Those of `tables`, by [`First`]. Out of the compiler's sight, choosing a map is one conditional move.
    opcodes: [[&'static Opcodes; 2]; 8],
    entries: Reach<'static, Entry>,
    banks: Banks,
}

/// What precedes the place of a REX.
struct Start {
    len: usize,
    /// The one-byte and the `0F` map.
    maps: [&'static Opcodes; 2],
    segment: Reg,
}

/// Tells the compiler that a branch is seldom taken.
#[cold]
#[inline(always)]
fn seldom() {}

#[inline(always)]
fn is_rex(byte: u8) -> bool {
    byte & 0xf0 == 0x40
}

/// The bits of `word` that `left` moves to the top, moved down by `right` with their sign.
#[inline(always)]
fn signed(word: u64, left: u8, right: u8) -> i64 {
    (word.wrapping_shl(left.into()) as i64).wrapping_shr(right.into())
}

impl Plain {
    pub fn new(container: Container<'static>) -> Result<Self, PackError> {
        let tables: &Tables = container.single(TABLES)?;
        let prefix = |first: usize| match First::from_byte(first as u8) {
            First::P66 => Prefix::P66,
            First::PF3 => Prefix::PF3,
            First::PF2 => Prefix::PF2,
            _ => Prefix::None,
        };
        Ok(Self {
            tables,
            opcodes: std::array::from_fn(|first| tables.opcodes[prefix(first) as usize].each_ref()),
            entries: container.reach(ENTRIES)?,
            banks: Banks::new(container)?,
        })
    }

    /// The size of the instruction, or `None` if it needs the general way.
    #[inline(always)]
    pub fn decode(&self, window: Window<'_>, inst: &mut Inst) -> Option<usize> {
        let tables = self.tables;
        let mut start = Start {
            len: 0,
            maps: self.opcodes[0],
            segment: Reg::NONE,
        };
        let mut words = [0, 1].map(|at| window.word(at));
        // Testing the first byte at once finds a wrong guess sooner than the entry would.
        let mut opcode_at = usize::from(tables.firsts[usize::from(words[0] as u8)]);
        if opcode_at >= First::P66 as usize {
            seldom();
            start = self.prefixed(window, opcode_at)?;
            words = [0, 1].map(|at| window.word(start.len + at));
            opcode_at = start.len + usize::from(is_rex(words[0] as u8));
        }
        let lead = words[0] as u8;
        let word = select(is_rex(lead), words[1], words[0]);
        let is_escaped = word as u8 == 0x0f;
        // The opcode byte, and at least the six that follow.
        let word = select(is_escaped, word >> 8, word);
        let map = select(is_escaped, start.maps[1], start.maps[0]);
        let (opcode, modrm) = (usize::from(word as u8), usize::from((word >> 8) as u8));
        let modrm_mask = usize::from(map.modrm_masks[opcode]);

        // The next instruction waits for the size, so that does not wait for the entry.
        let mut size = opcode_at
            + usize::from(map.lengths[opcode])
            + (usize::from(tables.modrm_lengths[modrm]) & modrm_mask);

        let terms = [
            tables.leads[usize::from(lead)].bits(),
            map.terms[opcode].bits(),
            tables.modrms[modrm].bits() & map.masks[opcode].bits(),
        ];
        let summary = Summary::from_bits(terms.into_iter().fold(0, u64::wrapping_add));
        let entry = self.entries.at(summary.entry);
        let sib = (word >> 16) as usize & usize::from(tables.sib_masks[modrm]) & modrm_mask;
        let address = &tables.addresses[(usize::from(summary.address) + sib) % 4096];
        if entry.correction | address.correction != 0 {
            seldom();
            if entry.correction.min(address.correction) == NOT_PLAIN {
                return None;
            }
            let correction = isize::from(entry.correction) + isize::from(address.correction);
            size = size.wrapping_add_signed(correction);
        }

        self.put_registers(inst, entry, summary);
        let immediate = window.word(size.wrapping_sub(entry.immediate_start.into()));
        let immediate = signed(immediate, entry.immediate_shift, entry.immediate_shift);
        inst.put_near(
            entry.immediate_slot,
            immediate & entry.immediate_mask.get() as i64,
        );
        put_address(inst, entry.memory_slot, parts(address, word, start.segment));
        inst.head = entry.head;
        inst.head.size = size as u8;
        Some(size)
    }

    /// Reads a lone mandatory prefix, or the `66`s and the segment of padding and of thread-local
    /// variables.
    #[inline(always)]
    fn prefixed(&self, window: Window<'_>, first: usize) -> Option<Start> {
        let mut start = Start {
            len: 1,
            maps: self.opcodes[first % 8],
            segment: Reg::NONE,
        };
        if first == First::Prefix as usize || matches!(window.byte(1), 0x66 | 0x2e) {
            // With more than two, an instruction could be too long.
            let others = window.word(0) ^ u64::from_le_bytes([0x66; 8]);
            let sizes = (others | 1 << 16).trailing_zeros() as usize / 8;
            let number = match window.byte(sizes) {
                0x2e => 1,
                0x64 => 4,
                _ => return None,
            };
            (start.len, start.segment) = (sizes + 1, self.banks.register(Bank::Segment, number));
        }
        Some(start)
    }

    #[inline(always)]
    fn put_registers(&self, inst: &mut Inst, entry: &Entry, summary: Summary) {
        let numbers = u16::from_le_bytes(summary.numbers).rotate_left(entry.rotation.into());
        let [first, second] = (numbers | entry.banks.get())
            .to_le_bytes()
            .map(|number| self.tables.registers[usize::from(number)].get().into());
        inst.put_near(0, first);
        inst.put_near(1, first);
        inst.put_near(entry.second_slot, second);
    }
}

/// The five operands of an address. `word` starts with the opcode byte.
#[inline(always)]
fn parts(address: &Address, word: u64, segment: Reg) -> [i64; 5] {
    [
        address.base.get().into(),
        address.scale.into(),
        address.index.get().into(),
        signed(word & !0xff, address.left, address.right),
        segment.0.into(),
    ]
}
