//! The ways in which an instruction can print, before they are laid out.

use std::rc::Rc;

use exegete_model::bitfield::Notation;

use super::Condition;

/// `operands[first] + operands[second] * factor`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key {
    pub first: u8,
    pub second: u8,
    pub factor: i8,
}

impl From<u8> for Key {
    fn from(first: u8) -> Self {
        Self {
            first,
            ..Self::default()
        }
    }
}

impl Key {
    pub fn difference(first: u8, second: u8) -> Self {
        Self {
            first,
            second,
            factor: -1,
        }
    }
}

/// Whether a key is among some values, or is not.
#[derive(Clone, Debug)]
pub struct Test {
    pub key: Key,
    /// In order.
    pub values: Vec<i64>,
    pub is_among: bool,
}

impl Test {
    pub fn among(key: impl Into<Key>, values: impl IntoIterator<Item = i64>) -> Self {
        let mut values: Vec<i64> = values.into_iter().collect();
        values.sort_unstable();
        Self {
            key: key.into(),
            values,
            is_among: true,
        }
    }

    pub fn is(key: impl Into<Key>, value: i64) -> Self {
        Self::among(key, [value])
    }

    pub fn is_not(key: impl Into<Key>, value: i64) -> Self {
        Self {
            is_among: false,
            ..Self::is(key, value)
        }
    }

    pub fn passes(&self, value: i64) -> bool {
        self.values.binary_search(&value).is_ok() == self.is_among
    }
}

/// A value's name, and what that needs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Named<'a> {
    pub value: u16,
    pub name: &'a str,
    pub condition: Condition<'a>,
}

/// The fields are those of the model's `Number`.
#[derive(Clone, Default)]
pub struct Number<'a> {
    pub operand: u8,
    pub scale: i64,
    pub bias: i64,
    pub spare_bits: u8,
    pub is_hex: [bool; 2],
    pub is_relative: bool,
    pub page_bits: u8,
    pub is_marked: bool,
    pub notation: Notation,
    pub names: Rc<[Named<'a>]>,
}

impl Number<'_> {
    /// An operand as it is, in the style's base.
    pub fn plain(operand: u8) -> Self {
        Self {
            operand,
            scale: 1,
            is_hex: [false, true],
            ..Self::default()
        }
    }

    /// The same after a `#`.
    pub fn marked(operand: u8) -> Self {
        Self {
            is_marked: true,
            ..Self::plain(operand)
        }
    }

    /// The text of a value that is neither named, relative nor in a special notation.
    pub fn text(&self, value: i64, hex: bool) -> String {
        let value = value.wrapping_mul(self.scale).wrapping_add(self.bias) << self.spare_bits
            >> self.spare_bits;
        let mark = if self.is_marked { "#" } else { "" };
        match self.is_hex[usize::from(hex)] {
            true => format!(
                "{mark}{}{:#x}",
                if value < 0 { "-" } else { "" },
                value.unsigned_abs()
            ),
            false => format!("{mark}{value}"),
        }
    }

    /// Whether the printer's quick path can write it.
    pub fn is_usual(&self) -> bool {
        let is_plain =
            self.names.is_empty() && self.notation == Notation::Plain && self.spare_bits == 0;
        is_plain && !self.is_hex[0] && (self.is_hex[1] || self.is_relative)
    }

    pub fn is_simple(&self) -> bool {
        !self.is_relative && self.names.is_empty() && self.notation == Notation::Plain
    }
}

/// For each key, in order, its text in decimal and in hexadecimal style.
pub type Texts = Rc<[(i64, [String; 2])]>;

#[derive(Clone)]
pub enum Piece<'a> {
    Text(String),
    /// A text for decimal and one for hexadecimal style.
    Styled([String; 2]),
    Table(Key, Texts),
    Number(Number<'a>),
}

impl From<&str> for Piece<'_> {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl<'a> From<Number<'a>> for Piece<'a> {
    fn from(number: Number<'a>) -> Self {
        Self::Number(number)
    }
}

impl Piece<'_> {
    /// A table of `text(key, hex)` for each of `keys`.
    pub fn table(
        key: impl Into<Key>,
        keys: impl IntoIterator<Item = i64>,
        text: impl Fn(i64, bool) -> String,
    ) -> Self {
        let mut keys: Vec<i64> = keys.into_iter().collect();
        keys.sort_unstable();
        Self::Table(
            key.into(),
            keys.into_iter()
                .map(|key| (key, [text(key, false), text(key, true)]))
                .collect(),
        )
    }
}

/// One way to print an instruction or an operand, and when it applies.
#[derive(Clone, Default)]
pub struct Variant<'a> {
    pub condition: Condition<'a>,
    pub tests: Vec<Test>,
    pub pieces: Vec<Piece<'a>>,
}

impl<'a> Variant<'a> {
    pub fn new(pieces: impl IntoIterator<Item = Piece<'a>>) -> Self {
        Self {
            pieces: pieces.into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn when(mut self, tests: impl IntoIterator<Item = Test>) -> Self {
        self.tests.extend(tests);
        self
    }

    pub fn with(mut self, condition: Condition<'a>) -> Self {
        self.condition.extend(condition);
        self
    }

    /// Itself, then `other`.
    pub fn then(&self, other: &Self) -> Self {
        let mut both = self
            .clone()
            .when(other.tests.clone())
            .with(other.condition.clone());
        both.pieces.extend(other.pieces.clone());
        both
    }
}
