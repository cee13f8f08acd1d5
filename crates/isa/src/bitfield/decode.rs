//! Bytes to an instruction.

use exegete_model::OpcodeId;
use exegete_model::bitfield::DISTINCT_FIELDS;
use exegete_model::decode_table::{EncodingView, Verdict};

use super::{Engine, Selection};
use crate::{DecodeError, Inst, aarch64, riscv};

impl Engine {
    #[inline(always)]
    pub(crate) fn decode(
        &self,
        selection: &Selection,
        bytes: &[u8],
        inst: &mut Inst,
    ) -> Result<usize, DecodeError> {
        if let Some(&first) = bytes.first_chunk::<4>() {
            let word = u32::from_le_bytes(first);
            let put = |slot, value: i32| inst.put_near(slot, value.into());
            let (shortcut, size) = match self.family.has_short_forms {
                true => riscv::shortcut(word),
                false => aarch64::shortcut(word),
            };
            if let Some(head) = self.table.quick(shortcut, word, &selection.quick, put) {
                inst.head = head;
                return Ok(size.into());
            }
        }
        self.decode_fully(selection, bytes, inst)
    }

    #[cold]
    #[inline(never)]
    fn decode_fully(
        &self,
        selection: &Selection,
        bytes: &[u8],
        inst: &mut Inst,
    ) -> Result<usize, DecodeError> {
        let word = bytes
            .iter()
            .take(8)
            .rev()
            .fold(0, |word, &byte| word << 8 | u64::from(byte));
        let found = self.table.decode(word, &selection.enabled, |encoding| {
            self.read_operands(encoding, word, selection, inst)
        });
        match found {
            Some(size) if size <= bytes.len() => Ok(size),
            None if self.skip(bytes) <= bytes.len() => Err(DecodeError::Invalid),
            _ => Err(DecodeError::Truncated),
        }
    }

    fn read_operands(
        &self,
        encoding: EncodingView<'_>,
        word: u64,
        selection: &Selection,
        inst: &mut Inst,
    ) -> Verdict<usize> {
        let refusal = |may_decline| {
            if may_decline {
                Verdict::Decline
            } else {
                Verdict::Fail
            }
        };
        if has_clash(encoding, word) {
            return refusal(encoding.may_decline());
        }
        *inst = Inst::new(OpcodeId(encoding.opcode()));
        inst.head.size = encoding.size() as u8;
        for field in encoding.operands() {
            let operand = self.codecs.of(field).and_then(|codec| {
                codec
                    .decode(field.extract(word))
                    .filter(|&operand| codec.allows(operand, selection))
            });
            match operand {
                Some(operand) => inst.push(operand),
                None => return refusal(field.may_decline()),
            }
        }
        Verdict::Accept(encoding.size())
    }
}

/// Whether two fields that must differ hold the same number.
pub(super) fn has_clash(encoding: EncodingView<'_>, word: u64) -> bool {
    let fields = || {
        encoding
            .operands()
            .map(|field| (field.place(u64::MAX), field.extract(word)))
    };
    encoding.hook() == Some(DISTINCT_FIELDS)
        && fields().any(|(place, raw)| fields().any(|other| other.0 != place && other.1 == raw))
}
