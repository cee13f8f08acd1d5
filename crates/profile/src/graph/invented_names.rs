//! The names that BOLT makes up for places with no symbol, which memory events may touch.

use super::neighbours::{are_related, parent_name};
use super::{Decoded, tables};
use crate::binary::FunctionId;
use crate::sorted::equal_range;

impl Decoded<'_> {
    /// The name of the jump table or the entry point at `address`, and the offset from it.
    pub(crate) fn name_of(&self, address: u64) -> Option<(Vec<u8>, u64)> {
        let is_unnamed = |address| self.binary.symbols.at(address).is_empty();
        let Some(table) = tables::containing(&self.tables, address) else {
            return Some((self.entry_name(address).filter(|_| is_unnamed(address))?, 0));
        };
        let (owner, number) = table.owners[0];
        let name = [
            &b"JUMP_TABLE/"[..],
            &self.binary.name(owner),
            format!(".{number}").as_bytes(),
        ]
        .concat();
        is_unnamed(table.address).then_some((name, address - table.address))
    }

    /// BOLT disassembles the functions that have counts, and the fragments of those.
    fn is_disassembled(&self, id: FunctionId) -> bool {
        let is_whole = |id: FunctionId| parent_name(self.binary.symbol_name(id)).is_none();
        if is_whole(id) {
            return self.requested.binary_search(&id).is_ok();
        }
        self.whole_scan(id).is_some()
            && self
                .requested
                .iter()
                .any(|&other| is_whole(other) && are_related(self.binary, id, other))
    }

    /// An entry is named by the way in which BOLT first comes upon it.
    fn entry_name(&self, address: u64) -> Option<Vec<u8>> {
        let (id, offset) = self.binary.locate(address).filter(|place| place.1 > 0)?;
        self.entries(id).find(|&entry| entry == offset)?;
        let is_disassembled = self.is_disassembled(id);
        let mut sources = equal_range(&self.branch_entries, address, |entry| entry.0)
            .iter()
            .map(|entry| self.is_disassembled(entry.1));
        if sources.find(|&source| source || is_disassembled) == Some(true) {
            return Some(format!("FUNCat{address:#x}").into());
        }
        is_disassembled.then(|| {
            [
                &b"__ENTRY_"[..],
                &self.binary.name(id),
                format!("@{address:#x}").as_bytes(),
            ]
            .concat()
        })
    }
}
