//! Turns an operand's decoding function into tables, so that a decoder need not call it.

/// The longest field that is looked up whole.
const WIDEST_LOOKUP: u32 = 13;

/// How one finished operand follows from the low 32 bits of a word.
#[derive(Clone, Debug)]
pub struct Formula {
    pub(super) is_register: bool,
    pub(super) lookup: Option<Lookup>,
    pub(super) sum: Option<Sum>,
}

/// The value for each setting of one field, or -1 to refuse it.
#[derive(Clone, Debug)]
pub(super) struct Lookup {
    pub shift: u32,
    pub values: Vec<i32>,
}

/// A constant, plus a weight for each set bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Sum {
    pub constant: i32,
    pub weights: [i32; 32],
    pub refuses_zero: bool,
}

impl Formula {
    /// Tabulates an immediate. `value` is given words with no bits outside `mask`, and returns `None` for
    /// those that its hook rejects.
    ///
    /// A field of up to 13 adjacent bits may give any values that are not negative. Any other must be a sum
    /// of weights of its bits (scattered, scaled, sign-extended), and reject at most the word 0. That is
    /// checked on every word up to 13 bits, and on 8,192 words beyond.
    pub fn immediate(mask: u32, value: impl Fn(u32) -> Option<i64>) -> Self {
        // A value that does not fit is refused, and so left to the hook.
        let value = |word| value(word).and_then(|value| i32::try_from(value).ok());
        Self {
            is_register: false,
            lookup: lookup(mask, value),
            sum: sum(mask, value),
        }
    }

    /// Tabulates a register's number, in the same way.
    pub fn register(mask: u32, value: impl Fn(u32) -> Option<i64>) -> Self {
        Self {
            is_register: true,
            ..Self::immediate(mask, value)
        }
    }

    /// Tabulates a test of up to 13 adjacent bits, for [`QuickOperands::guards`].
    pub fn guard(mask: u32, accepts: impl Fn(u32) -> bool) -> Self {
        Self::immediate(mask, |word| accepts(word).then_some(0))
    }
}

/// The operands of an encoding, for `DecodeTable::quick`.
///
/// It has room for four looked-up values, guards included, and one sum. An encoding that needs more is left
/// to `DecodeTable::decode`.
#[derive(Clone, Debug, Default)]
pub struct QuickOperands {
    /// The finished operands, in order.
    pub operands: Vec<Formula>,
    /// Further tests that a word must pass.
    pub guards: Vec<Formula>,
}

fn lookup(mask: u32, value: impl Fn(u32) -> Option<i32>) -> Option<Lookup> {
    let shift = mask.trailing_zeros() % 32;
    let width = u32::BITS - (mask >> shift).leading_zeros();
    if width > WIDEST_LOOKUP {
        return None;
    }
    let values = (0..1 << width).map(|field| match value(field << shift & mask) {
        Some(value) => (value >= 0).then_some(value),
        None => Some(-1),
    });
    let values = values.collect::<Option<_>>()?;
    Some(Lookup { shift, values })
}

fn sum(mask: u32, value: impl Fn(u32) -> Option<i32>) -> Option<Sum> {
    let lowest = mask & mask.wrapping_neg();
    let constant = value(0).or_else(|| {
        let parts = value(lowest)?.wrapping_add(value(mask ^ lowest)?);
        Some(parts.wrapping_sub(value(mask)?))
    })?;
    let mut weights = [0; 32];
    let bits = |word: u32| (0..32).filter(move |bit| word >> bit & 1 != 0);
    for bit in bits(mask) {
        weights[bit] = value(1 << bit)?.wrapping_sub(constant);
    }
    let holds = |word| {
        let total = bits(word).fold(constant, |total, bit| total.wrapping_add(weights[bit]));
        word == 0 || value(word) == Some(total)
    };
    let everywhere = if mask.count_ones() <= WIDEST_LOOKUP {
        std::iter::successors(Some(mask), |word| Some(word.checked_sub(1)? & mask)).all(holds)
    } else {
        (0..1u32 << WIDEST_LOOKUP).all(|step| holds(!step.wrapping_mul(0x9e37_79b9) & mask))
    };
    everywhere.then(|| Sum {
        constant,
        weights,
        refuses_zero: value(0).is_none(),
    })
}
