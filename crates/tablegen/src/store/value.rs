//! A value or expression in 32 bits.

use super::{DefId, Sym};

/// A small value held in place, or the offset of an interned node. Equal values have equal bits.
///
/// The top three bits are zero for a concrete value. Otherwise they summarize what the expression
/// waits for, so that evaluation can pass over it without reading memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Val(pub(super) u32);

const PAYLOAD_BITS: u32 = 25;
const PAYLOAD: u32 = (1 << PAYLOAD_BITS) - 1;
const INT: u32 = 1;
const SMALL_BITS: u32 = 2;
const DEF: u32 = 3;
const STRING: u32 = 4;
const CODE: u32 = 5;
const NODE: u32 = 1 << 28;
const OPEN: u32 = 7 << 29;

/// The widest `bits` constant that is held in place.
pub const SMALL_WIDTH: u32 = PAYLOAD_BITS - 1;

/// What an expression waits for, as a set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs(pub(super) u32);

impl Needs {
    pub const NOTHING: Self = Self(0);
    pub const ARGUMENT: Self = Self(1);
    pub const FIELD: Self = Self(2);
    pub const LOOP: Self = Self(4);
    /// The end of its record: it looks up defs by name.
    pub const FINAL: Self = Self(8);
    /// The number that an anonymous record ends up with.
    pub const NUMBER: Self = Self(16);
    /// The next evaluation of any kind.
    pub const ANY: Self = Self(32);
    /// It instantiates a class, so evaluating it has an effect even if the result is dropped.
    pub const CALL: Self = Self(64);
    /// It holds a `bits` literal with a bit that is `?`.
    pub const UNSET_BIT: Self = Self(128);
    const ITEMS: Self = Self(!0 << 8);
    pub const VARIABLES: Self =
        Self(Self::ARGUMENT.0 | Self::FIELD.0 | Self::LOOP.0 | Self::NUMBER.0 | Self::ITEMS.0);

    /// The variables of the `!foreach`, `!filter` or `!foldl` that is nested in `level` others.
    pub fn item(level: usize) -> Self {
        Self(1 << (8 + level))
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn summary(self) -> Summary {
        let bit = |needs: Self, bit: u32| u32::from(self.meets(needs | Self::ANY)) << bit;
        Summary(
            bit(Self::ARGUMENT, 31)
                | bit(Self::FIELD | Self::FINAL | Self::NUMBER, 30)
                | bit(Self::LOOP | Self::ITEMS, 29),
        )
    }
}

impl std::ops::BitOr for Needs {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// [`Needs`], coarsened to the top bits of a [`Val`].
#[derive(Clone, Copy)]
pub struct Summary(u32);

impl Val {
    pub const UNSET: Self = Self(0);
    /// Marks an absent value inside the evaluator. No record holds it.
    pub const NONE: Self = Self(1);

    fn tagged(tag: u32, payload: u32) -> Self {
        Self(tag << PAYLOAD_BITS | payload)
    }

    fn payload(self, tag: u32) -> Option<u32> {
        (self.0 >> PAYLOAD_BITS == tag).then_some(self.0 & PAYLOAD)
    }

    pub fn bit(set: bool) -> Self {
        Self(2 | u32::from(set))
    }

    pub fn as_bit(self) -> Option<bool> {
        (self.0 & !1 == 2).then_some(self.0 & 1 == 1)
    }

    pub(super) fn small_int(number: i64) -> Option<Self> {
        let value = Self::tagged(INT, number as u32 & PAYLOAD);
        (value.as_small_int() == Some(number)).then_some(value)
    }

    pub(super) fn as_small_int(self) -> Option<i64> {
        self.payload(INT)
            .map(|payload| i64::from((payload << 7) as i32 >> 7))
    }

    /// A count or position, which the limits keep below 2^24, as an `int`.
    pub fn index(index: usize) -> Self {
        Self::tagged(INT, index as u32)
    }

    /// The inverse of [`Val::index`].
    pub fn to_index(self) -> usize {
        (self.0 & PAYLOAD) as usize
    }

    /// The low `width` bits of `number`. A leading one marks the width.
    pub(super) fn small_bits(number: u32, width: u32) -> Self {
        Self::tagged(SMALL_BITS, 1 << width | number & ((1 << width) - 1))
    }

    /// The number and the width.
    pub(super) fn as_small_bits(self) -> Option<(u32, u32)> {
        self.payload(SMALL_BITS).map(|payload| {
            let width = (payload | 1).ilog2();
            (payload ^ 1 << width, width)
        })
    }

    pub fn def(def: DefId) -> Self {
        Self::tagged(DEF, def.index() as u32)
    }

    pub fn as_def(self) -> Option<DefId> {
        self.payload(DEF).map(|index| DefId::new(index as usize))
    }

    pub fn string(sym: Sym) -> Self {
        Self::text(sym, false)
    }

    pub fn text(sym: Sym, code: bool) -> Self {
        Self::tagged(if code { CODE } else { STRING }, sym.0)
    }

    pub fn as_sym(self) -> Option<Sym> {
        (self.0 >> (PAYLOAD_BITS + 1) == STRING >> 1).then_some(self.to_sym())
    }

    /// The symbol of an operand that is known to be a name.
    pub fn to_sym(self) -> Sym {
        Sym(self.0 & PAYLOAD)
    }

    pub fn is_code(self) -> bool {
        self.payload(CODE).is_some()
    }

    pub(super) fn node(offset: usize, needs: Needs, open: bool) -> Self {
        // An expression that waits for nothing is stuck, and must still not pass for concrete.
        let needs = if open && needs.summary().0 == 0 {
            Needs::FINAL
        } else {
            needs
        };
        Self(needs.summary().0 | NODE | offset as u32)
    }

    pub(super) fn is_node(self) -> bool {
        self.0 >= NODE
    }

    pub(super) fn offset(self) -> usize {
        (self.0 & (NODE - 1)) as usize
    }

    /// Whether it is, or holds, an expression.
    pub fn is_open(self) -> bool {
        self.0 & OPEN != 0
    }

    pub fn may_need(self, summary: Summary) -> bool {
        self.0 & summary.0 != 0
    }
}
