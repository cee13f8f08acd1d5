//! What starts a block from outside: symbols, relocations, jump tables and other functions.

use rustc_hash::FxHashSet;

use super::neighbours;
use super::references::References;
use super::scan::Scans;
use super::tables::Table;
use crate::binary::{Binary, Function, FunctionId};

/// The addresses at which blocks start for reasons that lie outside their functions' branches.
pub(super) struct Labels<'a> {
    entries: Vec<u64>,
    plain: Vec<u64>,
    pub has_relocations: bool,
    /// Without relocations, BOLT leaves these families alone.
    pub split_names: FxHashSet<&'a [u8]>,
}

fn within<'l>(sorted: &'l [u64], function: &Function) -> &'l [u64] {
    let position = |address| sorted.partition_point(|&other| other < address);
    &sorted[position(function.address + 1)..position(function.end().max(function.address + 1))]
}

impl<'a> Labels<'a> {
    pub fn collect(
        binary: &'a Binary<'a>,
        references: &References,
        branch_entries: &[(u64, FunctionId)],
        scans: &Scans,
        tables: &[Table],
    ) -> Self {
        let mut entries = references.entries.clone();
        entries.extend(branch_entries.iter().map(|entry| entry.0));
        let mut plain = references.labels.clone();
        for &(id, ref scan) in &scans.0 {
            let function = binary.function(id);
            let symbols = binary.symbols.within(function.address..function.end());
            let named = symbols.filter(|&symbol| !binary.symbols.text(symbol).starts_with(b".L"));
            entries.extend(named.map(|symbol| binary.symbols[symbol].address));
            entries.extend(&scan.code_addresses);
        }
        for table in tables {
            for &target in &table.targets {
                let is_end = table
                    .owners
                    .iter()
                    .any(|&(id, _)| binary.function(id).end() == target);
                match table.owners[..] {
                    _ if is_end => {}
                    [(id, _)] if binary.function(id).contains(target) => plain.push(target),
                    _ => entries.push(target),
                }
            }
        }
        for list in [&mut entries, &mut plain] {
            list.sort_unstable();
            list.dedup();
            list.shrink_to_fit();
        }
        let has_relocations = references.are_kept;
        let split_names = if has_relocations {
            FxHashSet::default()
        } else {
            neighbours::split_names(binary)
        };
        Self {
            entries,
            plain,
            has_relocations,
            split_names,
        }
    }

    /// The entry points of `function` after its first, in order.
    pub fn entries(&self, function: &Function) -> &[u64] {
        within(&self.entries, function)
    }

    pub fn plain(&self, function: &Function) -> &[u64] {
        within(&self.plain, function)
    }
}
