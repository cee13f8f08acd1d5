//! Conversions between types.

use super::{Evaluator, Moment};
use crate::store::{Op, Res, Run, Stop, Sym, Ty, Val};

fn fits(number: i64, width: u32) -> bool {
    width >= 64 || number >> width == 0 || width > 0 && number >> (width - 1) == -1
}

impl Evaluator {
    /// `value` as a `to`, if what is known of it now allows that.
    pub(super) fn convert(&mut self, value: Val, to: Ty) -> Res<Option<Val>> {
        let store = &mut self.store;
        let Some(from) = store.type_of(value).filter(|&from| from != to) else {
            return Ok(Some(value));
        };
        if let Some(list) = store.node_if(value, Op::List) {
            let Some(element) = store.element_type(to) else {
                return Ok(None);
            };
            let base = store.stack.len();
            store.charge(list.len)?;
            for index in 0..list.len {
                let Some(converted) =
                    self.convert(self.store.nodes.operand(list, index), element)?
                else {
                    self.store.stack.truncate(base);
                    return Ok(None);
                };
                self.store.stack.push(converted);
            }
            if self.store.stack[base..] == *self.store.nodes.operands(list) {
                self.store.stack.truncate(base);
                return Ok(Some(value));
            }
            return self.store.pop_node(Op::List, to, base).map(Some);
        }
        Ok(match (to, to.width(), store.as_int(value)) {
            (Ty::INT, ..) => store
                .number(value)
                .map(|number| store.int(number))
                .transpose()?,
            (Ty::BIT, _, Some(number @ (0 | 1))) => Some(Val::bit(number == 1)),
            (Ty::BIT, ..) if store.width(value) == Some(1) => Some(store.bit_of(value, 0)?),
            (_, Some(width), Some(number)) if fits(number, width) => {
                Some(store.bits_of(Run::new(value, 0, width))?)
            }
            (_, Some(1), _) if from == Ty::BIT => Some(store.bits_of(Run::new(value, 0, 1))?),
            _ => store.is_a(from, to).then_some(value),
        })
    }

    /// `value` as a `to`, now or once more of it is known. `None` if its type rules that out.
    #[inline]
    pub fn cast(&mut self, value: Val, to: Ty) -> Res<Option<Val>> {
        match self.store.type_of(value) {
            Some(from) if !self.store.is_a(from, to) => self.cast_from(value, from, to),
            _ => Ok(Some(value)),
        }
    }

    fn cast_from(&mut self, value: Val, from: Ty, to: Ty) -> Res<Option<Val>> {
        match self.convert(value, to)? {
            None if self.store.converts(from, to) => self
                .apply(Op::Cast, to, &[value], Moment::default())
                .map(Some),
            converted => Ok(converted),
        }
    }

    /// `value` as the field or template argument `name` holds it: a `bits` is always a literal, so
    /// that a part of it can be set.
    #[inline]
    pub fn fit(&mut self, value: Val, ty: Ty, name: impl FnOnce(&Self) -> Sym) -> Res<Val> {
        let Some(value) = self.cast(value, ty)? else {
            return Err(self.mismatch(value, ty, name(self)));
        };
        match ty.width() {
            Some(width) if self.store.width(value).is_none() => {
                self.store.bits_of(Run::new(value, 0, width))
            }
            _ => Ok(value),
        }
    }

    #[cold]
    pub fn mismatch(&mut self, value: Val, ty: Ty, name: Sym) -> Stop {
        let store = &mut self.store;
        store.fail(format!(
            "`{}` has type `{}`, and cannot hold {}",
            store.strings.get(name),
            store.type_name(ty),
            store.describe(value)
        ))
    }
}
