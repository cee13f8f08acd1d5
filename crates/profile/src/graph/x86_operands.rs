//! The x86 operands that BOLT turns into symbols, which its block hashes depend on.

use exegete_isa::Inst;
use object::read::elf::Sym;
use object::{LittleEndian as LE, elf};

use super::Instruction;
use super::hash::{Expression, Hasher, Replacement};
use super::references::{self, is_x86_absolute};
use crate::binary::Rela;

impl Hasher<'_> {
    /// For the displacement and for the immediate.
    pub(super) fn x86_expressions(
        &self,
        instruction: &Instruction,
        inst: &Inst,
        relocations: &[Rela],
    ) -> [Option<Replacement>; 2] {
        let end = self.address(instruction) + u64::from(instruction.size);
        let relocations = if instruction.role.is_branch() {
            &[]
        } else {
            relocations
        };
        let absolute = |position: usize| {
            let value = inst.imm(position)?;
            let holds = |relocation: &&Rela| {
                is_x86_absolute(relocation.kind)
                    && references::target(self.binary, relocation) as u32 == value as u32
            };
            Some((position, self.absolute(relocations.iter().find(holds)?)?))
        };
        let memory = self.decoder.memory_operand(inst);
        let displacement = memory.and_then(|(first, memory)| {
            let position = first + 3;
            if self
                .scan
                .table_loads
                .binary_search(&instruction.offset)
                .is_ok()
            {
                return Some((position, Expression::default()));
            }
            let Some(target) = self.decoder.rip_relative(&memory, end) else {
                return absolute(position);
            };
            let named = relocations
                .first()
                .and_then(|relocation| self.relative(relocation, end));
            Some((position, named.unwrap_or_else(|| self.by_address(target))))
        });
        if relocations.is_empty() {
            return [displacement, None];
        }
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
