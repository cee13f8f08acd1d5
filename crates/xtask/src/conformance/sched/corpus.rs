//! The instructions of llvm-mca's tests, as llvm-mc parses them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use exegete_cost::Instance;
use exegete_isa::{Arch, Isa};
use exegete_results::Operand;

use crate::llvm::Llvm;

pub struct Instruction {
    /// The line as it was written.
    pub source: String,
    /// As LLVM prints it, with no white space.
    pub printed: String,
    pub opcode: String,
    pub operands: Vec<Operand>,
}

impl Instruction {
    pub fn instance(&self, isa: &Isa) -> Result<Instance<'_>> {
        let opcode = isa
            .opcode_named(&self.opcode)
            .with_context(|| format!("no opcode {}", self.opcode))?;
        Ok(Instance {
            is_locked: self.printed.starts_with("lock"),
            ..exegete_analysis::instance(opcode, &self.operands)
        })
    }
}

/// A line without its comment.
fn code<'a>(line: &'a str, isa: &Isa) -> &'a str {
    let marker = if isa.arch() == Arch::AArch64 {
        "//"
    } else {
        "#"
    };
    line.split(marker).next().unwrap_or("").trim()
}

pub fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

/// The files under `folder` whose names hold one of `stems`.
pub fn files(folder: &Path, stems: &[&str]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if path.is_dir() {
            found.extend(files(&path, stems)?);
        } else if name.ends_with(".s") && stems.iter().any(|stem| name.contains(stem)) {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

/// Each distinct instruction in `files`. `flags` choose the target.
pub fn parse(
    llvm: &Llvm,
    isa: &Isa,
    files: &[PathBuf],
    flags: &[String],
) -> Result<Vec<Instruction>> {
    let mut lines = BTreeSet::new();
    for file in files {
        let text = fs::read_to_string(file)?;
        let lines_of_code = text.lines().map(|line| code(line, isa));
        // After a `vset`, llvm-mca times pseudo-instructions in place of RISC-V's vector instructions.
        // After a `movprfx`, the assembler refuses most instructions.
        let is_instruction = |line: &&str| {
            line.starts_with(|c: char| c.is_alphabetic() || c == '{')
                && !line.ends_with(':')
                && !line.starts_with("vset")
                && !line.starts_with("movprfx")
        };
        lines.extend(
            lines_of_code
                .filter(is_instruction)
                .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")),
        );
    }
    let lines: Vec<String> = lines.into_iter().collect();
    // A label before each line tells which line an instruction is from.
    let input = tempfile::NamedTempFile::new()?;
    fs::write(
        &input,
        lines
            .iter()
            .enumerate()
            .map(|(index, line)| format!("line_{index}:\n{line}\n"))
            .collect::<String>(),
    )?;
    let output = llvm
        .tool("llvm-mc")
        .args(flags)
        .arg("--show-inst")
        .arg(input.path())
        .output()?;
    let (mut instructions, mut source): (Vec<Instruction>, _) = (Vec::new(), "");
    let mut printed = String::new();
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        if !code(line, isa).is_empty() {
            printed = squeezed(code(line, isa));
        }
        if let Some(index) = line
            .strip_prefix("line_")
            .and_then(|rest| rest.strip_suffix(':'))
        {
            source = &lines[index.parse::<usize>()?];
        } else if let Some((_, inst)) = line.split_once("<MCInst #") {
            instructions.push(Instruction {
                // A line that stands for several instructions is written once.
                source: std::mem::take(&mut source).to_owned(),
                printed: printed.clone(),
                opcode: inst
                    .split([' ', '>'])
                    .nth(1)
                    .context("no opcode")?
                    .to_owned(),
                operands: Vec::new(),
            });
        } else if let (Some((_, operand)), Some(last)) =
            (line.split_once("<MCOperand "), instructions.last_mut())
        {
            last.operands
                .push(match operand.trim_end_matches('>').split_once(':') {
                    Some(("Reg", name)) => Operand::Register(
                        isa.register_named(name)
                            .map_or("", |reg| reg.name())
                            .to_owned(),
                    ),
                    Some(("Imm", value)) => Operand::Immediate(value.parse()?),
                    _ => Operand::Immediate(0),
                });
        }
    }
    Ok(instructions)
}
