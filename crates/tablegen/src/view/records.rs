//! All the records of a file.

use std::fmt::{self, Write};
use std::sync::{Arc, OnceLock};

use super::{Class, Record, Value};
use crate::store::{ClassId, DefId, Name, Store, compare_names};
use crate::{Diagnostic, Result, SourceFile};

/// Anonymous names are made on demand, this many at a time.
const NAMES_PER_PAGE: usize = 1000;

/// All the records of a file. It is `Send` and `Sync`.
pub struct Records {
    pub(crate) store: Store,
    /// Each page is `anonymous_N` for a run of numbers, every name padded to one width.
    anonymous_names: Vec<OnceLock<String>>,
    /// The defs of each set of direct superclasses.
    by_parents: OnceLock<Vec<Vec<DefId>>>,
}

impl Records {
    pub(crate) fn new(store: Store) -> Self {
        let anonymous_names = vec![OnceLock::new(); store.anonymous.len().div_ceil(NAMES_PER_PAGE)];
        Self {
            store,
            anonymous_names,
            by_parents: OnceLock::new(),
        }
    }

    pub(crate) fn name_of(&self, def: DefId) -> &str {
        const WIDTH: usize = "anonymous_".len() + 10;
        let number = match self.store[def].name {
            Name::Given(name) => return self.store.strings.get(name),
            Name::Anonymous(number) => number as usize,
        };
        let (page, index) = (number / NAMES_PER_PAGE, number % NAMES_PER_PAGE);
        let names = self.anonymous_names[page].get_or_init(|| {
            (0..NAMES_PER_PAGE).fold(String::new(), |mut names, index| {
                let _ = write!(names, "anonymous_{:<10}", page * NAMES_PER_PAGE + index);
                names
            })
        });
        names[index * WIDTH..][..WIDTH].trim_ascii_end()
    }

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
            .or_else(|| self.store.anonymous_def(name))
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
        let mut named: Vec<_> = defs.map(|id| (self.name_of(id), id)).collect();
        named.sort_by(|a, b| compare(a.0, b.0));
        named.into_iter().map(|(_, id)| self.record(id)).collect()
    }

    /// Every def, in the byte order of their names, as LLVM's dumps list them.
    pub fn defs(&self) -> Vec<Record<'_>> {
        self.sorted(self.store.published_defs(), str::cmp)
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
        let groups = self.by_parents.get_or_init(|| {
            let mut groups = Vec::new();
            for def in store.published_defs() {
                let group = store[def].head.parents.index();
                groups.resize_with(groups.len().max(group + 1), Vec::new);
                groups[group].push(def);
            }
            groups.retain(|group| !group.is_empty());
            groups
        });
        let derived = groups
            .iter()
            .filter(|group| store.derives(&store[store[group[0]].head.parents].direct, class));
        self.sorted(derived.flatten().copied(), compare_names)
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
