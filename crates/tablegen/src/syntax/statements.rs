//! Tells statements apart, and parses those that define no record.

use super::Parser;
use crate::eval::{Collector, Entry, Let, Loop, Target};
use crate::lex::{Keyword, Token};
use crate::limits;
use crate::store::{Check, Loss, Op, Origin, Res, Span, Sym, Ty, Val};

impl Parser<'_> {
    pub(super) fn statement(&mut self) -> Res<()> {
        use Keyword::*;
        let Token::Keyword(
            keyword @ (Assert | Class | Def | Defm | Defset | Deftype | Defvar | Dump | Foreach
            | If | Let | Multiclass),
        ) = self.token
        else {
            return Err(self.expected("a statement, such as `def`, `class` or `let`"));
        };
        let in_loop = !self.loop_bodies.is_empty() && matches!(keyword, Class | Multiclass);
        if in_loop
            || self.multiclass.is_some() && matches!(keyword, Class | Multiclass | Defset | Deftype)
        {
            return Err(self.fail(
                self.span,
                format!(
                    "this statement cannot be inside {}",
                    if in_loop {
                        "`foreach` or `if`"
                    } else {
                        "a multiclass"
                    }
                ),
            ));
        }
        if self.multiclass.is_none() && self.loop_bodies.is_empty() {
            self.store().start_statement();
        }
        self.nested(|this| {
            let span = this.advance()?;
            match keyword {
                Class => this.class_statement(),
                Def => this.attempt(|this, loss| this.def_statement(span, loss)),
                Defm => this.attempt(|this, _| this.defm()),
                Defset => this.defset(),
                Deftype => this.deftype(),
                Defvar => this.defvar(),
                Foreach => this.foreach(span),
                If => this.if_statement(span),
                Let => this.let_statement(),
                Multiclass => this.multiclass(),
                _ => this.attempt(|this, loss| {
                    *loss = Loss::Nothing;
                    let check = this.check(keyword, span)?;
                    this.add(Entry::Check(check))
                }),
            }
        })
    }

    /// `{ statements }`
    fn block(&mut self) -> Res<()> {
        let open = self.span;
        self.expect(b'{')?;
        while !self.eat(b'}')? {
            if self.token == Token::End {
                let stop = self.expected("`}`");
                return Err(self.store().blame(stop, open, "to match this"));
            }
            self.statement()?;
        }
        Ok(())
    }

    /// A statement or a block, in a scope of its own.
    fn scoped_statements(&mut self) -> Res<()> {
        self.scopes.open();
        if self.at(b'{') {
            self.block()?
        } else {
            self.statement()?
        }
        self.scopes.close();
        Ok(())
    }

    /// Adds an entry to the enclosing loop or multiclass, or without one carries it out.
    pub(super) fn add(&mut self, entry: Entry) -> Res<()> {
        if let Some(body) = self.loop_bodies.last_mut() {
            return self.eval.keep(body, entry);
        }
        let entries = self
            .multiclass
            .and_then(|(name, _)| self.multiclasses.get_mut(&name))
            .map(|multiclass| &mut multiclass.entries);
        self.eval.emit(
            entry,
            &mut Target {
                is_final: entries.is_none(),
                entries,
                site: None,
            },
        )
    }

    /// `assert` or `dump`, after the keyword at `start`.
    pub(super) fn check(&mut self, keyword: Keyword, start: Span) -> Res<Check> {
        let (first, span) = self.spanned_value(None)?;
        let check = match keyword {
            Keyword::Assert => Check {
                span,
                condition: Some(first),
                message: self.expect(b',').and_then(|()| self.value(None))?,
            },
            _ => Check {
                span: start,
                condition: None,
                message: first,
            },
        };
        self.expect(b';').map(|()| check)
    }

    pub(super) fn defvar(&mut self) -> Res<()> {
        let (name, span) = self.name("the name of a variable")?;
        if self.scopes.is_global() {
            self.check_global_is_new(name, span)?;
        } else if self.scopes.innermost_has(name) || self.has_field(name) {
            return Err(self.fail(
                span,
                format!(
                    "`{}` is already a variable or field here",
                    self.spelling(name)
                ),
            ));
        }
        self.expect(b'=')?;
        let value = self.value(None)?;
        if self.scopes.is_global() {
            self.store().globals.insert(name, value);
        } else {
            self.bind(name, value);
        }
        self.expect(b';')
    }

    fn check_global_is_new(&mut self, name: Sym, span: Span) -> Res<()> {
        match self.global(name) {
            Some(_) => Err(self.fail(
                span,
                format!(
                    "`{}` is already a def or a global variable",
                    self.spelling(name)
                ),
            )),
            None => Ok(()),
        }
    }

    fn defset(&mut self) -> Res<()> {
        let start = self.span;
        let (ty, span) = (self.parse_type()?, self.since(start));
        let element = self
            .store()
            .element_type(ty)
            .ok_or_else(|| self.fail(span, "the type of a `defset` must be a list"))?;
        let (name, name_span) = self.name("the name of the set")?;
        self.check_global_is_new(name, name_span)?;
        self.expect(b'=')?;
        self.eval.collectors.push(Collector {
            span,
            element,
            defs: Vec::new(),
        });
        self.block()?;
        self.store().require_all_defs()?;
        let defs = self
            .eval
            .collectors
            .pop()
            .map(|collector| collector.defs)
            .unwrap_or_default();
        let list = self.store().node(Op::List, ty, &defs)?;
        self.store().globals.insert(name, list);
        Ok(())
    }

    fn deftype(&mut self) -> Res<()> {
        let (name, span) = self.name("the name of a type")?;
        if self.aliases.contains_key(&name) || self.store().class_ids.contains_key(&name) {
            return Err(self.fail(span, format!("`{}` is already a type", self.spelling(name))));
        }
        self.expect(b'=')?;
        let start = self.span;
        let ty = self.parse_type()?;
        if self.store().classes_of(ty).is_some() {
            return Err(self.fail(start, "a class cannot have an alias"));
        }
        self.aliases.insert(name, ty);
        self.expect(b';')
    }

    fn let_statement(&mut self) -> Res<()> {
        let outer = (self.lets.len(), self.let_origins);
        loop {
            let (name, span) = self.name("the name of a field")?;
            let bits = self.bits_to_set(b'<', b'>')?;
            self.expect(b'=')?;
            let (value, value_span) = self.spanned_value(None)?;
            self.let_origins = self
                .eval
                .store
                .places
                .add_origin(self.let_origins, Origin::Set(name, value_span));
            self.lets.push(Let {
                name,
                span,
                bits,
                value,
            });
            self.eval.store.within(
                self.lets.len(),
                limits::LETS,
                "fields set by enclosing `let` statements",
            )?;
            if self.eat_keyword(Keyword::In)? {
                break;
            }
            if !self.eat(b',')? {
                return Err(self.expected("`,` or `in`"));
            }
        }
        if self.at(b'{') {
            self.scoped_statements()?
        } else {
            self.statement()?
        }
        self.lets.truncate(outer.0);
        self.let_origins = outer.1;
        Ok(())
    }

    fn foreach(&mut self, span: Span) -> Res<()> {
        let (name, _) = self.name("the name of a variable")?;
        self.expect(b'=')?;
        let (list, element) = self.loop_range()?;
        if !self.eat_keyword(Keyword::In)? {
            return Err(self.expected("`in`"));
        }
        let variable = self.store().node(Op::Loop, element, &[Val::string(name)])?;
        self.scopes.open();
        self.bind(name, variable);
        self.loop_body(span, Some(name), list)?;
        self.scopes.close();
        Ok(())
    }

    /// What a `foreach` runs over, as a list, and the type of its elements.
    fn loop_range(&mut self) -> Res<(Val, Ty)> {
        let mut numbers = Vec::new();
        if self.at(b'{') {
            numbers = self.ranges(b'}', limits::ELEMENTS)?;
        } else {
            let first = self.spanned_value(None)?;
            if let Some(element) = self
                .store()
                .type_of(first.0)
                .and_then(|ty| self.store().element_type(ty))
            {
                return Ok((first.0, element));
            }
            if self.store().as_int(first.0).is_none() {
                return Err(self.wrong_type(
                    first.1,
                    "a list, or a range of known integers",
                    first.0,
                ));
            }
            self.range(first, &mut numbers, limits::ELEMENTS)?;
        }
        let store = self.store();
        let (elements, ty) = (
            numbers
                .into_iter()
                .map(|number| store.int(number.into()))
                .collect::<Res<Vec<_>>>()?,
            store.list_of(Ty::INT),
        );
        Ok((store.node(Op::List, ty, &elements)?, Ty::INT))
    }

    fn loop_body(&mut self, span: Span, variable: Option<Sym>, list: Val) -> Res<()> {
        self.loop_bodies.push(Vec::new());
        self.scoped_statements()?;
        let body = self.loop_bodies.pop().unwrap_or_default();
        let entry = Entry::Loop(Loop {
            span,
            variable,
            list,
            body,
        });
        self.attempt(|this, _| {
            let added = this.add(entry);
            this.placed(span, added)
        })
    }

    fn if_statement(&mut self, span: Span) -> Res<()> {
        let condition = self.value(None)?;
        if !self.eat_keyword(Keyword::Then)? {
            return Err(self.expected("`then`"));
        }
        let ty = self.store().list_of(Ty::BIT);
        let (once, never) = (
            self.store().node(Op::List, ty, &[Val::bit(true)])?,
            self.store().node(Op::List, ty, &[])?,
        );
        let then = self.apply(Op::If, ty, &[condition, once, never])?;
        self.loop_body(span, None, then)?;
        if self.eat_keyword(Keyword::Else)? {
            let otherwise = self.apply(Op::If, ty, &[condition, never, once])?;
            self.loop_body(span, None, otherwise)?;
        }
        Ok(())
    }
}
