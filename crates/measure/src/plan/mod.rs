//! From an opcode to the snippets that measure it. Planning is deterministic and runs no code.
//!
//! An `Architecture` describes an opcode as a `Form` and supplies helper instructions. The
//! choice of chains and streams is the same for every architecture.

mod bridge;
mod configurations;
mod draft;
mod form;
mod latency;
mod mix;
pub(crate) mod numbers;
mod snippet;
mod throughput;

use exegete_isa::{Arch, FeatureSet, Inst, Isa, Opcode, Reg};
use exegete_results::{PathKind, Status};
use exegete_sandbox::Program;

pub use self::bridge::Helper;
pub(crate) use self::bridge::Link;
pub use self::configurations::Configuration;
pub(crate) use self::configurations::Vary;
pub(crate) use self::draft::Draft;
pub(crate) use self::form::{Access, Form, Reach, Role, Slot, split_name};
pub use self::form::{File, Value, View};
pub use self::mix::Ingredient;
pub(crate) use self::snippet::{CHAIN_BODY, WIDE_BODY};
pub use self::snippet::{Definition, Snippet, Step};
use crate::lab::{Trial, Yardsticks};
use crate::risc::Risc;
use crate::x86::X86;
use crate::{Error, Request};

/// What is particular to one architecture.
pub(crate) trait Architecture: crate::block::Stage + Vary + Send + Sync {
    fn isa(&self) -> &'static Isa;

    fn template(&self, opcode: Opcode<'static>) -> Result<Template, Refusal>;

    /// The operands of any opcode, even one that cannot run.
    fn form(&self, opcode: Opcode<'static>) -> Option<Form>;

    /// For each [`File`], the registers that the loop and the stack leave free.
    fn usable_registers(&self) -> [u32; File::COUNT];

    fn register(&self, view: View) -> Reg;

    /// The instructions of one step of a bridge, in a snippet of `form`.
    fn link(
        &self,
        draft: &mut Draft,
        form: Option<&Form>,
        link: Link,
        from: View,
        to: View,
    ) -> Option<Vec<Inst>>;

    /// An instruction that gives `register` the value of `slot`, and waits for nothing.
    fn refresh(&self, draft: &mut Draft, slot: &Slot, register: View) -> Option<Inst>;

    /// The load that undoes `store`.
    fn reload(&self, _form: &Form, _store: &Inst, _register: View) -> Option<Inst> {
        None
    }

    /// NOPs of several lengths, the one that is fetched most evenly first.
    fn nops(&self) -> Option<Vec<Inst>>;

    /// Another instruction that a core may run with no port, and an add of two registers.
    fn move_and_add(&self) -> Option<[Opcode<'static>; 2]>;

    /// Opcodes that together draw the most current, if some cores ration that.
    fn hungry(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether the opcode is of an old vector extension that must not meet wider vectors.
    fn is_legacy(&self, _opcode: Opcode) -> bool {
        false
    }

    /// A function that sets `snippet` up and runs it in a loop.
    fn assemble(&self, snippet: &Snippet) -> Result<Program, Error>;
}

pub(crate) enum Template {
    /// The form to plan from, then its variants.
    Forms(Vec<Form>),
    /// For an instruction that registers alone do not describe, such as a branch.
    Planned(Plan),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Latency {
        from: &'static str,
        to: &'static str,
        kind: PathKind,
    },
    Throughput,
}

#[derive(Clone, Debug)]
pub struct Experiment {
    pub goal: Goal,
    pub snippet: Snippet,
    /// The helpers in each copy.
    pub subtract: Vec<Helper>,
    /// Each copy has other instructions too, whose cost is unknown.
    pub is_upper_bound: bool,
    /// What sets it apart from the first experiment with its goal, such as `the immediate`.
    pub varies: &'static str,
    /// It is another way to the figure of the experiment before it, and the faster counts.
    pub is_retry: bool,
}

impl Experiment {
    pub(crate) fn new(goal: Goal, snippet: Snippet) -> Self {
        Self {
            goal,
            snippet,
            subtract: Vec::new(),
            is_upper_bound: false,
            varies: "",
            is_retry: false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// The instruction that stands for the opcode in results.
    pub instance: Inst,
    pub experiments: Vec<Experiment>,
    pub note: &'static str,
}

/// Why an opcode has no plan.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: Status,
    pub reason: String,
}

impl Refusal {
    pub(crate) fn skipped(reason: &str) -> Self {
        Self {
            status: Status::Skipped,
            reason: reason.to_owned(),
        }
    }

    pub(crate) fn unsupported(feature: &str) -> Self {
        Self {
            status: Status::Unsupported,
            reason: format!("needs {feature}"),
        }
    }

    pub(crate) fn unknown_operand() -> Self {
        Self::skipped("it has an operand that exegete cannot set up")
    }

    pub(crate) fn unless_supported(opcode: Opcode, features: &FeatureSet) -> Result<(), Self> {
        opcode
            .missing_feature(features)
            .map_or(Ok(()), |feature| Err(Self::unsupported(feature.name())))
    }

    pub(crate) fn unless_encodable(opcode: Opcode, isa: &Isa) -> Result<(), Self> {
        match (
            isa.can_encode(opcode),
            opcode.is_encodable() || opcode.x86().is_some(),
        ) {
            (true, _) => Ok(()),
            (false, true) => Err(Self::skipped("not valid in 64-bit mode")),
            (false, false) => Err(Self::skipped("pseudo-instruction")),
        }
    }
}

/// Appends the bytes of `instructions`.
pub(crate) fn encode<'a>(
    isa: &'static Isa,
    instructions: impl IntoIterator<Item = &'a Inst>,
    code: &mut Vec<u8>,
) -> Result<(), Error> {
    instructions.into_iter().try_for_each(|inst| {
        isa.encode(inst, code).map_err(|cause| Error::Encoding {
            opcode: isa.opcode(inst.opcode()).name(),
            cause,
        })
    })
}

/// Plans for one instruction set and one set of features, which need not be the host's.
pub struct Planner {
    isa: &'static Isa,
    features: FeatureSet,
    pub(crate) arch: Box<dyn Architecture>,
}

impl Planner {
    pub fn new(isa: &'static Isa, features: FeatureSet) -> Result<Self, Error> {
        let arch: Option<Box<dyn Architecture>> = match isa.arch() {
            Arch::X86_64 => X86::new(isa, features).map(|x86| Box::new(x86) as _),
            Arch::RiscV32 => return Err(Error::Unplanned(isa.arch())),
            _ => Risc::new(isa, features).map(|risc| Box::new(risc) as _),
        };
        Ok(Self {
            isa,
            features,
            arch: arch.ok_or(Error::Architecture(isa.arch()))?,
        })
    }

    /// For those of the features `names` that `isa` knows.
    pub fn named(isa: &'static Isa, names: &[String]) -> Result<Self, Error> {
        Self::new(
            isa,
            names
                .iter()
                .filter_map(|name| Some(isa.feature_named(name)?.id()))
                .collect(),
        )
    }

    pub fn features(&self) -> FeatureSet {
        self.features
    }

    pub fn isa(&self) -> &'static Isa {
        self.isa
    }

    pub fn register(&self, view: View) -> Reg {
        self.arch.register(view)
    }

    pub fn plan(&self, opcode: Opcode<'static>) -> Result<Plan, Refusal> {
        self.plan_for(opcode, &Request::default())
    }

    /// A plan that may lack the experiments which `request` does not want.
    pub(crate) fn plan_for(
        &self,
        opcode: Opcode<'static>,
        request: &Request,
    ) -> Result<Plan, Refusal> {
        let forms = match self.arch.template(opcode)? {
            Template::Forms(forms) => forms,
            Template::Planned(plan) => return Ok(plan),
        };
        let (mut experiments, note) = (Vec::new(), forms[0].note);
        if !request.latency
            && !request.wants(Goal::Throughput)
            && let Some(instance) = throughput::first_copy(&*self.arch, &forms[0])
        {
            return Ok(Plan {
                instance,
                experiments,
                note,
            });
        }
        for form in &forms {
            experiments.extend(throughput::experiments(&*self.arch, form));
            // The first experiment gives the instance, even if it is not wanted.
            if !request.latency && !experiments.is_empty() {
                continue;
            }
            let paths = latency::paths(&*self.arch, form);
            let is_data = |path: &Experiment| {
                matches!(
                    path.goal,
                    Goal::Latency {
                        kind: PathKind::Register,
                        ..
                    }
                )
            };
            match form.reach {
                Reach::EveryPath => experiments.extend(paths),
                Reach::DataPaths => experiments.extend(paths.filter(is_data)),
            }
        }
        let first = experiments
            .first()
            .and_then(|first| first.snippet.instructions().next());
        let instance =
            *first.ok_or_else(|| Refusal::skipped("it needs more registers than there are"))?;
        Ok(Plan {
            instance,
            experiments,
            note,
        })
    }

    /// The program that times `snippet`.
    pub fn trial(&self, snippet: &Snippet) -> Result<Trial, Error> {
        let program = self.arch.assemble(snippet)?;
        Ok(Trial {
            program,
            copies: snippet.copies * snippet.units,
            is_chain: snippet.is_chain,
        })
    }

    /// An instance of an opcode that may have no plan.
    pub(crate) fn example(&self, opcode: Opcode<'static>) -> Option<Inst> {
        let form = self.arch.form(opcode).filter(|_| opcode.is_encodable())?;
        let mut draft = Draft::new(&*self.arch, [&form]);
        let registers = draft.assign_once(&form)?;
        Some(draft.instance(&form, &registers, 0))
    }

    pub(crate) fn filler(&self) -> Result<Inst, Error> {
        self.arch
            .nops()
            .map(|nops| nops[0])
            .ok_or(Error::Architecture(self.isa.arch()))
    }

    /// Instructions that may take a dispatch slot and no port, and one that has one µop on every core.
    pub(crate) fn fillers(&self) -> Result<(Vec<Ingredient>, Ingredient), Error> {
        let all = || {
            let [copy, add] = self
                .arch
                .move_and_add()?
                .map(|opcode| self.ingredient(opcode, &[]));
            Some((
                self.arch
                    .nops()?
                    .into_iter()
                    .map(Ingredient::from_inst)
                    .chain(copy)
                    .collect(),
                add?,
            ))
        };
        all().ok_or(Error::Architecture(self.isa.arch()))
    }

    pub(crate) fn yardsticks(&self) -> Result<Yardsticks, Error> {
        let unit = vec![self.filler()?.into()];
        let canary = Snippet {
            unit,
            copies: 1,
            ..Snippet::default()
        }
        .sized(WIDE_BODY);
        // Golden Cove folds chains of add-immediate, so this one adds a register.
        let reference = bridge::chain(&*self.arch, File::Integer, &[Link::Add])
            .ok_or(Error::Architecture(self.isa.arch()))?;
        Ok(Yardsticks {
            reference: self.trial(&reference)?,
            canary: self.trial(&canary)?,
            heater: self.heater(),
        })
    }

    fn heater(&self) -> Option<Program> {
        let ingredient = |name: &&str| self.ingredient(self.isa.opcode_named(name)?, &[]);
        let parts: Vec<Ingredient> = self.arch.hungry().iter().filter_map(ingredient).collect();
        let mix = self.mix(&Vec::from_iter(parts.iter().map(|part| (part, 1))))?;
        self.arch.assemble(&mix).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_of_every_unsupported_opcode_encodes() {
        let isa = Isa::x86_64();
        let planner = Planner::new(isa, isa.cpu_named("x86-64").unwrap().features()).unwrap();
        let is_unsupported = |&opcode: &Opcode<'static>| {
            let refusal = planner.plan(opcode).err();
            refusal.is_some_and(|refusal| refusal.status == Status::Unsupported)
        };
        let lacking: Vec<&str> = isa
            .opcodes()
            .filter(is_unsupported)
            .filter(|&opcode| {
                let example = planner.example(opcode);
                example.is_none_or(|inst| isa.encode(&inst, &mut Vec::new()).is_err())
            })
            .map(Opcode::name)
            .collect();
        assert_eq!(lacking, [""; 0]);
    }
}
