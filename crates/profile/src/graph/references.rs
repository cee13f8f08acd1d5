//! What the linker's relocations (`--emit-relocs`) say about the functions to decode.

use exegete_isa::Arch;
use object::read::elf::Sym;
use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashSet;

use super::neighbours::Selection;
use crate::binary::{Binary, FunctionId, RawRela, Rela};
use crate::sorted::equal_range;

#[derive(Debug, Default)]
pub(super) struct References<'a> {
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
    pub in_code: CodeRelocations<'a>,
}

/// Where the relocations of the functions themselves are in the file, in order of function.
#[derive(Debug, Default)]
pub(super) struct CodeRelocations<'a>(Vec<(FunctionId, &'a [RawRela])>);

impl CodeRelocations<'_> {
    /// In order of place.
    pub fn of(&self, id: FunctionId) -> Vec<Rela> {
        let runs = equal_range(&self.0, id, |run| run.0).iter();
        let mut relocations = Vec::from_iter(runs.flat_map(|run| run.1).map(Rela::parse));
        relocations.sort_by_key(|relocation| relocation.place);
        relocations
    }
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

impl<'a> References<'a> {
    pub fn read(binary: &Binary<'a>, wanted: &Selection) -> Self {
        let layout = &binary.layout;
        let are_kept = layout.section_named(b".rela.text").is_some() && !layout.is_kernel();
        let mut reader = Reader {
            binary,
            wanted,
            dynamic_places: FxHashSet::default(),
            found: Self {
                are_kept,
                ..Self::default()
            },
        };
        layout
            .dynamic_relocations()
            .for_each(|relocation| reader.add_dynamic(relocation));
        let kept = layout
            .sections
            .iter()
            .filter(|section| are_kept && section.is_rela() && !section.is_loaded());
        for relocations in kept {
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
            for stripe in binary.table_stripes(relocations.relocations()) {
                if section.is_code() {
                    reader.add_in_code(stripe);
                } else {
                    stripe
                        .iter()
                        .for_each(|raw| reader.add_in_data(Rela::parse(raw)));
                }
            }
        }
        let mut found = reader.found;
        found.distances.sort_unstable();
        found.pointers.sort_unstable();
        found.in_code.0.sort_by_key(|run| run.0);
        found
    }
}

struct Reader<'r, 'a> {
    binary: &'r Binary<'a>,
    wanted: &'r Selection,
    dynamic_places: FxHashSet<u64>,
    found: References<'a>,
}

impl<'a> Reader<'_, 'a> {
    /// The wanted function that holds `address` past its start.
    fn around(&self, address: u64) -> Option<FunctionId> {
        let (id, offset) = self.wanted.locate(self.binary, address)?;
        (offset > 0).then_some(id)
    }

    fn is_x86(&self) -> bool {
        self.binary.arch() == Arch::X86_64
    }

    fn is_distance(&self, relocation: &Rela) -> bool {
        self.is_x86() && !is_x86_absolute(relocation.kind)
    }

    fn add_dynamic(&mut self, relocation: Rela) {
        let is_relative = matches!(
            relocation.kind,
            elf::R_X86_64_RELATIVE | elf::R_AARCH64_RELATIVE
        );
        if is_relative && self.around(relocation.addend as u64).is_some() {
            self.found.entries.push(relocation.addend as u64);
            self.dynamic_places.insert(relocation.place);
        }
    }

    fn add_in_code(&mut self, mut relocations: &'a [RawRela]) {
        while let Some(first) = relocations.first() {
            let owner = self
                .wanted
                .locate(self.binary, Rela::parse(first).place)
                .map(|(id, _)| id);
            let length = owner.map_or(1, |id| {
                let is_inside =
                    |raw: &&RawRela| self.binary.function(id).contains(Rela::parse(raw).place);
                relocations.iter().take_while(is_inside).count()
            });
            let run;
            (run, relocations) = relocations.split_at(length);
            self.found.in_code.0.extend(owner.map(|id| (id, run)));
            for relocation in run.iter().map(Rela::parse) {
                if self.is_distance(&relocation) {
                    continue;
                }
                let target = target(self.binary, &relocation);
                match self.around(target) {
                    Some(id) if self.is_x86() || owner != Some(id) => {
                        self.found.entries.push(target)
                    }
                    Some(_) => self.found.labels.push(target),
                    None => {}
                }
            }
        }
    }

    fn add_in_data(&mut self, relocation: Rela) {
        let (layout, target) = (&self.binary.layout, target(self.binary, &relocation));
        if self.is_distance(&relocation) {
            // The addend holds the entry's distance from its table, so only the symbol tells.
            if layout.is_in_code(target.wrapping_sub(relocation.addend as u64)) {
                self.found.distances.push(relocation.place);
            }
            return;
        }
        if layout.code.contains(&target) && !self.dynamic_places.contains(&relocation.place) {
            self.found.pointers.push(relocation.place);
        }
        self.found
            .labels
            .extend(self.around(target).map(|_| target));
    }
}
