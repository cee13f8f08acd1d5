//! The set expressions that list registers: `(add (sequence "R%u", 0, 7), SP)`.

use exegete_tablegen::{Dag, Record, Result, Value};
use indexmap::IndexSet;

/// Deeper nesting is taken to be a class that contains itself.
const MAX_DEPTH: usize = 64;

/// A register: one def, or a tuple of them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Member<'a>(pub Vec<Record<'a>>);

impl Member<'_> {
    /// LLVM's name for it.
    pub fn name(&self) -> String {
        self.0
            .iter()
            .map(|part| part.name())
            .collect::<Vec<_>>()
            .join("_")
    }
}

/// The registers that a register, a class or a `RegisterTuples` stands for, in order.
pub fn expand(record: Record<'_>) -> Result<Vec<Member<'_>>> {
    Evaluator {
        owner: record,
        depth: 0,
    }
    .record(record)
}

#[derive(Clone, Copy)]
struct Evaluator<'a> {
    /// Whom errors blame.
    owner: Record<'a>,
    depth: usize,
}

impl<'a> Evaluator<'a> {
    fn record(self, record: Record<'a>) -> Result<Vec<Member<'a>>> {
        if record.is_a("RegisterClass") {
            return self.value(record.get("MemberList")?);
        }
        if !record.is_a("RegisterTuples") {
            return Ok(vec![Member(vec![record])]);
        }
        let columns = self.each(record.list("SubRegs")?.iter())?;
        let count = columns.iter().map(Vec::len).min().unwrap_or(0);
        let tuple = |n: usize| {
            Member(
                columns
                    .iter()
                    .flat_map(|column| column[n].0.clone())
                    .collect(),
            )
        };
        Ok((0..count).map(tuple).collect())
    }

    fn value(mut self, value: Value<'a>) -> Result<Vec<Member<'a>>> {
        self.depth += 1;
        match value {
            _ if self.depth > MAX_DEPTH => {
                Err(self.owner.error("this set of registers contains itself"))
            }
            Value::Def(record) => self.record(record),
            Value::List(list) => Ok(unique(self.each(list.iter())?.concat())),
            Value::Dag(dag) => Ok(unique(self.dag(dag)?)),
            other => Err(self
                .owner
                .error(format!("`{other}` is not a set of registers"))),
        }
    }

    fn each(self, values: impl Iterator<Item = Value<'a>>) -> Result<Vec<Vec<Member<'a>>>> {
        values.map(|value| self.value(value)).collect()
    }

    fn dag(self, dag: Dag<'a>) -> Result<Vec<Member<'a>>> {
        let malformed = || self.owner.error(format!("cannot evaluate the set `{dag}`"));
        let operator = dag.operator().as_def().ok_or_else(malformed)?.name();
        let number = |index| {
            dag.arg(index)
                .and_then(|arg| arg.value.as_int())
                .ok_or_else(malformed)
        };
        let first = || dag.arg(0).map(|arg| arg.value).ok_or_else(malformed);
        match operator {
            "sequence" => {
                let pattern = first()?.as_str().ok_or_else(malformed)?;
                let (from, to) = (number(1)?, number(2)?);
                let stride = number(3).map_or(1, i64::unsigned_abs).max(1);
                let steps = (0..=from.abs_diff(to)).step_by(stride as usize);
                let numbers = steps.map(|step| from + (to - from).signum() * step as i64);
                let names = numbers.map(|n| {
                    pattern
                        .replace("%u", &n.to_string())
                        .replace("%d", &n.to_string())
                });
                let sets = names.map(|name| self.record(self.owner.records().require(&name)?));
                Ok(sets.collect::<Result<Vec<_>>>()?.concat())
            }
            "shl" | "trunc" | "rotl" | "rotr" | "decimate" => {
                let mut set = self.value(first()?)?;
                let (len, amount) = (set.len(), number(1)?);
                let count = usize::try_from(amount).unwrap_or(0);
                let turn = amount.rem_euclid(len.max(1) as i64) as usize;
                match operator {
                    "shl" => drop(set.drain(..count.min(len))),
                    "trunc" => set.truncate(count),
                    "rotl" => set.rotate_left(turn),
                    "rotr" => set.rotate_right(turn),
                    _ => set = set.into_iter().step_by(count.max(1)).collect(),
                }
                Ok(set)
            }
            _ => {
                let sets = self.each(dag.args().map(|arg| arg.value))?;
                let longest = sets.iter().map(Vec::len).max().unwrap_or(0);
                let (head, rest) = sets
                    .split_first()
                    .map_or((&[][..], &[][..]), |(head, rest)| (head, rest));
                let kept = |wanted: bool| {
                    let is_kept = |member: &&Member<'a>| {
                        rest.iter().any(|set| set.contains(member)) == wanted
                    };
                    head.iter().filter(is_kept).cloned().collect()
                };
                match operator {
                    "add" => Ok(sets.concat()),
                    "sub" => Ok(kept(false)),
                    "and" => Ok(kept(true)),
                    "interleave" => {
                        let rows = (0..longest)
                            .flat_map(|n| sets.iter().filter_map(move |set| set.get(n)));
                        Ok(rows.cloned().collect())
                    }
                    _ => Err(malformed()),
                }
            }
        }
    }
}

fn unique(members: Vec<Member<'_>>) -> Vec<Member<'_>> {
    members
        .into_iter()
        .collect::<IndexSet<_>>()
        .into_iter()
        .collect()
}
