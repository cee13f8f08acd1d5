//! From an instruction to the definitions that one CPU's model applies to it.

use exegete_model::sched::{Access, AccessKind, Class, Cpu, Definition, Idiom, Schedule};

use crate::{Cost, Instance, Machine};

/// Why a model has no figures for an instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unresolved {
    #[error("the model does not describe it")]
    Undescribed,
    #[error("the model marks it as unsupported")]
    Unsupported,
    #[error("unknown: its class depends on C++ code{}{}", if .0.is_empty() { "" } else { " in " }, .0)]
    Opaque(String),
}

/// One CPU's scheduling model, ready to be asked about instructions.
#[derive(Clone, Debug)]
pub struct Scheduler<'a> {
    pub schedule: Schedule<'a>,
    pub cpu: Cpu<'a>,
    pub machine: Machine,
}

/// A scheduling class with its variants chosen.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resolved<'a> {
    /// The names of its writes, joined by `_`.
    pub name: String,
    /// The class before any choice.
    pub class: Class<'a>,
    /// The index of the case that was chosen at each variant, in the order in which they were met.
    pub choices: Vec<usize>,
    /// For each result, the definitions whose latencies add up to its own.
    pub writes: Vec<Vec<Definition<'a>>>,
    /// For each input, the read that describes it.
    pub reads: Vec<Option<Access<'a>>>,
}

impl<'a> Scheduler<'a> {
    pub fn new(schedule: Schedule<'a>, cpu: Cpu<'a>) -> Self {
        let machine = Machine::of(cpu.model());
        Self {
            schedule,
            cpu,
            machine,
        }
    }

    pub fn resolve(&self, instance: &Instance) -> Result<Resolved<'a>, Unresolved> {
        let class = self.schedule.class(self.cpu.model(), instance.opcode);
        let class = class.ok_or(Unresolved::Undescribed)?;
        let mut walk = Walk {
            instance,
            cpu: self.cpu,
            choices: Vec::new(),
            operands: Vec::new(),
        };
        let mut names = Vec::new();
        for write in class.writes().iter() {
            walk.operands.push(Vec::new());
            walk.visit(write, &mut names)?;
        }
        let definitions =
            |leaves: Vec<Access<'a>>| leaves.iter().filter_map(|l| l.definition()).collect();
        let writes = walk.operands.drain(..).map(definitions).collect();
        for read in class.reads().iter() {
            walk.operands.push(Vec::new());
            walk.visit(read, &mut Vec::new())?;
        }
        Ok(Resolved {
            name: names.join("_"),
            class,
            choices: walk.choices,
            writes,
            reads: walk
                .operands
                .iter()
                .map(|leaves| leaves.last().copied())
                .collect(),
        })
    }

    /// The idioms that the model recognises in this instruction.
    pub fn idioms(&self, instance: &Instance) -> impl Iterator<Item = Idiom<'a>> {
        self.cpu.model().idioms().iter().filter(|idiom| {
            idiom
                .opcodes()
                .iter()
                .any(|opcode| opcode == instance.opcode)
                && instance.satisfies(idiom.predicate(), self.cpu) == Ok(true)
        })
    }
}

struct Walk<'a, 'i> {
    instance: &'i Instance<'i>,
    cpu: Cpu<'a>,
    choices: Vec<usize>,
    /// The leaves met so far, by operand.
    operands: Vec<Vec<Access<'a>>>,
}

impl<'a> Walk<'a, '_> {
    fn visit(&mut self, access: Access<'a>, names: &mut Vec<&'a str>) -> Result<(), Unresolved> {
        match access.kind() {
            AccessKind::Unsupported => return Err(Unresolved::Unsupported),
            AccessKind::Write | AccessKind::Read => {
                names.push(
                    Some(access.name())
                        .filter(|name| !name.is_empty())
                        .unwrap_or("anonymous"),
                );
                if let Some(leaves) = self.operands.last_mut() {
                    leaves.push(access);
                }
            }
            AccessKind::Sequence => {
                let (named, chosen) = (names.len(), self.choices.len());
                access
                    .parts()
                    .iter()
                    .try_for_each(|part| self.visit(part, names))?;
                // With a variant inside, the sequence's own name would stand for several classes.
                if self.choices.len() == chosen && !access.name().is_empty() {
                    names.splice(named.., [access.name()]);
                }
            }
            kind @ (AccessKind::Variant | AccessKind::Variadic) => {
                let choice = self.choose(access)?;
                self.choices.push(choice);
                let selected = access
                    .cases()
                    .get(choice)
                    .into_iter()
                    .flat_map(|case| case.selected().iter());
                for (index, part) in selected.enumerate() {
                    if kind == AccessKind::Variadic && index > 0 {
                        self.operands.push(Vec::new());
                    }
                    self.visit(part, names)?;
                }
            }
        }
        Ok(())
    }

    /// The first case that holds. As in LLVM, one that always holds is tried last.
    fn choose(&self, variant: Access<'a>) -> Result<usize, Unresolved> {
        let mut fallback = Err(Unresolved::Undescribed);
        for (index, case) in variant.cases().iter().enumerate() {
            let predicate = case.predicate();
            if predicate.always_holds() {
                fallback = Ok(index);
            } else if self.instance.satisfies(predicate, self.cpu)? {
                return Ok(index);
            }
        }
        fallback
    }
}

impl<'a> Resolved<'a> {
    pub fn was_variant(&self) -> bool {
        !self.choices.is_empty()
    }

    pub fn definitions(&self) -> impl Iterator<Item = Definition<'a>> {
        self.writes.iter().flatten().copied()
    }

    pub fn cost(&self) -> Cost {
        self.cost_with(Cost::of)
    }

    /// The cost, if each definition cost what `cost_of` says.
    pub fn cost_with(&self, cost_of: impl Fn(Definition<'a>) -> Cost) -> Cost {
        let mut total = Cost::default();
        for definitions in &self.writes {
            let mut latency = 0i32;
            for part in definitions.iter().copied().map(&cost_of) {
                latency = part
                    .latencies
                    .iter()
                    .fold(latency, |sum, &cycles| sum.saturating_add(cycles));
                total.uops = total.uops.saturating_add(part.uops);
                total.holds.extend(part.holds);
            }
            total.latencies.push(latency);
        }
        total
    }

    /// How many cycles after the start the `input` is needed, when it comes from the write `from`.
    pub fn advance(&self, input: usize, from: Option<&str>) -> i32 {
        let read = self.reads.get(input).copied().flatten();
        let mut advances = read.into_iter().flat_map(|read| read.advances().iter());
        let applies =
            advances.find(|advance| advance.write().is_none_or(|write| Some(write) == from));
        applies.map_or(0, |advance| advance.cycles())
    }

    /// The most by which an input is needed early, which llvm-mca adds to the latency.
    pub fn forwarding_delay(&self) -> i32 {
        let advances = (0..self.reads.len()).map(|input| self.advance(input, None));
        advances.fold(0, i32::min).saturating_neg()
    }

    /// The latency that llvm-mca prints.
    pub fn latency(&self) -> i32 {
        self.cost()
            .latency()
            .saturating_add(self.forwarding_delay())
    }
}
