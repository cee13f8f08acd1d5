//! The AArch64 operands that BOLT turns into symbols, which its block hashes depend on.

use exegete_isa::{Inst, Operand};
use object::elf;

use super::hash::{Expression, Hasher, Replacement};
use super::{Decoder, Instruction, Role, references};
use crate::binary::Rela;

// LLVM's numbers for the modifiers of an expression.
const ABSOLUTE: u64 = 0x001;
const PAGE: u64 = 0x011;
const LOW_12: u64 = 0x121;
const HALFWORDS: [u64; 4] = [0x141, 0x151, 0x161, 0x071];

impl Decoder<'_> {
    /// What the `adr` or the literal load at `address` refers to.
    pub(super) fn aarch64_relative_address(&self, inst: &Inst, address: u64) -> Option<u64> {
        let position = self.opcodes.facts(inst.opcode()).relative_operand();
        let distance = match self.opcode(inst).name() {
            "ADR" => inst.imm(1)?,
            name if name.ends_with('l') => inst.imm(position?)? * 4,
            _ => return None,
        };
        Some(address.wrapping_add_signed(distance))
    }

    /// Whether `adr` gives the base of GCC's compact jump table, at the end of `block`:
    /// `ldrb w1, […]; adr x2, base; add x1, x2, w1, sxtb #2; br x1`.
    fn is_table_base(&self, start: u64, block: &[Instruction], adr: &Instruction) -> Option<()> {
        let (jump, earlier) = block
            .split_last()
            .filter(|(jump, _)| jump.role == Role::IndirectJump)?;
        let target = self.decode_at(start + u64::from(jump.offset))?.reg(0)?;
        let definition = |before: u32, reg| {
            let earlier =
                &earlier[..earlier.partition_point(|instruction| instruction.offset < before)];
            self.backward(start, earlier)
                .find(|(_, inst)| self.defines(inst, reg))
                .map(|(at, inst)| (at.offset, inst))
        };
        let (at, add) = definition(jump.offset, target)
            .filter(|(_, add)| self.opcode(add).name() == "ADDXrx")?;
        let (_, load) = definition(at, add.reg(2)?)?;
        let name = self.opcode(&load).name();
        let is_scaled = match add.imm(3)? {
            0b100_010 => name.starts_with("LDRB") || name.starts_with("LDRSB"),
            0b101_010 => name.starts_with("LDRH") || name.starts_with("LDRSH"),
            0b110_010 => name.starts_with("LD"),
            _ => false,
        };
        (is_scaled && definition(at, add.reg(1)?)?.0 == adr.offset).then_some(())
    }
}

impl Hasher<'_> {
    pub(super) fn aarch64_expression(
        &self,
        block: &[Instruction],
        instruction: &Instruction,
        inst: &Inst,
        relocations: &[Rela],
    ) -> Option<Replacement> {
        let (decoder, start, address) = (
            self.decoder,
            self.function.address,
            self.address(instruction),
        );
        let name = decoder.opcode(inst).name();
        let position = inst
            .operands()
            .position(|operand| matches!(operand, Operand::Imm(_)))?;
        let relocation = relocations.first().filter(|first| first.place == address);
        let relocated =
            relocation.and_then(|relocation| self.relocated(relocation, name, inst.imm(position)?));
        if relocated.is_some() {
            return relocated.map(|expression| (position, expression));
        }
        let target = decoder.aarch64_relative_address(inst, address)?;
        let is_adr = name == "ADR";
        if is_adr && decoder.is_table_base(start, block, instruction).is_some() {
            return None;
        }
        let expression = self
            .island(target)
            .unwrap_or_else(|| self.by_address(target));
        Some((
            inst.operands().len() - 1,
            Expression {
                modifier: is_adr.then_some(ABSOLUTE),
                ..expression
            },
        ))
    }

    /// Data among code gets a symbol at each address that is used.
    fn island(&self, address: u64) -> Option<Expression> {
        let function = self.binary.function(self.binary.locate(address)?.0);
        let islands = self
            .decoder
            .islands(function.address..function.address + u64::from(function.padded_size));
        let is_data = islands.iter().any(|island| island.contains(&address));
        is_data.then_some(Expression {
            symbol: Some(address),
            ..Expression::default()
        })
    }

    fn relocated(&self, relocation: &Rela, opcode: &str, immediate: i64) -> Option<Expression> {
        let is_move = opcode.starts_with("MOV");
        let page = (relocation.place & !0xfff).wrapping_add_signed(immediate << 12);
        let target = references::target(self.binary, relocation);
        // What a GOT entry holds is unknown to BOLT, so it keeps the operand's value.
        let value = |value: u64| Expression {
            modifier: None,
            symbol: Some(0),
            addend: value as i64,
        };
        let named = || match self.binary.locate(target) {
            Some(_) => self.island(target).unwrap_or_default(),
            None => self.in_object(target, 0),
        };
        let is_in_got = |page: u64| {
            let got = self.binary.layout.section_named(b".got");
            got.is_some_and(|got| (got.address & !0xfff..got.end()).contains(&page))
        };
        let (modifier, expression) = match relocation.kind {
            elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LD64_GOT_LO12_NC if opcode == "ADR" => {
                return None;
            }
            _ if opcode == "NOP" || opcode == "HINT" => return None,
            elf::R_AARCH64_ADR_PREL_LO21 | elf::R_AARCH64_ADR_PREL_PG_HI21 if opcode == "ADR" => {
                (ABSOLUTE, named())
            }
            elf::R_AARCH64_ADR_PREL_PG_HI21 | elf::R_AARCH64_ADR_PREL_PG_HI21_NC => (PAGE, named()),
            elf::R_AARCH64_ADR_GOT_PAGE if page == target & !0xfff && !is_in_got(page) => {
                (PAGE, named())
            }
            elf::R_AARCH64_ADR_GOT_PAGE
            | elf::R_AARCH64_TLSDESC_ADR_PAGE21
            | elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21
                if !is_move =>
            {
                (PAGE, value(page))
            }
            elf::R_AARCH64_LD64_GOT_LO12_NC if opcode == "ADDXri" => (LOW_12, named()),
            elf::R_AARCH64_LD64_GOT_LO12_NC
            | elf::R_AARCH64_TLSDESC_LD64_LO12
            | elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC
                if !is_move =>
            {
                (LOW_12, value(immediate as u64 * 8))
            }
            elf::R_AARCH64_TLSDESC_ADD_LO12 => (LOW_12, value(immediate as u64)),
            elf::R_AARCH64_ADD_ABS_LO12_NC
            | elf::R_AARCH64_LDST8_ABS_LO12_NC
            | elf::R_AARCH64_LDST16_ABS_LO12_NC
            | elf::R_AARCH64_LDST32_ABS_LO12_NC
            | elf::R_AARCH64_LDST64_ABS_LO12_NC
            | elf::R_AARCH64_LDST128_ABS_LO12_NC => (LOW_12, named()),
            kind @ elf::R_AARCH64_MOVW_UABS_G0..=elf::R_AARCH64_MOVW_UABS_G3 => (
                HALFWORDS[(kind - elf::R_AARCH64_MOVW_UABS_G0) as usize / 2],
                named(),
            ),
            _ => return None,
        };
        // BOLT drops a relocation against nothing, such as a weak symbol that stayed undefined.
        (expression.symbol != Some(0) || target != 0 || expression.addend != 0).then_some(
            Expression {
                modifier: Some(modifier),
                ..expression
            },
        )
    }
}
