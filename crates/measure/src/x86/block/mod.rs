//! Stages a user's block: copies of it in a loop, with values and memory that let it run.
//!
//! Pointers that the block advances are put back once an iteration, so that its memory stays in
//! the first-level cache. That code keeps their dependencies, and costs about 1%.

mod choices;
mod flow;
mod relocate;
mod set_up;

use exegete_isa::x86::Address;
use exegete_isa::{Flags, Inst, Isa, Syntax};
use exegete_sandbox::layout::FREE;
use exegete_sandbox::{Cause, Fault, Space};

use self::choices::Attempt;
use self::flow::{Flow, Origins, REGISTERS, numbers};
use super::harness::Counter;
use super::{RSP, X86, x87};
use crate::block::addresses::{ALL_DATA, CODE};
use crate::block::{Block, MOST_CODE, Problem, Stage, Staged, Staging};
use crate::lab::Trial;
use crate::plan::{File, Snippet};

/// Instructions between two resets: enough to hide them, and few enough for any µop cache.
const GROUP: usize = 384;
/// The bytes that pointers may advance over between two resets: half a first-level cache.
const FOOTPRINT: u64 = 16 << 10;
/// What a pointer is taken to advance by in a pass, if that is not constant.
const GUESSED_STRIDE: u64 = 96;
/// A cache has this many ways, so it holds this many lines at any stride.
const WAYS: usize = 8;
const MOST_PROGRAM: usize = 48 << 20;

/// These can leave the worker with no way back, and so with no place of the fault.
#[rustfmt::skip]
const DANGEROUS: [&str; 14] = [
    "sysenter", "syscall", "int", "wrpkru", "xrstor", "xrstor64", "popf", "popfq", "wrfsbase", "lfs", "lss", "enter", "ldmxcsr", "fldcw",
];

/// A block, decoded.
struct Subject<'a> {
    isa: &'a Isa,
    block: &'a Block,
    instructions: Vec<(usize, Inst)>,
    syntax: Syntax,
    /// The values that the x87 stack must start with.
    x87_depth: usize,
}

impl Subject<'_> {
    fn quote(&self, index: usize) -> String {
        format!(
            "`{}`",
            self.isa.text(&self.instructions[index].1, self.syntax)
        )
    }

    fn problem(&self, index: usize, predicate: &str) -> Problem {
        Problem {
            line: self.block.line_at(self.instructions[index].0),
            message: format!("{} {predicate}", self.quote(index)),
        }
    }

    fn position(&self, mnemonics: &[&str]) -> Option<usize> {
        let is_listed = |(_, inst): &(usize, Inst)| {
            mnemonics.contains(&self.isa.opcode(inst.opcode()).mnemonic())
        };
        self.instructions.iter().position(is_listed)
    }

    /// The deepest stack that the block does not overflow. One that it overflows or empties in
    /// the end would be timed in the microcode that handles that.
    fn deepest_x87_stack(&self, has_branches: bool) -> Result<usize, Problem> {
        let opcodes = self
            .instructions
            .iter()
            .map(|(_, inst)| self.isa.opcode(inst.opcode()));
        let is_x87 = |(_, opcode): &(usize, exegete_isa::Opcode)| {
            opcode.x86().is_some_and(|encoding| encoding.is_x87())
        };
        let (mut depth, mut peak, mut unmatched) = (0, None, 0);
        for (index, opcode) in opcodes.enumerate().filter(is_x87) {
            unmatched = if depth == 0 { index } else { unmatched };
            depth += x87::pushes(opcode);
            peak = peak.max(Some(depth.max(0)));
        }
        let clears = self
            .position(&["fninit", "fnsave", "frstor", "fldenv", "emms", "ffree"])
            .is_some();
        if depth != 0 && !has_branches && !clears {
            let (fate, help) = if depth > 0 {
                ("overflows", "pop it with `fstp %st(0)`")
            } else {
                ("empties", "push a value first, with `fld1`")
            };
            return Err(self.problem(
                unmatched,
                &format!("{fate} the x87 stack when the code is repeated\n  help: {help}"),
            ));
        }
        Ok(peak
            .filter(|_| !clears)
            .map_or(0, |peak| (8 - peak).max(0) as usize))
    }
}

impl Stage for X86 {
    fn stage(&self, block: &Block, staging: Staging) -> Result<Option<Staged>, Problem> {
        if !(1..=MOST_CODE).contains(&block.code.len()) {
            return Err(Problem::anywhere(format!(
                "the code must be from 1 byte to {} MiB",
                MOST_CODE >> 20
            )));
        }
        let mut subject = Subject {
            isa: self.isa,
            block,
            instructions: block.decode(self.isa)?,
            syntax: staging.syntax,
            x87_depth: 0,
        };
        let code = self.relocate(&subject)?;
        let Some(attempt) = Attempt::number(staging.attempt, code.has_loop) else {
            return Ok(None);
        };
        subject.x87_depth = subject.deepest_x87_stack(code.has_branches)?;
        let flow = self.flow(&subject.instructions);
        let annotations = &block.annotations;
        if let Some(index) = flow.lost_stack.filter(|_| !annotations.maps_memory()) {
            return Err(subject.problem(
                index,
                "wrecks the stack: it leaves no address in the stack pointer",
            ));
        }
        let counter = self.counter(block, &flow)?;
        let set_up = self.block_set_up(&subject, &flow, attempt.registers(&flow), counter)?;

        // A user who maps memory and sets a pointer means the addresses that follow from that.
        let ours = REGISTERS
            & !if annotations.maps_memory() {
                set_up.given
            } else {
                0
            };
        let changing = flow.live & flow.written & ours;
        let drifting = numbers(changing & flow.addressing).filter(|&number| flow.drifts(number));
        let drifting: Origins = drifting.map(|number| 1 << number).sum();
        let moved = numbers(flow.addressing).filter(|&number| flow.stride(number) != Some(0));
        let moved: Origins = moved.map(|number| 1 << number).sum();
        let runaway = if attempt.resets_each_pass {
            moved | flow.dividing
        } else {
            0
        };
        let each_pass = changing & (flow.counting | runaway);
        let drifting = drifting & !each_pass;

        let length = subject.instructions.len();
        let natural = if code.has_loop {
            1
        } else {
            GROUP.div_ceil(length)
        };
        let wanted = staging
            .shape
            .body
            .map_or(natural, |body| body.div_ceil(length).max(1));
        let passes = match flow.passes_in_cache(drifting) {
            Some(most) => wanted.min(most),
            None => wanted,
        };
        let groups = if staging.shape.body.is_some() {
            wanted.div_ceil(passes)
        } else {
            1
        };
        if (groups * passes).saturating_mul(block.code.len()) > MOST_PROGRAM {
            return Err(Problem::anywhere(format!(
                "so many copies are over {} MiB of code",
                MOST_PROGRAM >> 20
            )));
        }
        let resets = |registers, passes| {
            let reset =
                |number| self.reset(number, set_up.integers[usize::from(number)], &flow, passes);
            let code: Option<Vec<_>> = numbers(registers).map(reset).collect();
            code.map(|code| code.concat())
                .ok_or_else(|| Problem::anywhere("the instruction set lacks what the loop needs"))
        };
        let (after_pass, after_group) = (
            resets(each_pass, None)?,
            resets(drifting, Some(passes).filter(|_| !code.has_branches))?,
        );

        let frame = Snippet {
            prologue: set_up.code.clone(),
            memory: set_up.memory(),
            keeps_flags: flow.reads_flags_first && counter != Counter::Memory,
            ..Snippet::default()
        };
        let origin = annotations.address.unwrap_or(CODE);
        let mut copies = Vec::new();
        let body = |program: &mut Vec<u8>| {
            for _ in 0..groups {
                for _ in 0..passes {
                    copies.push(program.len());
                    code.append_to(program, origin);
                    self.append(&after_pass, program)?;
                }
                self.append(&after_group, program)?;
            }
            Ok(())
        };
        let mut program = self
            .framed(&frame, counter, body)
            .map_err(Problem::anywhere)?;
        let annotated = annotations.memory.iter().map(|(_, region)| region);
        program.space = Some(Box::new(Space {
            origin,
            regions: annotated.chain(&block.data).cloned().collect(),
            on_demand: if annotations.maps_memory() {
                ALL_DATA
            } else {
                FREE
            },
            most_pages: attempt.most_pages,
            pattern: self.memory_pattern(attempt, &flow, &subject.instructions),
        }));
        program.fewest_iterations = staging.shape.iterations(copies.len() * length);

        let mut notes = code.notes.clone();
        notes.extend(attempt.note());
        let names: Vec<&str> = numbers(each_pass)
            .map(|number| self.isa.register(self.gpr(number, 8)).name())
            .collect();
        if !names.is_empty() {
            notes.push(format!(
                "each pass starts from the same {}",
                names.join(", ")
            ));
        }
        if let Some(index) = subject.position(&[
            "ldmxcsr", "vldmxcsr", "fldcw", "fldenv", "frstor", "fxrstor",
        ]) {
            notes.push(format!(
                "{} changes the floating-point state",
                subject.quote(index)
            ));
        }
        Ok(Some(Staged {
            excerpt: self
                .excerpt(&frame, &block.code.repeat(4usize.div_ceil(length)))
                .map_err(Problem::anywhere)?,
            trial: Trial {
                program,
                copies: copies.len() as u32,
                is_chain: false,
            },
            registers: set_up.registers,
            notes,
            has_helpers: each_pass != 0,
            copies,
        }))
    }

    fn suspect(&self, instructions: &[(usize, Inst)], fault: Fault) -> Option<usize> {
        let position =
            |test: &dyn Fn(&Inst) -> bool| instructions.iter().position(|(_, inst)| test(inst));
        let opcode = |inst: &Inst| self.isa.opcode(inst.opcode());
        match fault.cause {
            Cause::Unmappable(_) | Cause::ClockLost => None,
            Cause::IllegalInstruction if fault.offset.is_some() => {
                position(&|inst| !opcode(inst).runs_with(&self.features))
            }
            _ => position(&|inst| DANGEROUS.contains(&opcode(inst).mnemonic()))
                .or_else(|| {
                    position(&|inst| {
                        opcode(inst).is(Flags::INDIRECT_BRANCH | Flags::RETURN | Flags::CALL)
                    })
                })
                .or_else(|| {
                    position(&|inst| {
                        fault.cause == Cause::Damage && opcode(inst).is(Flags::MAY_STORE)
                    })
                }),
        }
    }
}

impl Flow {
    /// How far a register moves in a pass, if that is constant.
    fn stride(&self, number: u8) -> Option<i64> {
        let after = self.after[usize::from(number)];
        after.offset.filter(|_| after.base == 1 << number)
    }

    /// A register that is loaded, or set to a constant, stays among the same few addresses.
    fn drifts(&self, number: u8) -> bool {
        self.stride(number) != Some(0) && self.after[usize::from(number)].origins & REGISTERS != 0
    }

    fn passes_in_cache(&self, drifting: Origins) -> Option<usize> {
        let stride = |number| {
            self.stride(number)
                .map_or(GUESSED_STRIDE, i64::unsigned_abs)
        };
        let bytes = numbers(drifting).map(stride).fold(0, u64::saturating_add);
        Some((FOOTPRINT.checked_div(bytes)? as usize).max(WAYS))
    }
}

impl X86 {
    fn counter(&self, block: &Block, flow: &Flow) -> Result<Counter, Problem> {
        let annotated = block
            .annotations
            .registers
            .iter()
            .filter_map(|initial| self.any_view(initial.register));
        let integers = annotated.filter(|view| view.file == File::Integer);
        let taken = integers.fold(flow.mentioned | 1 << RSP, |taken, view| {
            taken | 1 << view.number
        });
        let Some((register, line)) = block.annotations.loop_register else {
            // No instruction but `syscall` uses one of these without naming it.
            return Ok(numbers(0xff00 & !taken)
                .last()
                .map_or(Counter::Memory, Counter::Register));
        };
        let problem = |cause| Problem {
            line: Some(line),
            message: format!(
                "{} cannot count the iterations: {cause}",
                self.isa.register(register).name()
            ),
        };
        match self
            .any_view(register)
            .filter(|view| view.file == File::Integer)
        {
            None => Err(problem("it is no integer register")),
            Some(view) if taken >> view.number & 1 == 1 => Err(problem("the snippet uses it")),
            Some(view) => Ok(Counter::Register(view.number)),
        }
    }

    /// Gives a register `value` again, once its present value is known. `passes` since the last
    /// reset allow a shorter way, which keeps the flags.
    fn reset(
        &self,
        number: u8,
        value: u64,
        flow: &Flow,
        passes: Option<usize>,
    ) -> Option<Vec<Inst>> {
        let register = self.gpr(number, 8);
        let add = |distance: i32| {
            Some(
                self.op("LEA64r")?
                    .with(register)
                    .with_all(Address::new(register, distance.into())),
            )
        };
        let moved = flow
            .stride(number)
            .zip(passes)
            .and_then(|(stride, passes)| stride.checked_mul(-(passes as i64)));
        if let Some(back) = moved.and_then(|moved| i32::try_from(moved).ok()) {
            return Some(vec![add(back)?]);
        }
        Some(match i32::try_from(value) {
            Ok(value) if !flow.reads_flags_first => vec![
                self.op("AND64ri8")?.with(register).with(register).with(0),
                add(value)?,
            ],
            _ => vec![self.op("MOV64ri")?.with(register).with(value as i64)],
        })
    }
}
