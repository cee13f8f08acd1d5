//! Finds where x86 code gets the targets of its indirect jumps.

use exegete_isa::x86::Address;
use exegete_isa::{Inst, Reg};

use super::references::References;
use super::scan::Scan;
use super::tables::{self, TableKind};
use super::{Decoder, Graph, Instruction, Role};
use crate::binary::FunctionId;
use crate::cursor::Cursor;

/// How far back a register's definition is looked for, which keeps the work linear.
const LONGEST_SEARCH: usize = 1 << 13;

/// Where an indirect jump gets its target. `load` is the offset of the instruction that names it.
#[derive(Clone, Copy, Debug)]
enum Source {
    /// One pointer.
    Slot(u64),
    Table {
        address: u64,
        kind: TableKind,
        load: u32,
    },
}

impl Decoder<'_> {
    /// The position of the first of the memory operand's five parts, and the operand.
    #[inline]
    pub(super) fn memory_operand(&self, inst: &Inst) -> Option<(usize, Address)> {
        let first = self
            .opcodes
            .facts(inst.opcode())
            .memory_operand()
            .filter(|_| inst.operands().len() >= 5)?;
        Some((first, Address::of(inst, first)?))
    }

    /// The address that a memory operand names, if it is relative to the instruction's `end`.
    pub(super) fn rip_relative(&self, memory: &Address, end: u64) -> Option<u64> {
        (Some(memory.base) == self.rip).then(|| end.wrapping_add_signed(memory.displacement))
    }

    pub(super) fn inspect_x86(
        &self,
        id: FunctionId,
        earlier: &[Instruction],
        instruction: &mut Instruction,
        inst: &Inst,
        references: &References,
        scan: &mut Scan,
    ) {
        let start = self.binary.function(id).address;
        match instruction.role {
            Role::IndirectJump => self.classify_jump(id, earlier, instruction, references, scan),
            // `loop` and `jrcxz`, which take no condition, have no long form. BOLT cannot move their code.
            Role::ConditionalJump | Role::ConditionalTailCall => {
                scan.is_refused |= inst.operands().len() < 2
            }
            _ => {}
        }
        let end = start + u64::from(instruction.offset) + u64::from(instruction.size);
        let Some(address) = self
            .memory_operand(inst)
            .and_then(|(_, memory)| self.rip_relative(&memory, end))
        else {
            return;
        };
        if self.binary.layout.is_in_code(address) {
            scan.code_addresses.push(address);
        } else if references.are_kept
            && references.distances.binary_search(&address).is_ok()
            && tables::recognize(self.binary, references, id, address) == Some(TableKind::Relative)
            && !scan.tables.iter().any(|table| table.0 == address)
        {
            scan.tables.push((address, TableKind::Relative));
        }
    }

    fn classify_jump(
        &self,
        id: FunctionId,
        earlier: &[Instruction],
        jump: &mut Instruction,
        references: &References,
        scan: &mut Scan,
    ) {
        let function = self.binary.function(id);
        let Some(source) = self.source(function.address, earlier, jump) else {
            return;
        };
        let (Source::Slot(address) | Source::Table { address, .. }) = source;
        let Some(section) = self
            .binary
            .layout
            .section_at(address)
            .filter(|section| !section.data.is_empty())
        else {
            jump.role = Role::IndirectTailCall;
            return;
        };
        let Source::Table { kind, load, .. } = source else {
            match Cursor(self.binary.bytes_at(address))
                .u64()
                .filter(|_| !section.is_writable())
            {
                Some(target) if function.contains(target) => {
                    (jump.role, jump.target) = (Role::Jump, target)
                }
                Some(_) => jump.role = Role::IndirectTailCall,
                None => return,
            }
            scan.code_addresses
                .extend(Cursor(self.binary.bytes_at(address)).u64());
            return;
        };
        let known = scan
            .tables
            .iter()
            .find(|table| table.0 == address)
            .map(|table| table.1);
        match known.or_else(|| tables::recognize(self.binary, references, id, address)) {
            Some(found) if found == kind => {
                scan.tables
                    .extend(known.is_none().then_some((address, kind)));
                scan.table_loads.push(load);
                (jump.role, jump.target) = (Role::Switch, address);
            }
            None if kind == TableKind::Absolute => jump.role = Role::IndirectTailCall,
            _ => {}
        }
    }

    pub(super) fn defines(&self, inst: &Inst, reg: Reg) -> bool {
        let opcode = self.opcode(inst);
        let outputs = opcode.operands().filter(|operand| operand.is_def());
        let mut defined = outputs
            .filter_map(|operand| inst.reg(operand.flat_index()))
            .chain(opcode.implicit_defs());
        defined.any(|other| other != Reg::NONE && self.isa.register(reg).overlaps(other))
    }

    /// The instructions of `earlier`, in a function at `start`, from the last backward.
    pub(super) fn backward<'b>(
        &'b self,
        start: u64,
        earlier: &'b [Instruction],
    ) -> impl Iterator<Item = (&'b Instruction, Inst)> {
        let code = self.binary.bytes_at(start);
        let recent = earlier.iter().rev().take(LONGEST_SEARCH);
        recent.filter_map(move |instruction| {
            Some((
                instruction,
                self.decode(code.get(instruction.offset as usize..)?)?.0,
            ))
        })
    }

    /// Matches `jmp *table(,%i,8)`, the same through a register, `jmp *slot`, and
    /// `lea table(%rip), %a; movslq (%a,%i,4), %b; add %a, %b; jmp *%b`.
    fn source(&self, start: u64, earlier: &[Instruction], jump: &Instruction) -> Option<Source> {
        let named = |instruction: &Instruction, inst: &Inst| {
            let (_, memory) = self
                .memory_operand(inst)
                .filter(|(_, memory)| memory.segment == Reg::NONE)?;
            let end = start + u64::from(instruction.offset) + u64::from(instruction.size);
            let absolute = (memory.base == Reg::NONE).then_some(memory.displacement as u64);
            Some((memory, absolute.or(self.rip_relative(&memory, end))?))
        };
        let absolute = |instruction: &Instruction, (memory, address): (Address, u64)| {
            (memory.scale == 8).then_some(Source::Table {
                address,
                kind: TableKind::Absolute,
                load: instruction.offset,
            })
        };
        let inst = self.decode_at(start + u64::from(jump.offset))?;
        if inst.operands().len() > 1 {
            let (memory, address) = named(jump, &inst)?;
            return if memory.index == Reg::NONE {
                Some(Source::Slot(address))
            } else {
                absolute(jump, (memory, address))
            };
        }
        let target = inst.reg(0)?;
        let mut earlier = self.backward(start, earlier);
        let (instruction, inst) = earlier.find(|(_, inst)| self.defines(inst, target))?;
        let other = match self.opcode(&inst).name() {
            "MOV16rm" | "MOV32rm" | "MOV64rm" => {
                return absolute(instruction, named(instruction, &inst)?);
            }
            "ADD64rr" => inst.reg(2).filter(|&other| other != target)?,
            _ => return None,
        };
        let (_, load) =
            earlier.find(|(_, inst)| self.defines(inst, target) || self.defines(inst, other))?;
        let (_, entry) = self
            .memory_operand(&load)
            .filter(|_| self.opcode(&load).name() == "MOVSX64rm32")?;
        let base = if load.reg(0) == Some(target) {
            other
        } else {
            target
        };
        let expected = Address::new(base, 0).indexed(entry.index.get()?, 4);
        let (instruction, lea) = earlier
            .find(|(_, inst)| self.defines(inst, base))
            .filter(|_| entry == expected)?;
        let (memory, address) =
            named(instruction, &lea).filter(|_| self.opcode(&lea).name() == "LEA64r")?;
        (Some(memory.base) == self.rip).then_some(Source::Table {
            address,
            kind: TableKind::Relative,
            load: instruction.offset,
        })
    }

    /// Takes indirect jumps that end an epilogue for tail calls. Like BOLT, it stops at the first
    /// jump that its own block does not explain.
    pub(super) fn find_x86_tail_calls(&self, start: u64, graph: &mut Graph) {
        for block in &graph.blocks {
            let Some((jump, earlier)) =
                graph.instructions[block.instructions.clone()].split_last_mut()
            else {
                continue;
            };
            let restores = |instruction: &Instruction| {
                let name = self.isa.opcode(instruction.opcode).name();
                name.starts_with("LEAVE")
                    || (name.starts_with("POP") && !name.starts_with("POPCNT"))
            };
            match jump.role {
                Role::IndirectJump | Role::Switch if graph.blocks.len() == 1 => {
                    jump.role = Role::IndirectTailCall
                }
                Role::IndirectJump if earlier.iter().any(restores) => {
                    jump.role = Role::IndirectTailCall
                }
                Role::IndirectJump => return,
                Role::Switch | Role::IndirectTailCall
                    if self.source(start, earlier, jump).is_none() =>
                {
                    return;
                }
                _ => {}
            }
        }
    }
}
