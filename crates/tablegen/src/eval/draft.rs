//! Builds a draft: inherits from classes, declares fields and sets them.

use super::{Binding, Bound, Evaluator, Moment, Stage};
use crate::store::{
    Check, ClassId, Declaration, Draft, Head, Layout, Needs, Origin, Res, Run, Span, Stop, Sym,
    TemplateId, Ty, Val,
};

/// `let name{bits} = value`.
pub struct Let {
    pub name: Sym,
    pub span: Span,
    /// The bits that it sets, from the value's bit 0 up. Empty if it sets the whole field.
    pub bits: Vec<u32>,
    pub value: Val,
}

/// The union of two layouts, and where the fields of the second are in it.
pub(super) type Merge = (Layout, Box<[u16]>);

impl Evaluator {
    /// Starts the stage that binds a template's arguments, which are on the stack from `base` as the
    /// operands of a call. It pops them; [`Evaluator::unbind`] ends the stage.
    pub(super) fn bind(&mut self, template: TemplateId, name: Val, base: usize) -> Stage {
        let first = self.bindings.len();
        let given = |value| Binding {
            value,
            is_default: false,
        };
        let (positional, named) =
            self.store.stack[base + 1..].split_at(self.store.stack[base].to_index());
        self.bindings.push(given(name));
        self.bindings.extend(positional.iter().copied().map(given));
        let omitted = &self.store[template][positional.len()..];
        self.bindings
            .extend(omitted.iter().map(|parameter| Binding {
                value: parameter.default,
                is_default: true,
            }));
        for &[index, value] in named.as_chunks().0 {
            self.bindings[first + 1 + index.to_index()] = given(value);
        }
        self.store.stack.truncate(base);
        self.stage(
            Bound::Arguments { template, first },
            Needs::ARGUMENT,
            Moment::parsing(true),
        )
    }

    pub(super) fn unbind(&mut self, stage: &Stage) {
        if let Bound::Arguments { first, .. } = stage.bound {
            self.bindings.truncate(first);
        }
    }

    /// Evaluates the open value of one field.
    #[inline(always)]
    pub(super) fn resolve_field(
        &mut self,
        head: &Head,
        slot: usize,
        value: Val,
        stage: &Stage,
    ) -> Res<Val> {
        let result = self.resolve(value, stage).and_then(|result| {
            if result == value {
                Ok(value)
            } else {
                self.fit_field(head.layout, slot, result)
            }
        });
        result.map_err(|stop| self.blame_field(stop, head, slot))
    }

    #[inline(always)]
    fn fit_field(&mut self, layout: Layout, slot: usize, value: Val) -> Res<Val> {
        self.fit(
            value,
            self.store.layouts.declaration(layout, slot).ty,
            |this| this.store.layouts.names(layout)[slot],
        )
    }

    #[cold]
    pub(super) fn blame_field(&mut self, stop: Stop, head: &Head, slot: usize) -> Stop {
        let stop = self.store.blame_record(stop, head);
        let name = self.store.layouts.names(head.layout)[slot];
        let text = format!("the value of `{}`", self.store.strings.get(name));
        self.store.blame(stop, self.store.origin(head, name), &text)
    }

    /// Evaluates the fields from the slot `first` on.
    pub(super) fn resolve_fields(
        &mut self,
        draft: &mut Draft,
        first: usize,
        stage: &Stage,
    ) -> Res<()> {
        for (slot, value) in draft.values.iter_mut().enumerate().skip(first) {
            if value.may_need(stage.summary) {
                *value = self.resolve_field(&draft.head, slot, *value, stage)?;
            }
        }
        self.resolve_checks(&mut draft.checks, &draft.head, stage)
    }

    /// Evaluates checks, and drops those that hold.
    #[inline]
    pub(super) fn resolve_checks(
        &mut self,
        checks: &mut Vec<Check>,
        head: &Head,
        stage: &Stage,
    ) -> Res<()> {
        let mut kept = 0;
        for index in 0..checks.len() {
            if let Some(check) = self
                .resolve_check(checks[index], stage)
                .map_err(|stop| self.store.blame_record(stop, head))?
            {
                checks[kept] = check;
                kept += 1;
            }
        }
        checks.truncate(kept);
        Ok(())
    }

    /// `None` for an assertion that holds.
    pub(super) fn resolve_check(&mut self, check: Check, stage: &Stage) -> Res<Option<Check>> {
        self.store.charge(4)?;
        let condition = check
            .condition
            .map(|condition| self.resolve(condition, stage))
            .transpose()?;
        let holds = condition
            .and_then(|condition| self.store.number(condition))
            .is_some_and(|number| number != 0);
        if holds && !self.store.needs(check.message).meets(Needs::CALL) {
            return Ok(None);
        }
        Ok(Some(Check {
            condition,
            message: self.resolve(check.message, stage)?,
            ..check
        }))
    }

    /// Makes `class` a superclass, with `name` as its `NAME` and `arguments` as the operands of a call.
    pub fn inherit(
        &mut self,
        draft: &mut Draft,
        name: Val,
        class: ClassId,
        arguments: &[Val],
    ) -> Res<()> {
        draft.head.parents = self.store.add_parent(draft.head.parents, class)?;
        draft.head.origins = self
            .store
            .places
            .add_origin(draft.head.origins, Origin::Inherited(class));
        let body = &self.store[class].body;
        draft.checks.extend_from_slice(&body.checks);
        let first = if draft.values.is_empty() {
            draft.head.layout = body.head.layout;
            draft.values.extend_from_slice(&body.values);
            0
        } else {
            self.merge_fields(draft, class)?
        };
        self.store.charge((draft.values.len() - first) / 2)?;
        let base = self.store.stack.len();
        self.store.stack.extend_from_slice(arguments);
        let stage = self.bind(self.store[class].template, name, base);
        self.resolve_fields(draft, first, &stage)?;
        self.unbind(&stage);
        Ok(())
    }

    /// Copies the fields of `class` into a draft that has some, and returns the first slot it wrote.
    fn merge_fields(&mut self, draft: &mut Draft, class: ClassId) -> Res<usize> {
        let (own, other) = (draft.head.layout, self.store[class].body.head.layout);
        let (layout, slots) = match self.merges.remove(&[own, other]) {
            Some(merge) => merge,
            None => self.merge_layouts(own, other)?,
        };
        draft.head.layout = layout;
        draft.values.reserve_exact(layout.len() - own.len());
        for (index, &slot) in slots.iter().enumerate() {
            let (slot, value) = (usize::from(slot), self.store[class].body.values[index]);
            if slot < own.len() {
                draft.values[slot] = self.fit_field(layout, slot, value)?;
            } else {
                draft.values.push(value);
            }
        }
        let first = slots.iter().min().map_or(own.len(), |&slot| slot.into());
        self.merges.insert([own, other], (layout, slots));
        Ok(first)
    }

    fn merge_layouts(&mut self, own: Layout, other: Layout) -> Res<Merge> {
        self.store.retain(2 * other.len())?;
        let (mut layout, mut slots) = (own, Vec::with_capacity(other.len()));
        for index in 0..other.len() {
            let name = self.store.layouts.names(other)[index];
            let slot = self.store.seek_slot(own, name).unwrap_or(layout.len());
            if slot == layout.len() {
                layout = self.store.extend_layout(
                    layout,
                    name,
                    self.store.layouts.declaration(other, index),
                )?;
            }
            slots.push(slot as u16);
        }
        Ok((layout, slots.into()))
    }

    /// Adds an unset field. One that exists keeps its type and loses its value.
    pub fn declare(&mut self, draft: &mut Draft, name: Sym, declaration: Declaration) -> Res<()> {
        let slot = self
            .store
            .seek_slot(draft.head.layout, name)
            .unwrap_or(draft.values.len());
        if slot == draft.values.len() {
            draft.head.layout = self
                .store
                .extend_layout(draft.head.layout, name, declaration)?;
            draft.values.push(Val::UNSET);
        }
        let unset = self.fit(Val::UNSET, declaration.ty, |_| name)?;
        draft.values[slot] = self.fit_field(draft.head.layout, slot, unset)?;
        Ok(())
    }

    /// The slot of the field that a `let` names.
    pub fn let_slot(&mut self, head: &Head, name: Sym, span: Span) -> Res<usize> {
        self.store.seek_slot(head.layout, name).ok_or_else(|| {
            let stop = self.store.fail_at(
                span,
                format!("the record has no field `{}`", self.store.strings.get(name)),
            );
            self.store.blame_record(stop, head)
        })
    }

    pub fn assign(&mut self, draft: &mut Draft, assignment: &Let) -> Res<()> {
        let slot = self.let_slot(&draft.head, assignment.name, assignment.span)?;
        let result =
            self.store
                .charge(1 + assignment.bits.len())
                .and_then(|()| match assignment.bits[..] {
                    [] => self.fit_field(draft.head.layout, slot, assignment.value),
                    _ => self.splice(draft.values[slot], assignment),
                });
        draft.values[slot] = result.map_err(|stop| self.store.locate(stop, assignment.span))?;
        Ok(())
    }

    /// `old`, with the bits that `assignment` names replaced.
    fn splice(&mut self, old: Val, assignment: &Let) -> Res<Val> {
        let Let {
            name, bits, value, ..
        } = assignment;
        let fail = |this: &mut Self, cause: String| {
            Err(this
                .store
                .fail(format!("`{}` {cause}", this.store.strings.get(*name))))
        };
        let Some(width) = self.store.width(old) else {
            return fail(self, "is not of a `bits` type".into());
        };
        let Some(new) = self.cast(*value, Ty::bits(bits.len() as u32))? else {
            return fail(
                self,
                format!(
                    "cannot hold {} in {} of its bits",
                    self.store.describe(*value),
                    bits.len()
                ),
            );
        };
        // Each run of `new`, and the bit at which it goes.
        let mut runs: Vec<(u32, Run)> = Vec::new();
        for (index, &bit) in bits.iter().enumerate() {
            match runs.last_mut() {
                Some((at, run)) if *at + run.len == bit => run.len += 1,
                _ => runs.push((bit, Run::new(new, index as u32, 1))),
            }
        }
        runs.sort_unstable_by_key(|&(at, _)| at);
        let (mut result, mut done) = (self.store.start_bits(), 0);
        for (at, run) in runs {
            if at < done {
                return fail(self, format!("has its bit {at} set twice"));
            }
            if at + run.len > width {
                return fail(
                    self,
                    format!("has {width} bits, so no bit {}", at + run.len - 1),
                );
            }
            self.store
                .push_bits(&mut result, Run::new(old, done, at - done), None)?;
            self.store.push_bits(&mut result, run, None)?;
            done = at + run.len;
        }
        self.store
            .push_bits(&mut result, Run::new(old, done, width - done), None)?;
        self.store.finish_bits(result)
    }
}
