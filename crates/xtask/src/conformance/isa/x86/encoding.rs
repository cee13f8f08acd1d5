//! The encoder and the printers, on every opcode.

use anyhow::Result;
use exegete_isa::{Inst, Isa, Syntax};

use super::decoding::texts;
use super::samples::Sample;
use crate::conformance::isa::oracle::Oracle;
use crate::conformance::isa::tally::Tally;

pub fn against_llvm(isa: &Isa, oracle: &Oracle, samples: &[Vec<Sample>]) -> Result<()> {
    let insts: Vec<Inst> = samples.iter().flatten().map(|sample| sample.inst).collect();
    let mut tally = Tally::default();
    for (Sample { inst, bytes }, answer) in samples.iter().flatten().zip(oracle.encode(&insts)?) {
        let ours = texts(isa, inst);
        tally.expect(*bytes == answer.bytes && ours == answer.texts, || {
            let (opcode, bytes, theirs) = (
                isa.opcode(inst.opcode()),
                hex::encode(bytes),
                hex::encode(&answer.bytes),
            );
            format!(
                "{opcode} {bytes} {ours:?}\n     LLVM {theirs} {:?}",
                answer.texts
            )
        });
    }
    tally.report(&format!("bytes and text of {} opcodes", samples.len()))
}

pub fn round_trip(isa: &Isa, samples: &[Vec<Sample>]) -> Result<()> {
    let mut tally = Tally::default();
    for Sample { inst, bytes } in samples.iter().flatten() {
        let mut again = Vec::new();
        let decoded = isa.decode(bytes).ok();
        let encoded = decoded.map(|decoded| isa.encode(&decoded, &mut again));
        tally.expect(again == *bytes, || {
            let (opcode, text) = (isa.opcode(inst.opcode()), isa.text(inst, Syntax::Att));
            let decoded = decoded.map(|decoded| isa.text(&decoded, Syntax::Att));
            format!(
                "{opcode} {text}: {} is {decoded:?}, then {encoded:?} {}",
                hex::encode(bytes),
                hex::encode(&again)
            )
        });
    }
    tally.report("encoding, decoding and encoding again")
}
