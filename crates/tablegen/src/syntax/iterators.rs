//! The operators that bind variables: `!foreach`, `!filter` and `!foldl`.

use super::Parser;
use super::operators::Kind;
use crate::limits;
use crate::store::{ClassId, Op, Res, Span, Sym, Ty, Val};

impl Parser<'_> {
    fn item_name(&mut self) -> Res<Sym> {
        let (name, span) = self.name("the name of a variable")?;
        let is_item = self.iterators > 0
            && self
                .local(name)?
                .is_some_and(|value| self.eval.store.node_if(value, Op::Item).is_some());
        if is_item || self.has_field(name) {
            return Err(self.fail(
                span,
                format!(
                    "`{}` is already a field or the variable of an operator",
                    self.spelling(name)
                ),
            ));
        }
        Ok(name)
    }

    /// Parses a body with `items` in scope. Returns their variables, the body and its type.
    fn iterator_body<const N: usize>(
        &mut self,
        items: [(Sym, Ty); N],
        kind: Kind,
        expected: Option<Ty>,
    ) -> Res<([Val; N], Val, Ty)> {
        let level = self.iterators;
        self.store().within(
            level + 1,
            limits::ITERATOR_NESTING,
            "nested `!foreach`, `!filter` and `!foldl`",
        )?;
        self.scopes.open();
        let mut variables = [Val::UNSET; N];
        for (index, (name, ty)) in items.into_iter().enumerate() {
            variables[index] = self.store().node(
                Op::Item,
                ty,
                &[Val::string(name), Val::index(level), Val::index(index)],
            )?;
            self.bind(name, variables[index]);
        }
        self.iterators += 1;
        let (body, ty) = self.next_operand(kind, expected)?;
        self.iterators -= 1;
        self.scopes.close();
        Ok((variables, body, ty))
    }

    /// The place of the defs that a call makes, whose operands are on the stack from `base`. As in LLVM,
    /// it is where the same call was first written. Interning sees to that, except that it tells apart
    /// variables of one name in iterators that nest to different depths.
    pub(super) fn call_site(&mut self, class: ClassId, base: usize, span: Span) -> Span {
        if self.iterators == 0 {
            return span;
        }
        let store = &self.eval.store;
        let operands = store.stack[base..]
            .iter()
            .map(|&operand| store.excerpt(operand))
            .collect();
        *self.iterated_calls.entry((class, operands)).or_insert(span)
    }

    /// `!foreach` or `!filter`, after the `(`.
    pub(super) fn mapping(&mut self, op: Op, expected: Option<Ty>) -> Res<Val> {
        let name = self.item_name()?;
        let (sequence, ty) = self.next_operand(
            if op == Op::Filter {
                Kind::List
            } else {
                Kind::ListOrDag
            },
            None,
        )?;
        let element = self.store().element_type(ty);
        let maps_list = op == Op::Foreach && element.is_some();
        let expected = expected
            .filter(|_| maps_list)
            .and_then(|ty| self.store().element_type(ty));
        let ([item], body, result) = self.iterator_body(
            [(name, element.unwrap_or(ty))],
            if maps_list { Kind::Typed } else { Kind::Any },
            expected,
        )?;
        let ty = if maps_list {
            self.store().list_of(result)
        } else {
            ty
        };
        self.close(op, ty, &[sequence, body, item])
    }

    /// `!foldl`, after the `(`.
    pub(super) fn reduction(&mut self) -> Res<Val> {
        let (start, ty) = self.operand(Kind::Typed, None)?;
        let (list, list_type) = self.next_operand(Kind::List, None)?;
        let element = self.store().element_type(list_type).unwrap_or(list_type);
        let total = self.expect(b',').and_then(|()| self.item_name())?;
        let item = self.expect(b',').and_then(|()| self.item_name())?;
        let body_start = self.span;
        let ([item, total], body, result) =
            self.iterator_body([(item, element), (total, ty)], Kind::Typed, None)?;
        if result != ty {
            let wanted = format!("the type of the start, `{}`", self.eval.store.type_name(ty));
            return Err(self.wrong_type(self.since(body_start), &wanted, body));
        }
        self.close(Op::Foldl, ty, &[start, list, total, body, item])
    }
}
