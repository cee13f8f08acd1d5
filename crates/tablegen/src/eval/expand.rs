//! Expands multiclasses, and unrolls `foreach` and `if` statements.

use super::{Bound, Evaluator, Moment, Stage};
use crate::store::{Check, Draft, Needs, Op, Res, Span, Sym, TemplateId, Val};

/// A statement that waits for template arguments or loop variables.
pub enum Entry {
    Def(Draft),
    Loop(Loop),
    Check(Check),
}

/// A `foreach`, or without a variable a branch of an `if`, whose list has one element or none.
pub struct Loop {
    pub span: Span,
    pub variable: Option<Sym>,
    pub list: Val,
    pub body: Vec<Entry>,
}

/// Where an expansion goes.
pub struct Target<'a> {
    /// Without a list, each entry takes effect at once.
    pub entries: Option<&'a mut Vec<Entry>>,
    /// Whether no multiclass or loop encloses it, so that every loop must unroll.
    pub is_final: bool,
    /// The `defm` that asks for it.
    pub site: Option<Span>,
}

impl Entry {
    fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Def(draft) => size_of_val(&draft.values[..]) + size_of_val(&draft.checks[..]),
                _ => 0,
            }
    }

    /// Calls `edit` on each draft.
    pub fn for_each_draft(&mut self, edit: &mut impl FnMut(&mut Draft) -> Res<()>) -> Res<()> {
        match self {
            Self::Def(draft) => edit(draft),
            Self::Loop(inner) => inner
                .body
                .iter_mut()
                .try_for_each(|entry| entry.for_each_draft(edit)),
            Self::Check(_) => Ok(()),
        }
    }
}

impl Evaluator {
    /// Appends an entry to a list that is kept.
    pub fn keep(&mut self, entries: &mut Vec<Entry>, entry: Entry) -> Res<()> {
        self.store.retain(entry.bytes())?;
        entries.push(entry);
        Ok(())
    }

    /// Accounts for an entry that leaves the list which kept it.
    pub fn release(&mut self, entry: &Entry) {
        self.store.release(entry.bytes());
    }

    fn release_all(&mut self, entries: &[Entry]) {
        for entry in entries {
            self.release(entry);
            if let Entry::Loop(inner) = entry {
                self.release_all(&inner.body);
            }
        }
    }

    /// Sends `entry` to `target`, unrolling it as far as possible if it is a loop.
    pub fn emit(&mut self, entry: Entry, target: &mut Target) -> Res<()> {
        let Entry::Loop(inner) = entry else {
            return self.deliver(entry, target);
        };
        let bound = Bound::Arguments {
            template: TemplateId::default(),
            first: self.bindings.len(),
        };
        let mut stage = self.stage(bound, Needs::LOOP, Moment::parsing(true));
        self.unroll(&inner, &mut stage, target)?;
        self.release_all(&inner.body);
        Ok(())
    }

    fn deliver(&mut self, entry: Entry, target: &mut Target) -> Res<()> {
        match (&mut target.entries, entry) {
            (Some(entries), entry) => self.keep(entries, entry),
            (None, Entry::Def(draft)) => self.define(draft),
            (None, Entry::Check(check)) => self.run_check(check),
            (None, entry) => self.emit(entry, target),
        }
    }

    /// Instantiates the entries of a multiclass, with `arguments` as the operands of a call.
    pub fn expand_multiclass(
        &mut self,
        template: TemplateId,
        entries: &[Entry],
        name: Val,
        arguments: &[Val],
        target: &mut Target,
    ) -> Res<()> {
        let base = self.store.stack.len();
        self.store.stack.extend_from_slice(arguments);
        let mut stage = self.bind(template, name, base);
        self.expand(entries, &mut stage, target, false)?;
        self.unbind(&stage);
        Ok(())
    }

    fn expand(
        &mut self,
        entries: &[Entry],
        stage: &mut Stage,
        target: &mut Target,
        in_loop: bool,
    ) -> Res<()> {
        for entry in entries {
            let expanded = match entry {
                Entry::Def(draft) => Some(Entry::Def(self.substitute(
                    draft,
                    stage,
                    target.site,
                    in_loop,
                )?)),
                Entry::Check(check) => self
                    .resolve_check(*check, stage)
                    .map_err(|stop| self.store.locate(stop, check.span))?
                    .map(Entry::Check),
                Entry::Loop(inner) => self
                    .nested(|this| this.unroll(inner, stage, target))
                    .map(|()| None)?,
            };
            if let Some(entry) = expanded {
                self.deliver(entry, target)?;
            }
            if target.entries.is_none() && std::mem::take(&mut self.missed_def) {
                stage.stamp = self.next_stamp();
            }
        }
        Ok(())
    }

    fn substitute(
        &mut self,
        draft: &Draft,
        stage: &Stage,
        site: Option<Span>,
        in_loop: bool,
    ) -> Res<Draft> {
        self.store.charge(16 + draft.values.len() / 4)?;
        let mut draft = draft.clone();
        draft.head.serial = self.store.next_serial();
        if let Some(site) = site {
            draft.head.place = self.store.places.add_place(draft.head.place, site, in_loop);
        }
        draft.name = self
            .resolve(draft.name, stage)
            .map_err(|stop| self.store.blame_record(stop, &draft.head))?;
        self.resolve_fields(&mut draft, 0, stage)?;
        Ok(draft)
    }

    fn unroll(&mut self, inner: &Loop, stage: &mut Stage, target: &mut Target) -> Res<()> {
        let list = self
            .loop_list(inner, stage, target.is_final)
            .map_err(|stop| self.store.locate(stop, inner.span))?;
        let Some(node) = self.store.node_if(list, Op::List) else {
            let mut body = Vec::new();
            self.expand(
                &inner.body,
                stage,
                &mut Target {
                    entries: Some(&mut body),
                    ..*target
                },
                true,
            )?;
            return self.deliver(
                Entry::Loop(Loop {
                    list,
                    body,
                    ..*inner
                }),
                target,
            );
        };
        let Some(variable) = inner.variable else {
            return if node.len == 0 {
                Ok(())
            } else {
                self.expand(&inner.body, stage, target, true)
            };
        };
        // As in LLVM, a loop variable also stands in for a field of the same name.
        let shadows = if self.store.strings[variable].read_as_field {
            Needs::FIELD
        } else {
            Needs::NOTHING
        };
        let provides = stage.provides.without(Needs::ANY) | Needs::LOOP | shadows;
        for index in 0..node.len {
            self.store
                .charge(4)
                .map_err(|stop| self.store.locate(stop, inner.span))?;
            self.loop_values
                .push((variable, self.store.nodes.operand(node, index)));
            let mut iteration = self.stage(stage.bound, provides, stage.moment);
            self.expand(&inner.body, &mut iteration, target, true)
                .map_err(|stop| self.store.locate(stop, inner.span))?;
            self.loop_values.pop();
        }
        if target.entries.is_none() {
            stage.stamp = self.next_stamp();
        }
        Ok(())
    }

    /// The list of a loop. It is a literal if `is_final`.
    fn loop_list(&mut self, inner: &Loop, stage: &Stage, is_final: bool) -> Res<Val> {
        let outside_records = Stage {
            moment: Moment::default(),
            stamp: self.next_stamp(),
            ..*stage
        };
        let mut list = self.resolve(inner.list, &outside_records)?;
        if is_final && self.store.node_if(list, Op::List).is_none() {
            list = self.resolve_finally(list)?;
            if self.store.node_if(list, Op::List).is_none() {
                let (what, stuck) = match (inner.variable, self.store.operands_if(list, Op::If)) {
                    (None, Some(&[condition, ..])) => {
                        ("condition of this `if` is not a known number", condition)
                    }
                    _ => ("range of this `foreach` is not a known list", list),
                };
                return Err(self
                    .store
                    .fail(format!("the {what}: `{}`", self.store.excerpt(stuck))));
            }
        }
        Ok(list)
    }
}
