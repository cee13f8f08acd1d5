//! An instruction to bytes.

use exegete_model::{Opcode, OpcodeId};

use super::Engine;
use super::codec::Codec;
use super::decode::has_clash;
use crate::{EncodeError, Inst, Operand};

impl Engine {
    pub(crate) fn can_encode(&self, opcode: OpcodeId) -> bool {
        self.table.encoding_of(opcode.0).is_some()
    }

    pub(crate) fn encode(
        &self,
        opcode: Opcode<'_>,
        inst: &Inst,
        bytes: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        let encoding = self
            .table
            .encoding_of(opcode.id().0)
            .ok_or(EncodeError::NoEncoding)?;
        let (mut word, mut filled) = (encoding.value(), 0);
        for (index, (field, operand)) in encoding.operands().zip(inst.operands()).enumerate() {
            let codec = self.codecs.of(field).ok_or(EncodeError::NoEncoding)?;
            let raw = codec
                .encode(operand)
                .or_else(|| as_part(opcode, index, operand, codec));
            let bits = field.place(raw.ok_or(match codec.is_register() {
                true => EncodeError::Register(index),
                false => EncodeError::Immediate(index),
            })?);
            let place = field.place(u64::MAX);
            if (word ^ bits) & place & filled != 0 {
                return Err(EncodeError::Conflict(
                    "two operands that share a field differ",
                ));
            }
            (word, filled) = (word | bits, filled | place);
        }
        if has_clash(encoding, word) {
            return Err(EncodeError::Conflict("the registers must all differ"));
        }
        bytes.extend(word.to_le_bytes().iter().take(encoding.size()));
        Ok(())
    }
}

/// The raw value for a member of the operand's class that decodes as a register which contains it.
/// As in LLVM, the 64-bit forms of `movi` and its kin decode to `Q` registers.
fn as_part(opcode: Opcode<'_>, index: usize, operand: Operand, codec: Codec) -> Option<u64> {
    let Operand::Reg(reg) = operand else {
        return None;
    };
    let class = opcode
        .operands()
        .find(|operand| operand.flat_index() == index)?
        .class()?;
    let mut wholes = class
        .contains(reg)
        .then(|| opcode.pack().register(reg).super_registers())?;
    wholes.find_map(|whole| codec.encode(whole.into()))
}
