//! Names PLT entries after the symbols in their GOT slots. Each psABI fixes what an entry holds.

use object::read::elf::Sym;
use object::{LittleEndian as LE, SymbolIndex, elf};
use rustc_hash::FxHashMap;

use super::Architecture;
use super::functions::Finder;
use super::layout::{Layout, Rela, Section};
use super::symbols::Symbols;
use crate::cursor::{Cursor, sign_extend};

struct Entry {
    address: u64,
    slot: u64,
}

pub(super) fn is_plt(section: &[u8]) -> bool {
    matches!(section, b".plt" | b".plt.got" | b".plt.sec" | b".iplt")
}

/// Adds the entries to `finder`. Returns their slots in order, each with its target's name.
pub(super) fn find(layout: &Layout, symbols: &Symbols, finder: &mut Finder) -> Vec<(u64, Vec<u8>)> {
    let dynamic = layout
        .table
        .symbols(LE, layout.file, elf::SHT_DYNSYM)
        .unwrap_or_default();
    let sections = layout
        .loaded()
        .iter()
        .filter(|section| section.is_code() && is_plt(section.name));
    let entries = |section| match layout.architecture {
        Architecture::X86_64 => x86_entries(section),
        Architecture::AArch64 => aarch64_entries(section),
        Architecture::RiscV64 => riscv_entries(section),
    };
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

/// `[endbr64] [mov $index, %r11d] [bnd] jmp *slot(%rip)`
fn x86_entries(section: &Section) -> Vec<Entry> {
    const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    let is_short =
        matches!(section.name, b".plt.got" | b".plt.sec") && !section.data.starts_with(ENDBR64);
    let size = if is_short { 8 } else { 16 };
    let entry = |(index, bytes): (usize, &[u8])| {
        let mut rest = bytes.strip_prefix(ENDBR64).unwrap_or(bytes);
        if rest.starts_with(&[0x41, 0xbb]) {
            rest = rest.get(6..)?;
        }
        let rest = rest.strip_prefix(&[0xf2]).unwrap_or(rest);
        let mut operand = Cursor(rest.strip_prefix(&[0xff, 0x25])?);
        let distance = operand.u32()? as i32;
        let address = section.address + (index * size) as u64;
        let next = address + (size - operand.0.len()) as u64;
        Some(Entry {
            address,
            slot: next.wrapping_add_signed(distance.into()),
        })
    };
    section
        .data
        .chunks_exact(size)
        .enumerate()
        .filter_map(entry)
        .collect()
}

fn words<'a>(section: &Section<'a>) -> impl Iterator<Item = (u64, u64)> + use<'a> {
    let words = section
        .data
        .as_chunks()
        .0
        .iter()
        .map(|word| u32::from_le_bytes(*word).into());
    (section.address..).step_by(4).zip(words)
}

/// `[bti c] adrp x16, page; ldr x17, [x16, #offset]; … br x17; [nop…]`
fn aarch64_entries(section: &Section) -> Vec<Entry> {
    const NOP: u64 = 0xd503_201f;
    let mut entries = Vec::new();
    let (mut start, mut page, mut slot) = (None, 0u64, 0);
    for (address, word) in words(section).filter(|&(_, word)| word != NOP) {
        let entry = *start.get_or_insert(address);
        if word & 0x9f00_0000 == 0x9000_0000 {
            let pages = sign_extend((word >> 5 & 0x7ffff) << 2 | word >> 29 & 3, 21);
            page = (address & !0xfff).wrapping_add_signed(pages << 12);
        } else if word & 0xffc0_0000 == 0xf940_0000 {
            slot = page.wrapping_add((word >> 10 & 0xfff) * 8);
        } else if word & 0xffff_fc1f == 0xd61f_0000 {
            entries.push(Entry {
                address: entry,
                slot,
            });
            start = None;
        }
    }
    entries
}

/// After a header of 32 bytes: `auipc t3, high; ld t3, low(t3); jalr t1, t3; nop`
fn riscv_entries(section: &Section) -> Vec<Entry> {
    let pairs = words(section)
        .zip(words(section).skip(1))
        .skip(8)
        .step_by(4);
    let entry = |((address, high), (_, low)): ((u64, u64), (u64, u64))| {
        let distance = sign_extend(high & !0xfff, 32) + sign_extend(low >> 20, 12);
        Entry {
            address,
            slot: address.wrapping_add_signed(distance),
        }
    };
    pairs.map(entry).collect()
}
