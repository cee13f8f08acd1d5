//! The opcodes that an `InstRW` names.
//!
//! A target has thousands of patterns and tens of thousands of names, so a pattern is not tried
//! on each name: it narrows ranges of the sorted names, as a walk down a trie would.

use std::collections::BTreeSet;

use exegete_tablegen::{Record, Result, Value};
use regex_syntax::hir::{Class, Hir, HirKind, Look};
use rustc_hash::FxHashMap;

pub(super) struct Opcodes<'a> {
    instructions: Vec<Record<'a>>,
    numbers: FxHashMap<Record<'a>, u32>,
    sorted: SortedNames<'a>,
    patterns: FxHashMap<&'a str, Vec<u32>>,
}

impl<'a> Opcodes<'a> {
    pub fn new(instructions: &[Record<'a>]) -> Self {
        Self {
            instructions: instructions.to_vec(),
            numbers: instructions.iter().copied().zip(0..).collect(),
            sorted: SortedNames::new(instructions.iter().map(|record| record.name())),
            patterns: FxHashMap::default(),
        }
    }

    pub fn number(&self, instruction: Record<'a>) -> Option<u32> {
        self.numbers.get(&instruction).copied()
    }

    pub fn name(&self, opcode: u32) -> &'a str {
        self.instructions[opcode as usize].name()
    }

    pub fn matched_by(&mut self, inst_rw: Record<'a>) -> Result<BTreeSet<u32>> {
        self.evaluate(Value::Dag(inst_rw.dag("Instrs")?))
            .map_err(|message| inst_rw.error(message))
    }

    fn evaluate(&mut self, value: Value<'a>) -> Result<BTreeSet<u32>, String> {
        let (operator, operands): (&str, Vec<Value>) = match value {
            Value::Def(record) => {
                let opcode = self.number(record).map(|opcode| BTreeSet::from([opcode]));
                return opcode.ok_or_else(|| format!("{record} is not an instruction"));
            }
            Value::String(pattern) => {
                if !self.patterns.contains_key(pattern) {
                    self.patterns
                        .insert(pattern, self.sorted.matching(pattern)?);
                }
                return Ok(self.patterns[pattern].iter().copied().collect());
            }
            Value::List(list) => ("instrs", list.iter().collect()),
            Value::Dag(dag) => (
                dag.operator().as_def().map_or("", Record::name),
                dag.args().map(|argument| argument.value).collect(),
            ),
            other => return Err(format!("{other} is not a set of instructions")),
        };
        let mut set = BTreeSet::new();
        for (index, operand) in operands.into_iter().enumerate() {
            let part = self.evaluate(operand)?;
            match operator {
                "sub" if index > 0 => set.retain(|opcode| !part.contains(opcode)),
                "and" if index > 0 => set.retain(|opcode| part.contains(opcode)),
                "instrs" | "instregex" | "add" | "sub" | "and" => set.extend(part),
                _ => return Err(format!("`{operator}` cannot list instructions")),
            }
        }
        Ok(set)
    }
}

/// Names with their numbers, in byte order.
struct SortedNames<'a>(Vec<(&'a [u8], u32)>);

/// The names `start..end`, whose common first `depth` bytes have been matched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Branch {
    start: usize,
    end: usize,
    depth: usize,
}

impl<'a> SortedNames<'a> {
    fn new(names: impl Iterator<Item = &'a str>) -> Self {
        let mut names: Vec<_> = names.map(str::as_bytes).zip(0..).collect();
        names.sort_unstable();
        Self(names)
    }

    /// The names that start with a match of `pattern`.
    fn matching(&self, pattern: &str) -> Result<Vec<u32>, String> {
        let mut parser = regex_syntax::ParserBuilder::new();
        parser.unicode(false).utf8(false);
        let parse = |text: &str| {
            let hir = parser.build().parse(text);
            hir.map_err(|error| format!("cannot read the pattern \"{pattern}\": {error}"))
        };
        let mut hir = parse(pattern)?;
        // LLVM anchors a pattern only if it has no `^`, so in `^A|B` the `B` matches anywhere.
        if pattern.starts_with('^') && !hir.properties().look_set_prefix().contains(Look::Start) {
            hir = parse(&format!(".*(?:{pattern})"))?;
        }
        let all = Branch {
            start: 0,
            end: self.0.len(),
            depth: 0,
        };
        let branches = self.advance(&hir, vec![all]).into_iter();
        let names = branches.flat_map(|branch| &self.0[branch.start..branch.end]);
        let numbers: Vec<u32> = names.map(|&(_, number)| number).collect();
        if numbers.is_empty() {
            return Err(format!("no instruction matches \"{pattern}\""));
        }
        Ok(numbers)
    }

    fn advance(&self, hir: &Hir, mut branches: Vec<Branch>) -> Vec<Branch> {
        match hir.kind() {
            HirKind::Empty => {}
            HirKind::Literal(bytes) => {
                for &byte in &bytes.0 {
                    branches = self.step(&branches, &[(byte, byte)]);
                }
            }
            HirKind::Class(class) => {
                let ranges: Vec<_> = match class {
                    Class::Bytes(class) => class.iter().map(|r| (r.start(), r.end())).collect(),
                    Class::Unicode(class) => class
                        .iter()
                        .map(|r| (r.start() as u8, r.end() as u8))
                        .collect(),
                };
                branches = self.step(&branches, &ranges);
            }
            HirKind::Look(Look::Start) => branches.retain(|branch| branch.depth == 0),
            // A name that ends here sorts before those that go on.
            HirKind::Look(_) => branches.retain_mut(|branch| {
                branch.end = branch.start + 1;
                self.0
                    .get(branch.start)
                    .is_some_and(|name| name.0.len() == branch.depth)
            }),
            HirKind::Capture(capture) => branches = self.advance(&capture.sub, branches),
            HirKind::Concat(parts) => {
                branches = parts
                    .iter()
                    .fold(branches, |so_far, part| self.advance(part, so_far));
            }
            HirKind::Alternation(choices) => {
                let all = choices
                    .iter()
                    .flat_map(|choice| self.advance(choice, branches.clone()));
                branches = BTreeSet::from_iter(all).into_iter().collect();
            }
            HirKind::Repetition(repetition) => {
                let mut reached = BTreeSet::new();
                // No name is so long that more repeats could match.
                let least = repetition.min.min(256);
                for count in 0.. {
                    if count >= least {
                        branches.retain(|&branch| reached.insert(branch));
                    }
                    if branches.is_empty() || Some(count) == repetition.max {
                        break;
                    }
                    branches = self.advance(&repetition.sub, branches);
                }
                branches = reached.into_iter().collect();
            }
        }
        branches
    }

    /// Follows each byte in `ranges` from each branch.
    fn step(&self, branches: &[Branch], ranges: &[(u8, u8)]) -> Vec<Branch> {
        let mut next = Vec::new();
        for &Branch { start, end, depth } in branches {
            let byte = |name: &(&[u8], u32)| name.0.get(depth).copied();
            for &(low, high) in ranges {
                let mut start = start + self.0[start..end].partition_point(|n| byte(n) < Some(low));
                while start < end && byte(&self.0[start]) <= Some(high) {
                    let first = byte(&self.0[start]);
                    let length = self.0[start..end].partition_point(|name| byte(name) == first);
                    next.push(Branch {
                        start,
                        end: start + length,
                        depth: depth + 1,
                    });
                    start += length;
                }
            }
        }
        next
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_prefixes_as_in_llvm() {
        let names = ["ADD8rr", "ADD8rr_REV", "ADD16rr", "VADDrr", "SUB8rr"];
        let sorted = SortedNames::new(names.into_iter());
        let matching =
            |pattern| Vec::from_iter(BTreeSet::from_iter(sorted.matching(pattern).unwrap()));
        assert_eq!(matching("ADD8"), [0, 1]);
        assert_eq!(matching("^ADD(8|16)rr$"), [0, 2]);
        assert_eq!(matching("(V?)ADD[0-9]*rr$"), [0, 2, 3]);
        assert_eq!(matching("SUB|ADDrr"), [4]);
        assert_eq!(matching("^SUB|ADDrr"), [3, 4]);
        assert_eq!(matching(".+_REV"), [1]);
        assert!(
            sorted
                .matching("MUL")
                .unwrap_err()
                .contains("no instruction matches")
        );
        assert!(sorted.matching("(").unwrap_err().contains("cannot read"));
    }
}
