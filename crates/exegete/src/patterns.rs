//! Chooses opcodes by name, glob or mnemonic, in any letter case.

use anyhow::Result;
use exegete_isa::{Isa, Opcode};
use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

use crate::failure::Usage;
use crate::suggest;

/// The opcodes that `patterns` choose: all of them if there is none.
pub fn opcodes(isa: &'static Isa, patterns: &[String]) -> Result<Vec<Opcode<'static>>> {
    select(isa.opcodes().collect(), patterns, |opcode| {
        (opcode.name(), opcode.mnemonic())
    })
}

/// The `items` that `patterns` choose, in the order of the patterns. `names` gives an item's
/// opcode and mnemonic. A pattern that chooses nothing is an error.
pub fn select<T>(
    items: Vec<T>,
    patterns: &[String],
    names: impl Fn(&T) -> (&str, &str),
) -> Result<Vec<T>> {
    if patterns.is_empty() {
        return Ok(items);
    }
    let patterns = (patterns.iter().flat_map(|list| list.split(','))).map(str::trim);
    let mut by_opcode = FxHashMap::from_iter(patterns.clone().map(|pattern| (pattern, Vec::new())));
    for (index, item) in items.iter().enumerate() {
        if let Some(exact) = by_opcode.get_mut(names(item).0) {
            exact.push(index);
        }
    }
    let mut order: Vec<usize> = Vec::new();
    for pattern in patterns {
        // `ADD` could be a mnemonic too, but spelt exactly as an opcode it means just that one.
        if !by_opcode[pattern].is_empty() {
            order.extend(&by_opcode[pattern]);
            continue;
        }
        let glob = (pattern.contains(['*', '?'])).then(|| WildMatch::new_case_insensitive(pattern));
        let matches = |name: &str| match &glob {
            Some(glob) => glob.matches(name),
            None => !name.is_empty() && pattern.eq_ignore_ascii_case(name),
        };
        let chooses = |(opcode, mnemonic): (&str, &str)| {
            matches(opcode) || matches(mnemonic) || names_a_condition(pattern, mnemonic)
        };
        let before = order.len();
        order.extend((0..items.len()).filter(|&index| chooses(names(&items[index]))));
        if order.len() == before {
            let help = suggest::help(
                pattern,
                items.iter().flat_map(|item| <[&str; 2]>::from(names(item))),
            );
            return Err(Usage(format!("no opcode or mnemonic matches `{pattern}`{help}")).into());
        }
    }
    let mut items: Vec<Option<T>> = items.into_iter().map(Some).collect();
    Ok(order
        .into_iter()
        .filter_map(|index| items[index].take())
        .collect())
}

/// Where a condition is an operand, as in `cmovcc`, the bare stem and `cmovne` match too.
fn names_a_condition(pattern: &str, mnemonic: &str) -> bool {
    const CONDITIONS: &str =
        " o no b c nae ae nb nc e z ne nz be na a nbe s ns p pe np po l nge ge nl le ng g nle";
    let with_condition = |stem: &str| {
        let (start, condition) = pattern.split_at_checked(stem.len())?;
        Some(
            start.eq_ignore_ascii_case(stem)
                && CONDITIONS
                    .split(' ')
                    .any(|known| known.eq_ignore_ascii_case(condition)),
        )
    };
    mnemonic.strip_suffix("cc").and_then(with_condition) == Some(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(patterns: &[&str]) -> Result<Vec<&'static str>> {
        let items = vec![
            ("CMOV32rr", "cmovcc"),
            ("IMUL32rr", "imul"),
            ("IMUL64rr", "imul"),
            ("INT", "int"),
            ("INTO", "int"),
        ];
        let patterns: Vec<String> = patterns.iter().map(|pattern| pattern.to_string()).collect();
        Ok(select(items, &patterns, |item| *item)?
            .into_iter()
            .map(|item| item.0)
            .collect())
    }

    #[test]
    fn names_globs_and_mnemonics_match_in_any_case_and_each_opcode_comes_once() {
        assert_eq!(
            chosen(&["imul64RR", "IMUL"]).unwrap(),
            ["IMUL64rr", "IMUL32rr"]
        );
        assert_eq!(chosen(&["*32r?"]).unwrap(), ["CMOV32rr", "IMUL32rr"]);
        assert_eq!(chosen(&["cmovne,INT"]).unwrap(), ["CMOV32rr", "INT"]);
    }

    #[test]
    fn a_misspelt_opcode_gets_suggestions() {
        let error = chosen(&["IMULL64rr"]).unwrap_err().to_string();
        assert!(error.contains("did you mean IMUL64rr"), "{error}");
    }
}
