//! The names of registers, and of the operands that have one, such as barriers and system registers.

use exegete_decodergen::Predicate;
use exegete_tablegen::{Record, Result};

use super::AArch64;
use crate::pack::bitfield::{Condition, Named, features_in};

/// `condition`, or else the feature that enables everything.
pub fn or_all(condition: Condition<'_>) -> Condition<'_> {
    vec![Predicate::Any(vec![
        Predicate::Feature("FeatureAll"),
        Predicate::All(condition),
    ])]
}

pub fn named(record: Record<'_>) -> Result<Named<'_>> {
    let field = if record.value("RequiresStr").is_some() {
        "RequiresStr"
    } else {
        "Requires"
    };
    Ok(Named {
        value: record.get("Encoding")?,
        name: record.string("Name")?,
        condition: or_all(features_in(record, field)?),
    })
}

impl<'a> AArch64<'a, '_> {
    /// The records of a class of named operands, by value and then by name.
    pub(super) fn entries(&self, class: &str) -> Vec<Record<'a>> {
        let mut records = self.records.derived_from(class);
        records.sort_by_cached_key(|record| {
            (
                record.get::<u16>("Encoding").ok(),
                record.string("Name").map(str::to_ascii_uppercase).ok(),
            )
        });
        records
    }

    pub(super) fn names(&self, class: &str) -> Result<Vec<Named<'a>>> {
        self.entries(class).into_iter().map(named).collect()
    }

    pub(super) fn asm_name(&self, register: i64) -> &'a str {
        self.registers.all[register as usize].asm_name
    }

    /// The number in a register's name.
    pub(super) fn index(&self, register: i64) -> u16 {
        self.registers.all[register as usize].encoding % 32
    }

    /// The name of the low half of a general register.
    pub(super) fn narrow_name(&self, register: i64) -> String {
        self.asm_name(register).replacen('x', "w", 1)
    }

    /// The registers of a tuple in order, or a plain register alone.
    pub(super) fn parts(&self, register: i64) -> Vec<i64> {
        let names = self.registers.all[register as usize].name.split('_');
        names
            .filter_map(|name| self.registers.number(name).map(i64::from))
            .collect()
    }

    /// A tuple as `{ v0.4s, v1.4s }`. Three or four consecutive SVE registers are a range.
    pub(super) fn list(&self, register: i64, suffix: &str) -> String {
        let parts = self.parts(register);
        let is_scalable = parts
            .iter()
            .all(|&part| self.asm_name(part).starts_with(['z', 'p']));
        let name = |&part: &i64| match is_scalable {
            true => format!("{}{suffix}", self.asm_name(part)),
            false => format!("v{}{suffix}", self.index(part)),
        };
        let names: Vec<String> = parts.iter().map(name).collect();
        let is_run = parts
            .windows(2)
            .all(|pair| self.index(pair[1]) == self.index(pair[0]) + 1);
        match &names[..] {
            [first, _, .., last] if is_scalable && is_run => format!("{{ {first} - {last} }}"),
            _ => format!("{{ {} }}", names.join(", ")),
        }
    }
}
