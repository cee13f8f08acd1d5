//! The code to disassemble, cut where decoding starts afresh.

use std::ops::Range;

use exegete_isa::Arch;

use super::symbols::Symbols;

pub struct Program<'a> {
    pub arch: Arch,
    /// The extensions that a RISC-V file says it uses.
    pub riscv_isa: Option<&'a str>,
    pub symbols: Symbols<'a>,
    pub stretches: Vec<Stretch<'a>>,
}

/// Bytes with no symbol inside them.
#[derive(Clone)]
pub struct Stretch<'a> {
    /// The bytes of its section: the last instruction may reach past the stretch.
    pub section: &'a [u8],
    pub section_address: u64,
    pub range: Range<usize>,
    /// Whose addresses these are: see [`Symbols`].
    pub space: usize,
    pub is_data: bool,
    /// The name of its section, if it is the first to be shown of it.
    pub heading: Option<&'a [u8]>,
    /// The index of the symbol at its start.
    pub label: Option<usize>,
}

impl<'a> Stretch<'a> {
    pub fn whole(section: &'a [u8], section_address: u64) -> Self {
        Self {
            section,
            section_address,
            range: 0..section.len(),
            space: 0,
            is_data: false,
            heading: None,
            label: None,
        }
    }

    pub fn address(&self, offset: usize) -> u64 {
        self.section_address.wrapping_add(offset as u64)
    }
}

impl<'a> Program<'a> {
    pub fn bare(arch: Arch, bytes: &'a [u8], address: u64) -> Self {
        Self {
            arch,
            riscv_isa: None,
            symbols: Symbols::default(),
            stretches: vec![Stretch::whole(bytes, address)],
        }
    }
}
