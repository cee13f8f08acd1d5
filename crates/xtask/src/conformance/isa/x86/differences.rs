//! Where the decoder differs from LLVM on purpose. docs/disassembling.md lists the same.

use exegete_isa::{Inst, Isa, Prefixes};

use super::decoding::{agrees, texts};
use crate::conformance::isa::oracle::Answer;

pub fn reason(input: &[u8], ours: Option<&Inst>, answer: &Answer) -> Option<&'static str> {
    let _ = (input, agrees, texts);
    let isa = Isa::x86_64();
    if answer.status != 0 && answer.bytes.len() > 15 {
        return ours.is_none().then_some("are over 15 bytes long");
    }
    if answer.status != 0
        && isa.opcode(answer.inst.opcode()).operands().any(|o| {
            o.class()
                .is_some_and(|c| !c.contains(answer.inst.reg(o.flat_index()).unwrap_or_default()))
        })
    {
        return Some("class");
    }
    let inst = ours?;
    if agrees(
        &inst.with_prefixes(inst.prefixes() - Prefixes::NOTRACK),
        answer,
    ) {
        return Some("notrack");
    }
    (answer.detached_prefixes > 1).then_some("detached")
}
