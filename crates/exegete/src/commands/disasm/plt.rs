//! Names for the stubs of the procedure linkage table, which have no symbols.

use exegete_isa::{Arch, plt};
use object::{
    File, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget, Section,
};
use rustc_hash::FxHashMap;

/// The address of each stub in `section`, and the name of the function that it jumps to.
pub fn stubs<'a>(
    file: &File<'a>,
    arch: Arch,
    section: &Section<'a, '_>,
) -> Option<Vec<(u64, &'a [u8])>> {
    let name = section
        .name_bytes()
        .ok()
        .filter(|name| plt::is_table(name))?;
    let entries = plt::entries(arch, name, section.address(), section.data().ok()?);
    let by_slot = entries.iter().map(|entry| (entry.slot, entry.address));
    let addresses: FxHashMap<_, _> = by_slot.collect();
    let symbols = file.dynamic_symbol_table()?;
    let stubs = file
        .dynamic_relocations()?
        .filter_map(|(slot, relocation)| {
            let (&address, RelocationTarget::Symbol(index)) =
                (addresses.get(&slot)?, relocation.target())
            else {
                return None;
            };
            Some((
                address,
                symbols.symbol_by_index(index).ok()?.name_bytes().ok()?,
            ))
        });
    Some(stubs.collect())
}
