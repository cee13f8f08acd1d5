//! Where control goes, and which addresses an instruction names.

use exegete_model::Opcode;
use exegete_model::bitfield::Role;

use super::Engine;
use crate::{Flow, Inst};

impl Engine {
    #[inline]
    pub(crate) fn flow(&self, opcode: Opcode<'_>, inst: &Inst) -> Flow {
        match opcode.flow() {
            flow @ (Flow::Call | Flow::IndirectCall | Flow::IndirectJump) => {
                (self.family.flow)(flow, opcode, inst)
            }
            flow => flow,
        }
    }

    #[inline]
    pub(crate) fn target(&self, opcode: Opcode<'_>, inst: &Inst, address: u64) -> Option<u64> {
        self.named_address(opcode, inst, address)
            .filter(|_| opcode.flow().is_direct())
    }

    #[inline]
    pub(crate) fn reference(&self, opcode: Opcode<'_>, inst: &Inst, address: u64) -> Option<u64> {
        self.named_address(opcode, inst, address)
            .filter(|_| !opcode.flow().is_direct())
    }

    #[inline]
    fn named_address(&self, opcode: Opcode<'_>, inst: &Inst, address: u64) -> Option<u64> {
        let label = opcode.label()?;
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
