//! What planning needs to know of load-store architectures.
//!
//! Their packs list every value that an operand can have, so one description of forms, one loop and
//! one way to time branches serve them all. A [`Dialect`] holds the rest.

mod aarch64;
mod branch;
mod form;
mod harness;
mod names;
mod riscv;
mod vary;

use exegete_isa::{Arch, FeatureSet, Inst, Isa, Opcode, Operand, Reg};
use exegete_sandbox::Program;

use self::names::Names;
use crate::Error;
use crate::plan::{
    Architecture, Definition, Draft, File, Form, Link, Refusal, Slot, Snippet, Template, View,
};

/// The instructions of one architecture.
trait Dialect: Sync {
    fn view_named(&self, name: &str) -> Option<View>;

    /// Whether instructions name several registers of `file` as a list, and not by the first.
    fn has_lists(&self, _file: File) -> bool {
        true
    }

    fn usable_registers(&self) -> [u32; File::COUNT];

    /// The opcodes of a load of a constant, and of an add of two registers.
    fn move_and_add(&self) -> [&'static str; 2];

    fn nop(&self, risc: &Risc) -> Option<Inst>;

    /// Why a user's process cannot repeat `opcode`.
    fn refusal(&self, opcode: Opcode) -> Option<&'static str>;

    /// The form of `opcode`, then its variants.
    fn forms(&self, risc: &Risc, opcode: Opcode<'static>) -> Result<Vec<Form>, Refusal>;

    /// If `opcode` is no form, its instance, the code of one copy, and what else is in that.
    fn sequence(
        &self,
        risc: &Risc,
        opcode: Opcode<'static>,
    ) -> Option<(Inst, Vec<Inst>, &'static str)>;

    /// `inst` as the pseudo-instruction `opcode`, if it stands for that after `prologue`.
    fn as_pseudo(&self, _: &Risc, _: Opcode, _inst: &Inst, _prologue: &[Inst]) -> Option<Inst> {
        None
    }

    fn link(
        &self,
        risc: &Risc,
        draft: &mut Draft,
        link: Link,
        from: View,
        to: View,
    ) -> Option<Vec<Inst>>;

    fn refresh(&self, risc: &Risc, draft: &mut Draft, slot: &Slot, register: View) -> Option<Inst>;

    /// Saves what the caller needs, switches stacks, and takes the number of iterations.
    fn entry(&self, risc: &Risc) -> Option<Vec<Inst>>;

    /// Gives a register its value, whose bits lie `offset` bytes into the harness's page.
    fn define(&self, risc: &Risc, definition: &Definition, offset: i64) -> Option<Vec<Inst>>;

    /// Counts an iteration, and goes back `length` bytes from its own start. The flags stay.
    fn loop_end(&self, risc: &Risc, length: i64) -> Option<Vec<Inst>>;

    fn way_back(&self, risc: &Risc) -> Option<Vec<Inst>>;
}

pub(crate) struct Risc {
    isa: &'static Isa,
    features: FeatureSet,
    names: Names,
    dialect: &'static dyn Dialect,
}

/// An operand of a helper.
enum Argument {
    View(View),
    Number(i64),
    /// A register that the planner does not hand out, by LLVM's name.
    Named(&'static str),
}

impl From<View> for Argument {
    fn from(view: View) -> Self {
        Self::View(view)
    }
}

impl From<i64> for Argument {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl From<&'static str> for Argument {
    fn from(name: &'static str) -> Self {
        Self::Named(name)
    }
}

/// An instruction, if the CPU has it: `op!(risc, "ADDI", to, from, 1)`.
macro_rules! op {
    ($risc:expr, $name:expr $(, $argument:expr)*) => {
        $risc.op($name, &[$($argument.into()),*])
    };
}
use op;

impl Risc {
    /// `None` for an architecture that has no dialect.
    pub fn new(isa: &'static Isa, features: FeatureSet) -> Option<Self> {
        let dialect: &dyn Dialect = match isa.arch() {
            Arch::AArch64 => &aarch64::AArch64,
            Arch::RiscV64 => &riscv::RiscV,
            _ => return None,
        };
        Some(Self {
            isa,
            features,
            names: Names::new(isa, dialect),
            dialect,
        })
    }

    fn op(&self, name: &str, arguments: &[Argument]) -> Option<Inst> {
        let opcode = self
            .isa
            .opcode_named(name)
            .filter(|opcode| opcode.runs_with(&self.features))?;
        arguments
            .iter()
            .try_fold(Inst::new(opcode), |inst, argument| {
                Some(inst.with(match *argument {
                    Argument::View(view) => Operand::Reg(self.register(view)),
                    Argument::Number(number) => Operand::Imm(number),
                    Argument::Named(name) => Operand::Reg(self.isa.register_named(name)?.id()),
                }))
            })
    }

    fn has(&self, feature: &str) -> bool {
        self.isa
            .feature_named(feature)
            .is_some_and(|feature| self.features.contains(feature.id()))
    }
}

impl Architecture for Risc {
    fn template(&self, opcode: Opcode<'static>) -> Result<Template, Refusal> {
        if let Some(reason) = self.dialect.refusal(opcode) {
            return Err(Refusal::skipped(reason));
        }
        match self.plan_sequence(opcode) {
            Some(plan) => {
                Refusal::unless_supported(opcode, &self.features).map(|()| Template::Planned(plan))
            }
            None => self.dialect.forms(self, opcode).map(Template::Forms),
        }
    }

    fn form(&self, opcode: Opcode<'static>) -> Option<Form> {
        self.described(opcode)
    }

    fn usable_registers(&self) -> [u32; File::COUNT] {
        self.dialect.usable_registers()
    }

    fn register(&self, view: View) -> Reg {
        self.names.register(view)
    }

    fn link(
        &self,
        draft: &mut Draft,
        _: Option<&Form>,
        link: Link,
        from: View,
        to: View,
    ) -> Option<Vec<Inst>> {
        self.dialect.link(self, draft, link, from, to)
    }

    fn refresh(&self, draft: &mut Draft, slot: &Slot, register: View) -> Option<Inst> {
        self.dialect.refresh(self, draft, slot, register)
    }

    fn nops(&self) -> Option<Vec<Inst>> {
        Some(vec![self.dialect.nop(self)?])
    }

    fn move_and_add(&self) -> Option<[Opcode<'static>; 2]> {
        let [copy, add] = self
            .dialect
            .move_and_add()
            .map(|name| self.isa.opcode_named(name));
        Some([copy?, add?])
    }

    fn isa(&self) -> &'static Isa {
        self.isa
    }

    fn assemble(&self, snippet: &Snippet) -> Result<Program, Error> {
        self.program(snippet)
    }
}
