//! Defs, their fields, and classes.

use std::fmt;

use super::{Bits, Dag, FromValue, List, Records, Value, identify_by};
use crate::store::{ClassId, Declaration, DefId, Head, Name, Sym, Val};
use crate::{Diagnostic, Location, Result};

/// A class. It displays as its name.
#[derive(Clone, Copy)]
pub struct Class<'a> {
    pub(super) records: &'a Records,
    pub(crate) id: ClassId,
}

impl<'a> Class<'a> {
    /// Its name.
    pub fn name(self) -> &'a str {
        self.records.store.class_name(self.id)
    }

    /// Its name in the source.
    pub fn location(self) -> Location {
        let store = &self.records.store;
        store
            .places
            .locate(store.places.definition(store[self.id].body.head.place))
    }
}

/// A def. It compares and hashes by identity, and displays as its name.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) records: &'a Records,
    pub(crate) id: DefId,
}

impl<'a> Record<'a> {
    fn head(self) -> &'a Head {
        &self.records.store[self.id].head
    }

    fn classes(self, ids: impl Iterator<Item = ClassId>) -> Vec<Class<'a>> {
        ids.map(|id| Class {
            records: self.records,
            id,
        })
        .collect()
    }

    /// Its name.
    pub fn name(self) -> &'a str {
        self.records.store.def_name(self.id)
    }

    /// Grows in the order in which records are created, as LLVM's `getID` does.
    pub fn id(self) -> u32 {
        self.head().serial
    }

    /// The records that it belongs to.
    pub fn records(self) -> &'a Records {
        self.records
    }

    /// Whether its name was made up.
    pub fn is_anonymous(self) -> bool {
        matches!(self.records.store[self.id].name, Name::Anonymous(_))
    }

    /// Whether it derives from `class`.
    pub fn is_a(self, class: &str) -> bool {
        let store = &self.records.store;
        self.records
            .class_id(class)
            .is_some_and(|class| store.derives(&store[self.head().parents].direct, class))
    }

    /// All its classes, each after its own superclasses.
    pub fn superclasses(self) -> Vec<Class<'a>> {
        self.classes(self.records.store.superclasses(self.head().parents))
    }

    /// The classes named in its definition.
    pub fn direct_superclasses(self) -> Vec<Class<'a>> {
        self.classes(
            self.records.store[self.head().parents]
                .direct
                .iter()
                .copied(),
        )
    }

    /// The name in its `def`, which may be inside a multiclass.
    pub fn location(self) -> Location {
        let places = &self.records.store.places;
        places.locate(places.definition(self.head().place))
    }

    /// The name of the multiclass in each `defm` that led to it, innermost first.
    pub fn instantiations(self) -> Vec<Location> {
        let places = &self.records.store.places;
        places
            .chain(self.head().place)
            .iter()
            .skip(1)
            .map(|place| places.locate(place.span))
            .collect()
    }

    /// An error that points to its definition and instantiations.
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        let error = Diagnostic::error(message).label(self.location(), "");
        self.instantiations()
            .into_iter()
            .fold(error, |error, location| {
                error.label(location, "instantiated here")
            })
    }

    /// Its fields, in the order of their declarations.
    pub fn fields(self) -> Vec<Field<'a>> {
        (0..self.head().layout.len())
            .map(|slot| Field { record: self, slot })
            .collect()
    }

    /// The field with this name.
    pub fn field(self, name: &str) -> Option<Field<'a>> {
        let store = &self.records.store;
        store
            .slot(self.head().layout, store.strings.find(name)?)
            .map(|slot| Field { record: self, slot })
    }

    /// The value of the field with this name.
    pub fn value(self, name: &str) -> Option<Value<'a>> {
        self.field(name).map(Field::value)
    }

    /// A field as a Rust value, or a located error. `Option<T>` reads `?` as `None`.
    pub fn get<T: FromValue<'a>>(self, name: &str) -> Result<T> {
        let field = self
            .field(name)
            .ok_or_else(|| self.error(format!("`{self}` has no field `{name}`")))?;
        field
            .value()
            .to()
            .ok_or_else(|| field.mismatch(&T::description()))
    }

    /// A field that is 0 or 1.
    pub fn bit(self, name: &str) -> Result<bool> {
        self.get(name)
    }

    /// An `int`, a `bit`, or a `bits` whose bits are all known.
    pub fn int(self, name: &str) -> Result<i64> {
        self.get(name)
    }

    /// A `string` or `code` field.
    pub fn string(self, name: &str) -> Result<&'a str> {
        self.get(name)
    }

    /// A field that names a def.
    pub fn def(self, name: &str) -> Result<Record<'a>> {
        self.get(name)
    }

    /// A list of defs.
    pub fn defs(self, name: &str) -> Result<Vec<Record<'a>>> {
        self.get(name)
    }

    /// A `bits` field.
    pub fn bits(self, name: &str) -> Result<Bits<'a>> {
        self.get(name)
    }

    /// A `list` field.
    pub fn list(self, name: &str) -> Result<List<'a>> {
        self.get(name)
    }

    /// A `dag` field.
    pub fn dag(self, name: &str) -> Result<Dag<'a>> {
        self.get(name)
    }
}

/// A field of a def. It displays as `type name = value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field<'a> {
    record: Record<'a>,
    slot: usize,
}

impl<'a> Field<'a> {
    fn sym(self) -> Sym {
        self.record
            .records
            .store
            .layouts
            .names(self.record.head().layout)[self.slot]
    }

    fn declaration(self) -> Declaration {
        self.record
            .records
            .store
            .layouts
            .declaration(self.record.head().layout, self.slot)
    }

    fn raw(self) -> Val {
        self.record.records.store.values_of(self.record.id)[self.slot]
    }

    #[cold]
    fn mismatch(self, wanted: &str) -> Diagnostic {
        let found = self.record.records.store.describe(self.raw());
        let error = self.record.error(format!(
            "the field `{}` of `{}` must be {wanted}, but is {found}",
            self.name(),
            self.record
        ));
        error.label(self.location(), "set here")
    }

    /// Its name.
    pub fn name(self) -> &'a str {
        self.record.records.store.strings.get(self.sym())
    }

    /// Its value.
    pub fn value(self) -> Value<'a> {
        self.record.records.value(self.raw())
    }

    /// Its declared type, such as `bits<5>`.
    pub fn type_name(self) -> String {
        self.record.records.store.type_name(self.declaration().ty)
    }

    /// Whether it was declared with `field`.
    pub fn has_field_keyword(self) -> bool {
        self.declaration().keyword
    }

    /// The whole expression that last set it (in a declaration or a `let`, perhaps of a class), or
    /// its name in its declaration if nothing did.
    pub fn location(self) -> Location {
        let store = &self.record.records.store;
        store
            .places
            .locate(store.origin(self.record.head(), self.sym()))
    }
}

identify_by!(Class.id, Record.id);

impl fmt::Display for Class<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.record
            .records
            .store
            .write_field(f, self.record.head(), self.slot, self.raw())
    }
}
