//! Lays formulas out as the lanes and the sum of a form.

use exegete_model::container::Pool;
use exegete_model::decode_table::layout::{self, Form, LANES, Lane, QUICK_OPERANDS};
use indexmap::IndexSet;
use zerocopy::little_endian::I32;

use super::formula::{Formula, Lookup, QuickOperands, Sum};

/// A longer look-up table would crowd the cache, so its operand is summed if it can be.
const SHORT_LOOKUP: usize = 256;

#[derive(Default)]
pub(super) struct Forms {
    pub lookups: Pool<I32>,
    sums: IndexSet<Sum>,
}

impl Forms {
    /// The form, or `None` if the operands do not fit one.
    pub fn add(&mut self, quick: &QuickOperands) -> Option<Form> {
        let operands = &quick.operands;
        let length = |formula: &Formula| {
            formula
                .lookup
                .as_ref()
                .map_or(usize::MAX, |l| l.values.len())
        };
        let longest = (0..operands.len())
            .filter(|&index| operands[index].sum.is_some())
            .max_by_key(|&index| length(&operands[index]));
        let sum_at = match operands.len() {
            QUICK_OPERANDS if operands[LANES].sum.is_some() => LANES,
            QUICK_OPERANDS => LANES - 1,
            ..QUICK_OPERANDS => longest
                .filter(|&index| length(&operands[index]) > SHORT_LOOKUP)
                .unwrap_or(LANES),
            _ => return None,
        };
        let sum = operands
            .get(sum_at)
            .map_or(Some(Sum::default()), |operand| operand.sum)?;

        let unused = Lookup {
            shift: 0,
            values: vec![0],
        };
        let mut guards = quick.guards.iter();
        let mut lookups = [&unused; LANES];
        for (index, lookup) in lookups.iter_mut().enumerate() {
            let operand = match index == sum_at {
                true => operands.get(LANES),
                false => operands.get(index),
            };
            if let Some(formula) = operand.or_else(|| guards.next()) {
                *lookup = formula.lookup.as_ref()?;
            }
        }
        if guards.next().is_some() {
            return None;
        }

        let mut lanes = [Lane::default(); LANES];
        for (lane, lookup) in lanes.iter_mut().zip(lookups) {
            let values: Vec<I32> = lookup.values.iter().map(|&value| value.into()).collect();
            let base = self.lookups.place(&values);
            if base + values.len() > layout::LOOKUP_REACH {
                return None;
            }
            *lane = Lane {
                base: (base as u16).into(),
                mask: (values.len() as u16 - 1).into(),
                shift: lookup.shift as u8,
            };
        }
        let registers = operands.iter().rev();
        Some(Form {
            lanes,
            refused_sum: if sum.refuses_zero {
                sum.constant
            } else {
                i32::MIN
            }
            .into(),
            sum: (self
                .sums
                .insert_full(Sum {
                    refuses_zero: false,
                    ..sum
                })
                .0 as u16)
                .into(),
            sum_at: sum_at as u8,
            count: operands.len() as u8,
            registers: registers.fold(0, |bits, operand| bits << 1 | u8::from(operand.is_register)),
        })
    }

    pub fn sums(&self) -> Vec<layout::Sum> {
        let term = |sum: &Sum, position: usize, byte: usize| {
            let weights = (0..8).filter(|bit| byte >> bit & 1 != 0);
            let start = if position == 0 { sum.constant } else { 0 };
            weights.fold(start, |total, bit| {
                total.wrapping_add(sum.weights[8 * position + bit])
            })
        };
        let table = |sum| {
            std::array::from_fn(|position| {
                std::array::from_fn(|byte| term(sum, position, byte).into())
            })
        };
        self.sums.iter().map(table).collect()
    }
}
