//! The operands and the types of the `!` operators.

use super::Parser;
use crate::lex::{Keyword, Token};
use crate::store::{Op, Res, Span, Stop, Store, Ty, Val};

/// What an operand must be.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Any,
    Typed,
    Number,
    Int,
    String,
    Dag,
    Record,
    List,
    ListOrDag,
    ListOrInt,
    Sized,
    Equatable,
    Ordered,
    /// The index or name of a dag's argument.
    Key,
    Printables,
    Names,
    OrUnset(&'static Kind),
}

impl Kind {
    fn admits(self, store: &Store, ty: Option<Ty>) -> bool {
        let Some(ty) = ty else {
            return matches!(self, Self::Any | Self::OrUnset(_));
        };
        let (element, is_record) = (store.element_type(ty), store.classes_of(ty).is_some());
        let is_ordered = |ty: Ty| ty.is_numeric() || ty == Ty::STRING;
        match self {
            Self::Any | Self::Typed => true,
            Self::Number => ty.is_numeric(),
            Self::Int => ty == Ty::INT,
            Self::String => ty == Ty::STRING,
            Self::Dag => ty == Ty::DAG,
            Self::Record => is_record,
            Self::List => element.is_some(),
            Self::ListOrDag => element.is_some() || ty == Ty::DAG,
            Self::ListOrInt => element.is_some() || ty == Ty::INT,
            Self::Sized => element.is_some() || ty == Ty::DAG || ty == Ty::STRING,
            Self::Equatable => is_ordered(ty) || is_record,
            Self::Ordered => is_ordered(ty),
            Self::Key => ty == Ty::INT || ty == Ty::STRING,
            Self::Printables => element.is_some_and(is_ordered),
            Self::Names => element == Some(Ty::STRING),
            Self::OrUnset(kind) => kind.admits(store, Some(ty)),
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Any | Self::Typed => "a value with a type",
            Self::Number => "an `int`, `bit` or `bits`",
            Self::Int => "an `int`",
            Self::String => "a string",
            Self::Dag => "a dag",
            Self::Record => "a record",
            Self::List => "a list",
            Self::ListOrDag => "a list or dag",
            Self::ListOrInt => "a list or an `int`",
            Self::Sized => "a string, list or dag",
            Self::Equatable => "a number, string or record",
            Self::Ordered => "a number or string",
            Self::Key => "an index or a name",
            Self::Printables => "a list of strings or numbers",
            Self::Names => "a `list<string>`",
            Self::OrUnset(kind) => kind.description(),
        }
    }
}

/// The operands and the result of an operator that always has the same.
fn signature(op: Op) -> Option<(&'static [Kind], Ty)> {
    use Kind::*;
    Some(match op {
        Op::Not | Op::LogTwo | Op::Initialized => (&[Any], Ty::INT),
        Op::Repr | Op::ToLower | Op::ToUpper | Op::GetDagOpName => (&[Any], Ty::STRING),
        Op::Size | Op::Empty => (&[Sized], Ty::INT),
        Op::Sub | Op::Div | Op::Shl | Op::Sra | Op::Srl => (&[Number, Number], Ty::INT),
        Op::Match => (&[String, String], Ty::BIT),
        Op::Interleave => (&[Printables, String], Ty::STRING),
        Op::Substr => (
            &[OrUnset(&String), OrUnset(&Int), OrUnset(&Int)],
            Ty::STRING,
        ),
        Op::Find => (
            &[OrUnset(&String), OrUnset(&String), OrUnset(&Int)],
            Ty::INT,
        ),
        Op::MakeDag => (&[Any, OrUnset(&List), OrUnset(&Names)], Ty::DAG),
        Op::GetDagName => (&[Dag, Number], Ty::STRING),
        Op::SetDagOp => (&[Dag, Record], Ty::DAG),
        Op::SetDagOpName => (&[Dag, String], Ty::DAG),
        Op::SetDagArg => (&[Any, Key, Any], Ty::DAG),
        Op::SetDagName => (&[Any, Key, OrUnset(&String)], Ty::DAG),
        _ => return None,
    })
}

impl Parser<'_> {
    pub(super) fn operand(&mut self, kind: Kind, expected: Option<Ty>) -> Res<(Val, Ty)> {
        let (value, span) = self.spanned_value(expected)?;
        let ty = self.store().type_of(value);
        if !kind.admits(self.store(), ty) {
            return Err(self.wrong_type(span, kind.description(), value));
        }
        Ok((value, ty.unwrap_or(Ty::RECORD)))
    }

    pub(super) fn next_operand(&mut self, kind: Kind, expected: Option<Ty>) -> Res<(Val, Ty)> {
        self.expect(b',')?;
        self.operand(kind, expected)
    }

    /// Consumes the `)` and applies the operator.
    pub(super) fn close(&mut self, op: Op, ty: Ty, operands: &[Val]) -> Res<Val> {
        self.expect(b')')?;
        self.apply(op, ty, operands)
    }

    /// Places an error of evaluation as a later stage would: at the record, and then at the operator.
    #[cold]
    pub(super) fn blame_operator(&mut self, stop: Stop, start: Span) -> Stop {
        let Some(head) = self.open_head().filter(|_| !self.eval.store.is_located()) else {
            return stop;
        };
        let stop = self.store().blame_record(stop, &head);
        self.eval.store.blame(stop, self.since(start), "")
    }

    /// The operator `op`, whose name at `span` was consumed.
    pub(super) fn operator(&mut self, op: Op, span: Span, expected: Option<Ty>) -> Res<Val> {
        let stated = self.stated_type(op)?;
        self.expect(b'(')?;
        if let Some((kinds, ty)) = signature(op) {
            return self.plain_operator(op, kinds, ty);
        }
        match op {
            Op::Cast | Op::GetDagOp => {
                let value = self.value(None)?;
                self.close(op, stated, &[value])
            }
            Op::IsA | Op::Exists => {
                let (value, _) = self.operand(
                    if op == Op::IsA {
                        Kind::Any
                    } else {
                        Kind::String
                    },
                    None,
                )?;
                self.close(op, Ty::INT, &[value, stated.to_operand()])
            }
            Op::Instances => {
                let pattern = if self.at(b')') {
                    self.store().string(".*")?
                } else {
                    self.operand(Kind::String, None)?.0
                };
                let ty = self.store().list_of(stated);
                self.close(op, ty, &[pattern, stated.to_operand()])
            }
            Op::GetDagArg => {
                let operands = [
                    self.operand(Kind::Dag, None)?.0,
                    self.next_operand(Kind::Ordered, None)?.0,
                ];
                self.close(op, stated, &operands)
            }
            Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge => {
                let (a, ty) = self.operand(
                    if matches!(op, Op::Eq | Op::Ne) {
                        Kind::Equatable
                    } else {
                        Kind::Ordered
                    },
                    None,
                )?;
                let start = self.span;
                let (b, _) = self.next_operand(Kind::Typed, None)?;
                self.widen(Some(ty), b, self.since(start))?;
                self.close(op, Ty::BIT, &[a, b])
            }
            Op::Head | Op::Tail | Op::ListFlatten => self.list_operator(op),
            Op::ListSplat => {
                let (value, element) = self.operand(Kind::Typed, None)?;
                let (count, ty) = (
                    self.next_operand(Kind::Int, None)?.0,
                    self.store().list_of(element),
                );
                self.close(op, ty, &[value, count])
            }
            Op::Subst => {
                let (old, new) = (self.value(None)?, self.next_operand(Kind::Any, expected)?.0);
                let (value, ty) = self.next_operand(Kind::Typed, expected)?;
                self.close(op, ty, &[old, new, value])
            }
            Op::Range => self.range_operator(),
            Op::If | Op::Cond => self.conditional(op, span, expected),
            Op::Foreach | Op::Filter => self.mapping(op, expected),
            Op::Foldl => self.reduction(),
            Op::StrConcat => self.chain(op, Kind::String, Some(Ty::STRING)),
            Op::Con => self.chain(op, Kind::Dag, Some(Ty::DAG)),
            Op::ListConcat | Op::ListRemove => {
                let expected = expected.filter(|&ty| self.eval.store.element_type(ty).is_some());
                self.chain(op, Kind::List, expected)
            }
            _ => self.chain(op, Kind::Number, Some(Ty::INT)),
        }
    }

    /// The `<type>` after an operator that has one, and otherwise that of any record.
    fn stated_type(&mut self, op: Op) -> Res<Ty> {
        if !(matches!(
            op,
            Op::Cast | Op::IsA | Op::Exists | Op::Instances | Op::GetDagArg
        ) || op == Op::GetDagOp && self.at(b'<'))
        {
            return Ok(Ty::RECORD);
        }
        self.expect(b'<')?;
        if self.token == Token::Keyword(Keyword::Code) {
            return Err(self.fail(
                self.span,
                "an operator cannot take the type `code`; use `string`",
            ));
        }
        let start = self.span;
        let ty = self.parse_type()?;
        if op == Op::GetDagOp && self.store().classes_of(ty).is_none() {
            return Err(self.fail(self.since(start), "the type of `!getdagop` must be a class"));
        }
        self.expect(b'>').map(|()| ty)
    }

    fn plain_operator(&mut self, op: Op, kinds: &[Kind], ty: Ty) -> Res<Val> {
        let mut operands = [Val::UNSET; 3];
        for (index, &kind) in kinds.iter().enumerate() {
            operands[index] = match (op, index) {
                (_, 0) => self.operand(kind, None)?.0,
                (Op::Substr, 2) if self.at(b')') => self.store().int(i64::MAX)?,
                (Op::Find, 2) if self.at(b')') => Val::index(0),
                _ => self.next_operand(kind, None)?.0,
            };
        }
        if op == Op::MakeDag && operands[1..] == [Val::UNSET; 2] {
            return Err(self.fail(
                self.previous,
                "`!dag` needs a list of arguments, of names, or both",
            ));
        }
        self.close(op, ty, &operands[..kinds.len()])
    }

    /// An operator on two or more operands of one kind, which groups to the right.
    fn chain(&mut self, op: Op, kind: Kind, mut ty: Option<Ty>) -> Res<Val> {
        let mut operands = Vec::new();
        loop {
            let start = self.span;
            let (value, _) = self.operand(kind, ty)?;
            if let Kind::List = kind {
                ty = self.widen(ty, value, self.since(start))?;
            }
            operands.push(value);
            if operands.len() > 1 && (op == Op::ListRemove || !self.at(b',')) {
                break;
            }
            self.expect(b',')?;
        }
        self.expect(b')')?;
        let (ty, last) = (ty.unwrap_or(Ty::INT), operands.pop().unwrap_or_default());
        operands
            .into_iter()
            .try_rfold(last, |rest, operand| self.apply(op, ty, &[operand, rest]))
    }

    fn list_operator(&mut self, op: Op) -> Res<Val> {
        let (list, ty) = self.operand(Kind::List, None)?;
        let (end, store) = (self.previous, self.store());
        let element = match store.operands_if(list, Op::List) {
            Some([]) => {
                return Err(store.fail_at(
                    end,
                    format!("`!{}` needs a list that is not empty", op.name()),
                ));
            }
            elements => elements
                .and_then(|elements| store.type_of(elements[0]))
                .or(store.element_type(ty))
                .unwrap_or(ty),
        };
        let is_nested = op == Op::ListFlatten && store.element_type(element).is_some();
        let ty = if op == Op::Head || is_nested {
            element
        } else {
            store.list_of(element)
        };
        self.close(op, ty, &[list])
    }

    fn range_operator(&mut self) -> Res<Val> {
        let (first, ty) = self.operand(Kind::ListOrInt, None)?;
        let mut operands = [Val::index(0), first, Val::index(1)];
        if ty != Ty::INT {
            operands[1] = self.apply(Op::Size, Ty::INT, &[first])?;
        } else if self.at(b',') {
            (operands[0], operands[1]) = (first, self.next_operand(Kind::Int, None)?.0);
            if self.at(b',') {
                operands[2] = self.next_operand(Kind::Int, None)?.0;
            }
        }
        let ty = self.store().list_of(Ty::INT);
        self.close(Op::Range, ty, &operands)
    }

    fn conditional(&mut self, op: Op, span: Span, expected: Option<Ty>) -> Res<Val> {
        let base = self.store().stack.len();
        let mut ty = None;
        loop {
            let count = self.store().stack.len() - base;
            let is_condition = count == 0 || op == Op::Cond && count.is_multiple_of(2);
            let (value, value_span) = self.spanned_value(expected.filter(|_| !is_condition))?;
            self.store().stack.push(value);
            if !is_condition {
                ty = self.widen(ty, value, value_span)?;
            }
            match op {
                Op::If if count == 2 => break,
                Op::If => self.expect(b',')?,
                _ if is_condition => self.expect(b':')?,
                _ if !self.eat(b',')? || self.at(b')') => break,
                _ => {}
            }
        }
        self.expect(b')')?;
        let ty = ty.ok_or_else(|| {
            self.fail(
                span,
                format!(
                    "this `!{}` has no type, as all its values are `?`",
                    op.name()
                ),
            )
        })?;
        if op == Op::Cond {
            return self.eval.pop_cond(ty, base);
        }
        let operands = self.store().stack.split_off(base);
        self.apply(op, ty, &operands)
    }
}
