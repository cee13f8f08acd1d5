//! What the suites of AArch64 and RISC-V share: comparisons with LLVM for one choice of features.

mod samples;

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};
use exegete_isa::{Arch, Decoder, FeatureSet, Inst, Isa, OpcodeId, Text};
use rayon::prelude::*;

use super::isa::oracle::{self, Answer, Oracle};
use super::isa::tally::Tally;
use super::isa::{corpus, tables};
use crate::llvm::Llvm;

/// The inputs for which one process of the oracle is started.
const BATCH: usize = 100_000;

/// The opcodes of the decoder namespace `ZdinxGPRPairRV32`.
const UNREAD: [&str; 2] = ["FCVT_D_H_IN32X", "FCVT_H_D_IN32X"];

/// An instruction set with some features, beside LLVM with the same.
pub struct Subject {
    name: String,
    isa: &'static Isa,
    features: FeatureSet,
    decoder: Decoder<'static>,
    oracle: Oracle,
}

impl Subject {
    /// With the features that are used when none are chosen.
    pub fn usual(llvm: &Llvm, arch: Arch) -> Result<Self> {
        Self::new(
            llvm,
            arch,
            "by default",
            Isa::builtin(arch).usual_features(),
        )
    }

    /// With the features of these names, and all that they imply.
    pub fn with<'n>(
        llvm: &Llvm,
        arch: Arch,
        title: &str,
        names: impl IntoIterator<Item = &'n str>,
    ) -> Result<Self> {
        let (isa, mut features) = (Isa::builtin(arch), FeatureSet::default());
        for name in names {
            features.insert(
                isa.feature_named(name)
                    .with_context(|| format!("{arch} has no feature {name}"))?
                    .id(),
            );
        }
        Self::new(llvm, arch, title, features)
    }

    fn new(llvm: &Llvm, arch: Arch, title: &str, chosen: FeatureSet) -> Result<Self> {
        let (isa, mut features) = (Isa::builtin(arch), chosen);
        chosen
            .iter()
            .for_each(|id| features.enable(isa.feature(id)));
        let mut names: Vec<String> = features
            .iter()
            .map(|id| format!("+{}", isa.feature(id)))
            .collect();
        // LLVM's generic AArch64 CPU has features of its own.
        let generic = isa
            .cpu_named("generic")
            .map(|cpu| cpu.features())
            .unwrap_or_default();
        names.extend(
            generic
                .iter()
                .filter(|&id| !features.contains(id))
                .map(|id| format!("-{}", isa.feature(id))),
        );
        features.extend(
            isa.feature_named("64bit")
                .filter(|_| arch == Arch::RiscV64)
                .map(|feature| feature.id()),
        );
        let oracle = Oracle::new(llvm, &format!("{arch}-linux-gnu"), &names.join(","))?;
        Ok(Self {
            name: format!("{arch} {title}"),
            isa,
            features,
            decoder: isa.decoder_for(features),
            oracle,
        })
    }

    pub fn report(&self, what: &str, tally: Tally) -> Result<()> {
        tally.report(&format!("{}, {what}", self.name))
    }

    pub fn tables(&self) -> Result<()> {
        tables::check(self.isa, &self.oracle)
    }

    /// Every instruction in the `.text` of an ELF file.
    pub fn binary(&self, path: &str) -> Result<()> {
        let code = corpus::text_section(path)?;
        let inputs: Vec<&[u8]> = self
            .decoder
            .iter(&code, 0)
            .map(|decoded| decoded.bytes)
            .collect();
        let name = Path::new(path)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        self.report(&name, self.decode(&inputs)?)
    }

    /// The bytes in LLVM's own tests of the disassembler.
    pub fn llvm_tests(&self, llvm: &Llvm) -> Result<Tally> {
        let tests = corpus::disassembler_tests(llvm, self.isa.arch().llvm_target())?;
        let lines = tests.iter().flat_map(|test| &test.lines);
        let inputs: Vec<&[u8]> = lines
            .flat_map(|line| self.decoder.iter(line, 0).map(|decoded| decoded.bytes))
            .collect();
        self.decode(&inputs)
    }

    pub fn words(&self, words: impl IntoIterator<Item = u64>) -> Result<Tally> {
        let words: Vec<[u8; 8]> = words.into_iter().map(u64::to_le_bytes).collect();
        self.decode(&words.iter().map(|word| &word[..]).collect::<Vec<_>>())
    }

    /// `count` seeded random inputs, in which the bits of `ones` are set.
    pub fn random(&self, count: usize, ones: u64) -> Result<Tally> {
        let mut dice = fastrand::Rng::with_seed(count as u64);
        self.words((0..count).map(|_| dice.u64(..) | ones))
    }

    /// Builds instructions of every opcode that the features have, and adds those to `covered`.
    /// Each must encode and print as in LLVM, and decode to something that encodes the same.
    pub fn round_trip(&self, each: usize, covered: &mut HashSet<OpcodeId>) -> Result<Tally> {
        let opcodes = self
            .isa
            .opcodes()
            .filter(|opcode| opcode.runs_with(&self.features) || self.has_everything());
        let samples: Vec<(Inst, Vec<u8>)> = opcodes
            .flat_map(|opcode| samples::of(self.isa, opcode, each))
            .collect();
        let decodable = samples
            .iter()
            .filter(|(_, bytes)| self.decoder.decode(bytes).is_ok());
        covered.extend(decodable.map(|(inst, _)| inst.opcode()));
        let batches = samples.par_chunks(BATCH).map(|samples| {
            let answers = self
                .oracle
                .encode(&samples.iter().map(|(inst, _)| *inst).collect::<Vec<_>>())?;
            let mut tally = Tally::default();
            for ((inst, bytes), answer) in samples.iter().zip(answers) {
                let decoded = self.decoder.decode(bytes);
                let mut again = Vec::new();
                // Features can reserve a word, as they do x16 in RV32E. LLVM must then refuse it too.
                let returns = decoded.is_err()
                    || decoded.is_ok_and(|decoded| self.isa.encode(&decoded, &mut again).is_ok())
                        && again == *bytes;
                tally.expect(
                    returns
                        && *bytes == answer.bytes
                        && self.texts(inst) == without_comments(&answer),
                    || {
                        format!(
                            "{} again {again:02x?}\n     LLVM {}",
                            self.show(inst, bytes),
                            self.show_answer(&answer)
                        )
                    },
                );
            }
            let inputs: Vec<&[u8]> = samples.iter().map(|(_, bytes)| &bytes[..]).collect();
            Ok(tally.merge(self.decode(&inputs)?))
        });
        batches.try_reduce(Tally::default, |a, b| Ok(a.merge(b)))
    }

    /// The opcodes that have an encoding here and are not among `covered`.
    pub fn require_all(&self, covered: &HashSet<OpcodeId>) -> Result<()> {
        let mut tally = Tally::default();
        for opcode in self
            .isa
            .opcodes()
            .filter(|&opcode| self.isa.can_encode(opcode))
        {
            tally.expect(covered.contains(&opcode.id()), || {
                format!("{opcode} was never built")
            });
        }
        tally.report(&format!("{}, opcodes built", self.isa.arch()))
    }

    fn has_everything(&self) -> bool {
        self.isa
            .feature_named("all")
            .is_some_and(|all| self.features.contains(all.id()))
    }

    fn decode(&self, inputs: &[&[u8]]) -> Result<Tally> {
        let batches = inputs.par_chunks(BATCH).map(|inputs| {
            let mut tally = Tally::default();
            for (input, answer) in inputs.iter().zip(self.oracle.decode(inputs)?) {
                let ours = self.decoder.decode(input);
                if answer.status == 0
                    && ours
                        .is_ok_and(|inst| UNREAD.contains(&self.isa.opcode(inst.opcode()).name()))
                {
                    tally.excuse(
                        "LLVM assembles it, yet never reads its decoder table",
                        || format!("{input:02x?}"),
                    );
                    continue;
                }
                let agrees = match &ours {
                    Ok(inst) => {
                        let is_same = answer.status != 0
                            && *inst == answer.inst
                            && inst.size() == answer.bytes.len();
                        is_same && self.texts(inst) == without_comments(&answer)
                    }
                    // LLVM gives no length for bytes that end within an instruction.
                    Err(_) => {
                        answer.status == 0
                            && [0, self.decoder.skip(input)].contains(&answer.bytes.len())
                    }
                };
                tally.expect(agrees, || {
                    let ours = ours.map_or_else(
                        |error| format!("{input:02x?} {error}"),
                        |inst| self.show(&inst, input),
                    );
                    format!("{ours}\n     LLVM {}", self.show_answer(&answer))
                });
            }
            Ok(tally)
        });
        batches.try_reduce(Tally::default, |a, b| Ok(a.merge(b)))
    }

    fn texts(&self, inst: &Inst) -> [String; 2] {
        let mut text = Text::default();
        std::array::from_fn(|style| {
            self.decoder
                .print(inst, oracle::ADDRESS, oracle::styles()[style], &mut text);
            text.as_str().to_owned()
        })
    }

    fn show(&self, inst: &Inst, bytes: &[u8]) -> String {
        format!(
            "{bytes:02x?} {} {:?} {inst:?}",
            self.isa.opcode(inst.opcode()),
            self.texts(inst)
        )
    }

    fn show_answer(&self, answer: &Answer) -> String {
        let Answer {
            status,
            inst,
            bytes,
            texts,
            ..
        } = answer;
        format!(
            "{bytes:02x?} {} {:?} {inst:?} status {status}",
            self.isa.opcode(inst.opcode()),
            &texts[..2]
        )
    }
}

/// LLVM's text, less the remark that it adds to some atomic instructions.
fn without_comments(answer: &Answer) -> [&str; 2] {
    std::array::from_fn(|style| answer.texts[style].split(" //").next().unwrap_or_default())
}
