//! Turns drafts and calls into defs.

use super::{Bound, Evaluator, Moment, Stage};
use crate::store::{
    Check, ClassId, Def, DefId, Draft, Head, Name, Needs, Op, ParentsId, PlaceId, Res, Span, Stamp,
    Ty, Val,
};
use crate::{Diagnostic, Severity, limits};

/// A call without variables remembers its def for good, under a stamp that no stage has.
const INSTANTIATED: Stamp = Stamp(1);

const FINAL: Moment = Moment {
    in_record: false,
    is_final: true,
    this: None,
};

impl Evaluator {
    /// Pops the operands of a call from `base` up. Equal calls give one def, made when the first of
    /// them has no variables left.
    pub fn pop_call(&mut self, ty: Ty, base: usize, site: Span) -> Res<Val> {
        let call = self.store.pop_node_at(Op::Call, ty, base, site)?;
        if let Some(def) = self.store.nodes.recall(call, INSTANTIATED) {
            return Ok(def);
        }
        let class = self.store.called_class(ty);
        // Recursion in a branch that may not be taken waits until it is, or it might never end.
        if self.store.needs(call).meets(Needs::VARIABLES)
            || self.speculating && self.store[class].active > 0
        {
            return Ok(call);
        }
        let speculating = std::mem::replace(&mut self.speculating, false);
        self.store[class].active += 1;
        let def = self.nested(|this| this.instantiate(class, call));
        self.store[class].active -= 1;
        let def = Val::def(def?);
        self.speculating = speculating;
        self.store.nodes.remember(call, INSTANTIATED, def);
        Ok(def)
    }

    #[inline(never)]
    fn instantiate(&mut self, class: ClassId, call: Val) -> Res<DefId> {
        let store = &mut self.store;
        let name = Name::Anonymous(store.next_anonymous());
        let head = Head {
            parents: store.add_parent(ParentsId::default(), class)?,
            place: store
                .places
                .add_place(PlaceId::default(), store.nodes.call_site(call), false),
            serial: store.next_serial(),
            ..store[class].body.head
        };
        let def = self.start_def(name, head)?;
        let store = &mut self.store;
        let body = &store.classes[class.0 as usize].body;
        store.values.append(&body.values);
        let mut checks = body.checks.clone();
        let base = store.stack.len();
        store.push_operands(store.nodes.get(call));
        let stage = self.bind(self.store[class].template, Val::NONE, base);
        let open = self.resolve_def(def, &stage)?;
        self.resolve_checks(&mut checks, &head, &stage)?;
        self.unbind(&stage);
        if open || !checks.is_empty() {
            self.settle(def, Val::NONE, checks)?;
        }
        self.store.publish(def);
        Ok(def)
    }

    /// Adds a def whose values the caller appends.
    fn start_def(&mut self, name: Name, head: Head) -> Res<DefId> {
        self.store.charge(24 + head.layout.len())?;
        self.store.defs.push(Def {
            name,
            head,
            first: self.store.values.len() as u32,
        });
        Ok(DefId::new(self.store.defs.len() - 1))
    }

    /// Evaluates the fields of `def` in place, and tells whether any is still open.
    fn resolve_def(&mut self, def: DefId, stage: &Stage) -> Res<bool> {
        let Def { head, first, .. } = self.store[def];
        let (mut slot, mut open) = (0, false);
        let values = |slot: usize| first as usize + slot..first as usize + head.layout.len();
        while let Some(skipped) = self.store.values[values(slot)]
            .iter()
            .position(|value| value.is_open())
        {
            slot += skipped;
            let at = values(slot).start;
            let value = self.resolve_field(&head, slot, self.store.values[at], stage)?;
            self.store.values[at] = value;
            open |= value.is_open();
            slot += 1;
        }
        Ok(open)
    }

    /// The last stage: evaluates references between fields, and runs the checks. Tells whether a
    /// field is still open.
    fn settle(&mut self, def: DefId, provisional_name: Val, mut checks: Vec<Check>) -> Res<bool> {
        let (head, cache) = (self.store[def].head, self.store.stack.len());
        self.store
            .stack
            .resize(cache + head.layout.len(), Val::UNSET);
        let moment = Moment {
            in_record: true,
            this: Some(def),
            ..FINAL
        };
        let mut stage = self.stage(
            Bound::Fields {
                def,
                cache,
                provisional_name,
            },
            Needs::FIELD | Needs::FINAL | Needs::NUMBER,
            moment,
        );
        stage.keeps_references = true;
        let open = self.resolve_def(def, &stage)?;
        self.resolve_checks(&mut checks, &head, &stage)?;
        self.store.stack.truncate(cache);
        for check in checks {
            self.report(check, Some(&head))?;
        }
        Ok(open)
    }

    /// Makes a def of a draft that waits for no arguments or loops.
    pub(super) fn define(&mut self, draft: Draft) -> Res<()> {
        let name = self.final_name(&draft)?;
        let def = self.start_def(name, draft.head)?;
        self.store.values.append(&draft.values);
        if self.settle(def, draft.name, draft.checks)? {
            self.check_concrete(def)?;
        }
        for index in 0..self.collectors.len() {
            let (element, span) = (self.collectors[index].element, self.collectors[index].span);
            if !self.def_is_a(def, element) {
                let stop = self.wrong_record(Val::def(def), element);
                let stop = self.store.blame_record(stop, &draft.head);
                return Err(self.store.blame(stop, span, "this `defset` collects it"));
            }
            self.store.retain(size_of::<Val>())?;
            self.collectors[index].defs.push(Val::def(def));
        }
        self.store.publish(def);
        Ok(())
    }

    fn final_name(&mut self, draft: &Draft) -> Res<Name> {
        if let Some(&[number]) = self.store.operands_if(draft.name, Op::Anonymous) {
            let is_free = self.store.anonymous.defs[number.to_index()].is_none();
            return Ok(Name::Anonymous(if is_free {
                number.to_index() as u32
            } else {
                self.store.next_anonymous()
            }));
        }
        let name = self
            .resolve_finally(draft.name)
            .map_err(|stop| self.store.blame_record(stop, &draft.head))?;
        let store = &mut self.store;
        let Some(sym) = name.as_sym() else {
            let stop = store.fail(format!(
                "the name of a def must be a known string, but is {}",
                store.describe(name)
            ));
            return Err(store.blame_record(stop, &draft.head));
        };
        if let Some(earlier) = store.def_named(sym) {
            let stop = store.fail(format!("`{}` is defined twice", store.strings.get(sym)));
            let stop = store.blame_record(stop, &draft.head);
            let last = store.places.chain(store[earlier].head.place).pop();
            return Err(store.blame(
                stop,
                last.map(|place| place.span).unwrap_or_default(),
                "first defined here",
            ));
        }
        Ok(Name::Given(sym))
    }

    /// Evaluates what waits only for the end of its scope, outside any record.
    #[inline]
    pub fn resolve_finally(&mut self, value: Val) -> Res<Val> {
        if !value.is_open() {
            return Ok(value);
        }
        let stage = self.stage(Bound::Nothing, Needs::FINAL | Needs::NUMBER, FINAL);
        self.resolve(value, &stage)
    }

    /// Only a `field`, or a bit that refers to another field, may stay open in a def.
    fn check_concrete(&mut self, def: DefId) -> Res<()> {
        let store = &self.store;
        let head = store[def].head;
        let is_reference =
            |source: Val| !source.is_open() || store.nodes.get(source).op.is_variable();
        let is_stuck = |&(slot, &value): &(usize, &Val)| {
            value.is_open()
                && !store.layouts.declaration(head.layout, slot).keyword
                && (store.width(value).is_none()
                    || !store.runs(value).all(|run| is_reference(run.source)))
        };
        let Some((slot, &value)) = store.values_of(def).iter().enumerate().find(is_stuck) else {
            return Ok(());
        };
        let culprit = store
            .runs(value)
            .map(|run| run.source)
            .find(|&source| !is_reference(source))
            .unwrap_or(value);
        let field = store.strings.get(store.layouts.names(head.layout)[slot]);
        let message = format!(
            "the field `{field}` of `{}` cannot be evaluated past `{}`",
            store.def_name(def),
            store.excerpt(culprit)
        );
        let stop = self.store.fail(message);
        Err(self.blame_field(stop, &head, slot))
    }

    /// Runs an `assert` or `dump` that is in no record.
    pub(super) fn run_check(&mut self, check: Check) -> Res<()> {
        let stage = self.stage(Bound::Nothing, Needs::FINAL | Needs::NUMBER, FINAL);
        let check = self
            .resolve_check(check, &stage)
            .map_err(|stop| self.store.locate(stop, check.span))?;
        check.map_or(Ok(()), |check| self.report(check, None))
    }

    /// Carries out an evaluated check, of the record with `head` if it is in one.
    fn report(&mut self, check: Check, head: Option<&Head>) -> Res<()> {
        let Check {
            span,
            condition,
            message,
        } = check;
        let store = &mut self.store;
        let text = || {
            store
                .text(message)
                .map_or_else(|| store.repr(message, limits::STRING_BYTES), str::to_owned)
        };
        let error = match condition.map(|condition| (condition, store.number(condition))) {
            Some((_, Some(0))) => format!("assertion failed: {}", text()),
            Some((_, Some(_))) => return Ok(()),
            Some((condition, None)) => format!(
                "the condition of an assertion must be a known number, but is {}",
                store.describe(condition)
            ),
            None if message.as_sym().is_none() && message.as_def().is_none() => {
                format!(
                    "`dump` needs a string or a def, but has {}",
                    store.describe(message)
                )
            }
            None => {
                let note =
                    Diagnostic::new(Severity::Note, text()).label(store.places.locate(span), "");
                store
                    .retain(512 + note.message().len())
                    .map_err(|stop| store.locate(stop, span))?;
                store.warnings.push(note);
                return Ok(());
            }
        };
        let mut stop = store.fail_at(span, error);
        if let Some(head) = head {
            stop = store.blame_record(stop, head);
        }
        store.recover_from_assertion(stop)
    }
}
