//! x86-64: its addresses, and the facts of its encodings.

mod address;
mod banks;
mod encode;
mod print;

pub use address::Address;
pub use exegete_model::x86::{
    Attributes, Bank, Domain, Encoding, Field, FpForm, Map, ModRm, Prefix, Space,
};

use banks::Banks;
use exegete_model::schema::{REGISTERS, RegisterRow};
use exegete_model::{Pack, PackError};

/// The tables that only x86 code reads.
pub(crate) struct Engine {
    banks: Banks,
    registers: &'static [RegisterRow],
}

impl Engine {
    pub(crate) fn new(pack: &Pack<'static>) -> Result<Self, PackError> {
        let container = pack.container();
        Ok(Self {
            banks: Banks::new(container)?,
            registers: container.section(REGISTERS)?,
        })
    }
}
