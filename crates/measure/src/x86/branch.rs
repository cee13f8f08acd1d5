//! Jumps, calls and returns. Every one is predicted, and none has a latency.

use exegete_isa::x86::Address;
use exegete_isa::{Flags, Inst, Opcode, OperandKind};

use super::values::{self, DATA, STACK_POINTER};
use super::{RAX, RBX, RCX, RSP, X86};
use crate::plan::{Definition, Experiment, File, Goal, Plan, Snippet, Step, Value, View};

/// The bytes from one taken branch to the next. A predictor holds few branches for each line.
const SPACING: usize = 32;
const BRANCHES: u32 = 32;
const EQUAL: i64 = 4;
const NOT_EQUAL: i64 = 5;

impl X86 {
    pub(super) fn plan_branch(&self, opcode: Opcode<'static>) -> Option<Plan> {
        let branch = Inst::new(opcode);
        let mut not_taken = None;
        let (instance, unit, copies, note) =
            match opcode.operands().next().map(|operand| operand.kind()) {
                _ if opcode.is(Flags::RETURN) => {
                    let ret = branch.with_all(opcode.operands().map(|_| 0.into()));
                    (
                        ret,
                        self.calls_of(ret)?,
                        8,
                        "with the call that it returns from",
                    )
                }
                Some(OperandKind::PcRelative { .. }) => {
                    let is_conditional = opcode.operands().len() == 2;
                    let mut taken = branch
                        .with(0)
                        .with_all(is_conditional.then_some(NOT_EQUAL.into()));
                    let padding = SPACING - self.length(&taken).ok()?;
                    taken.set(0, padding as i64);
                    if is_conditional {
                        not_taken = Some(branch.with(0).with(EQUAL));
                    }
                    (
                        taken,
                        vec![taken.into(), Step::Padding(padding as u8)],
                        1,
                        "",
                    )
                }
                Some(OperandKind::Register(_) | OperandKind::Memory { .. }) => {
                    let (instance, unit) = self.indirect(opcode)?;
                    (
                        instance,
                        unit,
                        1,
                        "with the instructions that set its target",
                    )
                }
                _ => return None,
            };
        // `jrcxz` is taken at zero, and `loop` at anything else.
        let count = if opcode.mnemonic().starts_with("loop") {
            1 << 40
        } else {
            0
        };
        let define = |number, bits| Definition {
            register: View::new(File::Integer, number, 8),
            value: Value::Bits(bits),
            is_live: true,
        };
        let sets_equal = (opcode.mnemonic() == "loope")
            .then(|| self.op_on("CMP64rr", &[View::new(File::Integer, RBX, 8); 2]));
        let snippet = Snippet {
            why: "each branch is taken, to the next".to_owned(),
            definitions: vec![define(RAX, 0), define(RCX, count), define(RBX, DATA)],
            prologue: sets_equal.flatten().into_iter().collect(),
            unit,
            copies,
            units: BRANCHES / copies,
            tail: vec![
                self.op("MOV32ri")?
                    .with(self.gpr(RSP, 4))
                    .with(STACK_POINTER as i64),
            ],
            keeps_flags: opcode.mnemonic() == "loope" || not_taken.is_some(),
            ..Snippet::default()
        };
        let experiment = |snippet, varies| Experiment {
            is_upper_bound: !note.is_empty(),
            varies,
            ..Experiment::new(Goal::Throughput, snippet)
        };
        let mut experiments = vec![experiment(snippet.clone(), "")];
        if let Some(branch) = not_taken {
            let unit = [&[branch.into()][..], &[self.wide_nop()?.into()]].concat();
            let why = "no branch is taken".to_owned();
            experiments.push(experiment(
                Snippet {
                    why,
                    unit,
                    units: 2 * BRANCHES,
                    ..snippet
                },
                "whether it is taken",
            ));
        }
        Some(Plan {
            instance,
            experiments,
            note,
        })
    }

    /// An eight-byte NOP, to keep branches apart.
    fn wide_nop(&self) -> Option<Inst> {
        let rax = self.gpr(RAX, 8);
        Some(
            self.op("NOOPL")?
                .with_all(Address::new(rax, 0x1000).indexed(rax, 1)),
        )
    }

    /// A jump over `ret`, then eight calls of it.
    fn calls_of(&self, ret: Inst) -> Option<Vec<Step>> {
        let length = |inst: &Inst| self.length(inst).ok().map(|bytes| bytes as i64);
        let (call, nop) = (self.op("CALL64pcrel32")?, self.wide_nop()?);
        let padding = SPACING as i64 - length(&ret)?;
        let mut unit = vec![
            self.op("JMP_1")?.with(SPACING as i64).into(),
            ret.into(),
            Step::Padding(padding as u8),
        ];
        let mut distance = SPACING as i64;
        for _ in 0..8 {
            distance += length(&call.with(0))?;
            unit.extend([call.with(-distance), nop, nop].map(Step::from));
            distance += 2 * length(&nop)?;
        }
        Some(unit)
    }

    /// The branch, after code that aims it at the next copy.
    fn indirect(&self, opcode: Opcode<'static>) -> Option<(Inst, Vec<Step>)> {
        let (target, cell) = (
            self.gpr(RAX, 8),
            Address::new(self.gpr(RBX, 8), values::cells(8)[0]),
        );
        let rip = self.isa.register_named("RIP")?.id();
        let aim = |distance| {
            Some(
                self.op("LEA64r")?
                    .with(target)
                    .with_all(Address::new(rip, distance)),
            )
        };
        let mut code = vec![aim(0)?];
        let branch = if opcode.operand(0).class().is_some() {
            Inst::new(opcode).with(target)
        } else {
            code.push(self.op("MOV64mr")?.with_all(cell).with(target));
            Inst::new(opcode).with_all(cell)
        };
        code.push(branch);
        let lengths: Vec<usize> = code
            .iter()
            .map(|inst| self.length(inst).ok())
            .collect::<Option<_>>()?;
        code[0] = aim((SPACING - lengths[0]) as i64)?;
        let padding = Step::Padding((SPACING - lengths.iter().sum::<usize>()) as u8);
        Some((
            branch,
            code.into_iter().map(Step::from).chain([padding]).collect(),
        ))
    }
}
