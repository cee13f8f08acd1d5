//! The x86 operands that BOLT turns into symbols, which its block hashes depend on.

use exegete_isa::Inst;
use object::read::elf::Sym;
use object::{LittleEndian as LE, elf};

use super::hash::{Expression, Replacement};
use super::references::{self, is_x86_absolute};
use super::{Decoder, Graph, Graphs, Instruction};
use crate::binary::{FunctionId, Rela};

impl Graphs<'_> {
    /// For the displacement and for the immediate.
    pub(super) fn x86_expressions(
        &self,
        decoder: &Decoder,
        id: FunctionId,
        graph: &Graph,
        instruction: &Instruction,
        inst: &Inst,
    ) -> [Option<Replacement>; 2] {
        let address = self.binary.function(id).address + u64::from(instruction.offset);
        let end = address + u64::from(instruction.size);
        let relocations = if instruction.role.is_branch() {
            &[]
        } else {
            self.references.of(address, instruction.size)
        };
        let absolute = |position: usize| {
            let value = inst.imm(position)?;
            let holds = |relocation: &&Rela| {
                is_x86_absolute(relocation.kind)
                    && references::target(self.binary, relocation) as u32 == value as u32
            };
            Some((position, self.absolute(relocations.iter().find(holds)?)?))
        };
        let memory = decoder.memory_operand(inst);
        let displacement = memory.and_then(|(first, memory)| {
            let position = first + 3;
            if graph.table_loads.binary_search(&instruction.offset).is_ok() {
                return Some((position, Expression::default()));
            }
            let Some(target) = decoder.rip_relative(&memory, end) else {
                return absolute(position);
            };
            let named = relocations
                .first()
                .and_then(|relocation| self.relative(relocation, end));
            Some((
                position,
                named.unwrap_or_else(|| self.by_address(id, target)),
            ))
        });
        let is_immediate = |position: &usize| {
            memory.is_none_or(|(first, _)| !(first..first + 5).contains(position))
        };
        let immediate = (0..inst.operands().len())
            .filter(is_immediate)
            .find_map(|position| {
                // The linker turned a load from the GOT into a move of the address itself.
                let is_relaxed = |relocation: &Rela| {
                    matches!(
                        relocation.kind,
                        elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX
                    )
                };
                let relaxed = inst
                    .imm(position)
                    .filter(|_| memory.is_none() && relocations.iter().any(is_relaxed));
                relaxed
                    .map(|value| (position, self.at_symbol(value as u64, 0)))
                    .or_else(|| absolute(position))
            });
        [displacement, immediate]
    }

    /// An address that the function `id` takes, with no relocation to name a symbol.
    pub(super) fn by_address(&self, id: FunctionId, address: u64) -> Expression {
        let is_label = self.binary.function(id).contains(address)
            || super::tables::containing(&self.tables, address)
                .is_some_and(|table| table.address == address);
        if is_label {
            Expression::default()
        } else {
            self.in_object(address, 0)
        }
    }

    fn relative(&self, relocation: &Rela, end: u64) -> Option<Expression> {
        let symbol = self.binary.symbols.raw(relocation.symbol)?;
        let is_direct = matches!(relocation.kind, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32);
        let address = symbol.st_value(LE);
        let is_named =
            symbol.st_type() != elf::STT_SECTION && !self.binary.symbols.at(address).is_empty();
        (is_direct && is_named).then(|| {
            self.at_symbol(
                address,
                relocation
                    .addend
                    .wrapping_add((end - relocation.place) as i64),
            )
        })
    }

    fn absolute(&self, relocation: &Rela) -> Option<Expression> {
        let symbol = self.binary.symbols.raw(relocation.symbol)?;
        let (base, target) = (
            symbol.st_value(LE),
            references::target(self.binary, relocation),
        );
        let section = self
            .binary
            .layout
            .sections
            .get(usize::from(symbol.st_shndx(LE)))
            .filter(|section| section.is_loaded());
        let section = section.or(self.binary.layout.section_at(base))?;
        let is_inside = (section.address..section.end()).contains(&target);
        let (base, addend) = if symbol.st_type() == elf::STT_SECTION && is_inside {
            (target, 0)
        } else {
            (base, relocation.addend)
        };
        let function = |address| self.binary.locate(address).map(|(id, _)| id);
        if function(target).is_some()
            && function(base).is_none_or(|id| Some(id) == function(target))
        {
            return Some(Expression::default());
        }
        Some(self.in_object(base, addend))
    }
}
