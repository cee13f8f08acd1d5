//! All the records of a file.

use std::fmt;
use std::sync::Arc;

use super::{Class, Record, Value};
use crate::store::{ClassId, DefId, Store, compare_names};
use crate::{Diagnostic, Result, SourceFile};

/// All the records of a file. It is `Send` and `Sync`.
pub struct Records {
    pub(crate) store: Store,
}

impl Records {
    pub(crate) fn record(&self, id: DefId) -> Record<'_> {
        Record { records: self, id }
    }

    pub(crate) fn class_id(&self, name: &str) -> Option<ClassId> {
        self.store
            .class_ids
            .get(&self.store.strings.find(name)?)
            .copied()
    }

    /// The def with this name.
    pub fn def(&self, name: &str) -> Option<Record<'_>> {
        let named = self
            .store
            .strings
            .find(name)
            .and_then(|sym| self.store.strings[sym].def);
        named
            .or_else(|| self.store.anonymous.def(name))
            .map(|id| self.record(id))
    }

    /// The def with this name, or an error.
    pub fn require(&self, name: &str) -> Result<Record<'_>> {
        self.def(name).ok_or_else(|| {
            Diagnostic::error(format!(
                "{} defines no `{name}`",
                self.files()[0].path().display()
            ))
        })
    }

    fn sorted(
        &self,
        defs: impl Iterator<Item = DefId>,
        compare: impl Fn(&str, &str) -> std::cmp::Ordering,
    ) -> Vec<Record<'_>> {
        let mut named: Vec<_> = defs.map(|id| (self.store.def_name(id), id)).collect();
        named.sort_by(|a, b| compare(a.0, b.0));
        named.into_iter().map(|(_, id)| self.record(id)).collect()
    }

    /// Every def, in the byte order of their names, as LLVM's dumps list them.
    pub fn defs(&self) -> Vec<Record<'_>> {
        self.sorted(self.store.defs_of(|_| true), str::cmp)
    }

    /// The class with this name.
    pub fn class(&self, name: &str) -> Option<Class<'_>> {
        self.class_id(name).map(|id| Class { records: self, id })
    }

    /// Every class, in the byte order of their names.
    pub fn classes(&self) -> Vec<Class<'_>> {
        let mut classes: Vec<_> = self
            .store
            .class_ids
            .values()
            .map(|&id| Class { records: self, id })
            .collect();
        classes.sort_by_key(|class| class.name());
        classes
    }

    /// The defs that derive from `class`, in LLVM's order: by name, with runs of digits compared as
    /// numbers. Empty if there is no such class.
    pub fn derived_from(&self, class: &str) -> Vec<Record<'_>> {
        let (store, Some(class)) = (&self.store, self.class_id(class)) else {
            return Vec::new();
        };
        self.sorted(
            store.defs_of(|parents| store.derives(&parents.direct, class)),
            compare_names,
        )
    }

    /// The value of a top-level `defvar` or `defset`.
    pub fn global(&self, name: &str) -> Option<Value<'_>> {
        self.store
            .globals
            .get(&self.store.strings.find(name)?)
            .map(|&value| self.value(value))
    }

    /// The files that were read, the main one first.
    pub fn files(&self) -> &[Arc<SourceFile>] {
        &self.store.places.files
    }

    /// Warnings, and the output of `dump` statements.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.store.warnings
    }

    /// A warning for each template argument that its class or multiclass does not use.
    pub fn unused_arguments(&self) -> &[Diagnostic] {
        &self.store.unused_arguments
    }
}

impl fmt::Debug for Records {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records")
            .field("files", &self.files())
            .field("defs", &self.store.defs.len())
            .finish_non_exhaustive()
    }
}
