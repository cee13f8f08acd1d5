//! The function around a snippet: set-up, the loop, and the way back.

use exegete_isa::x86::Address;
use exegete_isa::{Inst, Reg};
use exegete_sandbox::layout::{CODE_ALIGNMENT, HARNESS};
use exegete_sandbox::{Fill, Program};

use super::{R15, RAX, RCX, RDI, RSP, X86, values};
use crate::Error;
use crate::plan::{Definition, File, Snippet, Step, Value, View};

const CALLER_STACK: u64 = HARNESS.start;
const COUNT: u64 = HARNESS.start + 8;
const CONSTANTS: u64 = HARNESS.start + 64;
const NOT_ZERO: i64 = 5;
const NOP: u8 = 0x90;
/// A chain starts this many dependent loads late: some hundred cycles, in which any scheduler fills.
const DELAYING_LOADS: usize = 24;

/// Where the loop counts its iterations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Counter {
    Register(u8),
    /// For code that leaves no register free.
    Memory,
}

impl X86 {
    pub(super) fn program(&self, snippet: &Snippet) -> Result<Program, Error> {
        self.framed(snippet, Counter::Register(R15), |code| {
            let top = code.len();
            self.append_steps(&snippet.unit, code)?;
            let unit = top..code.len();
            (1..snippet.units).for_each(|_| code.extend_from_within(unit.clone()));
            Ok(())
        })
    }

    /// The function that sets `snippet` up and loops over what `body` appends, then its tail.
    pub(super) fn framed(
        &self,
        snippet: &Snippet,
        counter: Counter,
        body: impl FnOnce(&mut Vec<u8>) -> Result<(), Error>,
    ) -> Result<Program, Error> {
        let missing = || Error::Architecture(self.isa.arch());
        let mut constants = Vec::new();
        let mut code = Vec::with_capacity(2048);
        self.append(&self.entry(counter).ok_or_else(missing)?, &mut code)?;
        self.append(
            &(self.set_up(snippet, snippet.is_chain, &mut constants)).ok_or_else(missing)?,
            &mut code,
        )?;
        // The loop's place in its cache lines is the same in every run.
        code.resize(code.len().next_multiple_of(CODE_ALIGNMENT), NOP);

        let top = code.len();
        body(&mut code)?;
        self.append(&snippet.tail, &mut code)?;

        let (count, mut back) = self
            .loop_end(counter, snippet.keeps_flags)
            .ok_or_else(missing)?;
        self.append(&count, &mut code)?;
        back.set(0, top as i64 - (code.len() + self.length(&back)?) as i64);
        self.append(&[back], &mut code)?;
        self.append(&self.way_back().ok_or_else(missing)?, &mut code)?;

        let mut memory = snippet.memory.clone();
        if !constants.is_empty() {
            let pattern = constants.concat();
            memory.push(Fill {
                address: CONSTANTS,
                length: pattern.len() as u32,
                pattern,
            });
        }
        Ok(Program {
            code,
            memory,
            ..Program::default()
        })
    }

    /// The set-up of `snippet`, `body` and a return: code to read, not to run.
    pub(super) fn excerpt(&self, snippet: &Snippet, body: &[u8]) -> Result<Vec<u8>, Error> {
        let parts = self
            .set_up(snippet, false, &mut Vec::new())
            .zip(self.op("RET64"));
        let (set_up, ret) = parts.ok_or(Error::Architecture(self.isa.arch()))?;
        let mut code = Vec::new();
        self.append(&set_up, &mut code)?;
        code.extend_from_slice(body);
        self.append(&[ret], &mut code)?;
        Ok(code)
    }

    pub(super) fn append_steps(&self, steps: &[Step], code: &mut Vec<u8>) -> Result<(), Error> {
        for step in steps {
            match step {
                Step::Inst(inst) => self.append(std::slice::from_ref(inst), code)?,
                Step::Padding(bytes) => code.resize(code.len() + usize::from(*bytes), NOP),
            }
        }
        Ok(())
    }

    pub(super) fn set_flags(&self, flags: u64) -> Option<[Inst; 2]> {
        Some([self.op("PUSH64i32")?.with(flags as i64), self.op("POPF64")?])
    }

    pub(super) fn length(&self, inst: &Inst) -> Result<usize, Error> {
        let mut bytes = Vec::new();
        self.append(std::slice::from_ref(inst), &mut bytes)?;
        Ok(bytes.len())
    }

    pub(super) fn append(&self, instructions: &[Inst], code: &mut Vec<u8>) -> Result<(), Error> {
        crate::plan::encode(self.isa, instructions, code)
    }

    /// Switches stacks, and takes the number of iterations.
    fn entry(&self, counter: Counter) -> Option<[Inst; 4]> {
        let (stack, argument) = (self.gpr(RSP, 8), self.gpr(RDI, 8));
        let store = |address, register| {
            Some(
                self.op("MOV64mr")?
                    .with_all(absolute(address))
                    .with(register),
            )
        };
        Some([
            store(CALLER_STACK, stack)?,
            self.op("MOV64ri32")?
                .with(stack)
                .with(values::STACK_POINTER as i64),
            match counter {
                Counter::Register(number) => {
                    self.op("MOV64rr")?.with(self.gpr(number, 8)).with(argument)
                }
                Counter::Memory => store(COUNT, argument)?,
            },
            // The number is positive, so this clears every flag that a condition tests, but parity.
            self.op("TEST64rr")?.with(argument).with(argument),
        ])
    }

    /// Only the prologue may change the flags.
    ///
    /// `is_late`: the registers that are loaded arrive late, so that the loop starts with a full
    /// scheduler. A chain fills it by itself unless it barely keeps up with dispatch, and would then
    /// run at either of two speeds.
    fn set_up(
        &self,
        snippet: &Snippet,
        is_late: bool,
        constants: &mut Vec<[u8; 64]>,
    ) -> Option<Vec<Inst>> {
        let mut code = Vec::new();
        if snippet
            .definitions
            .iter()
            .any(|definition| definition.register.file == File::Vector)
        {
            code.push(
                self.op("LDMXCSR")?
                    .with_all(constant(constants, Value::Bits(values::MXCSR))),
            );
        }
        // A legacy load after a VEX one would pay for a transition.
        let needs_vex = snippet
            .definitions
            .iter()
            .any(|Definition { register, .. }| register.bytes > 16 || register.number > 15);
        let is_loaded =
            |definition: &Definition| matches!(definition.register.file, File::Vector | File::Mmx);
        let mut definitions = snippet.definitions.clone();
        let mut base = Reg::NONE;
        if is_late && definitions.iter().any(is_loaded) {
            base = self.gpr(RAX, 8);
            let zero = constant(constants, Value::Bits(0));
            let load = |address| Some(self.op("MOV64rm")?.with(base).with_all(address));
            code.push(load(zero)?);
            code.extend([load(Address { base, ..zero })?; DELAYING_LOADS]);
            // The base gets its own value after its last use.
            definitions.sort_by_key(|definition| !is_loaded(definition));
        }
        for definition in &definitions {
            code.push(self.define(definition, needs_vex, base, constants)?);
        }
        code.extend_from_slice(&snippet.prologue);
        Some(code)
    }

    /// `base` holds zero, if it is a register.
    fn define(
        &self,
        definition: &Definition,
        needs_vex: bool,
        base: Reg,
        constants: &mut Vec<[u8; 64]>,
    ) -> Option<Inst> {
        let Definition {
            register, value, ..
        } = *definition;
        let name = match (register.file, value) {
            (File::Integer, Value::Bits(bits)) => {
                return Some(
                    self.op_on("MOV64ri", &[register.with_bytes(8)])?
                        .with(bits as i64),
                );
            }
            (File::Mask, ..) => {
                return self.all_ones(register.with_bytes(8), View::new(File::Mask, 0, 8));
            }
            _ => load_opcode(register, needs_vex),
        };
        let load = self
            .op_on(name, &[register])
            .or_else(|| self.op_on("VMOVUPSZrm", &[register.with_bytes(64)]))?;
        Some(load.with_all(Address {
            base,
            ..constant(constants, value)
        }))
    }

    /// What counts an iteration, and the branch back, whose first operand is still to be set.
    fn loop_end(&self, counter: Counter, keeps_flags: bool) -> Option<(Vec<Inst>, Inst)> {
        let unless_zero = self.op("JCC_4")?.with(0).with(NOT_ZERO);
        let Counter::Register(number) = counter else {
            return Some((
                vec![self.op("DEC64m")?.with_all(absolute(COUNT))],
                unless_zero,
            ));
        };
        let (counter, rcx) = (self.gpr(number, 8), self.gpr(RCX, 8));
        if !keeps_flags {
            let count = self.op("DEC64r")?.with(counter).with(counter);
            return Some((vec![count], unless_zero));
        }
        // Only `rcx` can be tested without touching the flags.
        let swap = self
            .op("XCHG64rr")?
            .with(rcx)
            .with(counter)
            .with(rcx)
            .with(counter);
        let back = self.op("JMP_4")?.with(0);
        let past_the_end = self.length(&swap).ok()? + self.length(&back).ok()?;
        let count = self
            .op("LEA64r")?
            .with(counter)
            .with_all(Address::new(counter, -1));
        Some((
            vec![
                count,
                swap,
                self.op("JRCXZ")?.with(past_the_end as i64),
                swap,
            ],
            back,
        ))
    }

    fn way_back(&self) -> Option<[Inst; 2]> {
        Some([
            self.op("MOV64rm")?
                .with(self.gpr(RSP, 8))
                .with_all(absolute(CALLER_STACK)),
            self.op("RET64")?,
        ])
    }
}

pub(super) fn absolute(address: u64) -> Address {
    Address::new(Reg::NONE, address as i64)
}

/// The opcode that loads a register which is no integer.
pub(super) fn load_opcode(register: View, needs_vex: bool) -> &'static str {
    match (register.file, register.bytes) {
        (File::Mask, _) => "KMOVQkm",
        (File::Mmx, _) => "MMX_MOVQ64rm",
        (_, 16) if register.number > 15 => "VMOVUPSZ128rm",
        (_, 32) if register.number > 15 => "VMOVUPSZ256rm",
        (_, 16) if needs_vex => "VMOVUPSrm",
        (_, 16) => "MOVUPSrm",
        (_, 32) => "VMOVUPSYrm",
        _ => "VMOVUPSZrm",
    }
}

pub(super) fn bytes_of(value: Value) -> [u8; 64] {
    std::array::from_fn(|at| match value {
        Value::Bits(bits) => bits.to_le_bytes()[at % 8],
        Value::Indices(lane) if at % usize::from(lane) == 0 => at as u8 / lane,
        Value::Indices(_) => 0,
    })
}

/// The address of 64 bytes that hold `value`.
fn constant(constants: &mut Vec<[u8; 64]>, value: Value) -> Address {
    let bytes = bytes_of(value);
    let index = constants
        .iter()
        .position(|known| *known == bytes)
        .unwrap_or_else(|| {
            constants.push(bytes);
            constants.len() - 1
        });
    absolute(CONSTANTS + 64 * index as u64)
}
