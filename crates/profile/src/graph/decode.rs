//! A function's instructions, and what each does to the flow of control.

use std::ops::Range;

use exegete_isa::{Arch, Inst, Isa, Opcode, Reg};

use super::opcodes::Opcodes;
use super::{Instruction, Role};
use crate::binary::{Binary, FunctionId};

const X86_LOCK: u8 = 0xf0;

pub(super) struct Decoder<'a> {
    pub(super) binary: &'a Binary<'a>,
    pub(super) isa: &'static Isa,
    pub(super) opcodes: Opcodes,
    /// The x86 program counter, which memory operands can be based on.
    pub(super) rip: Option<Reg>,
}

pub(super) fn find(instructions: &[Instruction], offset: u32) -> Option<&Instruction> {
    let found = instructions.binary_search_by_key(&offset, |instruction| instruction.offset);
    found.ok().map(|index| &instructions[index])
}

impl<'a> Decoder<'a> {
    pub fn new(binary: &'a Binary<'a>) -> Option<Self> {
        if binary.arch() == Arch::RiscV64 {
            return None;
        }
        let isa = Isa::builtin(binary.arch());
        let is_x86 = binary.arch() == Arch::X86_64;
        let rip = is_x86
            .then(|| isa.register_named("RIP"))
            .flatten()
            .map(|rip| rip.id());
        let opcodes = Opcodes::new(isa, binary.layout.is_kernel());
        Some(Self {
            binary,
            isa,
            opcodes,
            rip,
        })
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
            *inst = Inst::new(self.opcodes.lock?);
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

    #[inline]
    pub(super) fn role(&self, inst: &Inst) -> Role {
        self.opcodes.facts(inst.opcode()).role
    }

    /// Where the branch at `address` goes, if it says.
    fn target(&self, inst: &Inst, address: u64) -> Option<u64> {
        let distance = inst.imm(self.opcodes.facts(inst.opcode()).relative_operand()?)?;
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
                let is_direct = role.is_direct();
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
}
