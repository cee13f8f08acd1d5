//! Turns the meaning of a field into a codec: a list of its values, or a linear rule.

use std::rc::Rc;

use exegete_model::PackError;
use exegete_model::bitfield::{self, Codec, Gate, I32, REFUSED, Sections};
use exegete_model::container::{ContainerWriter, Pool, U16, index16};

use super::conditions::{Condition, Conditions};

/// The widest field whose values are listed.
pub const LISTED_BITS: u32 = 13;

/// The meaning of a field, or of some of its bits: one flat operand.
#[derive(Clone)]
pub struct Coding<'a> {
    /// The operand for a raw value, or `None` if that is reserved.
    pub value: Rc<dyn Fn(u64) -> Option<i64> + 'a>,
    /// The bits of the raw value that it depends on.
    pub bits: u64,
    pub is_register: bool,
    /// The values that only some processors have.
    pub gates: Vec<(i64, Condition<'a>)>,
    /// Whether all but unusual processors pass the gates, so that the quick path can skip them.
    pub gates_are_usual: bool,
}

/// The low `bits` of `raw`, in two's complement.
pub fn signed(raw: u64, bits: u32) -> i64 {
    let spare = 64 - bits.clamp(1, 64);
    (raw << spare) as i64 >> spare
}

impl<'a> Coding<'a> {
    pub fn checked(value: impl Fn(u64) -> Option<i64> + 'a) -> Self {
        Self {
            value: Rc::new(value),
            bits: u64::MAX,
            is_register: false,
            gates: Vec::new(),
            gates_are_usual: false,
        }
    }

    pub fn total(value: impl Fn(u64) -> i64 + 'a) -> Self {
        Self::checked(move |raw| Some(value(raw)))
    }

    pub fn unsigned() -> Self {
        Self::total(|raw| raw as i64)
    }

    pub fn signed(bits: u32) -> Self {
        Self::total(move |raw| signed(raw, bits))
    }

    /// The register at the raw value's place in a list.
    pub fn register(list: Vec<Option<u16>>) -> Self {
        let value = move |raw| Some((*list.get(raw as usize)?)?.into());
        Self {
            is_register: true,
            ..Self::checked(value)
        }
    }

    /// Itself with the raw values that fail `test` reserved.
    pub fn only(self, test: impl Fn(u64) -> bool + 'a) -> Self {
        let value = self.value;
        Self {
            value: Rc::new(move |raw| value(raw).filter(|_| test(raw))),
            ..self
        }
    }

    /// Itself, from these bits of the raw value alone.
    pub fn of_bits(self, bits: u64) -> Self {
        Self { bits, ..self }
    }
}

/// The codecs of a pack.
#[derive(Default)]
pub struct Codecs {
    rows: Pool<Codec>,
    values: Pool<I32>,
    gates: Pool<Gate>,
    assumed: Vec<U16>,
}

impl Codecs {
    /// The number of the codec of a field of `bits` that has these values. `None` if it has none.
    pub fn add<'a>(
        &mut self,
        coding: &Coding<'a>,
        bits: u32,
        value: impl Fn(u64) -> Option<i64>,
        conditions: &mut Conditions<'a, '_>,
    ) -> Result<Option<u16>, PackError> {
        let linear = linear(bits, &value).filter(|_| !coding.is_register);
        let mut row = match linear {
            Some(row) => row,
            None if bits > LISTED_BITS => return Ok(None),
            None => {
                let narrow = |value| i32::try_from(value).map_err(|_| PackError::TooLarge);
                let values =
                    (0..1 << bits).map(|raw| value(raw).map_or(Ok(REFUSED), narrow).map(I32::new));
                let start = self.values.place(&values.collect::<Result<Vec<_>, _>>()?);
                Codec {
                    values: (start as u32).into(),
                    ..Codec::default()
                }
            }
        };
        let mut gates = Vec::new();
        for (value, condition) in &coding.gates {
            let condition = U16::new(
                conditions
                    .number(condition.clone())
                    .ok_or(PackError::TooLarge)?,
            );
            gates.push(Gate {
                value: index16(*value as usize)?,
                condition,
            });
            if coding.gates_are_usual && !self.assumed.contains(&condition) {
                self.assumed.push(condition);
            }
        }
        row.gates = self.gates.add(&gates)?;
        row.bits = bits as u8;
        row.is_register = coding.is_register.into();
        Ok(Some(index16(self.rows.place(&[row]))?.get()))
    }

    pub fn write(self, sections: &mut Sections<&mut ContainerWriter>) {
        sections.section(bitfield::CODECS, self.rows.rows());
        sections.section(bitfield::VALUES, self.values.rows());
        sections.section(bitfield::GATES, self.gates.rows());
        sections.section(bitfield::ASSUMED, &self.assumed);
    }
}

/// The linear rule that gives `value`, checked on every raw value, or on a spread of a wide field's.
fn linear(bits: u32, value: impl Fn(u64) -> Option<i64>) -> Option<Codec> {
    if !(2..64).contains(&bits) {
        return None;
    }
    let scale = i32::try_from(value(1)?).ok().filter(|&scale| scale != 0)?;
    let top = 1 << (bits - 1);
    let is_signed = value(top)? != (top as i64).checked_mul(scale.into())?;
    let refuses_zero = value(0).is_none();
    let holds = |raw: u64| {
        let number = if is_signed {
            signed(raw, bits)
        } else {
            raw as i64
        };
        value(raw)
            == number
                .checked_mul(scale.into())
                .filter(|_| raw != 0 || !refuses_zero)
    };
    // An odd multiplier permutes the values of any width.
    let mut raws =
        (0..1u64 << bits.min(LISTED_BITS)).map(|step| step.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    raws.all(|raw| holds(raw & (2 * top - 1))).then(|| Codec {
        scale: scale.into(),
        is_signed: is_signed.into(),
        refuses_zero: refuses_zero.into(),
        ..Codec::default()
    })
}
