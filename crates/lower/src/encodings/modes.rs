//! Hardware modes: encodings and register classes that differ among a target's processors.

use std::collections::{BTreeMap, BTreeSet};

use exegete_decodergen::ModeHook;
use exegete_tablegen::{Record, Records, Result};

use super::hooks::{self, Hooks};
use super::or_default;

pub(super) const DEFAULT_MODE: u32 = 0;

/// Which modes' tables hold an encoding that is the same in all modes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Duplicates {
    /// Every mode that any encoding names.
    #[default]
    Everywhere,
    /// Every mode that an encoding of the same decoder namespace names.
    WithinNamespace,
    /// The default mode alone.
    Never,
}

pub(super) struct Modes<'a> {
    /// The modes from number 1.
    named: Vec<Record<'a>>,
    /// The modes that each decoder namespace has encodings of its own for.
    of_namespace: BTreeMap<&'a str, BTreeSet<u32>>,
    used: BTreeSet<u32>,
}

impl<'a> Modes<'a> {
    pub fn read(records: &'a Records) -> Result<Self> {
        let mut named = records.derived_from("HwMode");
        named.retain(|mode| mode.name() != "DefaultMode");
        let mut modes = Self {
            named,
            of_namespace: BTreeMap::new(),
            used: BTreeSet::new(),
        };
        for select in records.derived_from("HwModeSelect") {
            for (mode, object) in modes.pairs(select)? {
                if object.is_a("InstructionEncoding") {
                    let namespace = or_default(object, "DecoderNamespace")?;
                    modes
                        .of_namespace
                        .entry(namespace)
                        .or_default()
                        .insert(mode);
                    modes.used.insert(mode);
                }
            }
        }
        Ok(modes)
    }

    pub fn name(&self, mode: u32) -> Option<&'a str> {
        Some(self.named[mode.checked_sub(1)? as usize].name())
    }

    /// What a `HwModeSelect` chooses in each mode that it names.
    pub fn choices(&self, select: Record<'a>) -> Result<BTreeMap<u32, Record<'a>>> {
        let mut choices = BTreeMap::new();
        for (mode, object) in self.pairs(select)? {
            if let Some(first) = choices.insert(mode, object) {
                let mode = self.name(mode).unwrap_or("DefaultMode");
                let message =
                    format!("`{select}` gives the mode `{mode}` both `{first}` and `{object}`");
                return Err(select.error(message));
            }
        }
        Ok(choices)
    }

    fn pairs(&self, select: Record<'a>) -> Result<Vec<(u32, Record<'a>)>> {
        let (modes, objects) = (select.defs("Modes")?, select.defs("Objects")?);
        if modes.len() != objects.len() {
            let (modes, objects) = (modes.len(), objects.len());
            return Err(select.error(format!(
                "`{select}` has {modes} modes and {objects} objects"
            )));
        }
        let number = |mode| self.named.iter().position(|&named| named == mode);
        let numbers = modes
            .into_iter()
            .map(|mode| number(mode).map_or(DEFAULT_MODE, |at| at as u32 + 1));
        Ok(numbers.zip(objects).collect())
    }

    /// The modes whose tables hold an encoding of `namespace` that is the same in all modes.
    pub fn sharing(&self, namespace: &str, duplicates: Duplicates) -> Vec<u32> {
        let modes = match duplicates {
            Duplicates::Everywhere => Some(&self.used).filter(|used| !used.is_empty()),
            Duplicates::WithinNamespace => self.of_namespace.get(namespace),
            Duplicates::Never => None,
        };
        modes.map_or_else(
            || vec![DEFAULT_MODE],
            |modes| modes.iter().copied().collect(),
        )
    }

    /// The hooks of register classes that choose by mode and name no hook of their own.
    pub fn hooks(&self, records: &'a Records, hooks: &mut Hooks<'a>) -> Result<Vec<ModeHook>> {
        let mut defined = Vec::new();
        for class in records.derived_from("RegClassByHwMode") {
            if self.named.is_empty() || hooks::method(class).is_some() {
                continue;
            }
            let mut cases = Vec::new();
            for (mode, member) in self.choices(class)? {
                cases.extend(hooks.of_type(member)?.map(|hook| (mode, hook.id)));
            }
            defined.extend(
                hooks
                    .of_type(class)?
                    .map(|hook| ModeHook { id: hook.id, cases }),
            );
        }
        Ok(defined)
    }
}
