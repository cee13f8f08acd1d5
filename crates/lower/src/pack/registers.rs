//! Registers, in LLVM's numbering, and their classes.

use std::collections::BTreeSet;

use exegete_tablegen::{Record, Records, Result};
use rustc_hash::FxHashMap;

use super::sets::{self, Member};

/// A register. The sets hold register numbers.
#[derive(Default)]
pub struct Register<'a> {
    pub name: String,
    pub asm_name: &'a str,
    pub encoding: u16,
    pub bits: u16,
    pub subs: BTreeSet<u16>,
    pub supers: BTreeSet<u16>,
    pub overlaps: BTreeSet<u16>,
}

pub struct Class<'a> {
    pub record: Record<'a>,
    pub members: Vec<u16>,
    pub bits: u16,
}

pub struct Registers<'a> {
    /// By number: the first stands for no register.
    pub all: Vec<Register<'a>>,
    pub classes: Vec<Class<'a>>,
    numbers: FxHashMap<String, u16>,
}

/// A register and its name in assembly.
type Named<'a> = (Member<'a>, &'a str);

impl<'a> Registers<'a> {
    pub fn read(records: &'a Records) -> Result<Self> {
        let members = in_order(records)?;
        let numbers = members
            .iter()
            .map(|(member, _)| member.name())
            .zip(1..=u16::MAX)
            .collect();
        let mut registers = Self {
            all: vec![Register::default()],
            classes: Vec::new(),
            numbers,
        };
        for (member, asm_name) in &members {
            let (first, is_tuple) = (member.0[0], member.0.len() > 1);
            let parts = if is_tuple {
                member.0.clone()
            } else {
                first.defs("SubRegs")?
            };
            registers.all.push(Register {
                name: member.name(),
                asm_name,
                encoding: first.get("HWEncoding")?,
                subs: registers.numbers_of(&parts)?.into_iter().collect(),
                overlaps: registers
                    .numbers_of(&first.defs("Aliases")?)?
                    .into_iter()
                    .collect(),
                ..Register::default()
            });
        }
        registers.relate();
        for record in records.derived_from("RegisterClass") {
            registers.add_class(record)?;
        }
        Ok(registers)
    }

    /// The number of the register with this name.
    pub fn number(&self, name: &str) -> Option<u16> {
        self.numbers.get(name).copied()
    }

    pub fn numbers_of(&self, registers: &[Record<'_>]) -> Result<Vec<u16>> {
        let number = |record: &Record<'_>| {
            self.number(record.name())
                .ok_or_else(|| record.error(format!("`{record}` is not a register")))
        };
        registers.iter().map(number).collect()
    }

    /// The class that an operand type takes its registers from. Where that depends on the
    /// hardware mode, it is the one with the widest registers.
    pub fn class_of(&self, operand_type: Record<'a>) -> Option<u16> {
        let class = operand_type
            .value("RegClass")
            .and_then(|class| class.as_def())
            .unwrap_or(operand_type);
        let choices = match class.is_a("RegClassByHwMode") {
            true => class.defs("Objects").ok()?,
            false => vec![class],
        };
        let classes = self
            .classes
            .iter()
            .zip(0..)
            .filter(|(class, _)| choices.contains(&class.record));
        Some(classes.max_by_key(|(class, _)| class.bits)?.1)
    }

    /// Completes the relations, which so far hold what each record lists.
    fn relate(&mut self) {
        for number in 1..self.all.len() {
            let mut pending: Vec<u16> = self.all[number].subs.iter().copied().collect();
            while let Some(sub) = pending.pop() {
                if self.all[usize::from(sub)].supers.insert(number as u16) {
                    self.all[number].subs.insert(sub);
                    pending.extend(&self.all[usize::from(sub)].subs);
                }
            }
        }
        for number in 1..self.all.len() as u16 {
            let register = &self.all[usize::from(number)];
            let parts = register.subs.iter().chain([&number]);
            let holders =
                parts.flat_map(|part| self.all[usize::from(*part)].supers.iter().chain([part]));
            let others: Vec<u16> = holders.chain(&register.overlaps).copied().collect();
            for other in others {
                self.all[usize::from(number)].overlaps.insert(other);
                self.all[usize::from(other)].overlaps.insert(number);
            }
        }
    }

    fn add_class(&mut self, record: Record<'a>) -> Result<()> {
        let number = |member: &Member<'_>| {
            let name = member.name();
            self.number(&name)
                .ok_or_else(|| record.error(format!("`{name}` is not a register")))
        };
        let members: Vec<u16> = sets::expand(record)?
            .iter()
            .map(number)
            .collect::<Result<_>>()?;
        let bits = match (record.get("Size")?, record.defs("RegTypes")?.first()) {
            (0, Some(value_type)) => value_type.get("Size")?,
            (bits, _) => bits,
        };
        for &member in &members {
            let register = &mut self.all[usize::from(member)];
            register.bits = register.bits.max(bits);
        }
        self.classes.push(Class {
            record,
            members,
            bits,
        });
        Ok(())
    }
}

/// The registers in the order of LLVM's numbers. Tuples follow, a group at a time, except on x86,
/// where they are sorted in with the rest.
fn in_order(records: &Records) -> Result<Vec<Named<'_>>> {
    let singles = records.derived_from("Register");
    let is_x86 = singles
        .first()
        .is_some_and(|register| register.is_a("X86Reg"));
    let named = singles
        .into_iter()
        .map(|record| Ok((Member(vec![record]), record.string("AsmName")?)));
    let mut groups = vec![named.collect::<Result<Vec<_>>>()?];
    for tuples in records.derived_from("RegisterTuples") {
        let names: Vec<&str> = tuples.get("RegAsmNames")?;
        let names = names.into_iter().chain(std::iter::repeat(""));
        groups.push(sets::expand(tuples)?.into_iter().zip(names).collect());
    }
    if is_x86 {
        groups = vec![groups.concat()];
    }
    for group in &mut groups {
        group.sort_by_cached_key(|(member, _)| sort_key(member));
    }
    Ok(groups.concat())
}

/// Names are cut into runs of letters and of digits. Fewer runs come first; then the letters
/// decide, and then the numbers.
fn sort_key(member: &Member<'_>) -> impl Ord + use<> {
    let name = member.name();
    let runs: Vec<&[u8]> = name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
        .collect();
    let letters: Vec<_> = runs.iter().step_by(2).map(|run| run.to_vec()).collect();
    let numbers: Vec<_> = runs
        .iter()
        .skip(1)
        .step_by(2)
        .map(|run| (run.len(), run.to_vec()))
        .collect();
    (
        member.0[0].int("PositionOrder").unwrap_or(0),
        runs.len(),
        letters,
        numbers,
    )
}
