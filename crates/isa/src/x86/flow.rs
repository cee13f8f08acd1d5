//! Where x86 instructions go, and what they refer to.

use exegete_model::schema::Kind;
use exegete_model::x86::modrm::RIP;
use exegete_model::x86::{Bank, Map};
use exegete_model::{Opcode, OperandInfo};

use super::Engine;

use crate::{Flow, Inst};

fn find(opcode: Opcode<'_>, kinds: [Kind; 2]) -> Option<usize> {
    let is_wanted =
        |operand: &OperandInfo<'_>| kinds.iter().any(|&kind| operand.row().kind == kind as u8);
    opcode
        .operands()
        .find(is_wanted)
        .map(OperandInfo::flat_index)
}

/// Displacements count from the end of the instruction.
#[inline]
pub(super) fn relative(inst: &Inst, address: u64, slot: usize) -> u64 {
    address
        .wrapping_add(inst.size() as u64)
        .wrapping_add_signed(inst.value(slot))
}

/// Whether it is `jmpabs`, whose immediate is its target.
fn is_absolute_jump(opcode: Opcode<'_>) -> bool {
    opcode
        .x86()
        .is_some_and(|encoding| encoding.opcode_byte() == 0xa1)
        && opcode.mnemonic() == "jmpabs"
}

impl Engine {
    pub(crate) fn flow(&self, opcode: Opcode<'_>, _: &Inst) -> Flow {
        let is_direct = find(opcode, [Kind::PcRelative; 2]).is_some();
        // LLVM flags only what its code generator emits.
        let unflagged =
            opcode
                .x86()
                .and_then(|encoding| match (encoding.map(), encoding.opcode_byte()) {
                    (Map::OneByte, 0xcc) | (Map::Map0F, 0x0b | 0xb9) => Some(Flow::Trap),
                    (Map::Map0F, 0x07 | 0x35) => Some(Flow::Return),
                    (Map::Map0F, 0x01) if opcode.mnemonic().contains("ret") => Some(Flow::Return),
                    _ if is_absolute_jump(opcode) => Some(Flow::Jump),
                    _ => None,
                });
        unflagged.unwrap_or_else(|| Flow::stated(opcode.flags(), is_direct))
    }

    #[inline]
    pub(crate) fn target(&self, opcode: Opcode<'_>, inst: &Inst, address: u64) -> Option<u64> {
        match find(opcode, [Kind::PcRelative; 2]) {
            Some(slot) => Some(relative(inst, address, slot)),
            None => is_absolute_jump(opcode).then(|| inst.value(0) as u64),
        }
    }

    #[inline]
    pub(crate) fn reference(&self, opcode: Opcode<'_>, inst: &Inst, address: u64) -> Option<u64> {
        let slot = find(opcode, [Kind::Memory, Kind::Address])?;
        let is_relative =
            inst.reg(slot)? == self.banks.register(Bank::Address, RIP) && inst.value(slot + 4) == 0;
        is_relative.then(|| relative(inst, address, slot + 3))
    }
}
