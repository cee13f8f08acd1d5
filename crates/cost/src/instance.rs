//! A concrete instruction, and the truth of scheduling predicates for it.

use exegete_isa::{Inst, Operand, Pack, Prefixes};
use exegete_model::sched::{Cpu, Predicate, Test};

use crate::{Unresolved, conventions};

/// An instruction as predicates see it.
#[derive(Clone, Debug, Default)]
pub struct Instance<'a> {
    pub opcode: u32,
    /// In LLVM's order. `None` asks for the general case, to which no special operands apply.
    pub operands: Option<Vec<Argument<'a>>>,
    /// It has x86's `lock` prefix.
    pub is_locked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument<'a> {
    /// LLVM's name. Empty for no register.
    Register(&'a str),
    Immediate(i64),
}

/// Why a predicate is neither true nor false.
pub(crate) enum Doubt<'a> {
    NoOperands,
    Opaque(&'a str),
}

impl<'a> Instance<'a> {
    pub fn of(pack: &'a Pack, inst: &Inst) -> Self {
        let argument = |operand| match operand {
            Operand::Imm(value) => Argument::Immediate(value),
            Operand::Reg(reg) => {
                Argument::Register(reg.get().map_or("", |reg| pack.register(reg).name()))
            }
        };
        Self {
            opcode: inst.opcode().0.into(),
            operands: Some(inst.operands().map(argument).collect()),
            is_locked: inst.prefixes().contains(Prefixes::LOCK),
        }
    }

    /// Whether `predicate` holds. For the general case, a test of operands does not.
    pub(crate) fn satisfies(&self, predicate: Predicate, cpu: Cpu) -> Result<bool, Unresolved> {
        match self.evaluate(predicate, cpu) {
            Ok(holds) => Ok(holds),
            Err(Doubt::NoOperands) => Ok(false),
            Err(Doubt::Opaque(name)) => Err(Unresolved::Opaque(name.to_owned())),
        }
    }

    fn evaluate<'p>(&self, predicate: Predicate<'p>, cpu: Cpu) -> Result<bool, Doubt<'p>> {
        let operands = || self.operands.as_deref().ok_or(Doubt::NoOperands);
        let at = |index: u32| operands().map(|all| all.get(index as usize).copied());
        let operand = || at(predicate.operand());
        Ok(match predicate.test() {
            Test::Opaque => return Err(Doubt::Opaque(predicate.name())),
            Test::All => !self.some_part_is(false, predicate, cpu)?,
            Test::Any => self.some_part_is(true, predicate, cpu)?,
            Test::NoneOf => !self.some_part_is(true, predicate, cpu)?,
            Test::Opcode => predicate
                .opcodes()
                .iter()
                .any(|opcode| opcode == self.opcode),
            Test::OperandCount => operands()?.len() == predicate.number() as usize,
            Test::IsRegister => matches!(operand()?, Some(Argument::Register(_))),
            Test::IsImmediate => matches!(operand()?, Some(Argument::Immediate(_))),
            Test::Register if !predicate.function().is_empty() => {
                return Err(Doubt::Opaque(predicate.function()));
            }
            Test::Register => operand()? == Some(Argument::Register(predicate.name())),
            Test::SameRegister => {
                let first = operand()?;
                matches!(first, Some(Argument::Register(_)))
                    && first == at(predicate.number() as u32)?
            }
            test @ (Test::Equal | Test::Less | Test::Greater) => {
                let value = match (operand()?, predicate.function()) {
                    (Some(Argument::Immediate(value)), "") => value,
                    (Some(Argument::Immediate(value)), function) => {
                        conventions::map(function, value).ok_or(Doubt::Opaque(function))?
                    }
                    (Some(Argument::Register(name)), "") => i64::from(!name.is_empty()),
                    (Some(_), function) => return Err(Doubt::Opaque(function)),
                    (None, _) => return Ok(false),
                };
                let other = match predicate.name() {
                    "" => predicate.number().into(),
                    name => conventions::constant(name).ok_or(Doubt::Opaque(name))?,
                };
                match test {
                    Test::Less => value < other,
                    Test::Greater => value > other,
                    _ => value == other,
                }
            }
            Test::Call => {
                let function = predicate.function();
                conventions::call(function, operands()?, self.is_locked)
                    .ok_or(Doubt::Opaque(function))?
            }
            Test::Feature => cpu.features().iter().any(|name| name == predicate.name()),
        })
    }

    /// One part that has the `wanted` value settles it, whatever doubts the others raise.
    fn some_part_is<'p>(
        &self,
        wanted: bool,
        whole: Predicate<'p>,
        cpu: Cpu,
    ) -> Result<bool, Doubt<'p>> {
        let mut outcome = Ok(false);
        for part in whole.parts().iter() {
            match self.evaluate(part, cpu) {
                Ok(value) if value == wanted => return Ok(true),
                Err(doubt) if !matches!(outcome, Err(Doubt::Opaque(_))) => outcome = Err(doubt),
                _ => {}
            }
        }
        outcome
    }
}
