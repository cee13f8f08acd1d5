//! The functions that decode operands, found from the operands' types.

use exegete_decodergen::{Hook, HookId};
use exegete_tablegen::{Record, Result, Value};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

#[derive(Default)]
pub(super) struct Hooks<'a> {
    names: IndexSet<String, FxBuildHasher>,
    of_type: FxHashMap<Record<'a>, Option<Hook>>,
}

impl<'a> Hooks<'a> {
    pub fn named(&mut self, name: &str) -> HookId {
        let known = self.names.get_index_of(name);
        HookId(known.unwrap_or_else(|| self.names.insert_full(name.to_owned()).0) as u32)
    }

    /// The hook of operands of type `kind`. `None` for plain immediates.
    pub fn of_type(&mut self, kind: Record<'a>) -> Result<Option<Hook>> {
        if let Some(&hook) = self.of_type.get(&kind) {
            return Ok(hook);
        }
        let class = match method(kind) {
            None if kind.is_a("RegisterOperand") => kind.def("RegClass")?,
            _ => kind,
        };
        let name = method(class).map(str::to_owned).or_else(|| {
            let mut families = ["RegisterClass", "RegClassByHwMode"].into_iter();
            Some(format!(
                "Decode{class}{}",
                families.find(|family| class.is_a(family))?
            ))
        });
        let hook = name.map(|name| Hook {
            id: self.named(&name),
            may_decline: may_decline(kind),
        });
        self.of_type.insert(kind, hook);
        Ok(hook)
    }

    pub fn into_names(self) -> Vec<String> {
        self.names.into_iter().collect()
    }
}

/// The record's own `DecoderMethod`.
pub(super) fn method(record: Record<'_>) -> Option<&str> {
    record
        .value("DecoderMethod")?
        .as_str()
        .filter(|name| !name.is_empty())
}

pub(super) fn may_decline(record: Record) -> bool {
    record.value("hasCompleteDecoder").and_then(Value::as_bit) == Some(false)
}
