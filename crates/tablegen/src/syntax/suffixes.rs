//! What may follow a value: `{bits}`, `[elements]`, `.field` and `#`.

use super::Parser;
use super::values::Context;
use crate::lex::Token;
use crate::limits;
use crate::store::{Op, Res, Run, Span, Ty, Val};

impl Parser<'_> {
    #[inline]
    pub(super) fn suffixes(&mut self, mut value: Val, start: Span, context: Context) -> Res<Val> {
        loop {
            value = match self.token {
                Token::Punct(b'{') if !context.is_name => self.bit_selection(value)?,
                Token::Punct(b'[') => self.list_selection(value, self.since(start))?,
                Token::Punct(b'.') => self.member(value)?,
                Token::Punct(b'#') => self.paste(value, self.since(start), context)?,
                _ => return Ok(value),
            };
        }
    }

    fn member(&mut self, record: Val) -> Res<Val> {
        self.advance()?;
        let (name, span) = self.name("the name of a field")?;
        match self.eval.store.member_type(record, name) {
            Some(ty) => self.eval.member(record, name, ty, self.moment()),
            None => Err(self.fail(
                span,
                format!(
                    "{} has no field `{}`",
                    self.eval.store.describe(record),
                    self.spelling(name)
                ),
            )),
        }
    }

    fn paste(&mut self, left: Val, left_span: Span, context: Context) -> Res<Val> {
        self.advance()?;
        let is_trailing = self.at(b':') || self.at(b';') || self.at(b'{');
        if let Some(ty) = self
            .store()
            .type_of(left)
            .filter(|&ty| self.eval.store.element_type(ty).is_some())
        {
            if is_trailing {
                return Ok(left);
            }
            let right = self.value(context.expected)?;
            return self.apply(Op::ListConcat, ty, &[left, right]);
        }
        let left = self.pasted_text(left, left_span)?;
        let start = self.span;
        let right = if is_trailing {
            self.store().string("")?
        } else {
            self.value_in(Context {
                expected: None,
                is_name: true,
            })?
        };
        let right = self.pasted_text(right, self.since(start))?;
        self.apply(Op::StrConcat, Ty::STRING, &[left, right])
    }

    fn pasted_text(&mut self, value: Val, span: Span) -> Res<Val> {
        match self.store().type_of(value) {
            Some(Ty::STRING) => Ok(value),
            Some(_) => self.apply(Op::Cast, Ty::STRING, &[value]),
            None => Err(self.wrong_type(span, "a value to paste", value)),
        }
    }

    /// The end of a range whose start was consumed. `3-5` reaches the parser as `3` and `-5`.
    fn range_end(&mut self) -> Res<Option<(Val, Span)>> {
        match self.token {
            Token::Ellipsis | Token::Punct(b'-') => {
                self.advance()?;
                self.spanned_value(None).map(Some)
            }
            Token::Int(negated @ ..=0) => Ok(Some((
                self.store().int(negated.wrapping_neg())?,
                self.advance()?,
            ))),
            _ => Ok(None),
        }
    }

    fn range_bound(&mut self, (value, span): (Val, Span)) -> Res<u32> {
        let bound = self
            .store()
            .as_int(value)
            .and_then(|number| u32::try_from(number).ok());
        bound.ok_or_else(|| self.wrong_type(span, "a known integer from 0 to 4294967295", value))
    }

    /// Appends the numbers of the range that starts with `first`, up to `limit` in all.
    pub(super) fn range(
        &mut self,
        first: (Val, Span),
        numbers: &mut Vec<u32>,
        limit: usize,
    ) -> Res<()> {
        let first = self.range_bound(first)?;
        let last = self
            .range_end()?
            .map_or(Ok(first), |end| self.range_bound(end))?;
        let count = first.abs_diff(last) as usize + 1;
        self.store()
            .within(numbers.len() + count, limit, "numbers in a range")?;
        self.store().charge(count)?;
        if first <= last {
            numbers.extend(first..=last)
        } else {
            numbers.extend((last..=first).rev())
        }
        Ok(())
    }

    /// The numbers between the opening token and `close`, as they are written.
    pub(super) fn ranges(&mut self, close: u8, limit: usize) -> Res<Vec<u32>> {
        let mut numbers = Vec::new();
        loop {
            self.advance()?;
            let first = self.spanned_value(None)?;
            self.range(first, &mut numbers, limit)?;
            if !self.at(b',') {
                return self.expect(close).map(|()| numbers);
            }
        }
    }

    fn bit_selection(&mut self, value: Val) -> Res<Val> {
        let start = self.span;
        let bits = self.ranges(b'}', limits::BITS)?;
        let store = &self.eval.store;
        let width = store
            .as_int(value)
            .map(|_| 64)
            .or_else(|| store.type_of(value)?.width())
            .unwrap_or(0);
        if let Some(bit) = bits.iter().find(|&&bit| bit >= width) {
            return Err(self.fail(
                self.since(start),
                format!("{} has no bit {bit}", store.describe(value)),
            ));
        }
        let runs = bits
            .chunk_by(|high, low| *high == low + 1)
            .map(|run| Run::new(value, run[run.len() - 1], run.len() as u32));
        self.join_runs(runs.collect())
    }

    fn list_selection(&mut self, list: Val, span: Span) -> Res<Val> {
        let ty = self.store().type_of(list);
        let Some((ty, element)) = ty.zip(ty.and_then(|ty| self.store().element_type(ty))) else {
            return Err(self.wrong_type(span, "a list", list));
        };
        let ints = self.store().list_of(Ty::INT);
        self.advance()?;
        let (mut indices, mut singles) = (None, Vec::new());
        loop {
            let index = self.selector(ints)?;
            let is_single = self.store().type_of(index) == Some(Ty::INT);
            if is_single && indices.is_none() && singles.is_empty() && self.eat(b']')? {
                return self.apply(Op::Element, element, &[list, index]);
            }
            let is_last = !self.eat(b',')? || self.at(b']');
            singles.extend(is_single.then_some(index));
            let flushes = !singles.is_empty() && (is_last || !is_single);
            let flushed = flushes
                .then(|| {
                    self.store()
                        .node(Op::List, ints, &std::mem::take(&mut singles))
                })
                .transpose()?;
            for part in flushed.into_iter().chain((!is_single).then_some(index)) {
                indices = Some(indices.map_or(Ok(part), |earlier| {
                    self.apply(Op::ListConcat, ints, &[earlier, part])
                })?);
            }
            if let Some(indices) = indices.filter(|_| is_last) {
                self.expect(b']')?;
                return self.apply(Op::Slice, ty, &[list, indices]);
            }
        }
    }

    /// An index, or a list or range of them.
    fn selector(&mut self, ints: Ty) -> Res<Val> {
        let (first, span) = self.spanned_value(None)?;
        let Some(last) = self.range_end()? else {
            let is_index = self
                .store()
                .type_of(first)
                .is_some_and(|ty| ty == Ty::INT || ty == ints);
            return if is_index {
                Ok(first)
            } else {
                Err(self.wrong_type(span, "an `int` or a `list<int>`", first))
            };
        };
        for (bound, span) in [(first, span), last] {
            if self.store().type_of(bound) != Some(Ty::INT) {
                return Err(self.wrong_type(span, "an `int`", bound));
            }
        }
        self.apply(Op::Through, ints, &[first, last.0])
    }
}
