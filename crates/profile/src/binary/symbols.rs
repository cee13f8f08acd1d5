//! The symbol table in BOLT's order, and BOLT's names for its symbols.

use std::ops::{Index, Range};

use exegete_isa::{Arch, plt};
use object::read::elf::{Sym, SymbolTable};
use object::{LittleEndian as LE, SymbolIndex, elf};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::layout::{Header, Layout};
use crate::cursor::Cursor;
use crate::error::BinaryError;

/// In the order that BOLT gives to symbols at one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SymbolKind {
    Function,
    Untyped,
    Other,
    Section,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Symbol {
    pub address: u64,
    /// Up to 4 GiB.
    pub size: u32,
    /// Its position in the file's table.
    index: u32,
    name: u32,
    /// The name of the source file, or 0.
    file: u32,
    /// 0 for an absolute symbol.
    pub section: u32,
    pub kind: SymbolKind,
    pub is_global: bool,
    /// It names another entry to the function around it, and does not end that function.
    pub is_entry: bool,
}

/// A mapping symbol: code or data starts here.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Marker {
    pub address: u64,
    pub is_data: bool,
}

pub(crate) struct Symbols<'a> {
    table: SymbolTable<'a, Header>,
    strings: &'a [u8],
    section_names: Vec<&'a [u8]>,
    pub(super) sorted: Vec<Symbol>,
    pub markers: Vec<Marker>,
    /// For each local symbol, its number among those of its name.
    numbers: Vec<u32>,
    /// For each local function, its number among those of its name and file.
    numbers_in_file: Vec<u32>,
}

impl<'a> Symbols<'a> {
    pub fn read(layout: &Layout<'a>) -> Result<Self, BinaryError> {
        let table = layout.table.symbols(LE, layout.file, elf::SHT_SYMTAB)?;
        let strings = layout
            .sections
            .get(table.string_section().0)
            .map_or(&[][..], |section| section.data);
        let mut sorted = Vec::with_capacity(table.len());
        let mut markers = Vec::new();
        let mut file = 0;
        for (index, raw) in table.enumerate() {
            let (address, size, name) = (raw.st_value(LE), raw.st_size(LE), raw.st_name(LE));
            let kind = match raw.st_type() {
                elf::STT_FILE => {
                    file = name;
                    continue;
                }
                elf::STT_FUNC => SymbolKind::Function,
                elf::STT_NOTYPE => SymbolKind::Untyped,
                elf::STT_SECTION => SymbolKind::Section,
                _ => SymbolKind::Other,
            };
            let section_index = table
                .symbol_section(LE, raw, index)?
                .map_or(0, |section| section.0);
            let is_placed = match layout
                .sections
                .get(section_index)
                .filter(|_| section_index != 0)
            {
                Some(section) => {
                    let is_inside =
                        address >= section.address && address.saturating_add(size) <= section.end();
                    let is_plt = kind == SymbolKind::Section && plt::is_table(section.name);
                    section.is_loaded() && is_inside && !is_plt
                }
                None => raw.st_shndx(LE) == elf::SHN_ABS,
            };
            if !is_placed || address == 0 {
                continue;
            }
            if kind == SymbolKind::Untyped && size == 0 {
                let text = Cursor::at(strings, name.into()).map_or(&[][..], |mut at| at.text());
                if let Some(is_data) = marks_data(text, layout.arch) {
                    markers.push(Marker { address, is_data });
                    continue;
                }
                if text == b"__hot_start" || text == b"__hot_end" {
                    continue;
                }
            }
            let is_global = raw.st_bind() != elf::STB_LOCAL;
            let (index, section) = (index.0 as u32, section_index as u32);
            sorted.push(Symbol {
                address,
                size: size.try_into().unwrap_or(u32::MAX),
                index,
                name,
                file,
                section,
                kind,
                is_global,
                is_entry: false,
            });
        }
        let rank =
            |kind| u8::from(kind != SymbolKind::Function) + u8::from(kind == SymbolKind::Section);
        sorted.sort_unstable_by_key(|symbol| (symbol.address, rank(symbol.kind), symbol.index));
        markers.sort_by_key(|marker| marker.address);
        let section_names = layout.sections.iter().map(|section| section.name).collect();
        let mut symbols = Self {
            table,
            strings,
            section_names,
            sorted,
            markers,
            numbers: Vec::new(),
            numbers_in_file: Vec::new(),
        };
        (symbols.numbers, symbols.numbers_in_file) =
            rayon::join(|| symbols.number_by_name(), || symbols.number_by_file());
        Ok(symbols)
    }

    pub fn is_absent(&self) -> bool {
        self.table.is_empty()
    }

    /// The entry of the file's own table that a relocation refers to.
    pub fn raw(&self, index: u32) -> Option<&'a elf::Sym64<LE>> {
        self.table.symbol(SymbolIndex(index as usize)).ok()
    }

    pub fn within(&self, addresses: Range<u64>) -> Range<usize> {
        let start = self
            .sorted
            .partition_point(|symbol| symbol.address < addresses.start);
        let rest = self.sorted[start..].iter();
        start
            ..start
                + rest
                    .take_while(|symbol| symbol.address < addresses.end)
                    .count()
    }

    pub fn at(&self, address: u64) -> Range<usize> {
        self.within(address..address.saturating_add(1))
    }

    pub fn address_of(&self, name: &[u8]) -> Option<u64> {
        let found = (0..self.sorted.len()).find(|&symbol| self.text(symbol) == name);
        found.map(|symbol| self[symbol].address)
    }

    fn string(&self, offset: u32) -> &'a [u8] {
        Cursor::at(self.strings, offset.into()).map_or(&[], |mut at| at.text())
    }

    /// The name as the file has it.
    pub fn text(&self, symbol: usize) -> &'a [u8] {
        let symbol = &self.sorted[symbol];
        match self.string(symbol.name) {
            [] if symbol.kind == SymbolKind::Section => self.section_names[symbol.section as usize],
            text => text,
        }
    }

    fn file(&self, symbol: &Symbol) -> Option<&'a [u8]> {
        let has_file = symbol.kind == SymbolKind::Function && !symbol.is_global;
        has_file
            .then(|| self.string(symbol.file))
            .filter(|file| !file.is_empty())
    }

    pub fn name(&self, symbol: usize) -> Vec<u8> {
        match self.text(symbol) {
            [] => format!("ANONYMOUS.{}", self.numbers[symbol].saturating_sub(1)).into(),
            text if self[symbol].is_global => join(&[text], None),
            text => join(&[text], Some(self.numbers[symbol])),
        }
    }

    /// `f/file/1`, which only local functions have.
    pub fn name_with_file(&self, symbol: usize) -> Option<Vec<u8>> {
        let file = self.file(&self[symbol])?;
        Some(join(
            &[self.text(symbol), file],
            Some(self.numbers_in_file[symbol]),
        ))
    }

    /// Counts names by their 64-bit hashes, which is several times faster than comparing them.
    fn number(&self, hash: impl Fn(usize) -> Option<u64> + Send + Sync) -> Vec<u32> {
        let hashes: Vec<Option<u64>> = (0..self.sorted.len()).into_par_iter().map(hash).collect();
        let mut counts: FxHashMap<u64, u32> = FxHashMap::default();
        counts.reserve(hashes.iter().flatten().count());
        let next = |hash: Option<u64>| {
            hash.map_or(0, |hash| {
                *counts
                    .entry(hash)
                    .and_modify(|count| *count += 1)
                    .or_insert(1)
            })
        };
        hashes.into_iter().map(next).collect()
    }

    fn number_by_name(&self) -> Vec<u32> {
        self.number(|index| {
            let symbol = &self[index];
            let is_numbered = !symbol.is_global || symbol.name == 0;
            is_numbered.then(|| xxh3_64(self.text(index)))
        })
    }

    fn number_by_file(&self) -> Vec<u32> {
        self.number(|index| {
            Some(xxh3_64_with_seed(
                self.file(&self[index])?,
                xxh3_64(self.text(index)),
            ))
        })
    }
}

impl Index<usize> for Symbols<'_> {
    type Output = Symbol;

    fn index(&self, symbol: usize) -> &Symbol {
        &self.sorted[symbol]
    }
}

fn join(parts: &[&[u8]], number: Option<u32>) -> Vec<u8> {
    // BOLT's own labels start with `.L`, so it renames the program's.
    let mut name = if parts[0].starts_with(b".L") {
        b"PG".to_vec()
    } else {
        Vec::new()
    };
    name.extend(parts.join(&b'/'));
    if let Some(number) = number {
        name.extend(format!("/{number}").bytes());
    }
    name
}

fn marks_data(name: &[u8], arch: Arch) -> Option<bool> {
    match (arch, name) {
        (Arch::X86_64, _) => None,
        (_, b"$d" | [b'$', b'd', b'.', ..]) => Some(true),
        (_, b"$x" | [b'$', b'x', b'.', ..]) | (Arch::RiscV64, [b'$', b'x', ..]) => Some(false),
        _ => None,
    }
}
