//! The other functions that shape a function's graph: its fragments, and those that jump into it.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::{Decoder, Instruction};
use crate::binary::{Binary, FunctionId, SymbolKind};
use crate::cursor::sign_extend;

/// The functions to decode.
pub(super) struct Selection {
    /// In order of address.
    pub functions: Vec<FunctionId>,
    /// Whether each 64 bytes of the binary's code touch one. It spares most searches.
    lines: Vec<bool>,
    is_selected: Vec<bool>,
}

/// `f` for `f.cold`, `f.cold.1` and `f.warm`.
pub(super) fn parent_name(name: &[u8]) -> Option<&[u8]> {
    let is_mark =
        |&dot: &usize| name[dot..].starts_with(b".cold") || name[dot..].starts_with(b".warm");
    memchr::memrchr_iter(b'.', name)
        .find(is_mark)
        .map(|dot| &name[..dot])
}

/// The names that a function shares with its fragments.
fn family_names<'a>(binary: &Binary<'a>, id: FunctionId) -> impl Iterator<Item = &'a [u8]> {
    let names = binary
        .symbols
        .at(binary.function(id).address)
        .map(|symbol| binary.symbols.text(symbol));
    names.map(|name| parent_name(name).unwrap_or(name))
}

pub(super) fn are_related(binary: &Binary, a: FunctionId, b: FunctionId) -> bool {
    let is_split = || {
        [a, b]
            .iter()
            .any(|&id| parent_name(binary.symbol_name(id)).is_some())
    };
    a == b
        || (is_split()
            && family_names(binary, a)
                .any(|name| family_names(binary, b).any(|other| other == name)))
}

/// The family names of the functions that have fragments.
pub(super) fn split_names<'a>(binary: &'a Binary<'a>) -> FxHashSet<&'a [u8]> {
    // The linker folds equal fragments, so each of their symbols counts.
    let symbols = binary.symbols.within(0..u64::MAX);
    let functions = symbols.filter(|&symbol| binary.symbols[symbol].kind == SymbolKind::Function);
    functions
        .filter_map(|symbol| parent_name(binary.symbols.text(symbol)))
        .collect()
}

pub(super) fn is_split(binary: &Binary, id: FunctionId, split_names: &FxHashSet<&[u8]>) -> bool {
    !split_names.is_empty() && family_names(binary, id).any(|name| split_names.contains(name))
}

impl Selection {
    pub fn with_fragments(binary: &Binary, functions: &[FunctionId]) -> Self {
        let mut is_selected = vec![false; binary.functions().len()];
        functions
            .iter()
            .for_each(|id| is_selected[id.index()] = true);
        let selected = binary.functions().filter(|(id, _)| is_selected[id.index()]);
        let mut families = split_names(binary);
        let names: FxHashSet<&[u8]> = selected
            .flat_map(|(id, _)| family_names(binary, id))
            .collect();
        families.retain(|name| names.contains(name));
        for symbol in binary
            .symbols
            .within(0..if families.is_empty() { 0 } else { u64::MAX })
        {
            let name = || binary.symbols.text(symbol);
            if binary.symbols[symbol].kind == SymbolKind::Function
                && families.contains(parent_name(name()).unwrap_or(name()))
                && let Some((id, 0)) = binary.locate(binary.symbols[symbol].address)
            {
                is_selected[id.index()] = true;
            }
        }
        let code = &binary.layout.code;
        let mut lines = vec![false; (code.end - code.start).div_ceil(64) as usize];
        let mut functions = Vec::new();
        for (id, function) in binary.functions() {
            let is_mapped = code.contains(&function.address) && function.end() <= code.end;
            is_selected[id.index()] &= !function.is_stub && is_mapped;
            if is_selected[id.index()] {
                functions.push(id);
                lines[(function.address - code.start) as usize / 64
                    ..(function.end() - code.start).div_ceil(64) as usize]
                    .fill(true);
            }
        }
        Self {
            functions,
            lines,
            is_selected,
        }
    }

    /// The selected function whose code holds `address`, and the offset into it.
    #[inline]
    pub fn locate(&self, binary: &Binary, address: u64) -> Option<(FunctionId, u32)> {
        let line = address.wrapping_sub(binary.layout.code.start) / 64;
        self.lines
            .get(line as usize)
            .filter(|&&is_touched| is_touched)?;
        binary
            .locate_in_code(address)
            .filter(|(id, _)| self.is_selected[id.index()])
    }
}

/// The addresses inside `wanted` functions that other functions branch to, with those, in order.
///
/// Decoding the whole binary would take longer than all else. So a function is decoded only if
/// some of its bytes, read as a branch, would lead there.
pub(super) fn branch_entries(decoder: &Decoder, wanted: &Selection) -> Vec<(u64, FunctionId)> {
    let binary = decoder.binary;
    let branches_of = |&id: &FunctionId| {
        let function = binary.function(id);
        let is_entry = |target: u64| {
            !function.contains(target)
                && wanted
                    .locate(binary, target)
                    .is_some_and(|(_, offset)| offset > 0)
        };
        let leads_there = |offset: i64| is_entry(function.address.wrapping_add_signed(offset));
        let may_enter = if decoder.is_x86() {
            any_x86_target(binary.code(id), leads_there)
        } else {
            any_aarch64_target(binary.code(id), leads_there)
        };
        let mut entries = Vec::new();
        if may_enter {
            decoder.for_each(id, |Instruction { role, target, .. }, _| {
                entries.extend((role.is_direct() && is_entry(target)).then_some((target, id)));
            });
        }
        entries
    };
    let functions = Vec::from_iter(binary.functions().map(|(id, _)| id));
    let mut entries = Vec::new();
    for stripe in binary.code_stripes(&functions, |&id| id) {
        entries.par_extend(stripe.par_iter().flat_map_iter(branches_of));
    }
    entries.sort_unstable();
    entries.dedup();
    entries.shrink_to_fit();
    entries
}

/// Whether `test` holds for the offset that anything which looks like a branch in `code` leads to.
fn any_x86_target(code: &[u8], test: impl Fn(i64) -> bool) -> bool {
    let far = |opcode: usize| {
        let distance = code[opcode + 1..]
            .first_chunk()
            .map(|bytes| i32::from_le_bytes(*bytes));
        distance.is_some_and(|distance| test(opcode as i64 + 5 + i64::from(distance)))
    };
    let is_conditional = |&escape: &usize| matches!(code.get(escape + 1), Some(0x80..=0x8f));
    // A short branch can leave only from the function's two ends.
    let ends = (0..code.len().min(128)).chain(code.len().saturating_sub(130).max(128)..code.len());
    let near = |opcode: usize| match code[opcode..] {
        [0x70..=0x7f | 0xeb, distance, ..] => test(opcode as i64 + 2 + i64::from(distance as i8)),
        _ => false,
    };
    memchr::memchr2_iter(0xe8, 0xe9, code).any(far)
        || memchr::memchr_iter(0x0f, code)
            .filter(is_conditional)
            .any(|escape| far(escape + 1))
        || { ends }.any(near)
}

fn any_aarch64_target(code: &[u8], test: impl Fn(i64) -> bool) -> bool {
    code.as_chunks().0.iter().zip(0..).any(|(word, index)| {
        let word = u64::from(u32::from_le_bytes(*word));
        let words = match word >> 24 & 0x7f {
            0x14..=0x17 => sign_extend(word, 26),
            0x34 | 0x35 | 0x54 => sign_extend(word >> 5, 19),
            0x36 | 0x37 => sign_extend(word >> 5, 14),
            _ => return false,
        };
        test((index + words) * 4)
    })
}
