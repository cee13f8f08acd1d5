//! Where x86 instructions go, and what they refer to.

use exegete_model::schema::Kind;
use exegete_model::x86::Bank;
use exegete_model::x86::modrm::RIP;
use exegete_model::{Flow, Opcode};

use super::Engine;
use crate::Inst;

/// Displacements count from the end of the instruction.
#[inline]
pub(super) fn relative(inst: &Inst, address: u64, slot: usize) -> u64 {
    address
        .wrapping_add(inst.size() as u64)
        .wrapping_add_signed(inst.value(slot))
}

impl Engine {
    #[inline]
    pub(crate) fn flow(&self, opcode: Opcode<'_>, _: &Inst) -> Flow {
        opcode.flow()
    }

    #[inline]
    pub(crate) fn target(&self, opcode: Opcode<'_>, inst: &Inst, address: u64) -> Option<u64> {
        match opcode.label() {
            Some(label) => Some(relative(inst, address, label.flat_index())),
            // The immediate of `jmpabs` is its target.
            None => opcode.flow().is_direct().then(|| inst.value(0) as u64),
        }
    }

    #[inline]
    pub(crate) fn reference(&self, opcode: Opcode<'_>, inst: &Inst, address: u64) -> Option<u64> {
        let operand = opcode.operands_from_address().next()?;
        let slot = operand.flat_index();
        let is_relative = inst.reg(slot)? == self.banks.register(Bank::Address, RIP)
            && matches!(
                Kind::from_byte(operand.row().kind),
                Kind::Memory | Kind::Address
            )
            && inst.value(slot + 4) == 0;
        is_relative.then(|| relative(inst, address, slot + 3))
    }
}
