//! The x87 instructions, whose registers form a stack that LLVM's descriptions leave out.

use exegete_isa::x86::Address;
use exegete_isa::{Inst, Opcode, OperandKind};
use exegete_results::PathKind;
use exegete_sandbox::Fill;

use super::harness::absolute;
use super::values::{self, DATA, DESTINATION};
use super::{RBX, X86};
use crate::plan::{
    CHAIN_BODY, Definition, Experiment, File, Goal, Plan, Snippet, Step, Value, View, WIDE_BODY,
    numbers,
};

/// All exceptions masked, at full precision.
pub const CONTROL_WORD: u16 = 0x037f;

/// Just below a quarter, which is inside the domain of every transcendental function.
const SMALL: u64 = 0x3fcf_ffff_ffff_ffff;

/// What an instruction does to the stack.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    /// It changes no value, and pops this many.
    Reads {
        pops: usize,
    },
    Pushes,
    UpdatesTop,
    /// It updates `st(i)`.
    UpdatesOperand,
    /// It updates `st(i)` or `st(1)`, and pops.
    UpdatesAndPops,
    /// It updates the top, and pushes.
    Splits,
}

fn effect(opcode: Opcode) -> Effect {
    let name = opcode.name();
    match opcode.mnemonic() {
        "fld" | "fild" | "fbld" | "fld1" | "fldz" | "fldpi" | "fldl2e" | "fldl2t" | "fldlg2"
        | "fldln2" => Effect::Pushes,
        "fptan" | "fsincos" | "fxtract" => Effect::Splits,
        "fpatan" | "fyl2x" | "fyl2xp1" => Effect::UpdatesAndPops,
        _ if name.ends_with("FPrST0") => Effect::UpdatesAndPops,
        _ if name.ends_with("FrST0") => Effect::UpdatesOperand,
        "fcompp" | "fucompp" => Effect::Reads { pops: 2 },
        "fstp" | "fistp" | "fisttp" | "fbstp" | "fcomp" | "ficomp" | "fucomp" | "fcompi"
        | "fcomip" | "fucompi" | "fucomip" | "ffreep" => Effect::Reads { pops: 1 },
        "fabs" | "fchs" | "fsqrt" | "frndint" | "fsin" | "fcos" | "f2xm1" | "fscale" | "fprem"
        | "fprem1" => Effect::UpdatesTop,
        _ if ["ADD", "SUB", "MUL", "DIV", "CMOV"]
            .iter()
            .any(|start| name.starts_with(start)) =>
        {
            Effect::UpdatesTop
        }
        _ => Effect::Reads { pops: 0 },
    }
}

/// By how much an instruction deepens the stack.
pub(super) fn pushes(opcode: Opcode) -> i32 {
    match effect(opcode) {
        Effect::Reads { pops } => -(pops as i32),
        Effect::Pushes | Effect::Splits => 1,
        Effect::UpdatesAndPops => -1,
        Effect::UpdatesTop | Effect::UpdatesOperand => 0,
    }
}

/// `stream`, repeated so that each copy of `opcode` has a cell of its own. On some cores, and only
/// in some pages, `fldt` waits for the last one from the same address.
fn over_cells(stream: &[Vec<Inst>], opcode: Opcode) -> Vec<Vec<Inst>> {
    const DISPLACEMENT: usize = 3;
    // The longest pattern in memory has this many bytes.
    let cells = values::cells(16);
    let count = cells.len().next_multiple_of(stream.len());
    let mut copies = Vec::from_iter(stream.iter().cycle().take(count).cloned());
    let subjects = (copies.iter_mut().flatten()).filter(|inst| inst.opcode() == opcode.id());
    for (inst, &cell) in subjects.zip(cells.iter().cycle()) {
        inst.set(DISPLACEMENT, cell);
    }
    copies
}

impl X86 {
    pub(super) fn plan_x87(&self, opcode: Opcode<'static>) -> Option<Plan> {
        let stack: Vec<_> = (0..8)
            .map(|index| self.isa.register_named(&format!("ST{index}")))
            .collect::<Option<_>>()?;
        let operand = opcode.operands().next().map(|operand| operand.kind());
        let has_register = matches!(operand, Some(OperandKind::Register(_)));
        let op = |index: usize| match operand {
            Some(OperandKind::Register(_)) => Inst::new(opcode).with(stack[index]),
            Some(_) => Inst::new(opcode).with_all(Address::new(self.gpr(RBX, 8), 0)),
            None => Inst::new(opcode),
        };
        let (load, exchange) = (self.op("LD_Frr")?, self.op("XCH_F")?);
        let (copy, swap) = (
            |index: usize| load.with(stack[index]),
            |index: usize| exchange.with(stack[index]),
        );
        let pop = self.op("ST_FPrr")?.with(stack[0]);

        let effect = effect(opcode);
        let (mut stream, why): (Vec<Vec<Inst>>, _) = match effect {
            Effect::Reads { pops: 0 } => (vec![vec![op(1)]], "it changes no register"),
            Effect::Reads { pops } => (
                vec![[vec![copy(0); pops], vec![op(2)]].concat()],
                "fld pushes what it pops",
            ),
            Effect::Pushes => (vec![vec![op(1), pop]], "fstp pops what it pushes"),
            Effect::UpdatesTop => (
                (1..7).map(|index| vec![op(7), swap(index)]).collect(),
                "fxch brings 7 values to the top in turn",
            ),
            Effect::UpdatesOperand => (
                (1..8).map(|index| vec![op(index)]).collect(),
                "results go to 7 registers in turn",
            ),
            Effect::UpdatesAndPops if has_register => (
                (2..8).map(|index| vec![copy(0), op(index)]).collect(),
                "fld pushes what it pops",
            ),
            Effect::UpdatesAndPops => (
                vec![vec![copy(0), copy(0), op(1), pop]],
                "it works on copies, and fstp pops its result",
            ),
            Effect::Splits => (
                vec![vec![copy(0), op(1), pop, pop]],
                "it works on a copy, and fstp pops its results",
            ),
        };
        let depth = match effect {
            Effect::UpdatesTop | Effect::UpdatesOperand => 8,
            Effect::UpdatesAndPops if has_register => 7,
            _ => 4,
        };
        let is_upper_bound = stream[0].len() > 1;
        if let Some(OperandKind::Memory { bytes: 1.., .. }) = operand {
            stream = over_cells(&stream, opcode);
        }
        let snippet = self.x87_snippet(opcode, &stream, depth, why)?;
        let is_slow = matches!(operand, Some(OperandKind::Memory { bytes: 0, .. }));
        let snippet = snippet.sized(if is_slow { 2 } else { WIDE_BODY });
        let mut experiments = vec![Experiment {
            is_upper_bound,
            ..Experiment::new(Goal::Throughput, snippet)
        }];

        // `fxch` only renames, so it adds nothing to a chain.
        let mut chains = Vec::new();
        match effect {
            Effect::UpdatesTop => chains.push(("ST0", "ST0", vec![op(1)])),
            Effect::UpdatesOperand => chains.extend([
                ("op", "op", vec![op(1)]),
                ("ST0", "op", vec![copy(1), swap(1), op(1), pop]),
            ]),
            Effect::UpdatesAndPops => chains.extend([
                ("ST1", "ST0", vec![copy(1), op(1)]),
                ("ST0", "ST0", vec![copy(1), swap(1), op(1)]),
            ]),
            Effect::Splits if opcode.mnemonic() == "fptan" => {
                chains.push(("ST0", "ST1", vec![op(1), pop]))
            }
            Effect::Splits => chains.push(("ST0", "ST0", vec![op(1), swap(1), pop])),
            Effect::Reads { .. } | Effect::Pushes => {}
        }
        if effect == Effect::UpdatesTop && has_register {
            chains.push(("op", "ST0", vec![copy(1), op(1), swap(1), pop]));
        }
        for (from, to, code) in chains {
            let snippet =
                self.x87_snippet(opcode, &[code], 4, &format!("each {to} is the next {from}"))?;
            let snippet = Snippet {
                is_chain: true,
                ..snippet.sized(CHAIN_BODY)
            };
            let goal = Goal::Latency {
                from,
                to,
                kind: PathKind::Register,
            };
            experiments.push(Experiment::new(goal, snippet));
        }
        Some(Plan {
            instance: op(1),
            experiments,
            note: "",
        })
    }

    /// `copies` on a stack of `depth` values.
    fn x87_snippet(
        &self,
        opcode: Opcode,
        copies: &[Vec<Inst>],
        depth: usize,
        why: &str,
    ) -> Option<Snippet> {
        let is_transcendental = matches!(opcode.mnemonic(), "f2xm1" | "fyl2x" | "fyl2xp1");
        let value = if is_transcendental {
            SMALL
        } else {
            numbers::DOUBLE
        };
        let memory = match opcode.operands().next().map(|operand| operand.type_name()) {
            Some("f32mem") => numbers::SINGLE.to_le_bytes().to_vec(),
            Some("f64mem") => numbers::DOUBLE.to_le_bytes().to_vec(),
            Some("f80mem") if opcode.mnemonic() == "fld" => (0x3ffe_u128 << 64
                | u128::from(u64::MAX))
            .to_le_bytes()
            .to_vec(),
            // An environment: the control word, a clear status, and an empty stack.
            _ if matches!(opcode.mnemonic(), "fldcw" | "fldenv" | "frstor") => (0xffff_u128 << 64
                | u128::from(CONTROL_WORD))
            .to_le_bytes()
            .to_vec(),
            _ => 1u128.to_le_bytes().to_vec(),
        };
        let base = Definition {
            register: View::new(File::Integer, RBX, 8),
            value: Value::Bits(DATA),
            is_live: true,
        };
        Some(Snippet {
            why: why.to_owned(),
            definitions: vec![base],
            memory: vec![
                values::data(&memory),
                Fill {
                    address: DESTINATION,
                    length: 8,
                    pattern: value.to_le_bytes().to_vec(),
                },
            ],
            prologue: vec![self.op("LD_F64m")?.with_all(absolute(DESTINATION)); depth],
            unit: copies.concat().into_iter().map(Step::from).collect(),
            copies: copies.len() as u32,
            ..Snippet::default()
        })
    }
}
