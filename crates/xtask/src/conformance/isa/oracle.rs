//! LLVM's disassembler, emitter and printers for any target, through `driver.cpp`.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use exegete_isa::{Inst, OpcodeId, Operand, Reg, Style, Syntax};

use crate::llvm::Llvm;
use crate::process;

/// Where every instruction is taken to lie.
pub const ADDRESS: u64 = 0x40_0000;

/// The styles of [`Answer::texts`].
pub fn styles() -> [Style; 3] {
    [
        Syntax::Att.into(),
        Style::listing(Syntax::Att),
        Syntax::Intel.into(),
    ]
}

/// What LLVM makes of some bytes, or of an instruction.
#[derive(Debug)]
pub struct Answer {
    /// `MCDisassembler::DecodeStatus`: 0 is a failure, 1 a soft failure, 3 success.
    pub status: u8,
    /// The bytes that x86's disassembler gave as instructions of their own before this one, such
    /// as `lock`. They are part of `bytes` and `texts`.
    pub detached_prefixes: usize,
    pub inst: Inst,
    /// The bytes decoded or emitted.
    pub bytes: Vec<u8>,
    /// In each of the [`styles`], with one space for each run of blanks.
    pub texts: [String; 3],
}

pub struct Oracle {
    driver: PathBuf,
    triple: String,
    features: String,
}

impl Oracle {
    /// `features` is as for `-mattr`.
    pub fn new(llvm: &Llvm, triple: &str, features: &str) -> Result<Self> {
        let driver = llvm.driver("isa", include_str!("driver.cpp"))?;
        Ok(Self {
            driver,
            triple: triple.to_owned(),
            features: features.to_owned(),
        })
    }

    /// Decodes the first instruction of each input. Each call starts a process.
    pub fn decode(&self, inputs: &[&[u8]]) -> Result<Vec<Answer>> {
        let mut request = Vec::new();
        for input in inputs {
            let window = &input[..input.len().min(32)];
            request.push(window.len() as u8);
            request.extend(window);
        }
        self.ask("decode", &request, inputs.len())
    }

    /// Encodes and prints each instruction.
    pub fn encode(&self, insts: &[Inst]) -> Result<Vec<Answer>> {
        let mut request = Vec::new();
        for inst in insts {
            request.extend(inst.opcode().0.to_le_bytes());
            request.push(inst.operands().len() as u8);
            for operand in inst.operands() {
                let (is_register, value) = match operand {
                    Operand::Reg(reg) => (1, reg.0.into()),
                    Operand::Imm(value) => (0, value),
                };
                request.push(is_register);
                request.extend(value.to_le_bytes());
            }
        }
        self.ask("encode", &request, insts.len())
    }

    /// One line for each opcode, register, register class and CPU.
    pub fn tables(&self) -> Result<String> {
        process::text(&mut self.command("tables"))
    }

    fn command(&self, mode: &str) -> Command {
        let mut command = Command::new(&self.driver);
        command.args([mode, &self.triple, &self.features]);
        command
    }

    fn ask(&self, mode: &str, request: &[u8], count: usize) -> Result<Vec<Answer>> {
        let mut file = tempfile::tempfile()?;
        file.write_all(request)?;
        file.rewind()?;
        let reply = process::stdout(self.command(mode).stdin(file))?;
        let mut reply = Reply(&reply);
        let answers = (0..count).map(|_| reply.answer()).collect::<Option<_>>();
        ensure!(reply.0.is_empty(), "the driver's reply is too long");
        answers.context("the driver's reply is cut short")
    }
}

struct Reply<'a>(&'a [u8]);

impl<'a> Reply<'a> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let len = u16::from_le_bytes(self.take()?);
        self.0.split_off(..usize::from(len))
    }

    fn text(&mut self) -> Option<String> {
        let words = self
            .string()?
            .split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty());
        Some(String::from_utf8_lossy(&words.collect::<Vec<_>>().join(&b' ')).into_owned())
    }

    fn answer(&mut self) -> Option<Answer> {
        let [status, detached_prefixes, low, high, count] = self.take()?;
        let mut inst = Inst::new(OpcodeId(u16::from_le_bytes([low, high])));
        for _ in 0..count {
            inst.push(match (self.take()?, i64::from_le_bytes(self.take()?)) {
                ([0], value) => Operand::Imm(value),
                (_, number) => Operand::Reg(Reg(number as u16)),
            });
        }
        Some(Answer {
            status,
            detached_prefixes: detached_prefixes.into(),
            inst,
            bytes: self.string()?.to_vec(),
            texts: [self.text()?, self.text()?, self.text()?],
        })
    }
}
