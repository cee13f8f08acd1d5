//! Names PLT entries after the symbols in their GOT slots.

use exegete_isa::plt;
use object::read::elf::Sym;
use object::{LittleEndian as LE, SymbolIndex, elf};
use rustc_hash::FxHashMap;

use super::functions::Finder;
use super::layout::{Layout, Rela, Section};
use super::symbols::Symbols;

/// Adds the entries to `finder`. Returns their slots in order, each with its target's name.
pub(super) fn find(layout: &Layout, symbols: &Symbols, finder: &mut Finder) -> Vec<(u64, Vec<u8>)> {
    let dynamic = layout
        .table
        .symbols(LE, layout.file, elf::SHT_DYNSYM)
        .unwrap_or_default();
    let sections = layout
        .loaded()
        .iter()
        .filter(|section| section.is_code() && plt::is_table(section.name));
    let entries =
        |section: &Section| plt::entries(layout.arch, section.name, section.address, section.data);
    let sections: Vec<_> = sections
        .map(|section| (section, entries(section)))
        .collect();
    let slots = sections.iter().flat_map(|(_, entries)| entries);
    let mut relocations: FxHashMap<u64, Option<Rela>> =
        slots.map(|entry| (entry.slot, None)).collect();
    for relocation in layout.dynamic_relocations() {
        if let Some(wanted) = relocations.get_mut(&relocation.place) {
            *wanted = Some(relocation);
        }
    }
    let target = |relocation: Rela, finder: &Finder| {
        if matches!(
            relocation.kind,
            elf::R_X86_64_IRELATIVE | elf::R_AARCH64_IRELATIVE
        ) {
            return Some(finder.at(relocation.addend as u64)?.name(symbols));
        }
        let symbol = dynamic
            .symbol(SymbolIndex(relocation.symbol as usize))
            .ok()?;
        let name = dynamic.symbol_name(LE, symbol).ok()?;
        // What the binary itself defines goes by the first of its aliases.
        let aliases = symbols.at(symbol.st_value(LE));
        let is_defined = aliases.clone().any(|alias| symbols.text(alias) == name);
        Some(if is_defined {
            symbols.name(aliases.start)
        } else {
            name.to_vec()
        })
    };
    let mut slots = Vec::new();
    for (section, entries) in sections {
        for entry in entries {
            if let Some(name) = relocations[&entry.slot].and_then(|found| target(found, finder)) {
                finder.add_stub(entry.address, [&name, &b"@PLT"[..]].concat());
                slots.push((entry.slot, name));
            }
        }
        finder.add_stub(section.address, [b"__BOLT_PSEUDO_", section.name].concat());
    }
    slots.sort();
    slots
}
