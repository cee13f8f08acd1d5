//! Some functions of a binary, decoded together.
//!
//! Where a function's blocks start depends on other functions, so that is worked out once for
//! all. A graph takes many times the memory, so each is built when it is needed, and let go.

use rayon::prelude::*;

use super::labels::Labels;
use super::neighbours::{self, Selection};
use super::references::{CodeRelocations, References};
use super::scan::{Scan, Scans};
use super::tables::{self, Table};
use super::{Decoder, Graph, Role, blocks};
use crate::binary::{Binary, FunctionId};

pub(crate) struct Decoded<'a> {
    pub binary: &'a Binary<'a>,
    pub(super) decoder: Option<Decoder<'a>>,
    /// The functions that were asked for, in order.
    pub(super) requested: Vec<FunctionId>,
    pub(super) scans: Scans,
    pub(super) relocations: CodeRelocations<'a>,
    /// In order of address.
    pub(super) tables: Vec<Table>,
    /// Addresses inside functions that other functions branch to, with those functions, in order.
    pub(super) branch_entries: Vec<(u64, FunctionId)>,
    labels: Labels<'a>,
}

impl<'a> Decoded<'a> {
    /// Decodes `functions` and their cold fragments, in parallel. RISC-V code gets no graphs.
    pub fn new(binary: &'a Binary<'a>, functions: impl IntoIterator<Item = FunctionId>) -> Self {
        let mut requested = Vec::from_iter(functions);
        requested.sort_unstable();
        requested.dedup();
        requested.shrink_to_fit();
        let wanted = Selection::with_fragments(binary, &requested);
        let decoder = Decoder::new(binary);
        let (mut references, mut branch_entries) = Default::default();
        let mut scans = Scans::default();
        if let Some(decoder) = decoder.as_ref().filter(|_| !wanted.functions.is_empty()) {
            (references, branch_entries) = rayon::join(
                || References::read(binary, &wanted),
                || neighbours::branch_entries(decoder, &wanted),
            );
            scans.0.reserve_exact(wanted.functions.len());
            for stripe in binary.code_stripes(&wanted.functions, |&id| id) {
                scans.0.par_extend(
                    stripe
                        .par_iter()
                        .map(|&id| (id, decoder.scan(id, &references))),
                );
            }
        }
        let tables = tables::resolve(binary, &references, &scans);
        Self {
            labels: Labels::collect(binary, &references, &branch_entries, &scans, &tables),
            relocations: references.in_code,
            binary,
            decoder,
            requested,
            scans,
            tables,
            branch_entries,
        }
    }

    /// PLT entries have none, nor has code that does not decode.
    pub fn graph(&self, id: FunctionId) -> Option<Graph> {
        blocks::build(
            self.decoder.as_ref()?,
            id,
            self.scans.get(id)?,
            &self.labels,
            &self.tables,
        )
    }

    pub(super) fn whole_scan(&self, id: FunctionId) -> Option<&Scan> {
        self.scans.get(id).filter(|scan| scan.is_whole)
    }

    /// The offsets of a function's entry points, in order. YAML numbers them so.
    pub fn entries(&self, id: FunctionId) -> impl Iterator<Item = u32> {
        let (function, scan) = (self.binary.function(id), self.whole_scan(id));
        let later = self
            .labels
            .entries(function)
            .iter()
            .map(|address| (address - function.address) as u32);
        let is_instruction =
            move |&offset: &u32| scan.is_some_and(|scan| scan.instructions.starts_at(offset));
        std::iter::once(0).chain(later.filter(is_instruction))
    }

    /// The role of the instruction at `address` in any function, with no regard to its target.
    pub fn role_at(&self, address: u64) -> Option<Role> {
        let decoder = self.binary.locate(address).and(self.decoder.as_ref())?;
        Some(decoder.role(&decoder.decode_at(address)?))
    }
}
