//! Chooses the code of named functions, and cuts code at its symbols.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::{Result, ensure};

use super::program::Stretch;
use super::symbols::{Symbols, demangle};
use crate::suggest;

/// Whether data starts at each mapping symbol, by space and address.
pub type Mapping = BTreeMap<(usize, u64), bool>;

/// Appends the parts of `whole` between its symbols and mapping symbols.
pub fn cut<'a>(
    whole: &Stretch<'a>,
    symbols: &Symbols<'_>,
    mapping: &Mapping,
    parts: &mut Vec<Stretch<'a>>,
) {
    let mut start = whole.range.start;
    while start < whole.range.end {
        let (space, address) = (whole.space, whole.address(start));
        let holder = symbols
            .holding(space, address)
            .map(|index| (index, &symbols.all()[index]));
        let object = holder
            .map(|(_, symbol)| symbol)
            .filter(|symbol| symbol.is_data);
        let object_end = object
            .map(|symbol| symbol.address.saturating_add(symbol.size))
            .filter(|&end| end > address);
        let next_symbol = symbols
            .all()
            .get(symbols.after(space, address))
            .map(|symbol| (symbol.space, symbol.address));
        let next_mapping = mapping
            .range((space, address.saturating_add(1))..)
            .next()
            .map(|(&place, _)| place);
        let ends = [
            next_symbol,
            next_mapping,
            object_end.map(|end| (space, end)),
        ]
        .into_iter()
        .flatten();
        let room = ends
            .filter(|end| end.0 == space && end.1 > address)
            .map(|end| end.1 - address)
            .min();
        let end = room.map_or(whole.range.end, |room| {
            start.saturating_add(room as usize).min(whole.range.end)
        });
        let mapped = mapping
            .range((space, whole.section_address.min(address))..=(space, address))
            .next_back();
        parts.push(Stretch {
            range: start..end,
            is_data: mapped.map_or(object_end.is_some(), |(_, &is_data)| is_data),
            label: holder
                .filter(|(_, symbol)| symbol.address == address)
                .map(|(index, _)| index),
            ..whole.clone()
        });
        start = end;
    }
}

/// The symbols with these names, one for each address. A C++ name needs no parameter list.
pub fn find_functions(symbols: &Symbols<'_>, names: &[String]) -> Result<Vec<usize>> {
    let all = symbols.all();
    let raw_names = || {
        all.iter()
            .map(|symbol| str::from_utf8(&symbol.raw_name).unwrap_or_default())
    };
    let mut found = BTreeSet::new();
    for name in names {
        let is_named = |other: &str| {
            let rest = other.strip_prefix(name.as_str());
            rest.is_some_and(|rest| {
                rest.is_empty() || rest.starts_with(['(', '@']) && !rest.ends_with("@plt")
            })
        };
        let indices = |test: &dyn Fn(&str) -> bool| {
            (0..)
                .zip(raw_names())
                .filter(|(_, raw)| test(raw))
                .map(|(index, _)| index)
                .collect()
        };
        let mut matches: Vec<usize> = indices(&is_named);
        if matches.is_empty() {
            matches = indices(&|raw| demangle(raw).is_some_and(|demangled| is_named(&demangled)));
        }
        ensure!(
            !matches.is_empty(),
            "it has no symbol named {name}{}",
            suggest::help(name, raw_names())
        );
        found.extend(matches);
    }
    let mut found: Vec<usize> = found.into_iter().collect();
    found.dedup_by_key(|index| (all[*index].space, all[*index].address));
    Ok(found)
}

/// The bytes of a symbol in `section`: as many as its size says, or else those up to the next symbol.
pub fn extent(symbols: &Symbols<'_>, index: usize, section: &Stretch<'_>) -> Option<Range<usize>> {
    let symbol = &symbols.all()[index];
    let start = usize::try_from(symbol.address.checked_sub(section.section_address)?).ok()?;
    let next = symbols
        .all()
        .get(symbols.after(symbol.space, symbol.address))
        .filter(|next| next.space == symbol.space);
    let size = match symbol.size {
        0 => next.map_or(u64::MAX, |next| next.address - symbol.address),
        size => size,
    };
    let range = start
        ..start
            .saturating_add(size as usize)
            .min(section.section.len());
    (symbol.space == section.space && !range.is_empty()).then_some(range)
}
