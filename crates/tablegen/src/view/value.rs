//! The values of fields.

use std::fmt;

use super::{FromValue, Record, Records, identify_by};
use crate::store::{Op, Run, Val};

/// A value. It displays as TableGen text. Equal values compare equal, but two lists do only if their
/// elements have the same declared type.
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

impl Records {
    pub(crate) fn value(&self, value: Val) -> Value<'_> {
        let (records, store) = (self, &self.store);
        if let Some(def) = value.as_def() {
            Value::Def(self.record(def))
        } else if let Some(text) = store.text(value) {
            Value::String(text)
        } else if let Some(bit) = value.as_bit() {
            Value::Bit(bit)
        } else if let Some(number) = store.as_int(value) {
            Value::Int(number)
        } else if store.width(value).is_some() {
            Value::Bits(Bits { records, value })
        } else {
            match store.node_of(value).map(|node| node.op) {
                None => Value::Unset,
                Some(Op::List) => Value::List(List { records, value }),
                Some(Op::Dag) => Value::Dag(Dag { records, value }),
                Some(_) => Value::Unresolved(Unresolved {
                    records,
                    run: Run::new(value, 0, 0),
                }),
            }
        }
    }

    fn bit(&self, run: Run) -> Bit<'_> {
        if let Some(bit) = run.known(0) {
            Bit::Known(bit)
        } else if run.source == Val::UNSET {
            Bit::Unset
        } else if let Some(&[name]) = self.store.operands_if(run.source, Op::Field) {
            Bit::Field {
                name: self.store.strings.get(name.to_sym()),
                index: run.start as usize,
            }
        } else {
            Bit::Unresolved(Unresolved { records: self, run })
        }
    }
}

macro_rules! shorthands {
    ($($name:ident -> $ty:ty,)*) => {$(
        /// Short for [`Value::to`].
        pub fn $name(self) -> Option<$ty> {
            self.to()
        }
    )*};
}

impl<'a> Value<'a> {
    /// The value as a Rust value, if it is one.
    pub fn to<T: FromValue<'a>>(self) -> Option<T> {
        T::from_value(self)
    }

    shorthands! {
        as_bit -> bool,
        as_int -> i64,
        as_str -> &'a str,
        as_def -> Record<'a>,
        as_bits -> Bits<'a>,
        as_list -> List<'a>,
        as_dag -> Dag<'a>,
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unset => f.write_str("?"),
            Self::Bit(bit) => u8::from(*bit).fmt(f),
            Self::Bits(bits) => bits.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::String(text) => write!(f, "\"{text}\""),
            Self::List(list) => list.fmt(f),
            Self::Dag(dag) => dag.fmt(f),
            Self::Def(def) => def.fmt(f),
            Self::Unresolved(expression) => expression.fmt(f),
        }
    }
}

macro_rules! compound_values {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<'a> {
            records: &'a Records,
            value: Val,
        }

        impl $name<'_> {
            /// Whether [`Self::len`] is 0.
            pub fn is_empty(self) -> bool {
                self.len() == 0
            }
        }

        impl fmt::Display for $name<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.records.store.write_value(f, self.value)
            }
        }

        identify_by!($name.value);
    )*};
}

compound_values! {
    /// A value of type `bits<n>`. Bit 0 is the least significant.
    Bits,
    /// A list.
    List,
    /// A dag: `(operator:$name argument:$name, ...)`.
    Dag,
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

impl<'a> Bits<'a> {
    /// The number of bits.
    pub fn len(self) -> usize {
        self.records.store.width(self.value).unwrap_or(0) as usize
    }

    /// One bit.
    pub fn get(self, index: usize) -> Option<Bit<'a>> {
        let mut rest = u32::try_from(index).ok()?;
        for run in self.records.store.runs(self.value) {
            match rest.checked_sub(run.len) {
                Some(beyond) => rest = beyond,
                None => return Some(self.records.bit(Run::new(run.source, run.start + rest, 1))),
            }
        }
        None
    }

    /// The bits, from bit 0.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Bit<'a>> + ExactSizeIterator + Clone {
        let mut bits = Vec::with_capacity(self.len());
        self.records
            .store
            .single_bits(self.value)
            .for_each(|run| bits.push(self.records.bit(run)));
        bits.into_iter()
    }

    /// The number, if every bit is known and it fits.
    pub fn to_u64(self) -> Option<u64> {
        let fits = self.len() <= 64 || self.iter().skip(64).all(|bit| bit == Bit::Known(false));
        self.records.store.low_bits(self.value).filter(|_| fits)
    }
}

impl<'a> List<'a> {
    fn elements(self) -> &'a [Val] {
        self.records
            .store
            .operands_if(self.value, Op::List)
            .unwrap_or_default()
    }

    /// The number of elements.
    pub fn len(self) -> usize {
        self.elements().len()
    }

    /// One element.
    pub fn get(self, index: usize) -> Option<Value<'a>> {
        self.elements()
            .get(index)
            .map(|&element| self.records.value(element))
    }

    /// The elements.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Value<'a>> + ExactSizeIterator + Clone {
        self.elements()
            .iter()
            .map(move |&element| self.records.value(element))
    }
}

/// One argument of a [`Dag`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DagArg<'a> {
    /// Its value: [`Value::Unset`] for a bare `$name`.
    pub value: Value<'a>,
    /// Its name, without the `$`.
    pub name: Option<&'a str>,
}

impl<'a> Dag<'a> {
    fn pairs(self) -> &'a [[Val; 2]] {
        self.records
            .store
            .dag(self.value)
            .map_or(&[], |dag| dag.args)
    }

    fn named(self, [value, name]: [Val; 2]) -> DagArg<'a> {
        DagArg {
            value: self.records.value(value),
            name: self.records.store.text(name),
        }
    }

    /// The operator, nearly always a def.
    pub fn operator(self) -> Value<'a> {
        self.records
            .store
            .dag(self.value)
            .map_or(Value::Unset, |dag| self.records.value(dag.operator))
    }

    /// The operator's name, without the `$`.
    pub fn name(self) -> Option<&'a str> {
        self.records
            .store
            .text(self.records.store.dag(self.value)?.name)
    }

    /// The number of arguments.
    pub fn len(self) -> usize {
        self.pairs().len()
    }

    /// One argument.
    pub fn arg(self, index: usize) -> Option<DagArg<'a>> {
        self.pairs().get(index).map(|&pair| self.named(pair))
    }

    /// The arguments.
    pub fn args(self) -> impl DoubleEndedIterator<Item = DagArg<'a>> + ExactSizeIterator + Clone {
        self.pairs().iter().map(move |&pair| self.named(pair))
    }
}

/// An expression that depends on a field with no value. It displays as TableGen text.
#[derive(Clone, Copy)]
pub struct Unresolved<'a> {
    records: &'a Records,
    /// One bit of the expression, or with a length of 0 all of it.
    run: Run,
}

identify_by!(Unresolved.run);

impl fmt::Display for Unresolved<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let store = &self.records.store;
        if self.run.len == 0 {
            store.write_value(f, self.run.source)
        } else {
            store.write_bit(f, self.run)
        }
    }
}
