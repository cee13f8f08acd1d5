//! Reads assembly strings, and has the target say how each of their operands prints.

use std::cell::RefCell;
use std::rc::Rc;

use exegete_tablegen::{Record, Records, Result, Value};
use rustc_hash::FxHashMap;

use super::encodings::part_kinds;
use super::{Flat, Key, Number, Piece, Target, Test, Variant};
use crate::pack::asm::{self, Token};
use crate::pack::opcodes::Opcode;
use crate::pack::registers::Registers;

/// A number with no more values than this is listed, which leaves a line's one place for a number free.
const LISTED_NUMBERS: usize = 64;
/// A table has an entry for every key between its ends, so listed numbers must also be small.
const LISTED_MAGNITUDE: i64 = 512;

/// The name of a C++ function, such as `printImmRangeScale<2, 1>`.
pub struct Method<'m> {
    pub name: &'m str,
    /// Its template arguments, with no quotes or namespace.
    pub arguments: Vec<&'m str>,
}

impl<'m> Method<'m> {
    pub fn parse(text: &'m str) -> Self {
        let (name, arguments) = text.split_once('<').unwrap_or((text, ""));
        let arguments = arguments
            .split([',', '>'])
            .filter_map(|argument| argument.rsplit(':').next());
        let arguments = arguments.map(|argument| argument.trim_matches([' ', '\'']));
        Self {
            name,
            arguments: arguments.filter(|argument| !argument.is_empty()).collect(),
        }
    }

    pub fn word(&self, index: usize) -> &'m str {
        self.arguments.get(index).copied().unwrap_or_default()
    }

    /// The digits of an argument, or 0: 16 for `16` and for `int16_t`.
    pub fn number(&self, index: usize) -> i64 {
        self.word(index)
            .trim_matches(|c: char| !c.is_ascii_digit())
            .parse()
            .unwrap_or(0)
    }
}

/// A flat operand that is to be printed.
#[derive(Clone, Copy)]
pub struct Site<'s> {
    pub operand: u8,
    /// The name of the type that prints it.
    pub kind: &'s str,
    /// All the flat operands of the instruction.
    pub flats: &'s [Flat],
}

impl Site<'_> {
    /// Another operand of the same instruction.
    pub fn at(self, operand: u8) -> Self {
        Self { operand, ..self }
    }

    pub fn next(self) -> Self {
        self.at(self.operand + 1)
    }

    pub fn is_register(self) -> bool {
        self.flats
            .get(usize::from(self.operand))
            .is_some_and(|flat| flat.is_register)
    }

    pub fn values(&self) -> impl Iterator<Item = i64> + Clone {
        let flat = self.flats.get(usize::from(self.operand));
        flat.map_or(&[][..], |flat| &flat.domain).iter().copied()
    }

    /// Prints `text(value, hex)`.
    pub fn styled<'a>(self, text: impl Fn(i64, bool) -> String) -> Piece<'a> {
        Piece::table(self.operand, self.values(), text)
    }

    /// Prints `text(value)`.
    pub fn table<'a>(self, text: impl Fn(i64) -> String) -> Piece<'a> {
        self.styled(|value, _| text(value))
    }

    /// Prints `text(value, other, hex)`. `value + other * factor` must tell the pairs apart.
    pub fn pairs<'a>(
        self,
        other: Site<'_>,
        factor: i8,
        text: impl Fn(i64, i64, bool) -> String,
    ) -> Piece<'a> {
        let pairs = self.values().flat_map(|a| {
            other
                .values()
                .map(move |b| (a + b * i64::from(factor), (a, b)))
        });
        let pairs: FxHashMap<_, _> = pairs.collect();
        let key = Key {
            first: self.operand,
            second: other.operand,
            factor,
        };
        Piece::table(key, pairs.keys().copied(), |key, hex| {
            text(pairs[&key].0, pairs[&key].1, hex)
        })
    }

    pub fn number<'a>(self, number: Number<'a>) -> Piece<'a> {
        let is_near = |value: i64| value.abs() <= LISTED_MAGNITUDE;
        match self.values().count() {
            1..=LISTED_NUMBERS if number.is_simple() && self.values().all(is_near) => {
                self.styled(|value, hex| number.text(value, hex))
            }
            _ => number.into(),
        }
    }

    /// The test that its value passes `accepts`. There is none for a value that is not listed.
    pub fn test(self, accepts: impl Fn(i64) -> bool) -> Option<Test> {
        let (passing, failing): (Vec<i64>, Vec<i64>) =
            self.values().partition(|&value| accepts(value));
        match failing.len() {
            0 => None,
            count if count < passing.len() => Some(Test {
                is_among: false,
                ..Test::among(self.operand, failing)
            }),
            _ => Some(Test::among(self.operand, passing)),
        }
    }
}

/// An operand type at a place, and the identity of the domains around it.
type Printed<'a> = (Record<'a>, u8, Vec<*const i64>);

/// What is needed to find the variants of any opcode.
pub struct Syntax<'a, 's, T: ?Sized> {
    pub(super) target: &'s T,
    pub(super) registers: &'s Registers<'a>,
    opcodes: FxHashMap<Record<'a>, (&'s Opcode<'a>, &'s [Flat])>,
    pub(super) aliases: FxHashMap<Record<'a>, Vec<Record<'a>>>,
    printed: RefCell<FxHashMap<Printed<'a>, Rc<[Variant<'a>]>>>,
}

impl<'a, 's, T: Target<'a> + ?Sized> Syntax<'a, 's, T> {
    pub(super) fn new(
        target: &'s T,
        records: &'a Records,
        registers: &'s Registers<'a>,
        opcodes: &'s [Opcode<'a>],
        flats: &'s [Option<Vec<Flat>>],
    ) -> Result<Self> {
        let encodable = opcodes
            .iter()
            .zip(flats)
            .filter_map(|(opcode, flats)| Some((opcode.record, (opcode, flats.as_deref()?))));
        Ok(Self {
            target,
            registers,
            opcodes: encodable.collect(),
            aliases: super::aliases::by_opcode(records)?,
            printed: RefCell::default(),
        })
    }

    /// An opcode that has an encoding, and its first flat operand.
    pub fn opcode(&self, record: Record<'a>) -> Option<(&'s Opcode<'a>, Site<'s>)> {
        let &(opcode, flats) = self.opcodes.get(&record)?;
        Some((
            opcode,
            Site {
                operand: 0,
                kind: "",
                flats,
            },
        ))
    }

    /// Every way in which an opcode prints, in order of preference.
    pub fn variants(&self, record: Record<'a>) -> Result<Vec<Variant<'a>>> {
        let mut variants = self.target.preferred(record, self)?;
        variants.extend(self.declared_variants(record)?);
        Ok(variants)
    }

    /// Those of its `InstAlias` records, then its own.
    pub fn declared_variants(&self, record: Record<'a>) -> Result<Vec<Variant<'a>>> {
        let Some((opcode, site)) = self.opcode(record) else {
            return Ok(Vec::new());
        };
        if opcode
            .operands
            .iter()
            .map(|operand| usize::from(operand.count))
            .sum::<usize>()
            != site.flats.len()
        {
            return Err(record.error(format!(
                "decoding `{record}` does not yield the operands that it declares"
            )));
        }
        let mut variants = self.alias_variants(opcode, site)?;
        let place = |name: &str| {
            let (_, operand) = opcode.operand_named(name)?;
            Ok(
                match operand.part_named(name).filter(|_| operand.name != name) {
                    Some(part) => (operand.first + part as u8, part_kinds(operand.record)[part]),
                    None => (operand.first, operand.record),
                },
            )
        };
        variants.extend(self.expand(
            record.string("AsmString")?,
            Variant::default(),
            site,
            place,
        )?);
        Ok(variants)
    }

    /// The variants of an assembly string. `place` gives the flat index and the type of each name.
    pub(super) fn expand(
        &self,
        string: &str,
        start: Variant<'a>,
        site: Site<'_>,
        place: impl Fn(&str) -> Result<(u8, Record<'a>)>,
    ) -> Result<Vec<Variant<'a>>> {
        let mut variants = vec![start];
        for token in asm::tokens(string, 0) {
            let choices = match token {
                Token::Text(text) => [Variant::new([Piece::Text(text)])].into(),
                Token::Operand(name) => {
                    let (operand, kind) = place(&name)?;
                    self.operand(
                        kind,
                        Site {
                            operand,
                            kind: kind.name(),
                            ..site
                        },
                    )?
                }
            };
            variants = variants
                .iter()
                .flat_map(|variant| choices.iter().map(|choice| variant.then(choice)))
                .collect();
        }
        Ok(variants)
    }

    fn operand(&self, kind: Record<'a>, site: Site<'_>) -> Result<Rc<[Variant<'a>]>> {
        // Printers look at the operand, the next, and the first, and at no other's domain.
        let around =
            [0, site.operand, site.operand + 1].map(|index| site.flats.get(usize::from(index)));
        let simple = !kind.is_a("Operand");
        let around = around
            .iter()
            .enumerate()
            .filter(|&(position, _)| !simple || position == 1);
        let key = (
            kind,
            site.operand,
            around
                .filter_map(|(_, flat)| Some((*flat)?.domain.as_ptr()))
                .collect(),
        );
        if let Some(known) = self.printed.borrow().get(&key) {
            return Ok(known.clone());
        }
        let method = kind
            .value("PrintMethod")
            .and_then(Value::as_str)
            .filter(|name| !name.is_empty());
        let method = method.unwrap_or("printOperand");
        let choices = self.target.print(&Method::parse(method), &site)?;
        let choices: Rc<[_]> = choices
            .ok_or_else(|| {
                kind.error(format!(
                    "there is no codec for `{method}`, which `{kind}` needs"
                ))
            })?
            .into();
        self.printed.borrow_mut().insert(key, choices.clone());
        Ok(choices)
    }
}
