//! `multiclass` and `defm`.

use super::bodies::apply_lets;
use super::{Multiclass, Parser};
use crate::eval::{Entry, Target};
use crate::lex::Token;
use crate::store::{Draft, Res, Val};

impl Parser<'_> {
    pub(super) fn multiclass(&mut self) -> Res<()> {
        let (name, span) = self.name("the name of a multiclass")?;
        let template = self.new_template();
        if let Some(first) = self.multiclasses.insert(
            name,
            Multiclass {
                template,
                span,
                entries: Vec::new(),
            },
        ) {
            let stop = self.fail(
                span,
                format!("the multiclass `{}` is defined twice", self.spelling(name)),
            );
            return Err(self.store().blame(stop, first.span, "first defined here"));
        }
        let own_name = self.open_template(template, &format!("{}::", self.spelling(name)))?;
        self.multiclass = Some((name, own_name));
        let inherits = self.eat(b':')?;
        let (mut entries, mut more) = (Vec::new(), inherits);
        while more {
            self.instantiate(own_name, false, &mut entries)?;
            more = self.eat(b',')?;
        }
        self.multiclasses.insert(
            name,
            Multiclass {
                template,
                span,
                entries,
            },
        );
        if !(inherits && self.eat(b';')?) {
            self.expect(b'{')?;
            self.scopes.open();
            self.statement()?;
            while !self.eat(b'}')? {
                self.statement()?;
            }
            self.scopes.close();
            self.reject_semicolon()?;
        }
        self.close_template(template);
        self.multiclass = None;
        Ok(())
    }

    /// Parses `Multiclass<arguments>` and appends what it expands to, for a `defm` or an heir.
    fn instantiate(&mut self, name: Val, is_defm: bool, entries: &mut Vec<Entry>) -> Res<()> {
        let (multiclass, span) = self.name("the name of a multiclass")?;
        let template = self
            .multiclasses
            .get(&multiclass)
            .map(|multiclass| multiclass.template);
        let template = template.ok_or_else(|| self.unknown(multiclass, span, "multiclass"))?;
        let arguments = self.argument_list(template, span, is_defm)?;
        let is_final = self.multiclass.is_none() && self.loop_bodies.is_empty();
        let mut target = Target {
            entries: Some(entries),
            is_final,
            site: is_defm.then_some(span),
        };
        let expanded = self.eval.expand_multiclass(
            template,
            &self.multiclasses[&multiclass].entries,
            name,
            &arguments,
            &mut target,
        );
        expanded.map_err(|stop| self.store().blame(stop, span, "instantiated here"))
    }

    pub(super) fn defm(&mut self) -> Res<()> {
        let name = match self.record_name()? {
            Some(name) => name,
            None => self
                .store()
                .anonymous_name()
                .and_then(|name| self.qualify(name))?,
        };
        self.expect(b':')?;
        let mut entries = Vec::new();
        self.instantiate(name, true, &mut entries)?;
        let mut in_classes = false;
        while self.eat(b',')? {
            in_classes |= matches!(self.token, Token::Name(next) if self.eval.store.class_ids.contains_key(&next));
            if !in_classes {
                self.instantiate(name, true, &mut entries)?;
                continue;
            }
            let (class, span) = self.class()?;
            let arguments = self.argument_list(self.eval.store[class].template, span, true)?;
            let mut inherit =
                |draft: &mut Draft| self.eval.inherit(draft, draft.name, class, &arguments);
            let inherited = entries
                .iter_mut()
                .try_for_each(|entry| entry.for_each_draft(&mut inherit));
            self.placed(span, inherited)?;
        }
        if !self.at(b';') {
            return Err(self.expected("`,` or `;`"));
        }
        for mut entry in entries {
            self.eval.release(&entry);
            entry.for_each_draft(&mut |draft| {
                apply_lets(self.eval, draft, &self.lets, self.let_origins)
            })?;
            self.add(entry)?;
        }
        self.expect(b';')
    }
}
