//! What graphs need to know of an opcode, worked out when it is first met.

use std::sync::OnceLock;

use exegete_isa::{Arch, Flags, Isa, Opcode, OpcodeId, OperandKind};

use super::{Instruction, Role};

#[derive(Clone, Copy, Debug)]
pub(super) struct Facts {
    /// With no regard to the target.
    pub role: Role,
    relative: Option<u8>,
    memory: Option<u8>,
}

impl Facts {
    /// The position of the operand that holds a distance from the program counter.
    pub fn relative_operand(self) -> Option<usize> {
        self.relative.map(usize::from)
    }

    /// The position of the first part of the memory operand.
    pub fn memory_operand(self) -> Option<usize> {
        self.memory.map(usize::from)
    }
}

pub(super) struct Opcodes {
    isa: &'static Isa,
    /// A kernel runs on after `hlt`.
    hlt_stops: bool,
    facts: Box<[OnceLock<Facts>]>,
    pub lock: Option<OpcodeId>,
    nop: Option<OpcodeId>,
    conditional_jump: Option<OpcodeId>,
    tail_call: Option<OpcodeId>,
    tail_call_by_register: Option<OpcodeId>,
    tail_call_by_memory: Option<OpcodeId>,
}

impl Opcodes {
    pub fn new(isa: &'static Isa, is_kernel: bool) -> Self {
        let is_x86 = isa.arch() == Arch::X86_64;
        let named = |name| isa.opcode_named(name).map(Opcode::id);
        let on_x86 = |name| is_x86.then(|| named(name)).flatten();
        Self {
            isa,
            hlt_stops: is_x86 && !is_kernel,
            facts: (0..isa.pack().opcodes().len())
                .map(|_| OnceLock::new())
                .collect(),
            lock: on_x86("LOCK_PREFIX"),
            nop: named(if is_x86 { "NOOP" } else { "NOP" }),
            conditional_jump: on_x86("JCC_1"),
            tail_call: on_x86("JMP_4"),
            tail_call_by_register: on_x86("JMP32r"),
            tail_call_by_memory: on_x86("JMP32m"),
        }
    }

    #[inline]
    pub fn facts(&self, id: OpcodeId) -> Facts {
        *self.facts[id.index()].get_or_init(|| self.learn(self.isa.opcode(id)))
    }

    fn learn(&self, opcode: Opcode) -> Facts {
        let position = |is_wanted: fn(OperandKind) -> bool| {
            let found = opcode.operands().find(|operand| is_wanted(operand.kind()));
            found.map(|operand| operand.flat_index() as u8)
        };
        let relative = position(|kind| matches!(kind, OperandKind::PcRelative { .. }));
        let memory =
            position(|kind| matches!(kind, OperandKind::Memory { .. } | OperandKind::Address));
        let role = match opcode.flags() {
            flags if flags.contains(Flags::RETURN) => Role::Return,
            flags if flags.contains(Flags::CALL) && relative.is_some() => Role::Call,
            flags if flags.contains(Flags::CALL) => Role::IndirectCall,
            flags if flags.contains(Flags::INDIRECT_BRANCH) => Role::IndirectJump,
            flags if flags.contains(Flags::BRANCH | Flags::BARRIER) => Role::Jump,
            flags if flags.contains(Flags::BRANCH) => Role::ConditionalJump,
            flags if flags.intersects(Flags::TERMINATOR | Flags::TRAP) => Role::Stop,
            _ => match opcode.name() {
                "HLT" if self.hlt_stops => Role::Stop,
                name if name == "NOP" || name.starts_with("NOOP") => Role::Nop,
                name if name.ends_with("_PREFIX") => Role::Prefix,
                _ => Role::Plain,
            },
        };
        Facts {
            role,
            relative,
            memory,
        }
    }

    /// BOLT hashes a branch by one opcode, whatever its reach, and marks tail calls by another.
    pub fn canonical(&self, instruction: &Instruction) -> Opcode<'static> {
        let canonical = match instruction.role {
            Role::Unreachable => self.nop,
            Role::ConditionalJump | Role::ConditionalTailCall => self.conditional_jump,
            Role::TailCall => self.tail_call,
            Role::IndirectTailCall => match self.facts(instruction.opcode).memory {
                None => self.tail_call_by_register,
                Some(_) => self.tail_call_by_memory,
            },
            _ => None,
        };
        self.isa.opcode(canonical.unwrap_or(instruction.opcode))
    }
}
