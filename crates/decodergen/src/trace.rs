//! Tells, step by step, how a table decodes one word.

use std::fmt::{self, Write};
use std::ops::Range;

use crate::tree::Tree;
use crate::{Encoding, InstructionSet, Word};

/// Each field test, predicate and hook that a word meets in one table.
///
/// Features and hooks are not known here. So it goes on past an encoding that they might turn down, and shows
/// what would be tried next.
pub struct Trace<'a> {
    /// The instruction set.
    pub set: &'a InstructionSet<'a>,
    /// The table's tree.
    pub tree: &'a Tree,
    /// The word.
    pub word: Word,
    /// How many of its bits there are.
    pub length: u32,
}

/// The bits of `word` in `range`, as a binary literal.
fn binary(range: &Range<u32>, word: Word) -> String {
    let digit = |bit| if word.field(bit, 1) == 0 { '0' } else { '1' };
    format!("0b{}", range.clone().rev().map(digit).collect::<String>())
}

impl Trace<'_> {
    fn reading(&self, range: &Range<u32>) -> String {
        let value = binary(range, self.word);
        match range.len() {
            1 => format!("Inst{{{}}} = {value}", range.start),
            _ => format!("Inst{{{}...{}}} = {value}", range.end - 1, range.start),
        }
    }

    /// Writes the tests of one candidate, and tells whether the word passes them.
    fn tests(&self, out: &mut impl Write, encoding: &Encoding) -> Result<bool, fmt::Error> {
        writeln!(out, "  try {} ({})", encoding.name, encoding.pattern())?;
        if encoding.width > self.length {
            writeln!(
                out,
                "    it needs {} bits, and there are {}",
                encoding.width, self.length
            )?;
            return Ok(false);
        }
        for (mask, what, failure) in [
            (encoding.mask, "test", "no match"),
            (encoding.soft_mask, "soft test", "a soft failure"),
        ] {
            for run in mask.runs().collect::<Vec<_>>().iter().rev() {
                let (reading, wanted) = (self.reading(run), binary(run, encoding.value));
                if binary(run, self.word) == wanted {
                    writeln!(out, "    {what} {reading}: ok")?;
                } else {
                    writeln!(out, "    {what} {reading}, not {wanted}: {failure}")?;
                }
            }
            if !encoding.matches(self.word) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn hooks(&self, out: &mut impl Write, encoding: &Encoding) -> fmt::Result {
        let call = |hook: crate::Hook| {
            let failure = if hook.may_decline {
                ", which may decline"
            } else {
                ""
            };
            format!("hook {}{failure}", self.set.hook(hook.id))
        };
        if let Some(hook) = encoding.hook {
            return writeln!(out, "    the whole word goes to {}", call(hook));
        }
        for operand in &encoding.operands {
            let value = operand.field.as_ref().map(|field| field.extract(self.word));
            let value = value.map_or("has no bits".to_owned(), |value| format!("= {value}"));
            let reader = operand.hook.map_or("an immediate".to_owned(), call);
            writeln!(out, "    operand ${} {value}: {reader}", operand.name)?;
        }
        Ok(())
    }
}

impl fmt::Display for Trace<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut switches = Vec::new();
        let candidates: Vec<_> = self
            .tree
            .candidates(self.word, |selector| switches.push(selector.clone()))
            .collect();
        for selector in switches {
            let fields = [selector.high, selector.low]
                .into_iter()
                .filter(|range| !range.is_empty());
            let fields: Vec<_> = fields.map(|range| self.reading(&range)).collect();
            writeln!(f, "  switch on {}", fields.join(", "))?;
        }
        let mut otherwise = "";
        for encoding in candidates.into_iter().map(|id| self.set.encoding(id)) {
            if !self.tests(f, encoding)? {
                continue;
            }
            let mut conditions = Vec::new();
            if let Some(predicate) = encoding.predicate {
                writeln!(f, "    predicate {}", self.set.predicate(predicate))?;
                conditions.push("the predicate holds");
            }
            self.hooks(f, encoding)?;
            if encoding.calls().next().is_some() {
                conditions.push("no hook fails");
            }
            let soft = if encoding.soft_fails(self.word) {
                " with a soft failure"
            } else {
                ""
            };
            let lead = if conditions.is_empty() { "" } else { ", if " };
            writeln!(
                f,
                "  => {otherwise}{}{soft}{lead}{}",
                encoding.name,
                conditions.join(" and ")
            )?;
            if encoding.predicate.is_none() && !encoding.may_decline() {
                return Ok(());
            }
            otherwise = "otherwise ";
        }
        writeln!(f, "  => {otherwise}no instruction")
    }
}
