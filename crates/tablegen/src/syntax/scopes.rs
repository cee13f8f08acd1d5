//! What a name stands for.

use rustc_hash::FxHashMap;

use super::{OpenRecord, Parser};
use crate::store::{Head, Op, Res, Span, Stop, Sym, Val};

struct Variable {
    name: Sym,
    value: Val,
    /// The variable of this name that it hides.
    hidden: Option<usize>,
    used: bool,
}

/// Template arguments, loop variables and local `defvar`s.
#[derive(Default)]
pub struct Scopes {
    variables: Vec<Variable>,
    visible: FxHashMap<Sym, usize>,
    /// Where each scope starts.
    starts: Vec<usize>,
    /// Where the variables of the open record's body start. Its fields hide those before.
    pub body_start: usize,
}

impl Scopes {
    pub fn len(&self) -> usize {
        self.variables.len()
    }

    pub fn depth(&self) -> usize {
        self.starts.len()
    }

    pub fn is_global(&self) -> bool {
        self.starts.is_empty()
    }

    pub fn open(&mut self) {
        self.starts.push(self.len());
    }

    pub fn close(&mut self) {
        let start = self.starts.pop().unwrap_or_default();
        for variable in self.variables.drain(start..).rev() {
            match variable.hidden {
                Some(hidden) => self.visible.insert(variable.name, hidden),
                None => self.visible.remove(&variable.name),
            };
        }
    }

    pub fn innermost_has(&self, name: Sym) -> bool {
        self.visible
            .get(&name)
            .zip(self.starts.last())
            .is_some_and(|(index, start)| index >= start)
    }

    pub fn is_used(&self, name: Sym) -> bool {
        self.visible
            .get(&name)
            .is_some_and(|&index| self.variables[index].used)
    }
}

impl Parser<'_> {
    pub(super) fn bind(&mut self, name: Sym, value: Val) {
        self.store().strings[name].names_variable = true;
        let hidden = self.scopes.visible.insert(name, self.scopes.len());
        self.scopes.variables.push(Variable {
            name,
            value,
            hidden,
            used: false,
        });
    }

    pub(super) fn open_head(&self) -> Option<Head> {
        Some(match self.record.as_ref()? {
            OpenRecord::Class(class) => self.eval.store[*class].body.head,
            OpenRecord::Def(draft) => draft.head,
        })
    }

    pub(super) fn has_field(&self, name: Sym) -> bool {
        self.open_head()
            .is_some_and(|head| self.eval.store.slot(head.layout, name).is_some())
    }

    /// A variable, or a field of the open record.
    pub(super) fn local(&mut self, name: Sym) -> Res<Option<Val>> {
        let mut variable = if self.eval.store.strings[name].names_variable {
            self.scopes.visible.get(&name).copied()
        } else {
            None
        };
        match (self.open_head(), variable) {
            (Some(head), _) if variable.is_none_or(|index| index < self.scopes.body_start) => {
                let store = self.store();
                if let Some(slot) = store.seek_slot(head.layout, name) {
                    store.strings[name].read_as_field = true;
                    return store
                        .node(
                            Op::Field,
                            store.layouts.declaration(head.layout, slot).ty,
                            &[Val::string(name)],
                        )
                        .map(Some);
                }
            }
            (Some(_), Some(index)) if self.iterators > 0 => {
                variable = self.argument_behind(index).or(variable)
            }
            _ => {}
        }
        Ok(variable.map(|index| {
            self.scopes.variables[index].used = true;
            self.scopes.variables[index].value
        }))
    }

    /// In the body of an iterator, LLVM finds a class's argument before a `defvar` that hides it.
    fn argument_behind(&self, index: usize) -> Option<usize> {
        let is = |index: usize, op| {
            self.eval
                .store
                .node_if(self.scopes.variables[index].value, op)
                .is_some()
        };
        let in_class = matches!(self.record, Some(OpenRecord::Class(_)));
        self.scopes.variables[index].hidden.filter(|&hidden| {
            in_class
                && hidden < self.scopes.body_start
                && is(hidden, Op::Argument)
                && !is(index, Op::Item)
        })
    }

    /// A def, or a top-level variable.
    pub(super) fn global(&self, name: Sym) -> Option<Val> {
        let store = &self.eval.store;
        store
            .def_named(name)
            .map(Val::def)
            .or_else(|| store.globals.get(&name).copied())
    }

    /// What a name that is not local stands for.
    pub(super) fn nonlocal(&mut self, name: Sym, span: Span) -> Res<Val> {
        if let Some(value) = self.global(name) {
            return Ok(value);
        }
        match &self.record {
            // A def may name itself, and is looked up when it is complete.
            Some(OpenRecord::Def(draft))
                if draft.name == Val::string(name) && self.multiclass.is_none() =>
            {
                let ty = self.eval.store[draft.head.parents].ty;
                self.store().node(Op::Cast, ty, &[Val::string(name)])
            }
            _ => Err(self.unknown(name, span, "value")),
        }
    }

    /// The error for a name that is no `wanted`.
    #[cold]
    pub(super) fn unknown(&mut self, name: Sym, span: Span, wanted: &str) -> Stop {
        let text = self.spelling(name).to_owned();
        let message = format!("no {wanted} is named `{text}`");
        let stop = self.store().fail_unknown(name, wanted == "value", message);
        let stop = self.store().blame(stop, span, "");
        let help = if self.multiclasses.contains_key(&name) {
            format!("`{text}` is a multiclass, which `defm` instantiates")
        } else if self.eval.store.class_ids.contains_key(&name) {
            format!("`{text}` is a class, which `def` or `{text}<...>` instantiates")
        } else if self.global(name).is_some() {
            format!("`{text}` is a def or a variable")
        } else {
            return stop;
        };
        self.store().advise(stop, help)
    }
}
