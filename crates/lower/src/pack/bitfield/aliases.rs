//! The variants that `InstAlias` records give an opcode.

use std::cmp::Reverse;

use exegete_tablegen::{DagArg, Record, Records, Result, Value};
use rustc_hash::FxHashMap;

use super::encodings::part_kinds;
use super::{Condition, Key, Site, Syntax, Target, Test, Variant};
use crate::pack::asm::{self, Token};
use crate::pack::opcodes::Opcode;

/// The aliases that print, by priority and then in the order of their definitions.
pub fn by_opcode(records: &Records) -> Result<FxHashMap<Record<'_>, Vec<Record<'_>>>> {
    let mut ranked = Vec::new();
    for alias in records.derived_from("InstAlias") {
        let priority = alias.int("EmitPriority")?;
        ranked.extend((priority > 0).then_some((Reverse(priority), alias.id(), alias)));
    }
    ranked.sort_by_key(|&(priority, id, _)| (priority, id));
    let mut aliases = FxHashMap::<_, Vec<_>>::default();
    for (_, _, alias) in ranked {
        if let Some(opcode) = alias.dag("ResultInst")?.operator().as_def() {
            aliases.entry(opcode).or_default().push(alias);
        }
    }
    Ok(aliases)
}

fn blanks(string: &str) -> usize {
    let count = |token| match token {
        Token::Text(text) => text.matches([' ', '\t']).count(),
        Token::Operand(_) => 0,
    };
    asm::tokens(string, 0).into_iter().map(count).sum()
}

/// What an alias asks of one flat operand.
#[derive(Clone, Copy, PartialEq)]
enum Demand<'a> {
    Constant(i64),
    SameAs(u8),
    Class(u16),
    /// It passes the `MCOperandPredicate` of this type.
    Passes(Record<'a>),
}

/// An alias, bound to the operands of its instruction.
struct Alias<'a> {
    record: Record<'a>,
    condition: Condition<'a>,
    demands: Vec<(u8, Demand<'a>)>,
    /// The flat operand and the type of each name.
    places: FxHashMap<&'a str, (u8, Record<'a>)>,
}

impl<'a, T: Target<'a> + ?Sized> Syntax<'a, '_, T> {
    pub(super) fn alias_variants(
        &self,
        opcode: &Opcode<'a>,
        site: Site<'_>,
    ) -> Result<Vec<Variant<'a>>> {
        let mut aliases = Vec::new();
        for &record in self.aliases.get(&opcode.record).into_iter().flatten() {
            // LLVM never prints an alias that looks longer than the instruction.
            if blanks(record.string("AsmString")?) <= blanks(opcode.record.string("AsmString")?) {
                aliases.push(self.alias(record, opcode)?);
            }
        }
        let mut variants = Vec::new();
        for alias in &aliases {
            // Nor does it choose between aliases that ask the same.
            let is_alike = |other: &&Alias<'a>| {
                other.demands == alias.demands && other.condition == alias.condition
            };
            if aliases.iter().filter(is_alike).count() > 1 {
                continue;
            }
            let mut start = Variant::default().with(alias.condition.clone());
            for &(operand, demand) in &alias.demands {
                start.tests.extend(self.test_of(demand, site.at(operand))?);
            }
            let place = |name: &str| {
                alias.places.get(name).copied().ok_or_else(|| {
                    alias
                        .record
                        .error(format!("the alias has no operand `${name}`"))
                })
            };
            variants.extend(self.expand(alias.record.string("AsmString")?, start, site, place)?);
        }
        Ok(variants)
    }

    fn alias(&self, record: Record<'a>, opcode: &Opcode<'a>) -> Result<Alias<'a>> {
        let (mut demands, mut places) = (Vec::new(), FxHashMap::default());
        for (operand, argument) in bind(record, opcode, record.dag("ResultInst")?.args())? {
            if let Some(&(other, _)) = argument.name.and_then(|name| places.get(name)) {
                demands.push((operand, Demand::SameAs(other)));
                continue;
            }
            places.extend(
                argument
                    .name
                    .zip(argument.value.as_def().map(|kind| (operand, kind))),
            );
            demands.extend(self.demand(argument.value).map(|demand| (operand, demand)));
        }
        Ok(Alias {
            record,
            condition: crate::encodings::required(record)?,
            demands,
            places,
        })
    }

    /// The one operand that an argument of a pattern stands for, if it is a register or a number.
    pub fn constant(&self, argument: Value<'a>) -> Option<i64> {
        match argument.as_def() {
            Some(record) if record.name() == "zero_reg" => Some(0),
            Some(record) if record.is_a("Register") => {
                self.registers.number(record.name()).map(i64::from)
            }
            Some(_) => None,
            None => argument.to(),
        }
    }

    /// The test that an operand fits an argument of a pattern.
    pub fn test(&self, argument: Value<'a>, site: Site<'_>) -> Result<Option<Test>> {
        self.demand(argument)
            .map_or(Ok(None), |demand| self.test_of(demand, site))
    }

    fn demand(&self, argument: Value<'a>) -> Option<Demand<'a>> {
        if let Some(value) = self.constant(argument) {
            return Some(Demand::Constant(value));
        }
        let kind = argument.as_def()?;
        let passes = || {
            kind.value("MCOperandPredicate")?
                .as_str()
                .map(|_| Demand::Passes(kind))
        };
        self.registers
            .class_of(kind)
            .map(Demand::Class)
            .or_else(passes)
    }

    fn test_of(&self, demand: Demand<'a>, site: Site<'_>) -> Result<Option<Test>> {
        Ok(match demand {
            Demand::Constant(value) => Some(Test::is(site.operand, value)),
            Demand::SameAs(other) => Some(Test::is(Key::difference(site.operand, other), 0)),
            Demand::Class(class) => {
                let members = &self.registers.classes[usize::from(class)].members;
                site.test(|value| members.contains(&(value as u16)))
            }
            Demand::Passes(kind) if self.target.admits(kind, 0).is_none() => {
                return Err(kind.error(format!(
                    "there is no codec for the `MCOperandPredicate` of `{kind}`"
                )));
            }
            Demand::Passes(kind) => {
                site.test(|value| self.target.admits(kind, value) == Some(true))
            }
        })
    }
}

/// Pairs each argument of an alias with its flat operand. An input that is tied to an output of
/// the same type has no argument.
fn bind<'a>(
    alias: Record<'a>,
    opcode: &Opcode<'a>,
    mut arguments: impl Iterator<Item = DagArg<'a>>,
) -> Result<Vec<(u8, DagArg<'a>)>> {
    let mut bound = Vec::new();
    for operand in &opcode.operands {
        let partner = operand
            .tie
            .map(|tie| opcode.operands[usize::from(tie)].record);
        if !operand.is_def
            && part_kinds(operand.record).len() == 1
            && partner == Some(operand.record)
        {
            continue;
        }
        let argument = arguments
            .next()
            .ok_or_else(|| alias.error("the alias has too few operands"))?;
        match argument.value {
            Value::Dag(parts) => bound.extend((operand.first..).zip(parts.args())),
            _ => bound.push((operand.first, argument)),
        }
    }
    Ok(bound)
}
