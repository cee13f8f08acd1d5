//! Template arguments, where they are declared and where they are passed.

use super::Parser;
use super::values::Context;
use crate::lex::{Keyword, Token};
use crate::store::{Op, Parameter, Res, Span, Store, Sym, TemplateId, Ty, Val};
use crate::{Diagnostic, limits};

/// Whether no part of a literal is `?`.
fn is_complete(store: &Store, value: Val) -> bool {
    value != Val::UNSET
        && store.runs(value).all(|run| run.source != Val::UNSET)
        && store
            .operands_if(value, Op::List)
            .unwrap_or_default()
            .iter()
            .all(|&element| is_complete(store, element))
}

impl Parser<'_> {
    pub(super) fn new_template(&mut self) -> TemplateId {
        self.store().templates.push(Vec::new());
        TemplateId(self.store().templates.len() as u32 - 1)
    }

    fn bind_argument(
        &mut self,
        template: TemplateId,
        prefix: &str,
        name: Sym,
        ty: Ty,
        index: usize,
    ) -> Res<Val> {
        let qualified = [prefix, self.spelling(name)].concat();
        let operands = [
            self.store().string(&qualified)?,
            Val::index(template.0 as usize),
            Val::index(index),
        ];
        let variable = self.store().node(Op::Argument, ty, &operands)?;
        self.bind(name, variable);
        Ok(variable)
    }

    /// The type and name of a field or template argument.
    pub(super) fn declarator(&mut self) -> Res<(Ty, Sym, Span)> {
        let ty = self.parse_type()?;
        let (name, span) = self.name("a name to declare")?;
        if name == self.name_sym {
            return Err(self.fail(span, "`NAME` is reserved for the name of the record"));
        }
        Ok((ty, name, span))
    }

    /// Opens the scope of a template, parses its `<...>` if it has one, and returns its `NAME`.
    /// `prefix` qualifies the names of its arguments in dumps and messages.
    pub(super) fn open_template(&mut self, template: TemplateId, prefix: &str) -> Res<Val> {
        self.scopes.open();
        let own_name = self.bind_argument(template, prefix, self.name_sym, Ty::STRING, 0)?;
        let mut more = self.eat(b'<')?;
        while more {
            self.eat_keyword(Keyword::Field)?;
            let (ty, name, span) = self.declarator()?;
            if self.scopes.innermost_has(name) {
                return Err(self.fail(
                    span,
                    format!(
                        "there are two template arguments named `{}`",
                        self.spelling(name)
                    ),
                ));
            }
            let index = self.store()[template].len() + 1;
            self.store()
                .within(index, limits::FIELDS, "template arguments")?;
            let (default, default_span) = if self.eat(b'=')? {
                self.spanned_value(Some(ty))?
            } else {
                (Val::UNSET, span)
            };
            let default = self.eval.fit(default, ty, |_| name);
            let default = self.placed(default_span, default)?;
            let optional = is_complete(self.store(), default);
            let variable = self.bind_argument(template, prefix, name, ty, index)?;
            self.store()[template].push(Parameter {
                name,
                ty,
                span,
                default,
                optional,
                variable,
            });
            more = self.eat(b',')?;
            if !more {
                self.expect(b'>')?;
            }
        }
        Ok(own_name)
    }

    pub(super) fn close_template(&mut self, template: TemplateId) {
        let store = &self.eval.store;
        let unused = store[template]
            .iter()
            .filter(|parameter| !self.scopes.is_used(parameter.name))
            .map(|parameter| {
                let message = format!(
                    "unused template argument: {}",
                    store.excerpt(parameter.variable)
                );
                Diagnostic::warning(message).label(store.places.locate(parameter.span), "")
            });
        let unused: Vec<_> = unused.collect();
        self.store().unused_arguments.extend(unused);
        self.scopes.close();
    }

    /// Parses the `<...>`, if any, after the name at `site`. Pushes the operands of a call, and returns
    /// where they start. With `casts`, each value is converted to the type of its argument.
    pub(super) fn arguments(
        &mut self,
        template: TemplateId,
        site: Span,
        casts: bool,
    ) -> Res<usize> {
        let base = self.store().stack.len();
        self.store().stack.push(Val::UNSET);
        let (mut positional, mut named) = (0, Vec::new());
        let mut more = self.eat(b'<')? && !self.eat(b'>')?;
        while more {
            let start = self.span;
            let next = self.store()[template]
                .get(positional)
                .map(|parameter| parameter.ty);
            let (key, value) = self.argument(template, next)?;
            let (index, span) = (key.unwrap_or(positional), self.since(start));
            let Some(&parameter) = self.store()[template].get(index) else {
                return Err(self.fail(
                    span,
                    format!("too many template arguments: expected at most {positional}"),
                ));
            };
            if key.is_none() && !named.is_empty() {
                return Err(self.fail(span, "a positional argument cannot follow a named one"));
            }
            if key.is_some() && (index < positional || named.contains(&index)) {
                return Err(self.fail(
                    span,
                    format!(
                        "the template argument `{}` is given twice",
                        self.spelling(parameter.name)
                    ),
                ));
            }
            let cast = if casts {
                self.eval.cast(value, parameter.ty)
            } else {
                Ok(Some(value))
            };
            let cast = cast.and_then(|cast| {
                cast.ok_or_else(|| self.eval.mismatch(value, parameter.ty, parameter.name))
            });
            let value = self.placed(span, cast)?;
            if key.is_some() {
                named.push(index);
                self.store().stack.push(Val::index(index));
            } else {
                positional += 1;
            }
            self.store().stack.push(value);
            more = self.eat(b',')?;
            if !more && !self.eat(b'>')? {
                return Err(self.expected("`,` or `>`"));
            }
        }
        self.store().stack[base] = Val::index(positional);
        let mut omitted = self.eval.store[template]
            .iter()
            .enumerate()
            .skip(positional);
        if let Some((_, &missing)) =
            omitted.find(|(index, parameter)| !parameter.optional && !named.contains(index))
        {
            let stop = self.fail(
                site,
                format!(
                    "the template argument `{}` needs a value",
                    self.spelling(missing.name)
                ),
            );
            return Err(self.store().blame(stop, missing.span, "declared here"));
        }
        Ok(base)
    }

    /// `value`, or `name = value` and the index of that name.
    fn argument(
        &mut self,
        template: TemplateId,
        expected: Option<Ty>,
    ) -> Res<(Option<usize>, Val)> {
        let Token::Name(name) = self.token else {
            return Ok((None, self.value(expected)?));
        };
        self.nested(|this| {
            let span = this.advance()?;
            if !this.eat(b'=')? {
                let context = Context {
                    expected,
                    is_name: false,
                };
                let value = this.named_value(name, span, context)?;
                return Ok((None, this.suffixes(value, span, context)?));
            }
            let index = this.store()[template]
                .iter()
                .position(|parameter| parameter.name == name);
            let index = index.ok_or_else(|| this.unknown(name, span, "template argument"))?;
            match this.spanned_value(Some(this.eval.store[template][index].ty))? {
                (Val::UNSET, span) => Err(this.fail(span, "a named argument cannot be `?`")),
                (value, _) => Ok((Some(index), value)),
            }
        })
    }

    /// As [`Parser::arguments`], but returns the operands.
    pub(super) fn argument_list(
        &mut self,
        template: TemplateId,
        site: Span,
        casts: bool,
    ) -> Res<Vec<Val>> {
        let base = self.arguments(template, site, casts)?;
        Ok(self.store().stack.drain(base..).collect())
    }
}
