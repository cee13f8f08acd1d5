//! The register that each number selects, for each kind of register operand.

use exegete_model::x86::{Bank, BankRow, NO_NUMBER};

use crate::pack::registers::Registers;

pub struct Banks {
    /// By [`Bank`].
    pub rows: [BankRow; 32],
}

/// The class that holds a bank's registers, and the bits of a number that select among them.
fn source(bank: Bank) -> (&'static str, u16) {
    match bank {
        Bank::Gpr8 | Bank::Gpr8Rex => ("GR8", 31),
        Bank::Gpr16 => ("GR16", 31),
        Bank::Gpr32 => ("GR32", 31),
        Bank::Gpr64 => ("GR64", 31),
        Bank::Xmm => ("VR128X", 31),
        Bank::Ymm => ("VR256X", 31),
        Bank::Zmm => ("VR512", 31),
        Bank::Mask => ("VK64", 15),
        Bank::MaskPair => ("VK16PAIR", 30),
        Bank::Mmx => ("VR64", 7),
        Bank::X87 => ("RST", 7),
        Bank::Segment => ("SEGMENT_REG", 7),
        Bank::Control => ("CONTROL_REG", 31),
        Bank::Debug => ("DEBUG_REG", 31),
        Bank::Tile => ("TILE", 31),
        Bank::Address => ("", 0),
    }
}

impl Banks {
    pub fn new(registers: &Registers<'_>) -> Self {
        let mut rows = [BankRow::default(); 32];
        for &bank in Bank::ALL {
            let (class, mask) = source(bank);
            let excluded: &[&str] = match bank {
                Bank::Gpr8 => &["SPL", "BPL", "SIL", "DIL"],
                _ => &["AH", "CH", "DH", "BH", "RIP"],
            };
            let class = registers
                .classes
                .iter()
                .find(|other| other.record.name() == class);
            for &member in class.iter().flat_map(|class| &class.members) {
                let register = &registers.all[usize::from(member)];
                let numbers = (0..).zip(&mut rows[bank as usize]);
                for (_, slot) in numbers.filter(|(number, _)| number & mask == register.encoding) {
                    if !excluded.contains(&register.name.as_str()) {
                        *slot = member.into();
                    }
                }
            }
        }
        for (slot, name) in rows[Bank::Address as usize]
            .iter_mut()
            .zip(["RIP", "EIP", "RIZ", "EIZ"])
        {
            *slot = registers.number(name).unwrap_or(0).into();
        }
        Self { rows }
    }

    /// The rows of `NUMBERS`.
    pub fn numbers(&self, registers: &Registers<'_>) -> Vec<[u8; Bank::ALL.len()]> {
        let number = |register: usize, bank: usize| {
            let place = self.rows[bank]
                .iter()
                .position(|&other| usize::from(other) == register);
            place
                .filter(|_| register != 0)
                .map_or(NO_NUMBER, |number| number as u8)
        };
        let row = |register| std::array::from_fn(|bank| number(register, bank));
        (0..registers.all.len()).map(row).collect()
    }

    /// The first bank that holds this register.
    pub fn holding(&self, register: u16) -> Option<Bank> {
        Bank::ALL
            .iter()
            .copied()
            .find(|&bank| self.rows[bank as usize].contains(&register.into()))
    }
}
