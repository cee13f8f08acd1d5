//! The first pass over a function: its instructions, and what each does to the flow of control.

use std::ops::Range;

use exegete_isa::{Arch, Flags, Inst, Isa, Opcode, OperandKind, Reg};

use super::references::References;
use super::tables::TableKind;
use super::{Instruction, Role};
use crate::binary::{Architecture, Binary, FunctionId};

const X86_LOCK: u8 = 0xf0;

pub(crate) struct Decoder<'a> {
    pub(super) binary: &'a Binary<'a>,
    pub(super) isa: &'static Isa,
    /// The x86 program counter, which memory operands can be based on.
    pub(super) rip: Option<Reg>,
}

/// A function, decoded on its own.
#[derive(Debug, Default)]
pub(super) struct Scan {
    pub instructions: Vec<Instruction>,
    /// Whether all of it decodes.
    pub is_whole: bool,
    /// Whether BOLT leaves it alone for one of its instructions.
    pub is_refused: bool,
    /// The addresses of code that its operands take.
    pub code_addresses: Vec<u64>,
    /// In order of first use.
    pub tables: Vec<(u64, TableKind)>,
    pub table_loads: Vec<u32>,
}

pub(super) fn find(instructions: &[Instruction], offset: u32) -> Option<&Instruction> {
    let found = instructions.binary_search_by_key(&offset, |instruction| instruction.offset);
    found.ok().map(|index| &instructions[index])
}

impl<'a> Decoder<'a> {
    pub fn new(binary: &'a Binary<'a>) -> Option<Self> {
        let isa = Isa::builtin(Arch::from_name(match binary.architecture() {
            Architecture::X86_64 => "x86_64",
            Architecture::AArch64 => "aarch64",
            Architecture::RiscV64 => return None,
        })?);
        let is_x86 = binary.architecture() == Architecture::X86_64;
        let rip = is_x86
            .then(|| isa.register_named("RIP"))
            .flatten()
            .map(|rip| rip.id());
        Some(Self { binary, isa, rip })
    }

    pub(super) fn is_x86(&self) -> bool {
        self.rip.is_some()
    }

    pub(super) fn opcode(&self, inst: &Inst) -> Opcode<'static> {
        self.isa.opcode(inst.opcode())
    }

    /// Decodes as LLVM does, which takes a leading `lock` for an instruction of its own.
    #[inline]
    pub(super) fn decode_into(&self, bytes: &[u8], inst: &mut Inst) -> Option<u8> {
        if self.is_x86() && bytes.first() == Some(&X86_LOCK) {
            *inst = Inst::new(self.isa.opcode_named("LOCK_PREFIX")?);
            return Some(1);
        }
        Some(self.isa.decoder().decode_into(bytes, inst).ok()? as u8)
    }

    pub(super) fn decode(&self, bytes: &[u8]) -> Option<(Inst, u8)> {
        let mut inst = Inst::default();
        self.decode_into(bytes, &mut inst).map(|size| (inst, size))
    }

    pub(super) fn decode_at(&self, address: u64) -> Option<Inst> {
        Some(self.decode(self.binary.bytes_at(address))?.0)
    }

    /// The role of the instruction at `address`, with no regard to its target.
    pub fn role_at(&self, address: u64) -> Option<Role> {
        Some(self.role(&self.decode_at(address)?))
    }

    #[inline]
    pub(super) fn role(&self, inst: &Inst) -> Role {
        let opcode = self.opcode(inst);
        match opcode.flags() {
            flags if flags.contains(Flags::RETURN) => Role::Return,
            flags if flags.contains(Flags::CALL) && relative_operand(opcode).is_some() => {
                Role::Call
            }
            flags if flags.contains(Flags::CALL) => Role::IndirectCall,
            flags if flags.contains(Flags::INDIRECT_BRANCH) => Role::IndirectJump,
            flags if flags.contains(Flags::BRANCH | Flags::BARRIER) => Role::Jump,
            flags if flags.contains(Flags::BRANCH) => Role::ConditionalJump,
            flags if flags.intersects(Flags::TERMINATOR | Flags::TRAP) => Role::Stop,
            _ => match opcode.name() {
                "HLT" if self.is_x86() && !self.binary.layout.is_kernel() => Role::Stop,
                name if name == "NOP" || name.starts_with("NOOP") => Role::Nop,
                name if name.ends_with("_PREFIX") => Role::Prefix,
                _ => Role::Plain,
            },
        }
    }

    /// Where the branch at `address` goes, if it says.
    fn target(&self, inst: &Inst, address: u64) -> Option<u64> {
        let distance = inst.imm(relative_operand(self.opcode(inst))?)?;
        let distance = if self.is_x86() {
            distance.wrapping_add(inst.size() as i64)
        } else {
            distance.wrapping_mul(4)
        };
        Some(address.wrapping_add_signed(distance))
    }

    /// The stretches of `addresses` that mapping symbols declare to be data.
    pub(super) fn islands(&self, addresses: Range<u64>) -> Vec<Range<u64>> {
        let markers = &self.binary.symbols.markers;
        let later = &markers[markers.partition_point(|marker| marker.address <= addresses.start)..];
        let mut islands: Vec<Range<u64>> = Vec::new();
        for marker in later
            .iter()
            .take_while(|marker| marker.address < addresses.end)
        {
            match (
                islands.last_mut().filter(|open| open.end == addresses.end),
                marker.is_data,
            ) {
                (None, true) => islands.push(marker.address..addresses.end),
                (Some(open), false) => open.end = marker.address,
                _ => {}
            }
        }
        islands
    }

    /// Calls `visit` with each instruction of a function. Returns whether all of it decodes.
    #[inline]
    pub(super) fn for_each(
        &self,
        id: FunctionId,
        mut visit: impl FnMut(Instruction, &Inst),
    ) -> bool {
        let (function, code) = (self.binary.function(id), self.binary.code(id));
        let offset = |address: u64| ((address - function.address) as usize).min(code.len());
        let islands = self.islands(function.address..function.end());
        let islands = islands
            .iter()
            .map(|island| offset(island.start)..offset(island.end));
        let (mut at, mut inst) = (0, Inst::default());
        for island in islands.chain(std::iter::once(code.len()..code.len())) {
            while at < island.start {
                let Some(size) = self.decode_into(&code[at..], &mut inst) else {
                    return code[at..island.start].iter().all(|&byte| byte == 0);
                };
                let role = self.role(&inst);
                let is_direct = matches!(role, Role::Call | Role::Jump | Role::ConditionalJump);
                let target = is_direct
                    .then(|| self.target(&inst, function.address + at as u64))
                    .flatten();
                let role = if is_direct && target.is_none() {
                    Role::Stop
                } else {
                    role
                };
                let target = target.unwrap_or(0);
                visit(
                    Instruction {
                        offset: at as u32,
                        size,
                        role,
                        opcode: inst.opcode(),
                        target,
                    },
                    &inst,
                );
                at += usize::from(size);
            }
            at = island.end;
        }
        true
    }

    pub(super) fn scan(&self, id: FunctionId, references: &References) -> Scan {
        let function = self.binary.function(id);
        let mut scan = Scan::default();
        scan.is_whole = self.for_each(id, |mut instruction, inst| {
            let is_padded = function.padded_size > function.size;
            let leaves = !function.contains(instruction.target);
            instruction.role = match instruction.role {
                Role::Call | Role::Jump | Role::ConditionalJump
                    if is_padded && instruction.target == function.end() =>
                {
                    Role::Unreachable
                }
                Role::Jump if leaves => Role::TailCall,
                Role::ConditionalJump if leaves => Role::ConditionalTailCall,
                role => role,
            };
            if self.is_x86() {
                self.inspect_x86(id, &mut instruction, inst, references, &mut scan);
            } else {
                let address = function.address + u64::from(instruction.offset);
                let taken = self
                    .aarch64_relative_address(inst, address)
                    .filter(|_| instruction.role == Role::Plain);
                scan.code_addresses.extend(taken);
            }
            scan.instructions.push(instruction);
        });
        scan.instructions.shrink_to_fit();
        scan
    }

    /// How many `addresses` are those of instructions, or of branches where the flag says so; and
    /// how many lie in code that decodes. They must be in order.
    pub fn check(&self, addresses: impl Iterator<Item = (u64, bool)>) -> (usize, usize) {
        let places = addresses
            .filter_map(|(address, is_branch)| Some((self.binary.locate(address)?, is_branch)));
        let (mut fitting, mut judged) = (0, 0);
        for group in places.collect::<Vec<_>>().chunk_by(|a, b| a.0.0 == b.0.0) {
            let ((id, _), _) = group[0];
            let mut instructions = Vec::new();
            if !self.for_each(id, |instruction, _| instructions.push(instruction)) {
                continue;
            }
            let fits = |&&((_, offset), is_branch): &&((FunctionId, u32), bool)| {
                find(&instructions, offset)
                    .is_some_and(|found| !is_branch || found.role.is_branch())
            };
            fitting += group.iter().filter(fits).count();
            judged += group.len();
        }
        (fitting, judged)
    }
}

/// The position of the operand that holds a distance from the program counter.
pub(super) fn relative_operand(opcode: Opcode) -> Option<usize> {
    let relative = opcode
        .operands()
        .find(|operand| matches!(operand.kind(), OperandKind::PcRelative { .. }));
    relative.map(|operand| operand.flat_index())
}
