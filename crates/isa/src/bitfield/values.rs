//! The values that an operand can have.

use exegete_model::OpcodeId;

use super::Engine;
use super::codec::Codec;
use crate::Operand;

/// The iterator of [`Isa::operand_values`](crate::Isa::operand_values).
#[derive(Clone, Debug)]
pub struct Values {
    codec: Codec,
    raws: std::ops::Range<u64>,
}

impl Iterator for Values {
    type Item = Operand;

    fn next(&mut self) -> Option<Operand> {
        self.raws.find_map(|raw| self.codec.decode(raw))
    }
}

impl DoubleEndedIterator for Values {
    fn next_back(&mut self) -> Option<Operand> {
        self.raws
            .by_ref()
            .rev()
            .find_map(|raw| self.codec.decode(raw))
    }
}

impl Engine {
    pub(crate) fn values(&self, opcode: OpcodeId, index: usize) -> Option<Values> {
        let codec = self
            .codecs
            .of(self.table.encoding_of(opcode.0)?.operands().nth(index)?)?;
        Some(Values {
            codec,
            raws: 0..codec.count(),
        })
    }
}
