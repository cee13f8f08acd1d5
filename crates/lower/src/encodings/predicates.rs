//! The features that an encoding requires, from its `AssemblerPredicate`s.

use exegete_decodergen::{Predicate, PredicateId};
use exegete_tablegen::{Record, Result, Value};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{or_default, report};

const MAX_DEPTH: usize = 64;
const MAX_TERMS: usize = 4096;

#[derive(Default)]
pub(super) struct Predicates<'a> {
    distinct: IndexSet<Predicate<'a>, FxBuildHasher>,
    of_list: FxHashMap<Value<'a>, Option<PredicateId>>,
}

impl<'a> Predicates<'a> {
    pub fn of(&mut self, definition: Record<'a>) -> Result<Option<PredicateId>> {
        let Some(list) = definition.value("Predicates") else {
            return Ok(None);
        };
        if let Some(&known) = self.of_list.get(&list) {
            return Ok(known);
        }
        let terms = required(definition)?;
        let id = (!terms.is_empty()).then(|| {
            let all = join(terms, Predicate::All);
            PredicateId(self.distinct.insert_full(all).0 as u32)
        });
        self.of_list.insert(list, id);
        Ok(id)
    }

    pub fn into_list(self) -> Vec<Predicate<'a>> {
        self.distinct.into_iter().collect()
    }
}

/// The conditions in a record's `Predicates` that assemblers test. All must hold.
pub(crate) fn required(definition: Record<'_>) -> Result<Vec<Predicate<'_>>> {
    let mut terms = Vec::new();
    for predicate in definition.defs("Predicates")? {
        if or_default(predicate, "AssemblerMatcherPredicate")? {
            let dag = Value::Dag(predicate.dag("AssemblerCondDag")?);
            let term = condition(dag, 0, &mut 0).map_err(|cause| {
                let message = format!("the condition of `{predicate}` {cause}");
                report::field_error(predicate, "AssemblerCondDag", message)
            })?;
            match term {
                Predicate::All(inner) => terms.extend(inner),
                term => terms.push(term),
            }
        }
    }
    Ok(terms)
}

fn join<'a>(
    terms: Vec<Predicate<'a>>,
    operator: fn(Vec<Predicate<'a>>) -> Predicate<'a>,
) -> Predicate<'a> {
    <[_; 1]>::try_from(terms).map_or_else(operator, |[only]| only)
}

fn condition<'a>(
    value: Value<'a>,
    depth: usize,
    count: &mut usize,
) -> Result<Predicate<'a>, String> {
    *count += 1;
    if depth > MAX_DEPTH || *count > MAX_TERMS {
        return Err(format!(
            "exceeds the limit of {MAX_DEPTH} levels or {MAX_TERMS} terms"
        ));
    }
    let malformed = |what: &str| {
        format!(
            "has {what} where a `SubtargetFeature`, `(not X)`, `(all_of X, ...)` or `(any_of X, ...)` belongs"
        )
    };
    let dag = match value {
        Value::Def(feature) if feature.is_a("SubtargetFeature") => {
            return Ok(Predicate::Feature(feature.name()));
        }
        Value::Def(other) => return Err(malformed(&format!("`{other}`"))),
        Value::Dag(dag) => dag,
        _ => return Err(malformed("a plain value")),
    };
    let terms = dag
        .args()
        .map(|argument| condition(argument.value, depth + 1, count));
    let mut terms = terms.collect::<Result<Vec<_>, _>>()?;
    match (
        dag.operator().as_def().map_or("?", Record::name),
        terms.len(),
    ) {
        ("not", 1) => Ok(Predicate::Not(Box::new(terms.remove(0)))),
        ("all_of", 1..) => Ok(join(terms, Predicate::All)),
        ("any_of", 1..) => Ok(join(terms, Predicate::Any)),
        (operator, count) => Err(malformed(&format!("`{operator}` with {count} arguments"))),
    }
}
