//! Derives the tables for the commonest instructions from the general ones.

use exegete_model::PackError;
use exegete_model::container::{ContainerWriter, Pool, U16, index16};
use exegete_model::x86::Bank;
use exegete_model::x86::decoding::{Cell, Choice, Recipe, RegisterSlots, SPARE_SLOT, Split};
use exegete_model::x86::modrm::{self, LAYOUTS};
use exegete_model::x86::plain::{self, Address, Entry, Lead, ModRmFacts, NOT_PLAIN, Tables};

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

/// `rows` are those of `Context::COMMON`.
pub fn write(
    rows: &[[Cell; 256]],
    choices: &[Choice],
    recipes: &[Recipe],
    banks: &Banks,
    sections: &mut ContainerWriter,
) -> Result<(), PackError> {
    let register = |(bank, number): (Bank, u8)| banks.rows[bank as usize][usize::from(number)];
    let mut entries = Pool::default();
    let mut cells = [Cell::default(); 4096];
    let other = Entry {
        immediate_bytes: NOT_PLAIN,
        ..Entry::default()
    };
    entries.place(&[other]);
    for (index, (cell, general)) in cells.iter_mut().zip(rows.as_flattened()).enumerate() {
        // In the one-byte map, `F3` and `F2` are prefixes to show. `90` is `nop` or `xchg` by REX.B.
        if index & 256 == 0 && (index >= 2048 || index as u8 == 0x90) {
            continue;
        }
        let count = usize::from(Split::from_byte(general.split).choice(0xff)) + 1;
        let entry_of = |choice: &Choice| {
            entry(
                *choice,
                &recipes[usize::from(choice.recipe.get())],
                index as u8,
                general.split != 0,
            )
            .unwrap_or(other)
        };
        let run: Vec<Entry> = choices[general.choices.get().into()..][..count]
            .iter()
            .map(entry_of)
            .collect();
        *cell = Cell {
            choices: index16(entries.place(&run))?,
            ..*general
        };
    }
    let address = |index: usize| {
        let (layout, xb) = (LAYOUTS[index % 1024], (index / 1024) as u8);
        let named =
            |code, extension| modrm::register(code, extension, false).map_or(U16::ZERO, register);
        Address {
            base: named(layout.base, xb << 3 & 8),
            index: named(layout.index, xb << 2 & 8),
            scale: layout.scale,
            head: layout.head,
            shift: 64 - 8 * layout.displacement_bytes,
            keep: -i8::from(layout.displacement_bytes != 0),
        }
    };
    let tables = Tables {
        leads: std::array::from_fn(|byte| lead(byte as u8)),
        modrms: std::array::from_fn(|byte| ModRmFacts::new(byte as u8)),
        registers: std::array::from_fn(|index| register((BANKS[index / 16 % 8], index as u8 % 16))),
        cells,
        addresses: std::array::from_fn(address),
    };
    sections.section(plain::TABLES, &[tables]);
    sections.section(plain::ENTRIES, entries.rows());
    Ok(())
}

fn lead(byte: u8) -> Lead {
    let rex = if byte & 0xf0 == 0x40 { byte } else { 0 };
    Lead {
        cells: (u16::from(rex >> 3 & 1) * 512).into(),
        addresses: (u16::from(rex & 3) * 1024).into(),
        is_rex: (rex != 0).into(),
        r: rex << 1 & 8,
        b: rex << 3 & 8,
        prefix: [0x66, 0xf3, 0xf2]
            .iter()
            .position(|&prefix| prefix == byte)
            .map_or(0, |index| index as u8 + 1),
    }
}

fn entry(choice: Choice, recipe: &Recipe, opcode_byte: u8, has_modrm: bool) -> Option<Entry> {
    if choice.opcode == 0 || recipe.has_rare_fields != 0 || recipe.is_prefix != 0 {
        return None;
    }
    let bank = |place: RegisterSlots, fixed: u8| {
        let first = BANKS.iter().position(|&bank| bank as u8 == place.bank)? as u8;
        Some([first, first + place.rex_step].map(|bank| 16 * bank + fixed))
    };
    Some(Entry {
        opcode: choice.opcode,
        registers: recipe.registers,
        prefixes: recipe.prefixes,
        count: recipe.count,
        immediate_bytes: recipe.immediate_bytes,
        immediate_mask: if recipe.immediate_sign == 0 {
            recipe.immediate_mask
        } else {
            u64::MAX.into()
        },
        immediate_shift: 64 - 8 * recipe.immediate_bytes,
        reg_bank: bank(recipe.reg, 0)?,
        rm_bank: bank(recipe.rm, if has_modrm { 0 } else { opcode_byte & 7 })?,
        rm_mask: if has_modrm { 7 } else { 0 },
        reg_slots: recipe.reg.slots,
        rm_slots: recipe.rm.slots,
        memory_slot: recipe.memory,
        immediate_slot: recipe.immediate,
        condition_slot: recipe.condition,
        condition: if recipe.condition == SPARE_SLOT {
            0
        } else {
            opcode_byte & 15
        },
        padding: [0; 2],
    })
}
