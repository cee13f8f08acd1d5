//! Registers to and from the numbers that instructions hold.

use exegete_model::container::Container;
use exegete_model::x86::{BANKS, Bank, BankRow, NO_NUMBER, NUMBERS};
use exegete_model::{PackError, Reg};

#[derive(Clone, Copy)]
pub(super) struct Banks {
    rows: &'static [BankRow; 32],
    numbers: &'static [[u8; Bank::ALL.len()]],
}

impl Banks {
    pub fn new(container: Container<'static>) -> Result<Self, PackError> {
        Ok(Self {
            rows: container.single(BANKS)?,
            numbers: container.section(NUMBERS)?,
        })
    }

    /// The register with this number, or [`Reg::NONE`].
    #[inline(always)]
    pub fn register(self, bank: Bank, number: u8) -> Reg {
        self.by_byte(bank as u8, number)
    }

    /// As [`Self::register`], for a bank as the pack stores it.
    #[inline(always)]
    pub fn by_byte(self, bank: u8, number: u8) -> Reg {
        Reg(self.rows[usize::from(bank % 32)][usize::from(number % 32)].get())
    }

    /// The lowest number of `reg`, if it is in the bank.
    #[inline]
    pub fn number(self, bank: Bank, reg: Reg) -> Option<u8> {
        Some(self.numbers.get(reg.index())?[bank as usize]).filter(|&number| number != NO_NUMBER)
    }
}
