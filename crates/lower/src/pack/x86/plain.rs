//! Derives the tables for the commonest instructions from the general ones.

use exegete_model::container::{ContainerWriter, U16};
use exegete_model::reach::{Reach, ReachPool};
use exegete_model::x86::decoding::{Cell, Choice, Recipe, RegisterSlots, SPARE_SLOT, Split};
use exegete_model::x86::modrm::{self, LAYOUTS, MODRMS};
use exegete_model::x86::plain::{self, Address, Entry, First, NOT_PLAIN, Opcodes, Summary, Tables};
use exegete_model::x86::{Bank, Prefix};
use exegete_model::{NEAR_SLOTS, PackError};

use super::banks::Banks;

/// The banks in which every number is a register, in the order of [`Tables::registers`].
const BANKS: [Bank; 8] = [
    Bank::Gpr8,
    Bank::Gpr8Rex,
    Bank::Gpr16,
    Bank::Gpr32,
    Bank::Gpr64,
    Bank::Xmm,
    Bank::Mmx,
    Bank::X87,
];

// The bits of an entry's place among those of its opcode byte.
const W: usize = 1;
const IS_REGISTER: usize = 1 << 1;
const REG: usize = 7 << 2;
const RM: usize = 7 << 5;

/// The first of the sixteen addresses that hold a condition code.
const CONDITIONS: usize = 1024 - 16;
/// The address of `90`, which refuses REX.B: that turns `nop` into `xchg`.
const NOP: usize = CONDITIONS - 1;

/// The general tables.
pub struct General<'a> {
    /// Those of `Context::COMMON`.
    pub rows: &'a [[Cell; 256]; 16],
    pub choices: &'a [Choice],
    pub recipes: &'a [Recipe],
}

pub fn write(
    general: &General<'_>,
    banks: &Banks,
    sections: &mut ContainerWriter,
) -> Result<(), PackError> {
    let mut entries = ReachPool::default();
    entries.place(&[not_plain(); 2]);
    let empty = Opcodes {
        lengths: [0; 256],
        modrm_masks: [0; 256],
        terms: [Summary::default(); 256],
        masks: [Summary::default(); 256],
    };
    let mut opcodes = [[empty; 2]; 4];
    for (prefix, maps) in opcodes.iter_mut().enumerate() {
        // In the one-byte map, `F3` and `F2` are prefixes to show.
        for (map, row) in maps.iter_mut().enumerate().skip(prefix / 2) {
            for byte in 0..256 {
                general.opcode(prefix, map, byte as u8, row, &mut entries)?;
            }
        }
    }
    let register = |(bank, number): (Bank, u8)| banks.rows[bank as usize][usize::from(number)];
    let tables = Tables {
        firsts: by_byte(|byte| first(byte) as u8),
        leads: by_byte(lead),
        modrms: by_byte(modrm),
        modrm_lengths: MODRMS.map(|facts| facts.length),
        sib_masks: MODRMS.map(|facts| facts.sib_mask),
        registers: by_byte(|index| match BANKS[usize::from(index / 32)] {
            Bank::Gpr8 if index & 16 != 0 => register((Bank::Gpr8Rex, index % 16)),
            bank => register((bank, index % 16)),
        }),
        opcodes,
        addresses: std::array::from_fn(|index| address(index, register)),
    };
    sections.section(plain::TABLES, &[tables]);
    sections.reach(plain::ENTRIES, &entries);
    Ok(())
}

impl General<'_> {
    /// Adds an opcode byte to `row`, and its entries.
    fn opcode(
        &self,
        prefix: usize,
        map: usize,
        byte: u8,
        row: &mut Opcodes,
        entries: &mut ReachPool<Entry>,
    ) -> Result<(), PackError> {
        let by_w = [0, 1].map(|w| self.rows[prefix * 4 + w * 2 + map][usize::from(byte)]);
        let split = Split::from_byte(by_w[0].split.max(by_w[1].split));
        let has_modrm = split != Split::Whole;
        let telling = match split {
            Split::Whole => 0,
            Split::Mod => IS_REGISTER,
            // Of the instructions that take a whole ModRM byte, only `endbr64` is common.
            Split::Full if prefix == Prefix::PF3 as usize => IS_REGISTER | REG | RM,
            Split::Reg | Split::Full => IS_REGISTER | REG,
        };
        let chosen = |cell: Cell, modrm: u8| {
            let offset = Split::from_byte(cell.split).choice(modrm);
            let choice = self.choices[usize::from(cell.choices) + usize::from(offset)];
            (choice, &self.recipes[usize::from(choice.recipe)])
        };
        // The longest: where they differ, that is `test`'s.
        let sizes = split
            .modrms()
            .map(|modrm| chosen(by_w[0], modrm).1.immediate_bytes);
        let usual_bytes = sizes.max().unwrap_or(0);
        let mut run = vec![None; (telling | W) + 1];
        for (w, cell) in by_w.into_iter().enumerate() {
            for modrm in (0..0x40).chain(0xc0..=0xff) {
                let (choice, recipe) = chosen(cell, modrm);
                let entry = entry(choice, recipe, byte, has_modrm, usual_bytes)
                    .filter(|_| (cell.split != 0) == has_modrm)
                    .unwrap_or_else(not_plain);
                let shared = &mut run[place(modrm) & telling | w];
                if *shared.get_or_insert(entry) != entry {
                    *shared = Some(not_plain());
                }
            }
        }
        let byte = usize::from(byte);
        row.lengths[byte] = 1 + map as u8 + usual_bytes;
        row.modrm_masks[byte] = if has_modrm { u8::MAX } else { 0 };
        row.terms[byte] = Summary {
            address: U16::new(match (map, byte) {
                _ if has_modrm => 0,
                (0, 0x90) => NOP,
                _ => CONDITIONS + byte % 16,
            } as u16),
            entry: entries.place16(&run.into_iter().flatten().collect::<Vec<_>>())?,
            ..Summary::default()
        };
        row.masks[byte] = Summary {
            entry: step(telling),
            ..Summary::from_bits(if has_modrm { u64::MAX } else { 0 })
        };
        Ok(())
    }
}

fn by_byte<T>(row: impl Fn(u8) -> T) -> [T; 256] {
    std::array::from_fn(|byte| row(byte as u8))
}

fn first(byte: u8) -> First {
    match byte {
        0x40..=0x4f => First::Rex,
        0x66 => First::P66,
        0xf3 => First::PF3,
        0xf2 => First::PF2,
        0x2e | 0x3e | 0x62 | 0x64 | 0xc4 | 0xc5 | 0xf0 => First::Prefix,
        _ => First::Opcode,
    }
}

/// What a ModRM byte adds to an entry's place.
fn place(modrm: u8) -> usize {
    let byte = usize::from(modrm);
    (usize::from(modrm >= 0xc0) * IS_REGISTER) | byte >> 1 & REG | byte << 5 & RM
}

/// The difference between the indices of entries that are `places` apart.
fn step(places: usize) -> U16 {
    const { assert!(Reach::<Entry>::STEP.is_power_of_two()) };
    U16::new((places * Reach::<Entry>::STEP) as u16)
}

fn lead(byte: u8) -> Summary {
    if byte & 0xf0 != 0x40 {
        return Summary::default();
    }
    Summary {
        padding: [0; 2],
        address: (u16::from(byte & 3) * 1024).into(),
        numbers: [byte << 3, byte << 1].map(|bit| 16 | bit & 8),
        entry: step(usize::from(byte >> 3) & W),
    }
}

fn modrm(byte: u8) -> Summary {
    let facts = MODRMS[usize::from(byte)];
    Summary {
        padding: [0; 2],
        address: facts.first_layout.into(),
        numbers: [byte & 7, byte >> 3 & 7],
        entry: step(place(byte)),
    }
}

fn address(index: usize, register: impl Fn((Bank, u8)) -> U16) -> Address {
    let (layout, xb) = (LAYOUTS[index % 1024], (index / 1024) as u8);
    let named =
        |code, extension| modrm::register(code, extension, false).map_or(U16::ZERO, &register);
    let (left, right) = match layout.displacement_bytes {
        0 => (56, 0),
        bytes => (56 - 8 * (layout.head + bytes), 64 - 8 * bytes),
    };
    Address {
        base: match (index % 1024).checked_sub(CONDITIONS) {
            Some(condition) => U16::new(condition as u16),
            None => named(layout.base, xb << 3 & 8),
        },
        index: named(layout.index, xb << 2 & 8),
        scale: layout.scale,
        correction: match layout.base {
            _ if index % 1024 == NOP && xb & 1 != 0 => NOT_PLAIN,
            modrm::NO_BASE => 4,
            _ => 0,
        },
        left,
        right,
    }
}

fn not_plain() -> Entry {
    Entry {
        correction: NOT_PLAIN,
        ..Entry::default()
    }
}

/// A recipe that places its condition code as another field, and how far from the end its immediate
/// starts.
fn without_condition(mut recipe: Recipe, has_modrm: bool) -> Option<(Recipe, u8)> {
    match (recipe.condition, recipe.memory, recipe.immediate) {
        (SPARE_SLOT, ..) => {}
        (slot, SPARE_SLOT, _) if !has_modrm && slot + 1 == recipe.count => recipe.memory = slot,
        (slot, SPARE_SLOT, SPARE_SLOT) if has_modrm => {
            (recipe.immediate, recipe.immediate_bytes) = (slot, 1);
            recipe.immediate_mask = 15.into();
            return Some((recipe, 2));
        }
        _ => return None,
    }
    Some((recipe, recipe.immediate_bytes))
}

/// `usual_bytes` is the size of immediate that the opcode byte's term assumes.
fn entry(
    choice: Choice,
    recipe: &Recipe,
    opcode_byte: u8,
    has_modrm: bool,
    usual_bytes: u8,
) -> Option<Entry> {
    let can_lead = |place: RegisterSlots| {
        let mut slots = place.slots.into_iter();
        slots.all(|slot| slot <= 1 || slot == SPARE_SLOT)
    };
    let is_swapped = recipe.reg.slots.contains(&0) || !can_lead(recipe.rm);
    let bank = |place: RegisterSlots| {
        Some(32 * BANKS.iter().position(|&bank| bank as u8 == place.bank)? as u8)
    };
    let fixed = if has_modrm { 0 } else { opcode_byte & 7 };
    let mut registers = [
        (recipe.rm, bank(recipe.rm)? + fixed),
        (recipe.reg, bank(recipe.reg)?),
    ];
    registers.rotate_left(is_swapped.into());
    let [(first, first_bank), (second, second_bank)] = registers;
    let correction = recipe.immediate_bytes as i8 - usual_bytes as i8;
    let (recipe, immediate_start) = without_condition(*recipe, has_modrm)?;
    let has_address = recipe.memory != SPARE_SLOT;
    let is_plain = choice.opcode != 0 && recipe.has_rare_fields == 0 && recipe.is_prefix == 0;
    let fits = can_lead(first)
        && second.slots[1] == SPARE_SLOT
        && recipe.count < NEAR_SLOTS + u8::from(has_address);
    let memory_slot = recipe.memory.min(NEAR_SLOTS - 1);
    let slot = |slot| {
        if slot == SPARE_SLOT {
            memory_slot
        } else {
            slot
        }
    };
    (is_plain && fits).then(|| Entry {
        head: recipe.head(choice),
        immediate_mask: if recipe.immediate_sign == 0 {
            recipe.immediate_mask
        } else {
            u64::MAX.into()
        },
        immediate_start,
        correction,
        immediate_shift: 64 - 8 * recipe.immediate_bytes,
        rotation: 8 * u8::from(is_swapped),
        banks: U16::from_bytes([first_bank, second_bank]),
        second_slot: slot(second.slots[0]),
        immediate_slot: slot(recipe.immediate),
        memory_slot,
    })
}
