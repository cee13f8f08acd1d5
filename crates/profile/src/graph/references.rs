//! What the linker's relocations (`--emit-relocs`) say about the functions to decode.

use object::read::elf::Sym;
use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashSet;

use super::neighbours::Selection;
use crate::binary::{Architecture, Binary, Rela};

#[derive(Debug, Default)]
pub(super) struct References {
    /// Whether the binary has such relocations. BOLT trusts tables only with them then.
    pub are_kept: bool,
    /// Addresses in functions at which control may enter.
    pub entries: Vec<u64>,
    /// Other addresses in functions that something refers to.
    pub labels: Vec<u64>,
    /// Places in data that hold a distance to code, in order.
    pub distances: Vec<u64>,
    /// Places in data that hold an address of code, in order.
    pub pointers: Vec<u64>,
    /// The relocations of the functions themselves, in order.
    code: Vec<Rela>,
}

pub(super) fn is_x86_absolute(kind: u32) -> bool {
    matches!(
        kind,
        elf::R_X86_64_64
            | elf::R_X86_64_32
            | elf::R_X86_64_32S
            | elf::R_X86_64_16
            | elf::R_X86_64_8
    )
}

/// The symbol's value and the addend.
pub(super) fn target(binary: &Binary, relocation: &Rela) -> u64 {
    let symbol = binary
        .symbols
        .raw(relocation.symbol)
        .map_or(0, |symbol| symbol.st_value(LE));
    symbol.wrapping_add_signed(relocation.addend)
}

impl References {
    pub fn read(binary: &Binary, wanted: &Selection) -> Self {
        let layout = &binary.layout;
        let are_kept = layout.section_named(b".rela.text").is_some() && !layout.is_kernel();
        let mut found = Self {
            are_kept,
            ..Self::default()
        };
        let inner = |address: u64| {
            wanted
                .locate(binary, address)
                .filter(|&(_, offset)| offset > 0)
        };
        let mut dynamic_places = FxHashSet::default();
        for relocation in layout.dynamic_relocations() {
            if matches!(
                relocation.kind,
                elf::R_X86_64_RELATIVE | elf::R_AARCH64_RELATIVE
            ) && inner(relocation.addend as u64).is_some()
            {
                found.entries.push(relocation.addend as u64);
                dynamic_places.insert(relocation.place);
            }
        }
        let is_x86 = binary.architecture() == Architecture::X86_64;
        for relocations in layout
            .sections
            .iter()
            .filter(|section| are_kept && section.is_rela() && !section.is_loaded())
        {
            let is_read = |name: &[u8]| {
                !matches!(
                    name,
                    b".plt" | b".got.plt" | b".eh_frame" | b".gcc_except_table"
                )
            };
            let section = layout.sections.get(relocations.target());
            let Some(section) =
                section.filter(|section| section.is_loaded() && is_read(section.name))
            else {
                continue;
            };
            for relocation in relocations.relocations() {
                let owner = section
                    .is_code()
                    .then(|| wanted.locate(binary, relocation.place))
                    .flatten();
                found.code.extend(owner.map(|_| relocation));
                let is_distance = is_x86 && !is_x86_absolute(relocation.kind);
                if is_distance && section.is_code() {
                    continue;
                }
                let target = target(binary, &relocation);
                if is_distance {
                    // The addend holds the entry's distance from its table, so only the symbol tells.
                    let symbol = target.wrapping_sub(relocation.addend as u64);
                    let is_to_code = layout
                        .section_at(symbol)
                        .is_some_and(|section| section.is_code());
                    found
                        .distances
                        .extend(is_to_code.then_some(relocation.place));
                    continue;
                }
                if !section.is_code()
                    && layout.code.contains(&target)
                    && !dynamic_places.contains(&relocation.place)
                {
                    found.pointers.push(relocation.place);
                }
                match inner(target) {
                    Some((id, _))
                        if section.is_code()
                            && (is_x86 || owner.is_none_or(|owner| owner.0 != id)) =>
                    {
                        found.entries.push(target)
                    }
                    Some(_) => found.labels.push(target),
                    None => {}
                }
            }
        }
        found.distances.sort_unstable();
        found.pointers.sort_unstable();
        found.code.sort_by_key(|relocation| relocation.place);
        found
    }

    /// The relocations of the instruction at `address`.
    pub fn of(&self, address: u64, size: u8) -> &[Rela] {
        let later = &self.code[self
            .code
            .partition_point(|relocation| relocation.place < address)..];
        &later[..later
            .iter()
            .take_while(|relocation| relocation.place < address + u64::from(size))
            .count()]
    }
}
