//! Where control goes, and which addresses an instruction names.

use exegete_model::bitfield::Role;
use exegete_model::{Flags, Opcode, OperandInfo, OperandKind};

use super::Engine;
use crate::{Flow, Inst};

fn label(opcode: Opcode<'_>) -> Option<OperandInfo<'_>> {
    opcode
        .operands()
        .rev()
        .find(|operand| matches!(operand.kind(), OperandKind::PcRelative { .. }))
}

impl Engine {
    #[inline]
    pub(crate) fn flow(&self, opcode: Opcode<'_>, inst: &Inst) -> Flow {
        (self.family.flow)(opcode, inst).unwrap_or_else(|| {
            let is_direct = opcode.is(Flags::BRANCH | Flags::CALL) && label(opcode).is_some();
            Flow::stated(opcode.flags(), is_direct)
        })
    }

    #[inline]
    pub(crate) fn target(&self, opcode: Opcode<'_>, inst: &Inst, address: u64) -> Option<u64> {
        self.named_address(opcode, inst, address)
            .filter(|_| self.is_direct(opcode, inst))
    }

    #[inline]
    pub(crate) fn reference(&self, opcode: Opcode<'_>, inst: &Inst, address: u64) -> Option<u64> {
        self.named_address(opcode, inst, address)
            .filter(|_| !self.is_direct(opcode, inst))
    }

    fn is_direct(&self, opcode: Opcode<'_>, inst: &Inst) -> bool {
        matches!(
            self.flow(opcode, inst),
            Flow::Jump | Flow::ConditionalJump | Flow::Call
        )
    }

    #[inline]
    fn named_address(&self, opcode: Opcode<'_>, inst: &Inst, address: u64) -> Option<u64> {
        let label = label(opcode)?;
        let unit = u32::from(label.row().coding);
        let start = if label.role() == Role::Page {
            address.wrapping_shr(unit).wrapping_shl(unit)
        } else {
            address
        };
        Some(
            start.wrapping_add_signed(inst.imm(label.flat_index())?.wrapping_shl(unit))
                & self.address_mask,
        )
    }
}
