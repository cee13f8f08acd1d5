//! x86 jump tables. Nothing records where one ends: it runs while its entries make sense.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::neighbours::are_related;
use super::references::References;
use super::scan::Scans;
use crate::binary::{Binary, FunctionId};
use crate::cursor::Cursor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TableKind {
    /// Of 32-bit distances from the table.
    Relative,
    /// Of addresses.
    Absolute,
}

#[derive(Debug)]
pub(super) struct Table {
    pub address: u64,
    kind: TableKind,
    /// The fragments that use it, each with the number that it has among their tables.
    pub owners: Vec<(FunctionId, usize)>,
    pub targets: Vec<u64>,
}

impl TableKind {
    fn entry_size(self) -> u64 {
        match self {
            TableKind::Relative => 4,
            TableKind::Absolute => 8,
        }
    }
}

pub(super) fn containing(tables: &[Table], address: u64) -> Option<&Table> {
    let table = tables[..tables.partition_point(|table| table.address <= address)].last()?;
    let size = table.targets.len() as u64 * table.kind.entry_size();
    (address - table.address < size.max(1)).then_some(table)
}

/// The values at `address` up to the first that cannot be a target for the function `id`.
fn entries<'a>(
    binary: &'a Binary,
    references: &'a References,
    id: FunctionId,
    address: u64,
    kind: TableKind,
) -> impl Iterator<Item = u64> + 'a {
    let mut bytes = Cursor(binary.bytes_at(address));
    let symbol_size = binary
        .symbols
        .at(address)
        .map(|symbol| u64::from(binary.symbols[symbol].size))
        .max();
    let count = symbol_size.filter(|&size| size > 0).unwrap_or(u64::MAX) / kind.entry_size();
    (0..count).map_while(move |index| {
        let (places, target) = match kind {
            TableKind::Relative => (
                &references.distances,
                address.wrapping_add_signed((bytes.u32()? as i32).into()),
            ),
            TableKind::Absolute => (&references.pointers, bytes.u64()?),
        };
        let is_relocated = !references.are_kept
            || places
                .binary_search(&(address + index * kind.entry_size()))
                .is_ok();
        let is_ours = || {
            binary
                .locate_in_code(target)
                .is_some_and(|(other, _)| are_related(binary, id, other))
        };
        (is_relocated && (target == binary.function(id).end() || is_ours())).then_some(target)
    })
}

/// The kind of table that `address` holds for the function `id`, if any.
pub(super) fn recognize(
    binary: &Binary,
    references: &References,
    id: FunctionId,
    address: u64,
) -> Option<TableKind> {
    binary
        .layout
        .section_at(address)
        .filter(|section| !section.is_code())?;
    let function = binary.function(id);
    [TableKind::Relative, TableKind::Absolute]
        .into_iter()
        .find(|&kind| {
            // It takes two targets, and the function's start and end count as one between them.
            let (mut inner, mut has_edge) = (0, false);
            entries(binary, references, id, address, kind).any(|target| {
                let is_edge = target == function.address || target == function.end();
                has_edge |= is_edge;
                inner += u8::from(!is_edge);
                inner + u8::from(has_edge) >= 2
            })
        })
}

/// All tables in order of address, now that each can be ended at the next.
pub(super) fn resolve(binary: &Binary, references: &References, scans: &Scans) -> Vec<Table> {
    let mut tables = BTreeMap::new();
    for &(id, ref scan) in &scans.0 {
        for (number, &(address, kind)) in scan.tables.iter().enumerate() {
            let new = || Table {
                address,
                kind,
                owners: Vec::new(),
                targets: Vec::new(),
            };
            tables
                .entry(address)
                .or_insert_with(new)
                .owners
                .push((id, number));
        }
    }
    let ends: Vec<u64> = tables.keys().copied().skip(1).chain([u64::MAX]).collect();
    let mut tables: Vec<Table> = tables.into_values().collect();
    tables.par_iter_mut().zip(ends).for_each(|(table, end)| {
        table.owners.sort_unstable();
        let (id, _) = table.owners[0];
        let function_end = binary.function(id).end();
        let is_instruction = |&target: &u64| {
            let is_decoded = |(id, offset)| {
                scans
                    .get(id)
                    .is_none_or(|scan| scan.instructions.starts_at(offset))
            };
            target == function_end || binary.locate_in_code(target).is_some_and(is_decoded)
        };
        let room = (end - table.address) / table.kind.entry_size();
        let targets =
            entries(binary, references, id, table.address, table.kind).take(room as usize);
        table.targets = targets.take_while(is_instruction).collect();
    });
    tables
}
