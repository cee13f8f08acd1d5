//! The variants that `InstAlias` records give an opcode.

use std::cmp::Reverse;

use exegete_tablegen::{DagArg, Record, Records, Result, Value};
use rustc_hash::FxHashMap;

use super::encodings::part_kinds;
use super::{Key, Site, Syntax, Target, Test, Variant};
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

impl<'a, T: Target<'a> + ?Sized> Syntax<'a, '_, T> {
    pub(super) fn alias_variants(
        &self,
        opcode: &Opcode<'a>,
        site: Site<'_>,
    ) -> Result<Vec<Variant<'a>>> {
        let mut variants = Vec::new();
        for &alias in self.aliases.get(&opcode.record).into_iter().flatten() {
            let string = alias.string("AsmString")?;
            // LLVM never prints an alias that looks longer than the instruction.
            if blanks(string) > blanks(opcode.record.string("AsmString")?) {
                continue;
            }
            let mut start = Variant::default().with(crate::encodings::required(alias)?);
            let mut places = FxHashMap::default();
            let arguments = bind(alias, opcode, alias.dag("ResultInst")?.args())?;
            for (operand, argument) in arguments {
                let earlier = argument.name.and_then(|name| places.get(name));
                match (earlier, argument.name.zip(argument.value.as_def())) {
                    (Some(&(other, _)), _) => start
                        .tests
                        .push(Test::is(Key::difference(operand, other), 0)),
                    (None, named) => {
                        places.extend(named.map(|(name, kind)| (name, (operand, kind))));
                        start
                            .tests
                            .extend(self.test(alias, argument.value, site.at(operand))?);
                    }
                }
            }
            let place = |name: &str| {
                places
                    .get(name)
                    .copied()
                    .ok_or_else(|| alias.error(format!("the alias has no operand `${name}`")))
            };
            variants.extend(self.expand(string, start, site, place)?);
        }
        Ok(variants)
    }

    /// The one operand that an argument of `pattern` stands for, if it is a register or a number.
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

    /// The test that an operand fits an argument of `pattern`.
    pub fn test(
        &self,
        pattern: Record<'a>,
        argument: Value<'a>,
        site: Site<'_>,
    ) -> Result<Option<Test>> {
        if let Some(value) = self.constant(argument) {
            return Ok(Some(Test::is(site.operand, value)));
        }
        let kind = argument
            .as_def()
            .ok_or_else(|| pattern.error(format!("cannot match `{argument}`")))?;
        if let Some(class) = self.registers.class_of(kind) {
            let members = &self.registers.classes[usize::from(class)].members;
            return Ok(site.test(|value| members.contains(&(value as u16))));
        }
        if kind
            .value("MCOperandPredicate")
            .and_then(Value::as_str)
            .is_none()
        {
            return Ok(None);
        }
        match self.target.admits(kind, 0) {
            Some(_) => Ok(site.test(|value| self.target.admits(kind, value) == Some(true))),
            None => Err(kind.error(format!(
                "there is no codec for the `MCOperandPredicate` of `{kind}`"
            ))),
        }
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
