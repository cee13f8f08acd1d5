//! Decides which definitions change, and which instructions become exceptions.

use std::cmp::Reverse;

use exegete_cost::Cost;
use exegete_model::sched::{Access, AccessKind, Definition, Model};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::fit::Fitter;
use super::resources::Revision;
use super::source::Tree;
use crate::{Analysis, Metric};

/// How many of the commonest wishes are tried on all the users of a definition.
const CANDIDATES: usize = 6;

pub(super) struct Plan<'a> {
    pub definitions: IndexMap<Definition<'a>, Cost, FxBuildHasher>,
    pub exceptions: Vec<Exception>,
}

/// A form that the changed definitions do not fit.
pub(super) struct Exception {
    /// The index among the forms.
    pub form: usize,
    pub cost: Cost,
    /// Its class has that cost, and only lacks the advances.
    pub keeps_writes: bool,
    /// The cycles of each new `ReadAdvance`, by input.
    pub advances: Vec<(usize, u32)>,
}

pub(super) fn make<'a>(analysis: &'a Analysis, revision: &Revision, tree: &Tree) -> Plan<'a> {
    let forms = &analysis.forms;
    let special = special_cases(analysis.scheduler.cpu.model());
    let mut users = IndexMap::<_, Vec<Fitter>, FxBuildHasher>::default();
    for form in &forms.all {
        let Some((class, _)) = forms.class_of(form) else {
            continue;
        };
        // With several definitions in a class, a figure does not say which of them is wrong.
        if let [only] = Vec::from_iter(class.definitions())[..] {
            users
                .entry(only)
                .or_default()
                .push(Fitter { revision, form });
        }
    }
    let mut definitions = IndexMap::default();
    for (definition, users) in users {
        let is_editable = tree
            .model
            .at(definition.place())
            .is_some_and(|statement| statement.is_replaceable());
        if !is_editable || special.contains(&definition) {
            continue;
        }
        let old = Cost::of(definition);
        let cost = vote(&users, &[Metric::Latency], &old, Fitter::fit_latency);
        let cost = vote(&users, &Metric::ALL[1..], &cost, Fitter::fit_resources);
        if cost != old {
            definitions.insert(definition, cost);
        }
    }
    let mut claimed = FxHashSet::default();
    let exceptions = forms.all.iter().enumerate().filter_map(|(index, form)| {
        let (class, _) = forms.class_of(form)?;
        let cost = class.cost_with(|definition| {
            definitions
                .get(&definition)
                .cloned()
                .unwrap_or_else(|| Cost::of(definition))
        });
        let fitter = Fitter { revision, form };
        let fitted = fitter.fit(&cost);
        let mut advances = fitter.advances(&fitted);
        // A read that has advances for particular writes stays.
        advances.retain(|&(input, _)| {
            let read = class.class.reads().get(input);
            read.is_none_or(|read| read.kind() == AccessKind::Read && read.advances().is_empty())
        });
        let keeps_writes = fitted == cost;
        let fits = keeps_writes && advances.is_empty();
        (!fits && claimed.insert(form.opcode.id())).then_some(Exception {
            form: index,
            cost: fitted,
            keeps_writes,
            advances,
        })
    });
    let exceptions = exceptions.collect();
    Plan {
        definitions,
        exceptions,
    }
}

/// The cost that fits most of the users that were measured, or `old` if none fits over half.
fn vote<'f>(
    users: &[Fitter<'f>],
    metrics: &[Metric],
    old: &Cost,
    fit: fn(&Fitter<'f>, &Cost) -> Cost,
) -> Cost {
    let voters: Vec<_> = users
        .iter()
        .filter(|user| metrics.iter().any(|&metric| user.knows(metric)))
        .collect();
    let mut wishes = IndexMap::<Cost, usize, FxBuildHasher>::default();
    for voter in &voters {
        *wishes.entry(fit(voter, old)).or_default() += 1;
    }
    wishes.sort_by_cached_key(|_, &count| Reverse(count));
    let content = |cost: &Cost| {
        voters
            .iter()
            .filter(|voter| fit(voter, cost) == *cost)
            .count()
    };
    let mut best = (
        wishes.get(old).copied().unwrap_or(0).max(voters.len() / 2),
        old,
    );
    for wish in wishes.keys().filter(|&wish| wish != old).take(CANDIDATES) {
        let count = content(wish);
        if count > best.0 {
            best = (count, wish);
        }
    }
    best.1.clone()
}

/// The definitions that a variant picks for special operands, such as those of a zero idiom.
/// Other instructions may share one, and their figures say nothing of the special case.
fn special_cases(model: Model) -> FxHashSet<Definition> {
    fn collect<'a>(access: Access<'a>, is_special: bool, found: &mut FxHashSet<Definition<'a>>) {
        found.extend(access.definition().filter(|_| is_special));
        access
            .parts()
            .iter()
            .for_each(|part| collect(part, is_special, found));
        for case in access.cases().iter() {
            case.selected().iter().for_each(|part| {
                collect(part, is_special || !case.predicate().always_holds(), found)
            });
        }
    }
    let mut found = FxHashSet::default();
    for class in model.classes().iter().flatten() {
        class
            .writes()
            .iter()
            .for_each(|write| collect(write, false, &mut found));
    }
    found
}
