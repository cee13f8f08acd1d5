//! Lays formulas out as the lanes and the sum of a form.

use exegete_model::decode_table::layout::{self, Form, LANES, Lane, QUICK_OPERANDS};
use exegete_model::reach::ReachPool;
use rustc_hash::FxHashMap;
use zerocopy::little_endian::{I32, U16};

use super::formula::{Formula, Lookup, QuickOperands, Sum};

/// A longer look-up table would crowd the cache, so its operand is summed if it can be.
const SHORT_LOOKUP: usize = 256;

#[derive(Default)]
pub(super) struct Forms {
    pub lookups: ReachPool<I32>,
    pub sums: ReachPool<layout::Sum>,
    /// Spares tabulating a sum again.
    placed: FxHashMap<Sum, U16>,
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
            values: vec![None],
        };
        let mut lookups = [&unused; LANES];
        for (index, lookup) in lookups.iter_mut().enumerate() {
            let operand = match index == sum_at {
                true => operands.get(LANES),
                false => operands.get(index),
            };
            if let Some(formula) = operand {
                *lookup = formula.lookup.as_ref()?;
            }
        }

        let mut lanes = [Lane::default(); LANES];
        for (lane, lookup) in lanes.iter_mut().zip(lookups) {
            let values: Vec<I32> = lookup
                .values
                .iter()
                .map(|value| value.unwrap_or(0).into())
                .collect();
            *lane = Lane {
                base: self.lookups.place16(&values).ok()?,
                mask: (values.len() as u16 - 1).into(),
                shift: lookup.shift as u8,
            };
        }
        Some(Form {
            lanes,
            sum: self.sum(sum)?,
            sum_at: sum_at as u8,
        })
    }

    fn sum(&mut self, sum: Sum) -> Option<U16> {
        if let Some(&index) = self.placed.get(&sum) {
            return Some(index);
        }
        let term = |position: usize, byte: usize| {
            let weights = (0..8).filter(|bit| byte >> bit & 1 != 0);
            let start = if position == 0 { sum.constant } else { 0 };
            weights.fold(start, |total, bit| {
                total.wrapping_add(sum.weights[8 * position + bit])
            })
        };
        let table =
            std::array::from_fn(|position| std::array::from_fn(|byte| term(position, byte).into()));
        let index = self.sums.place16(&[table]).ok()?;
        self.placed.insert(sum, index);
        Some(index)
    }
}
