//! A compressed instruction prints as the instruction that it stands for.

use exegete_tablegen::{Dag, DagArg, Record, Result};

use super::RiscV;
use crate::encodings::required;
use crate::pack::bitfield::{Number, Piece, Syntax, Test, Variant};
use crate::pack::opcodes::Opcode;

/// Where an operand of the full instruction comes from.
#[derive(Clone, Copy)]
enum Source {
    Operand(u8),
    Constant(i64),
}

impl<'a> RiscV<'a, '_> {
    /// The variants of every instruction that `compressed` may stand for.
    pub(super) fn expanded(
        &self,
        compressed: Record<'a>,
        syntax: &Syntax<'a, '_, Self>,
    ) -> Result<Vec<Variant<'a>>> {
        let mut variants = Vec::new();
        let Some((short, site)) = syntax
            .opcode(compressed)
            .filter(|_| compressed.int("Size").ok() != Some(4))
        else {
            return Ok(variants);
        };
        for &pattern in self.expansions {
            let (input, output) = (pattern.dag("Input")?, pattern.dag("Output")?);
            let long = input
                .operator()
                .as_def()
                .filter(|_| output.operator().as_def() == Some(compressed));
            let Some((long, _)) = long.and_then(|long| syntax.opcode(long)) else {
                continue;
            };
            let mut start = Variant::default()
                .with(required(pattern)?)
                .with(required(long.record)?);
            let given = arguments(short, output);
            for (operand, argument) in (0..).zip(&given) {
                start
                    .tests
                    .extend(syntax.test(argument.value, site.at(operand))?);
            }
            let source = |argument: DagArg<'a>| {
                let named = || given.iter().position(|other| other.name == argument.name);
                let source = syntax.constant(argument.value).map(Source::Constant);
                source.or_else(|| Some(Source::Operand(named()? as u8)))
            };
            let cannot =
                || pattern.error(format!("cannot print `{compressed}` as `{}`", long.record));
            let sources: Option<Vec<Source>> =
                arguments(long, input).into_iter().map(source).collect();
            let sources = sources.ok_or_else(cannot)?;
            for variant in syntax.declared_variants(long.record)? {
                variants.extend(
                    substitute(variant, &sources)
                        .ok_or_else(cannot)?
                        .map(|variant| start.then(&variant)),
                );
            }
        }
        Ok(variants)
    }
}

/// The argument for each operand. A tied input shares that of its output.
fn arguments<'a>(opcode: &Opcode<'a>, dag: Dag<'a>) -> Vec<DagArg<'a>> {
    let (mut given, mut arguments) = (dag.args(), Vec::new());
    for operand in &opcode.operands {
        let shared = operand
            .tie
            .and_then(|tie| arguments.get(usize::from(tie)).copied());
        arguments.extend(shared.or_else(|| given.next()));
    }
    arguments
}

/// `variant` in terms of the compressed instruction's operands: `Some(None)` if it then never
/// applies, and `None` if it cannot be said in those terms.
fn substitute<'a>(variant: Variant<'a>, sources: &[Source]) -> Option<Option<Variant<'a>>> {
    let source = |operand: u8| sources.get(usize::from(operand)).copied();
    let mut result = Variant::default().with(variant.condition);
    for test in variant.tests {
        match source(test.key.first).filter(|_| test.key.factor == 0)? {
            Source::Operand(operand) => result.tests.push(Test {
                key: operand.into(),
                ..test
            }),
            Source::Constant(value) if test.passes(value) => {}
            Source::Constant(_) => return Some(None),
        }
    }
    for piece in variant.pieces {
        result.pieces.push(match piece {
            Piece::Text(_) | Piece::Styled(_) => piece,
            Piece::Table(key, texts) => match source(key.first).filter(|_| key.factor == 0)? {
                Source::Operand(operand) => Piece::Table(operand.into(), texts),
                Source::Constant(value) => {
                    Piece::Styled(texts.iter().find(|(key, _)| *key == value)?.1.clone())
                }
            },
            Piece::Number(number) => match source(number.operand)? {
                Source::Operand(operand) => Number { operand, ..number }.into(),
                Source::Constant(value) => {
                    Piece::Styled([false, true].map(|hex| number.text(value, hex)))
                }
            },
        });
    }
    Some(Some(result))
}
