//! `!match` and `!instances`.

use std::rc::Rc;

use super::Evaluator;
use crate::limits;
use crate::regex::Regex;
use crate::store::{Op, Res, Sym, Ty, Val, compare_names};

impl Evaluator {
    fn regex(&mut self, pattern: Sym) -> Res<Rc<Regex>> {
        if let Some(known) = self.patterns.get(&pattern) {
            return Ok(known.clone());
        }
        let store = &mut self.store;
        store.charge(8 * store.strings.len(pattern))?;
        let regex = Regex::new(store.strings.get(pattern)).map_err(|cause| {
            let pattern = store.excerpt(Val::string(pattern));
            store.fail(format!("{pattern} is no regular expression: {cause}"))
        })?;
        store.retain(regex.bytes())?;
        Ok(self.patterns.entry(pattern).or_insert(regex.into()).clone())
    }

    pub(super) fn matches(&mut self, text: Sym, pattern: Sym) -> Res<bool> {
        let regex = self.regex(pattern)?;
        let (found, steps) = regex.search(self.store.strings.get(text), limits::STEPS);
        self.store.charge(steps).map(|()| found)
    }

    /// The defs of the type `wanted` whose names match, as a list of the type `ty`.
    #[cold]
    pub(super) fn instances(&mut self, pattern: Sym, wanted: Ty, ty: Ty) -> Res<Val> {
        let regex = self.regex(pattern)?;
        let store = &mut self.store;
        store.require_all_defs()?;
        store.charge(store.defs.len())?;
        // It rules out most names before they are sorted.
        let prefix = regex.prefix();
        let mut candidates: Vec<_> = store
            .defs_of(|parents| store.is_a(parents.ty, wanted))
            .filter(|&def| prefix.is_empty() || store.def_name(def).as_bytes().starts_with(&prefix))
            .collect();
        store.charge(4 * candidates.len())?;
        candidates.sort_by(|&a, &b| compare_names(store.def_name(a), store.def_name(b)));
        let base = store.stack.len();
        for def in candidates {
            let (found, steps) = regex.search(store.def_name(def), limits::STEPS);
            store.charge(steps)?;
            store.stack.extend(found.then_some(Val::def(def)));
        }
        store.pop_node(Op::List, ty, base)
    }
}
