//! Names for new records, in the pattern of the model's own.

use exegete_model::sched::Model;
use exegete_tablegen::Records;
use rustc_hash::FxHashSet;

pub(in crate::fix) struct Names<'a> {
    records: &'a Records,
    /// What the model's resources start with, such as `Zn4`.
    prefix: String,
    made: FxHashSet<String>,
    /// The target's multiclass for a `WriteRes` on one line.
    shorthand: Option<&'static str>,
}

impl<'a> Names<'a> {
    pub fn new(model: Model, records: &'a Records) -> Self {
        let declares = |file: &std::sync::Arc<exegete_tablegen::SourceFile>| {
            file.text().contains("multiclass X86WriteRes<")
        };
        Self {
            records,
            prefix: prefix(model).to_owned(),
            made: FxHashSet::default(),
            shorthand: records
                .files()
                .iter()
                .any(declares)
                .then_some("X86WriteRes"),
        }
    }

    pub fn shorthand(&self) -> Option<&'static str> {
        self.shorthand
    }

    /// `wanted`, with a number after it if it is taken.
    pub fn fresh(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        for number in 2.. {
            if self.records.def(&name).is_none()
                && self.records.global(&name).is_none()
                && self.made.insert(name.clone())
            {
                break;
            }
            name = format!("{wanted}_{number}");
        }
        name
    }

    /// A fresh name that starts as the model's own do.
    pub fn prefixed(&mut self, bare: &str) -> String {
        self.fresh(&format!("{}{bare}", self.prefix))
    }

    /// A name for a write that is made for `opcode`.
    pub fn write(&mut self, opcode: &str, suffix: &str) -> String {
        self.fresh(&format!("{}Write{opcode}{suffix}", self.prefix))
    }

    pub fn without_prefix<'n>(&self, name: &'n str) -> &'n str {
        name.strip_prefix(&self.prefix).unwrap_or(name)
    }
}

/// The start that the names of all of a model's resources share.
pub(in crate::fix) fn prefix(model: Model<'_>) -> &str {
    let names = model.resources().iter().map(|resource| resource.name());
    let shared = names
        .reduce(|a, b| &a[..a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count()])
        .unwrap_or("");
    shared.strip_suffix("Port").unwrap_or(shared)
}

/// A resource's name without the model's prefix, which changes if the model is derived.
pub(super) fn bare<'n>(model: Model, name: &'n str) -> &'n str {
    name.strip_prefix(prefix(model)).unwrap_or(name)
}
