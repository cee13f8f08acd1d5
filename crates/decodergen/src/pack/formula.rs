//! Turns an operand's decoding function into tables, so that a decoder need not call it.

/// The longest field that is looked up whole.
const WIDEST_LOOKUP: u32 = 13;

/// How one finished operand follows from the low 32 bits of a word.
#[derive(Clone, Debug)]
pub struct Formula {
    pub(super) is_register: bool,
    /// The bits that it depends on.
    mask: u32,
    pub(super) lookup: Option<Lookup>,
    pub(super) sum: Option<Sum>,
}

/// The value for each setting of one field, unless that is refused.
#[derive(Clone, Debug)]
pub(super) struct Lookup {
    pub shift: u32,
    pub values: Vec<Option<i32>>,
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
    /// A field of up to 13 adjacent bits may give any values. Any other must be a sum
    /// of weights of its bits (scattered, scaled, sign-extended), and reject at most the word 0. That is
    /// checked on every word up to 13 bits, and on 8,192 words beyond.
    pub fn immediate(mask: u32, value: impl Fn(u32) -> Option<i64>) -> Self {
        // A value that does not fit is refused, and so left to the hook.
        let value = |word| value(word).and_then(|value| i32::try_from(value).ok());
        Self {
            is_register: false,
            mask,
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

    /// Whether it refuses any word that has the bits of `value` where `known` is set.
    fn may_refuse(&self, known: u32, value: u32) -> bool {
        let (free, fixed) = (self.mask & !known, self.mask & known & value);
        match (&self.lookup, self.sum) {
            (Some(lookup), _) => subsets(free)
                .any(|bits| lookup.values[((fixed | bits) >> lookup.shift) as usize].is_none()),
            (None, Some(sum)) => sum.refuses_zero && fixed == 0,
            (None, None) => true,
        }
    }
}

/// The operands of an encoding, for `DecodeTable::quick`.
///
/// It has room for four looked-up values and one sum, and tests none of them. So it leaves to
/// `DecodeTable::decode` an encoding that needs more, and each key of which some word is refused.
#[derive(Clone, Debug, Default)]
pub struct QuickOperands {
    /// The finished operands, in order.
    pub operands: Vec<Formula>,
    /// Further tests that a word must pass.
    pub guards: Vec<Formula>,
}

impl QuickOperands {
    /// Whether it refuses any word that has the bits of `value` where `known` is set.
    pub(super) fn may_refuse(&self, known: u32, value: u32) -> bool {
        let mut formulas = self.operands.iter().chain(&self.guards);
        formulas.any(|formula| formula.may_refuse(known, value))
    }
}

/// Every word that has no bits outside `mask`.
pub fn subsets(mask: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(mask), move |word| Some(word.checked_sub(1)? & mask))
}

fn lookup(mask: u32, value: impl Fn(u32) -> Option<i32>) -> Option<Lookup> {
    let shift = mask.trailing_zeros() % 32;
    let width = u32::BITS - (mask >> shift).leading_zeros();
    if width > WIDEST_LOOKUP {
        return None;
    }
    let values = (0..1 << width)
        .map(|field| value(field << shift & mask))
        .collect();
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
        subsets(mask).all(holds)
    } else {
        (0..1u32 << WIDEST_LOOKUP).all(|step| holds(!step.wrapping_mul(0x9e37_79b9) & mask))
    };
    everywhere.then(|| Sum {
        constant,
        weights,
        refuses_zero: value(0).is_none(),
    })
}
