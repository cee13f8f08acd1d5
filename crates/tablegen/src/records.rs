//! The view that users have of the records.
#![allow(unused_variables)]

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;

use crate::{Diagnostic, Location, Result, SourceFile};

/// All the records of a file. `Send + Sync`.
#[derive(Debug)]
pub struct Records(Infallible);
impl Records {
    /// The def with this name.
    pub fn def(&self, name: &str) -> Option<Record<'_>> {
        match self.0 {}
    }
    /// The def with this name, or an error.
    pub fn require(&self, name: &str) -> Result<Record<'_>> {
        match self.0 {}
    }
    /// Every def, in the byte order of their names, as LLVM lists them.
    pub fn defs(&self) -> Vec<Record<'_>> {
        match self.0 {}
    }
    /// The class with this name.
    pub fn class(&self, name: &str) -> Option<Class<'_>> {
        match self.0 {}
    }
    /// The defs that derive from `class`, in LLVM's order: by name, with runs of digits compared as numbers. Empty if there is no such class.
    pub fn derived_from(&self, class: &str) -> Vec<Record<'_>> {
        match self.0 {}
    }
    /// The value of a top-level `defvar` or `defset`.
    pub fn global(&self, name: &str) -> Option<Value<'_>> {
        match self.0 {}
    }
    /// The files that were read, the main one first.
    pub fn files(&self) -> &[Arc<SourceFile>] {
        match self.0 {}
    }
    /// Warnings, and the output of `dump` statements.
    pub fn warnings(&self) -> &[Diagnostic] {
        match self.0 {}
    }
}

/// A class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class<'a>(&'a Infallible);
impl fmt::Display for Class<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self.0 {}
    }
}
impl<'a> Class<'a> {
    /// Its name.
    pub fn name(self) -> &'a str {
        match *self.0 {}
    }
    /// Its name in the source.
    pub fn location(self) -> Location {
        match *self.0 {}
    }
}

/// A def. It compares and hashes by identity, and displays as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Record<'a>(&'a Infallible);
impl fmt::Display for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self.0 {}
    }
}
impl<'a> Record<'a> {
    /// Its name.
    pub fn name(self) -> &'a str {
        match *self.0 {}
    }
    /// Grows in the order in which records are created, as LLVM's `getID` does.
    pub fn id(self) -> u32 {
        match *self.0 {}
    }
    /// The records that it belongs to.
    pub fn records(self) -> &'a Records {
        match *self.0 {}
    }
    /// Whether its name was made up.
    pub fn is_anonymous(self) -> bool {
        match *self.0 {}
    }
    /// Whether it derives from `class`.
    pub fn is_a(self, class: &str) -> bool {
        match *self.0 {}
    }
    /// All its classes, each after its own superclasses.
    pub fn superclasses(self) -> Vec<Class<'a>> {
        match *self.0 {}
    }
    /// The classes named in its definition.
    pub fn direct_superclasses(self) -> Vec<Class<'a>> {
        match *self.0 {}
    }
    /// The name in its `def`, which may be inside a multiclass.
    pub fn location(self) -> Location {
        match *self.0 {}
    }
    /// The `defm`s that led to it, innermost first.
    pub fn instantiations(self) -> Vec<Location> {
        match *self.0 {}
    }
    /// An error that points to its definition and instantiations.
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        match *self.0 {}
    }
    /// Its fields, in the order of their declarations.
    pub fn fields(self) -> Vec<Field<'a>> {
        match *self.0 {}
    }
    /// The field with this name.
    pub fn field(self, name: &str) -> Option<Field<'a>> {
        match *self.0 {}
    }
    /// The value of the field with this name.
    pub fn value(self, name: &str) -> Option<Value<'a>> {
        match *self.0 {}
    }
    /// A field as a Rust value, or a located error. `Option<T>` reads `?` as `None`.
    pub fn get<T: FromValue<'a>>(self, name: &str) -> Result<T> {
        match *self.0 {}
    }
    /// A field that is 0 or 1.
    pub fn bit(self, name: &str) -> Result<bool> {
        match *self.0 {}
    }
    /// An `int`, a `bit`, or a `bits` whose bits are all known.
    pub fn int(self, name: &str) -> Result<i64> {
        match *self.0 {}
    }
    /// A `string` or `code` field.
    pub fn string(self, name: &str) -> Result<&'a str> {
        match *self.0 {}
    }
    /// A field that names a def.
    pub fn def(self, name: &str) -> Result<Record<'a>> {
        match *self.0 {}
    }
    /// A list of defs.
    pub fn defs(self, name: &str) -> Result<Vec<Record<'a>>> {
        match *self.0 {}
    }
    /// A `bits` field.
    pub fn bits(self, name: &str) -> Result<Bits<'a>> {
        match *self.0 {}
    }
    /// A `list` field.
    pub fn list(self, name: &str) -> Result<List<'a>> {
        match *self.0 {}
    }
    /// A `dag` field.
    pub fn dag(self, name: &str) -> Result<Dag<'a>> {
        match *self.0 {}
    }
}

/// A field of a def.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field<'a>(&'a Infallible);
impl fmt::Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self.0 {}
    }
}
impl<'a> Field<'a> {
    /// Its name.
    pub fn name(self) -> &'a str {
        match *self.0 {}
    }
    /// Its value.
    pub fn value(self) -> Value<'a> {
        match *self.0 {}
    }
    /// Its declared type, such as `bits<5>`.
    pub fn type_name(self) -> String {
        match *self.0 {}
    }
    /// Whether it was declared with `field`.
    pub fn has_field_keyword(self) -> bool {
        match *self.0 {}
    }
    /// The whole expression that last set it (in a declaration or a `let`, perhaps of a class), or its name in its declaration if nothing did.
    pub fn location(self) -> Location {
        match *self.0 {}
    }
}

/// A value of type `bits<n>`. Bit 0 is the least significant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bits<'a>(&'a Infallible);
impl fmt::Display for Bits<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self.0 {}
    }
}
impl<'a> Bits<'a> {
    /// The number of bits.
    pub fn len(self) -> usize {
        match *self.0 {}
    }
    /// Whether there are no bits.
    pub fn is_empty(self) -> bool {
        match *self.0 {}
    }
    /// One bit.
    pub fn get(self, index: usize) -> Option<Bit<'a>> {
        match *self.0 {}
    }
    /// The bits, from bit 0. Rely only on `DoubleEndedIterator + ExactSizeIterator`.
    pub fn iter(self) -> std::vec::IntoIter<Bit<'a>> {
        match *self.0 {}
    }
    /// The number, if every bit is known and it fits.
    pub fn to_u64(self) -> Option<u64> {
        match *self.0 {}
    }
}

/// A list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct List<'a>(&'a Infallible);
impl fmt::Display for List<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self.0 {}
    }
}
impl<'a> List<'a> {
    /// The number of elements.
    pub fn len(self) -> usize {
        match *self.0 {}
    }
    /// Whether there are no elements.
    pub fn is_empty(self) -> bool {
        match *self.0 {}
    }
    /// One element.
    pub fn get(self, index: usize) -> Option<Value<'a>> {
        match *self.0 {}
    }
    /// The elements. Rely only on `DoubleEndedIterator + ExactSizeIterator`.
    pub fn iter(self) -> std::vec::IntoIter<Value<'a>> {
        match *self.0 {}
    }
}

/// A dag: `(operator:$name argument:$name, ...)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dag<'a>(&'a Infallible);
impl fmt::Display for Dag<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self.0 {}
    }
}
impl<'a> Dag<'a> {
    /// The operator, nearly always a def.
    pub fn operator(self) -> Value<'a> {
        match *self.0 {}
    }
    /// The operator's name, without the `$`.
    pub fn name(self) -> Option<&'a str> {
        match *self.0 {}
    }
    /// The number of arguments.
    pub fn len(self) -> usize {
        match *self.0 {}
    }
    /// Whether there are no arguments.
    pub fn is_empty(self) -> bool {
        match *self.0 {}
    }
    /// One argument.
    pub fn arg(self, index: usize) -> Option<DagArg<'a>> {
        match *self.0 {}
    }
    /// The arguments. Rely only on `DoubleEndedIterator + ExactSizeIterator`.
    pub fn args(self) -> std::vec::IntoIter<DagArg<'a>> {
        match *self.0 {}
    }
}

/// An expression that depends on a field with no value. It displays as TableGen text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unresolved<'a>(&'a Infallible);
impl fmt::Display for Unresolved<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self.0 {}
    }
}

/// A value. It displays as TableGen text, and equal values compare equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value<'a> {
    /// `?`
    Unset,
    /// A `bit`.
    Bit(bool),
    /// A `bits<n>`.
    Bits(Bits<'a>),
    /// An `int`.
    Int(i64),
    /// A `string` or `code`.
    String(&'a str),
    /// A `list`.
    List(List<'a>),
    /// A `dag`.
    Dag(Dag<'a>),
    /// A def.
    Def(Record<'a>),
    /// Anything else.
    Unresolved(Unresolved<'a>),
}
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
impl<'a> Value<'a> {
    /// The value as a Rust value, if it is one.
    pub fn to<T: FromValue<'a>>(self) -> Option<T> {
        T::from_value(self)
    }
    /// Short for [`Value::to`].
    pub fn as_bit(self) -> Option<bool> {
        self.to()
    }
    /// Short for [`Value::to`].
    pub fn as_int(self) -> Option<i64> {
        self.to()
    }
    /// Short for [`Value::to`].
    pub fn as_str(self) -> Option<&'a str> {
        self.to()
    }
    /// Short for [`Value::to`].
    pub fn as_def(self) -> Option<Record<'a>> {
        self.to()
    }
    /// Short for [`Value::to`].
    pub fn as_bits(self) -> Option<Bits<'a>> {
        self.to()
    }
    /// Short for [`Value::to`].
    pub fn as_list(self) -> Option<List<'a>> {
        self.to()
    }
    /// Short for [`Value::to`].
    pub fn as_dag(self) -> Option<Dag<'a>> {
        self.to()
    }
}
/// One bit of a [`Bits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bit<'a> {
    /// 0 or 1.
    Known(bool),
    /// `?`
    Unset,
    /// A bit of a field that has no value: `rd{3}`, or a `bit` field as index 0.
    Field {
        /// The field's name.
        name: &'a str,
        /// The bit of that field.
        index: usize,
    },
    /// Any other expression.
    Unresolved(Unresolved<'a>),
}
/// One argument of a [`Dag`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DagArg<'a> {
    /// Its value: [`Value::Unset`] for a bare `$name`.
    pub value: Value<'a>,
    /// Its name, without the `$`.
    pub name: Option<&'a str>,
}
/// A Rust type that a [`Value`] can be read as.
pub trait FromValue<'a>: Sized {
    /// Reads the value, if it is of this type.
    fn from_value(value: Value<'a>) -> Option<Self>;
}
impl<'a> FromValue<'a> for bool {
    fn from_value(value: Value<'a>) -> Option<Self> {
        None
    }
}
impl<'a> FromValue<'a> for i64 {
    fn from_value(value: Value<'a>) -> Option<Self> {
        None
    }
}
impl<'a> FromValue<'a> for &'a str {
    fn from_value(value: Value<'a>) -> Option<Self> {
        None
    }
}
impl<'a> FromValue<'a> for Record<'a> {
    fn from_value(value: Value<'a>) -> Option<Self> {
        None
    }
}
impl<'a> FromValue<'a> for Bits<'a> {
    fn from_value(value: Value<'a>) -> Option<Self> {
        None
    }
}
impl<'a> FromValue<'a> for List<'a> {
    fn from_value(value: Value<'a>) -> Option<Self> {
        None
    }
}
impl<'a> FromValue<'a> for Dag<'a> {
    fn from_value(value: Value<'a>) -> Option<Self> {
        None
    }
}
impl<'a> FromValue<'a> for u8 {
    fn from_value(value: Value<'a>) -> Option<Self> {
        None
    }
}
impl<'a> FromValue<'a> for u16 {
    fn from_value(value: Value<'a>) -> Option<Self> {
        None
    }
}
impl<'a> FromValue<'a> for u32 {
    fn from_value(value: Value<'a>) -> Option<Self> {
        None
    }
}
impl<'a> FromValue<'a> for u64 {
    fn from_value(value: Value<'a>) -> Option<Self> {
        None
    }
}
impl<'a> FromValue<'a> for usize {
    fn from_value(value: Value<'a>) -> Option<Self> {
        None
    }
}
impl<'a> FromValue<'a> for i32 {
    fn from_value(value: Value<'a>) -> Option<Self> {
        None
    }
}
impl<'a> FromValue<'a> for Value<'a> {
    fn from_value(value: Value<'a>) -> Option<Self> {
        None
    }
}
impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    fn from_value(value: Value<'a>) -> Option<Self> {
        None
    }
}
impl<'a, T: FromValue<'a>> FromValue<'a> for Vec<T> {
    fn from_value(value: Value<'a>) -> Option<Self> {
        None
    }
}
