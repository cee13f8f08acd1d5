//! What planning needs to know of x86-64.

mod block;
mod branch;
mod bridge;
mod form;
mod harness;
mod names;
mod refusal;
mod special;
mod values;
mod vary;
mod x87;

use exegete_isa::x86::{Address, Space};
use exegete_isa::{FeatureSet, Flags, Inst, Isa, Opcode, Reg};
use exegete_sandbox::Program;

use self::names::Names;
use crate::Error;
use crate::plan::{Architecture, Draft, File, Form, Link, Refusal, Slot, Snippet, Template, View};

const RAX: u8 = 0;
const RCX: u8 = 1;
const RDX: u8 = 2;
const RBX: u8 = 3;
const RSP: u8 = 4;
const RBP: u8 = 5;
const RSI: u8 = 6;
const RDI: u8 = 7;
/// Counts the iterations.
const R15: u8 = 15;

pub(crate) struct X86 {
    isa: &'static Isa,
    features: FeatureSet,
    names: Names,
    /// Bit `n` is set if snippets may use vector register `n`.
    vectors: u32,
}

impl X86 {
    /// `None` if `isa` is not x86's.
    pub fn new(isa: &'static Isa, features: FeatureSet) -> Option<Self> {
        Some(Self {
            isa,
            features,
            names: Names::new(isa)?,
            vectors: u32::MAX,
        })
    }

    /// The start of an instruction, if the CPU has its opcode.
    fn op(&self, name: &'static str) -> Option<Inst> {
        let opcode = self.isa.opcode_named(name)?;
        opcode.runs_with(&self.features).then(|| Inst::new(opcode))
    }

    /// An instruction whose operands are all registers.
    fn op_on(&self, name: &'static str, registers: &[View]) -> Option<Inst> {
        Some(
            self.op(name)?
                .with_all(registers.iter().map(|&view| self.register(view).into())),
        )
    }

    fn gpr(&self, number: u8, bytes: u8) -> Reg {
        self.register(View::new(File::Integer, number, bytes))
    }
}

impl Architecture for X86 {
    fn template(&self, opcode: Opcode<'static>) -> Result<Template, Refusal> {
        Refusal::unless_encodable(opcode, self.isa)?;
        if let Some(reason) = self.refusal(opcode) {
            return Err(Refusal::skipped(reason));
        }
        Refusal::unless_supported(opcode, &self.features)?;
        let template = if opcode.is(Flags::BRANCH | Flags::CALL | Flags::RETURN)
            || opcode.mnemonic().starts_with("loop")
        {
            self.plan_branch(opcode).map(Template::Planned)
        } else if opcode.x86().is_some_and(|encoding| encoding.is_x87()) {
            self.plan_x87(opcode).map(Template::Planned)
        } else {
            self.forms(opcode).map(Template::Forms)
        };
        template.ok_or_else(Refusal::unknown_operand)
    }

    fn form(&self, opcode: Opcode<'static>) -> Option<Form> {
        self.described(opcode)
    }

    fn usable_registers(&self) -> [u32; File::COUNT] {
        File::set(&[
            (File::Integer, 0xffff & !(1 << RSP | 1 << R15)),
            (File::Vector, self.vectors),
            (File::Mask, 0xff),
            (File::Mmx, 0xff),
        ])
    }

    fn register(&self, view: View) -> Reg {
        self.names.register(view)
    }

    fn link(
        &self,
        draft: &mut Draft,
        form: Option<&Form>,
        link: Link,
        from: View,
        to: View,
    ) -> Option<Vec<Inst>> {
        self.join(draft, form, link, from, to)
    }

    fn refresh(&self, draft: &mut Draft, slot: &Slot, register: View) -> Option<Inst> {
        self.fresh_value(draft, slot, register)
    }

    fn reload(&self, form: &Form, store: &Inst, register: View) -> Option<Inst> {
        self.load_back(form, store, register)
    }

    fn isa(&self) -> &'static Isa {
        self.isa
    }

    fn nops(&self) -> Option<Vec<Inst>> {
        // Four bytes divide a cache line. With three, Zen 5 fetches only 7 of its 8 a cycle.
        let long = Inst::new(self.isa.opcode_named("NOOPL")?);
        let [four, seven] = [1, 0x1000]
            .map(|displacement| long.with_all(Address::new(self.gpr(RAX, 8), displacement)));
        Some(vec![four, seven, self.op("NOOP")?])
    }

    fn move_and_add(&self) -> Option<[Opcode<'static>; 2]> {
        Some([
            self.isa.opcode_named("MOV32rr")?,
            self.isa.opcode_named("ADD64rr")?,
        ])
    }

    fn hungry(&self) -> &'static [&'static str] {
        &[
            "VFMADD231PDYm",
            "VMULPDYrm",
            "VADDPDYrr",
            "POPCNT64rm",
            "ADD64rr",
        ]
    }

    fn is_legacy(&self, opcode: Opcode) -> bool {
        opcode
            .x86()
            .is_some_and(|encoding| encoding.space() == Space::Legacy)
    }

    fn assemble(&self, snippet: &Snippet) -> Result<Program, Error> {
        self.program(snippet)
    }
}
