//! Conditions on features, numbered as the decode table's predicates.

use exegete_decodergen::{InstructionSet, Predicate, PredicateId};
use exegete_model::schema::{ABSENT, OR_NEXT};
use exegete_tablegen::{Record, Result};
use indexmap::IndexSet;

use crate::pack::features::Features;

/// Predicates that must all hold.
pub type Condition<'a> = Vec<Predicate<'a>>;

/// AArch64's feature that enables every instruction. No CPU has it.
const EVERYTHING: &str = "FeatureAll";

/// The features that a C++ list such as `{AArch64::FeatureETE}` in `field` names, if there is one.
pub fn features_in<'a>(record: Record<'a>, field: &str) -> Result<Condition<'a>> {
    let code = record
        .value(field)
        .and_then(|code| code.as_str())
        .unwrap_or_default();
    let names = code
        .split([',', '{', '}'])
        .filter_map(|item| item.split_once("::"));
    let feature = |name: &str| Ok(Predicate::Feature(record.records().require(name)?.name()));
    names.map(|(_, name)| feature(name.trim())).collect()
}

/// The setting of a feature that cannot vary, by the name of its record.
type Fixed<'t> = &'t dyn Fn(&str) -> Option<bool>;

pub struct Conditions<'a, 't> {
    original: Vec<Predicate<'a>>,
    distinct: IndexSet<Predicate<'a>>,
    fixed: Fixed<'t>,
}

impl<'a, 't> Conditions<'a, 't> {
    pub fn new(set: &InstructionSet<'a>, fixed: Fixed<'t>) -> Self {
        Self {
            original: set.predicates.clone(),
            distinct: IndexSet::new(),
            fixed,
        }
    }

    /// The number of a condition, or `None` if it never holds in this pack.
    pub fn number(&mut self, condition: Condition<'a>) -> Option<u16> {
        match simplify(Predicate::All(condition), self.fixed) {
            Ok(predicate) => Some(self.distinct.insert_full(predicate).0 as u16 + 1),
            Err(holds) => holds.then_some(0),
        }
    }

    /// The same for one of the instruction set's own predicates.
    pub fn renumber(&mut self, id: Option<PredicateId>) -> Option<Option<PredicateId>> {
        let condition = id.map(|id| self.original[id.0 as usize].clone());
        let number = self.number(condition.into_iter().collect())?;
        Some(number.checked_sub(1).map(|index| PredicateId(index.into())))
    }

    pub fn into_list(self) -> Vec<Predicate<'a>> {
        self.distinct.into_iter().collect()
    }
}

/// A condition as `OpcodeRow::features` holds it.
pub fn required_features<'a>(condition: Condition<'a>, features: &Features<'a>) -> Vec<u16> {
    let on_a_cpu = |name: &str| (name == EVERYTHING).then_some(false);
    let clauses =
        simplify(Predicate::All(condition), &on_a_cpu).map_or(Vec::new(), |p| clauses(&p, false));
    let mut terms = Vec::new();
    for clause in clauses {
        for (position, &(name, absent)) in clause.iter().enumerate() {
            let marks =
                (u16::from(absent) * ABSENT) | (u16::from(position + 1 < clause.len()) * OR_NEXT);
            terms.extend(feature_number(features, name).map(|number| number | marks));
        }
    }
    terms
}

pub fn feature_number(features: &Features<'_>, record_name: &str) -> Option<u16> {
    let mut records = features
        .all
        .iter()
        .map(|feature| feature.record.map(Record::name));
    records
        .position(|name| name == Some(record_name))
        .map(|index| index as u16)
}

/// `predicate` without the features that are `fixed`, or else its constant value.
fn simplify<'a>(predicate: Predicate<'a>, fixed: Fixed<'_>) -> Result<Predicate<'a>, bool> {
    let (terms, is_any) = match predicate {
        Predicate::Feature(name) => return fixed(name).map_or(Ok(predicate), Err),
        Predicate::Not(inner) => {
            return simplify(*inner, fixed)
                .map(|inner| Predicate::Not(inner.into()))
                .map_err(|holds| !holds);
        }
        Predicate::All(terms) => (terms, false),
        Predicate::Any(terms) => (terms, true),
    };
    let mut kept = Vec::new();
    for term in terms {
        match simplify(term, fixed) {
            Ok(term) if !kept.contains(&term) => kept.push(term),
            Err(holds) if holds == is_any => return Err(holds),
            _ => {}
        }
    }
    match kept.len() {
        0 => Err(!is_any),
        1 => Ok(kept.remove(0)),
        _ if is_any => Ok(Predicate::Any(kept)),
        _ => Ok(Predicate::All(kept)),
    }
}

/// The conjunctive normal form of a predicate or of its negation. `true` marks an absent feature.
fn clauses<'a>(predicate: &Predicate<'a>, negated: bool) -> Vec<Vec<(&'a str, bool)>> {
    match predicate {
        Predicate::Feature(name) => vec![vec![(name, negated)]],
        Predicate::Not(inner) => clauses(inner, !negated),
        Predicate::All(terms) | Predicate::Any(terms) => {
            let each = terms.iter().map(|term| clauses(term, negated));
            if matches!(predicate, Predicate::All(_)) != negated {
                return each.flatten().collect();
            }
            each.fold(vec![Vec::new()], |left, right| {
                let pairs = left
                    .iter()
                    .flat_map(|a| right.iter().map(move |b| [&a[..], b].concat()));
                pairs.collect()
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Predicate::{All, Any, Feature};

    #[test]
    fn alternatives_distribute_over_a_conjunction() {
        let predicate = Any(vec![Feature("a"), All(vec![Feature("b"), Feature("c")])]);
        let expected = [[("a", false), ("b", false)], [("a", false), ("c", false)]];
        assert_eq!(clauses(&predicate, false), expected);
        assert_eq!(
            simplify(predicate.clone(), &|name| (name == "b").then_some(false)),
            Ok(Feature("a"))
        );
        assert_eq!(
            simplify(predicate, &|name| (name == "a").then_some(true)),
            Err(true)
        );
    }
}
