//! Types, literals and names.

use super::Parser;
use crate::lex::{Keyword, Token};
use crate::limits;
use crate::store::{ClassId, Op, Res, Run, Span, Sym, Ty, Val};

/// What the place of a value says about it.
#[derive(Clone, Copy, Default)]
pub struct Context {
    /// The type that is wanted, from which an empty list takes its own.
    pub expected: Option<Ty>,
    /// In the name of a record and after `#`, a name that is no variable or field is its own text.
    pub is_name: bool,
}

impl Parser<'_> {
    pub(super) fn class(&mut self) -> Res<(ClassId, Span)> {
        let (name, span) = self.name("the name of a class")?;
        Ok((self.class_named(name, span)?, span))
    }

    pub(super) fn class_named(&mut self, name: Sym, span: Span) -> Res<ClassId> {
        self.eval
            .store
            .class_ids
            .get(&name)
            .copied()
            .ok_or_else(|| self.unknown(name, span, "class"))
    }

    pub(super) fn parse_type(&mut self) -> Res<Ty> {
        let ty = match self.token {
            Token::Keyword(Keyword::Bit) => Ty::BIT,
            Token::Keyword(Keyword::Int) => Ty::INT,
            Token::Keyword(Keyword::String | Keyword::Code) => Ty::STRING,
            Token::Keyword(Keyword::Dag) => Ty::DAG,
            Token::Keyword(Keyword::Bits) => {
                self.advance()?;
                self.expect(b'<')?;
                let Token::Int(width @ 0..) = self.token else {
                    return Err(self.expected("the number of bits"));
                };
                self.advance()?;
                self.store()
                    .within(width as usize, limits::BITS, "bits in a type")?;
                self.expect(b'>')?;
                return Ok(Ty::bits(width as u32));
            }
            Token::Keyword(Keyword::List) => {
                self.advance()?;
                let element = self.type_argument()?;
                return Ok(self.store().list_of(element));
            }
            Token::Name(name) => match self.aliases.get(&name) {
                Some(&ty) => ty,
                None => self
                    .class_named(name, self.span)
                    .map(|class| self.eval.store[class].ty)?,
            },
            _ => return Err(self.expected("a type")),
        };
        self.advance()?;
        Ok(ty)
    }

    /// `<type>`
    pub(super) fn type_argument(&mut self) -> Res<Ty> {
        self.expect(b'<')?;
        let ty = self.nested(Self::parse_type)?;
        self.expect(b'>')?;
        Ok(ty)
    }

    pub(super) fn value(&mut self, expected: Option<Ty>) -> Res<Val> {
        self.value_in(Context {
            expected,
            is_name: false,
        })
    }

    pub(super) fn spanned_value(&mut self, expected: Option<Ty>) -> Res<(Val, Span)> {
        let start = self.span;
        Ok((self.value(expected)?, self.since(start)))
    }

    pub(super) fn value_in(&mut self, context: Context) -> Res<Val> {
        self.nested(|this| {
            let start = this.span;
            let value = this.simple_value(context)?;
            this.suffixes(value, start, context)
        })
    }

    fn simple_value(&mut self, context: Context) -> Res<Val> {
        let (token, span) = (self.token, self.span);
        if !matches!(
            token,
            Token::Name(_)
                | Token::Int(_)
                | Token::Binary(..)
                | Token::String(_)
                | Token::Code(_)
                | Token::Operator(_)
                | Token::Keyword(Keyword::True | Keyword::False)
                | Token::Punct(b'?' | b'{' | b'[' | b'(')
        ) {
            return Err(self.expected("a value"));
        }
        self.advance()?;
        match token {
            Token::Name(name) => self.named_value(name, span, context),
            Token::Int(number) => self.store().int(number),
            Token::Keyword(keyword) => self.store().int((keyword == Keyword::True).into()),
            Token::Binary(number, width) => {
                let number = self.store().int(number as i64)?;
                self.store().bits_of(Run::new(number, 0, width))
            }
            Token::String(text) => self.adjacent_strings(text),
            Token::Code(text) => Ok(Val::text(text, true)),
            Token::Operator(op) => self
                .operator(op, span, context.expected)
                .map_err(|stop| self.blame_operator(stop, span)),
            Token::Punct(b'{') => self.bits_literal(),
            Token::Punct(b'[') => self.list_literal(span, context.expected),
            Token::Punct(b'(') => self.dag_literal(),
            _ => Ok(Val::UNSET),
        }
    }

    /// The value that starts with a name, which was consumed.
    pub(super) fn named_value(&mut self, name: Sym, span: Span, context: Context) -> Res<Val> {
        if self.at(b'<') {
            let class = self.class_named(name, span)?;
            let base = self.arguments(self.eval.store[class].template, span, true)?;
            let site = self.call_site(class, base, span);
            return self.eval.pop_call(self.eval.store[class].ty, base, site);
        }
        match self.local(name)? {
            Some(value) => Ok(value),
            None if context.is_name => Ok(Val::string(name)),
            None => self.nonlocal(name, span),
        }
    }

    fn adjacent_strings(&mut self, first: Sym) -> Res<Val> {
        if !matches!(self.token, Token::String(_)) {
            return Ok(Val::string(first));
        }
        let base = self.store().stack.len();
        self.store().stack.push(Val::string(first));
        while let Token::String(next) = self.token {
            self.store().stack.push(Val::string(next));
            self.advance()?;
        }
        self.store().join_stack(base)
    }

    fn bits_literal(&mut self) -> Res<Val> {
        let mut runs = Vec::new();
        while !(runs.is_empty() && self.at(b'}')) {
            let (value, span) = self.spanned_value(None)?;
            let store = &self.eval.store;
            let variable = store.node_of(value).filter(|node| node.op.is_variable());
            runs.push(match store.width(value).or_else(|| variable?.ty.width()) {
                Some(width) => Run::new(value, 0, width),
                None => Run::new(
                    self.eval
                        .cast(value, Ty::BIT)?
                        .ok_or_else(|| self.wrong_type(span, "a bit", value))?,
                    0,
                    1,
                ),
            });
            if !self.eat(b',')? {
                break;
            }
        }
        self.expect(b'}')?;
        self.join_runs(runs)
    }

    /// The `bits` made of `runs`, which start with the most significant.
    pub(super) fn join_runs(&mut self, runs: Vec<Run>) -> Res<Val> {
        let store = self.store();
        let mut bits = store.start_bits();
        for run in runs.into_iter().rev() {
            store.push_bits(&mut bits, run, None)?;
        }
        store.finish_bits(bits)
    }

    /// The type that `value` shares with earlier alternatives, which have the type `so_far`.
    pub(super) fn widen(&mut self, so_far: Option<Ty>, value: Val, span: Span) -> Res<Option<Ty>> {
        match (so_far, self.store().type_of(value)) {
            (Some(so_far), Some(ty)) => match self.store().common_type(so_far, ty) {
                None => Err(self.wrong_type(
                    span,
                    &format!("the type `{}`", self.eval.store.type_name(so_far)),
                    value,
                )),
                common => Ok(common),
            },
            (so_far, ty) => Ok(so_far.or(ty)),
        }
    }

    fn list_literal(&mut self, start: Span, expected: Option<Ty>) -> Res<Val> {
        let expected = expected.and_then(|ty| self.store().element_type(ty));
        let base = self.store().stack.len();
        let mut element = None;
        while !self.at(b']') {
            let (value, span) = self.spanned_value(expected)?;
            element = self.widen(element, value, span)?;
            self.store().stack.push(value);
            if !self.eat(b',')? {
                break;
            }
        }
        self.expect(b']')?;
        if self.at(b'<') {
            let stated = self.type_argument()?;
            if let Some(found) = element
                .replace(stated)
                .filter(|&found| !self.eval.store.converts(found, stated))
            {
                let store = self.store();
                return Err(store.fail(format!(
                    "the elements have type `{}`, not `{}`",
                    store.type_name(found),
                    store.type_name(stated)
                )));
            }
        }
        let Some(element) = element.or(expected) else {
            let stop = self.fail(
                self.since(start),
                "the type of this list is unknown, or no list is expected here",
            );
            return Err(self
                .store()
                .advise(stop, "state the type of its elements, as in `[]<int>`"));
        };
        let ty = self.store().list_of(element);
        self.store().pop_node(Op::List, ty, base)
    }

    fn dag_literal(&mut self) -> Res<Val> {
        if !matches!(
            self.token,
            Token::Name(_) | Token::Operator(Op::Cast | Op::GetDagOp) | Token::Punct(b'?' | b'[')
        ) {
            return Err(self.expected("the operator of a dag"));
        }
        let operator = self.dag_part()?;
        let base = self.store().stack.len();
        let mut more = !self.at(b')');
        while more {
            let argument = self.dag_part()?;
            self.store().stack.extend(argument);
            more = self.eat(b',')?;
        }
        if !self.eat(b')')? {
            return Err(self.expected("`,` or `)`"));
        }
        self.store().stack.extend(operator);
        self.store().pop_node(Op::Dag, Ty::DAG, base)
    }

    /// `value`, `value:$name` or `$name`.
    fn dag_part(&mut self) -> Res<[Val; 2]> {
        let mut value = Val::UNSET;
        if !matches!(self.token, Token::DagName(_)) {
            value = self.value(None)?;
            if !self.eat(b':')? {
                return Ok([value, Val::UNSET]);
            }
        }
        let Token::DagName(name) = self.token else {
            return Err(self.expected("a `$name`"));
        };
        self.advance()?;
        Ok([value, Val::string(name)])
    }
}
