//! x86-64: its addresses, and the facts of its encodings.

mod address;
mod assemble;
mod banks;
mod decode;
mod encode;
mod flow;
mod print;

pub use address::Address;
pub use assemble::PlainAssembler;
pub use exegete_model::x86::{
    Attributes, Bank, Domain, Encoding, Field, FpForm, Map, ModRm, Prefix, Space,
};

use banks::Banks;
use exegete_model::schema::{PIECES, Piece, REGISTERS, RegisterRow, TEMPLATES, Template};
use exegete_model::{Pack, PackError};

/// The longest instruction.
const MAX_BYTES: usize = 15;

/// The tables that only x86 code reads.
pub(crate) struct Engine {
    banks: Banks,
    tables: decode::Tables,
    pub(crate) plain_encoder: encode::Plain,
    registers: &'static [RegisterRow],
    /// For each opcode, AT&T and then Intel.
    templates: &'static [[Template; 2]],
    pieces: &'static [Piece],
}

impl Engine {
    /// An instruction may start at any byte.
    pub(crate) fn skip(&self, _: &[u8]) -> usize {
        1
    }

    pub(crate) fn new(pack: &Pack<'static>) -> Result<Self, PackError> {
        let container = pack.container();
        let banks = Banks::new(container)?;
        Ok(Self {
            banks,
            tables: decode::Tables::new(container)?,
            plain_encoder: encode::Plain::new(container)?,
            registers: container.section(REGISTERS)?,
            templates: container.section(TEMPLATES)?,
            pieces: container.section(PIECES)?,
        })
    }
}
