//! Reads values as Rust values.

use super::{Bits, Dag, List, Record, Value};

/// A Rust type that a [`Value`] can be read as.
pub trait FromValue<'a>: Sized {
    /// Reads the value, if it is of this type.
    fn from_value(value: Value<'a>) -> Option<Self>;

    /// What such a value is, to complete "the field must be ...".
    fn description() -> String {
        "of another type".to_owned()
    }
}

macro_rules! from_value {
    ($ty:ty, $description:expr, |$value:ident| $read:expr) => {
        impl<'a> FromValue<'a> for $ty {
            fn from_value($value: Value<'a>) -> Option<Self> {
                $read
            }

            fn description() -> String {
                $description.into()
            }
        }
    };
}

macro_rules! from_variant {
    ($($variant:ident $ty:ty: $description:literal,)*) => {$(
        from_value!($ty, $description, |value| if let Value::$variant(inner) = value { Some(inner) } else { None });
    )*};
}

macro_rules! from_int {
    ($($ty:ty),*) => {$(
        from_value!($ty, format!("a number from {} to {}", <$ty>::MIN, <$ty>::MAX), |value| value.as_int()?.try_into().ok());
    )*};
}

from_variant! {
    String &'a str: "a string",
    Def Record<'a>: "a def",
    Bits Bits<'a>: "of a `bits` type",
    List List<'a>: "a list",
    Dag Dag<'a>: "a dag",
}
from_int!(u8, u16, u32, usize, i8, i16, i32);
from_value!(Value<'a>, "a value", |value| Some(value));
from_value!(bool, "0 or 1", |value| value
    .as_int()
    .filter(|number| (0..=1).contains(number))
    .map(|number| number == 1));
// TableGen writes a mask with its top bit set as a negative `int`.
from_value!(u64, "a known number", |value| value
    .as_int()
    .map(|number| number as u64));
from_value!(i64, "a known number", |value| match value {
    Value::Int(number) => Some(number),
    Value::Bit(bit) => Some(bit.into()),
    Value::Bits(bits) => bits.to_u64().map(|number| number as i64),
    _ => None,
});

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    fn from_value(value: Value<'a>) -> Option<Self> {
        // A `bits` field that was never set holds a `?` in each bit.
        let is_unset = || {
            value
                .as_bits()
                .is_some_and(|bits| bits.iter().all(|bit| bit == super::Bit::Unset))
        };
        if value == Value::Unset {
            Some(None)
        } else {
            value.to().map(Some).or_else(|| is_unset().then_some(None))
        }
    }

    fn description() -> String {
        format!("`?` or {}", T::description())
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Vec<T> {
    fn from_value(value: Value<'a>) -> Option<Self> {
        value.as_list()?.iter().map(Value::to).collect()
    }

    fn description() -> String {
        format!("a list of which each element is {}", T::description())
    }
}
