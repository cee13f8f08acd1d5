//! `class` and `def`.

use super::values::Context;
use super::{OpenRecord, Parser};
use crate::eval::{Entry, Evaluator, Let};
use crate::lex::{Keyword, Token};
use crate::limits;
use crate::store::{
    Class, ClassId, Declaration, Draft, Loss, Op, Origin, OriginId, PlaceId, Res, Span, Sym, Ty,
    Val,
};

/// Applies the enclosing `let` statements, whose places are `origins`.
pub(super) fn apply_lets(
    eval: &mut Evaluator,
    draft: &mut Draft,
    lets: &[Let],
    origins: OriginId,
) -> Res<()> {
    if !lets.is_empty() {
        draft.head.origins = eval
            .store
            .places
            .add_origin(draft.head.origins, Origin::Lets(origins));
    }
    lets.iter().try_for_each(|assignment| {
        eval.assign(draft, assignment)
            .map_err(|stop| eval.store.blame_record(stop, &draft.head))
    })
}

impl Parser<'_> {
    /// Changes the open record. A class stays in the store between changes, as its body may use it.
    pub(super) fn edit<T>(
        &mut self,
        edit: impl FnOnce(&mut Evaluator, &mut Draft) -> Res<T>,
    ) -> Res<T> {
        match &mut self.record {
            Some(OpenRecord::Def(draft)) => edit(self.eval, draft),
            &mut Some(OpenRecord::Class(class)) => {
                let mut draft = std::mem::take(&mut self.eval.store[class].body);
                let result = edit(self.eval, &mut draft);
                self.eval.store[class].body = draft;
                result
            }
            None => Err(self.eval.store.fail("this belongs in a class or def")),
        }
    }

    fn new_draft(&mut self, name: Val, span: Span) -> Draft {
        let mut draft = Draft {
            name,
            ..Draft::default()
        };
        draft.head.place = self
            .store()
            .places
            .add_place(PlaceId::default(), span, false);
        draft.head.serial = self.store().next_serial();
        draft
    }

    pub(super) fn class_statement(&mut self) -> Res<()> {
        let (name, span) = self.name("the name of a class")?;
        // Earlier statements may hold on to a class that was declared, so that one cannot be withdrawn.
        if self.eval.store.class_ids.contains_key(&name) || self.aliases.contains_key(&name) {
            return self.define_class(name, span);
        }
        self.attempt(|this, loss| {
            *loss = Loss::Name(name);
            let defined = this.define_class(name, span);
            defined.inspect_err(|_| _ = this.store().class_ids.remove(&name))
        })
    }

    fn define_class(&mut self, name: Sym, span: Span) -> Res<()> {
        let class = self.declare_class(name, span)?;
        let template = self.store()[class].template;
        self.record = Some(OpenRecord::Class(class));
        self.scopes.body_start = self.scopes.len();
        let own_name = self.open_template(template, &format!("{}:", self.spelling(name)))?;
        self.record_body(own_name)?;
        self.close_template(template);
        self.record = None;
        let body = &self.eval.store[class].body;
        let bytes =
            size_of::<Class>() + size_of_val(&body.values[..]) + size_of_val(&body.checks[..]);
        self.store().retain(bytes)
    }

    /// Makes a class, or reopens one that was only declared.
    fn declare_class(&mut self, name: Sym, span: Span) -> Res<ClassId> {
        if self.aliases.contains_key(&name) {
            return Err(self.fail(
                span,
                format!("`{}` is already a type alias", self.spelling(name)),
            ));
        }
        let body = self.new_draft(Val::string(name), span);
        if let Some(&id) = self.eval.store.class_ids.get(&name) {
            let (store, class) = (&self.eval.store, &self.eval.store[id]);
            if !class.body.values.is_empty()
                || class.ancestry.len() > 1
                || !store[class.template].is_empty()
            {
                let first = store.places.definition(class.body.head.place);
                let stop = self.fail(
                    span,
                    format!("the class `{}` is defined twice", self.spelling(name)),
                );
                return Err(self.store().blame(stop, first, "first defined here"));
            }
            self.store()[id].body.head.place = body.head.place;
            return Ok(id);
        }
        let template = self.new_template();
        let store = self.store();
        let id = ClassId(store.classes.len() as u32);
        store.classes.push(Class {
            name,
            ty: Ty::RECORD,
            template,
            ancestry: vec![id],
            sorted_ancestry: vec![id],
            body,
            active: 0,
        });
        store[id].ty = store.record_type(vec![id]);
        store.class_ids.insert(name, id);
        Ok(id)
    }

    /// The name after `def` or `defm`, if there is one. In a multiclass it holds `NAME`.
    pub(super) fn record_name(&mut self) -> Res<Option<Val>> {
        if self.at(b':') || self.at(b';') || self.at(b'{') {
            return Ok(None);
        }
        match self.value_in(Context {
            expected: Some(Ty::STRING),
            is_name: true,
        })? {
            Val::UNSET => Ok(None),
            name => self.qualify(name).map(Some),
        }
    }

    pub(super) fn qualify(&mut self, name: Val) -> Res<Val> {
        match self.multiclass {
            Some((_, prefix)) if !self.eval.store.mentions(name, prefix) => {
                self.apply(Op::StrConcat, Ty::STRING, &[prefix, name])
            }
            _ => Ok(name),
        }
    }

    pub(super) fn def_statement(&mut self, keyword: Span, loss: &mut Loss) -> Res<()> {
        let start = if matches!(self.token, Token::Name(_)) {
            self.span
        } else {
            keyword
        };
        let given = self.record_name()?;
        *loss = given.map_or(Loss::Nothing, |name| {
            name.as_sym().map_or(Loss::UnknownDefs, Loss::Name)
        });
        let name = given.map_or_else(|| self.store().anonymous_name(), Ok)?;
        self.record = Some(OpenRecord::Def(self.new_draft(name, self.since(start))));
        self.record_body(name)?;
        match self.record.take() {
            Some(OpenRecord::Def(draft)) => self.add(Entry::Def(draft)),
            _ => Ok(()),
        }
    }

    /// The superclasses and the body of the open record, whose `NAME` is `name`.
    fn record_body(&mut self, name: Val) -> Res<()> {
        self.scopes.open();
        self.scopes.body_start = self.scopes.len();
        let mut more = self.eat(b':')?;
        let expected = if more {
            "`,`, `{` or `;`"
        } else {
            "`:`, `{` or `;`"
        };
        while more {
            self.superclass(name)?;
            more = self.eat(b',')?;
        }
        if !self.at(b';') && !self.at(b'{') {
            return Err(self.expected(expected));
        }
        let (lets, origins) = (std::mem::take(&mut self.lets), self.let_origins);
        self.edit(|eval, draft| apply_lets(eval, draft, &lets, origins))?;
        self.lets = lets;
        if !self.eat(b';')? {
            self.advance()?;
            while !self.eat(b'}')? {
                self.body_item()?;
            }
            self.reject_semicolon()?;
        }
        self.scopes.close();
        Ok(())
    }

    pub(super) fn reject_semicolon(&mut self) -> Res<()> {
        if self.at(b';') {
            Err(self.fail(self.span, "no `;` follows the `}` of a body"))
        } else {
            Ok(())
        }
    }

    fn superclass(&mut self, name: Val) -> Res<()> {
        let (class, span) = self.class()?;
        let arguments = self.argument_list(self.eval.store[class].template, span, true)?;
        let heir = if let Some(OpenRecord::Class(heir)) = self.record {
            Some(heir)
        } else {
            None
        };
        if heir.is_some_and(|heir| self.eval.store.derives(&[class], heir)) {
            return Err(self.fail(span, "a class cannot derive from itself"));
        }
        let inherited = self.edit(|eval, draft| eval.inherit(draft, name, class, &arguments));
        self.placed(span, inherited)?;
        if let Some(heir) = heir {
            let store = self.store();
            let ancestry: Vec<_> = store
                .superclasses(store[heir].body.head.parents)
                .chain([heir])
                .collect();
            store.retain(2 * size_of_val(&store[class].ancestry[..]))?;
            store[heir].sorted_ancestry.clone_from(&ancestry);
            store[heir].sorted_ancestry.sort_unstable();
            store[heir].ancestry = ancestry;
        }
        Ok(())
    }

    fn body_item(&mut self) -> Res<()> {
        match self.token {
            Token::Keyword(keyword @ (Keyword::Assert | Keyword::Dump)) => {
                let span = self.advance()?;
                let check = self.check(keyword, span)?;
                self.edit(|_, draft| {
                    draft.checks.push(check);
                    Ok(())
                })
            }
            Token::Keyword(Keyword::Defvar) => self.advance().and_then(|_| self.defvar()),
            Token::Keyword(Keyword::Let) => {
                self.advance()?;
                let (name, span) = self.name("the name of a field")?;
                let bits = self.bits_to_set(b'{', b'}')?;
                self.expect(b'=')?;
                let ty = self.edit(|eval, draft| {
                    eval.let_slot(&draft.head, name, span)
                        .map(|slot| eval.store.layouts.declaration(draft.head.layout, slot).ty)
                })?;
                self.field_value(
                    Let {
                        name,
                        span,
                        bits,
                        value: Val::UNSET,
                    },
                    ty,
                )
            }
            Token::Keyword(
                Keyword::Field
                | Keyword::Bit
                | Keyword::Bits
                | Keyword::Int
                | Keyword::String
                | Keyword::Code
                | Keyword::List
                | Keyword::Dag,
            )
            | Token::Name(_) => self.field_declaration(),
            _ => Err(self.expected("a field, `let`, `defvar`, `assert`, `dump` or `}`")),
        }
    }

    /// The bits that a `let` names, if any, from the value's bit 0 up.
    pub(super) fn bits_to_set(&mut self, open: u8, close: u8) -> Res<Vec<u32>> {
        let mut bits = if self.at(open) {
            self.ranges(close, limits::BITS)?
        } else {
            Vec::new()
        };
        bits.reverse();
        Ok(bits)
    }

    fn field_declaration(&mut self) -> Res<()> {
        let keyword = self.eat_keyword(Keyword::Field)?;
        let (ty, name, span) = self.declarator()?;
        if self.eval.store.strings[name].names_variable && self.scopes.innermost_has(name) {
            return Err(self.fail(
                span,
                format!("`{}` is already a variable", self.spelling(name)),
            ));
        }
        let declared =
            self.edit(|eval, draft| eval.declare(draft, name, Declaration { ty, keyword }));
        self.placed(span, declared)?;
        if self.eat(b'=')? {
            return self.field_value(
                Let {
                    name,
                    span: self.span,
                    bits: Vec::new(),
                    value: Val::UNSET,
                },
                ty,
            );
        }
        self.expect(b';')?;
        self.note_origin(name, span)
    }

    /// Parses `value;` and carries out `assignment` with it.
    fn field_value(&mut self, assignment: Let, ty: Ty) -> Res<()> {
        let (value, span) = self.spanned_value(Some(ty))?;
        self.expect(b';')?;
        if assignment.bits.is_empty()
            && self.eval.store.operands_if(value, Op::Field)
                == Some(&[Val::string(assignment.name)])
        {
            return Err(self.fail(
                span,
                format!(
                    "the field `{}` cannot be set to itself",
                    self.spelling(assignment.name)
                ),
            ));
        }
        self.note_origin(assignment.name, span)?;
        self.edit(|eval, draft| {
            eval.assign(
                draft,
                &Let {
                    value,
                    ..assignment
                },
            )
        })
    }

    fn note_origin(&mut self, name: Sym, span: Span) -> Res<()> {
        self.edit(|eval, draft| {
            draft.head.origins = eval
                .store
                .places
                .add_origin(draft.head.origins, Origin::Set(name, span));
            Ok(())
        })
    }
}
