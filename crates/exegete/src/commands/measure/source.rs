//! A user's assembly text: where it comes from, and messages about its lines.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use exegete_isa::{Isa, Syntax};
use exegete_measure::block::{Assembler, AssemblyError, Block, Problem};

use crate::failure::{Reported, tell};
use crate::input;

/// The most characters of a line that a message repeats.
const EXCERPT: usize = 200;

#[derive(Debug, Default, clap::Args)]
pub struct SourceOptions {
    /// Your own code: instructions, with `;` or `\n` between them
    #[arg(long, value_name = "TEXT", group = "source")]
    pub asm: Option<String>,
    /// Your own code, from FILE: assembly, or a listing of objdump or gdb
    #[arg(long, value_name = "FILE", group = "source")]
    pub snippet: Option<PathBuf>,
    #[command(flatten)]
    pub assembler: AssemblerOption,
}

#[derive(Debug, Default, clap::Args)]
pub struct AssemblerOption {
    /// An llvm-mc or a GNU as [default: llvm-mc-22, llvm-mc or as]
    #[arg(long, value_name = "PROGRAM", env = "EXEGETE_ASSEMBLER")]
    assembler: Option<OsString>,
}

impl SourceOptions {
    /// `None` if there is neither flag.
    pub fn read(&self) -> Result<Option<Source>> {
        let typed = self.asm.as_ref().map(|text| Source {
            name: "--asm".to_owned(),
            // In a macro, a backslash names a parameter.
            text: if text.contains(".macro") || text.contains(".irp") {
                text.clone()
            } else {
                text.replace("\\n", "\n")
            },
        });
        typed
            .map(Ok)
            .or_else(|| self.snippet.as_deref().map(Source::read))
            .transpose()
    }
}

pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self {
            name: input::name(path),
            text: input::text(path)?,
        })
    }

    /// Prints the assembler's messages. If the text is at fault, the error is [`Reported`].
    pub fn assemble(&self, option: &AssemblerOption, isa: &Isa, syntax: Syntax) -> Result<Block> {
        let program = option
            .assembler
            .clone()
            .filter(|program| !program.is_empty());
        match (Assembler { program, syntax }).assemble(&self.text, isa) {
            Ok(assembled) => {
                assembled
                    .warnings
                    .iter()
                    .for_each(|problem| self.tell("warning", problem));
                Ok(assembled.block)
            }
            Err(AssemblyError::Text(problems)) => {
                problems
                    .iter()
                    .for_each(|problem| self.tell("error", problem));
                if syntax == Syntax::Att
                    && problems
                        .iter()
                        .all(|problem| !problem.message.contains("help:"))
                    && self.text.contains(',')
                    && !self.text.contains('%')
                    && isa.arch() == exegete_isa::Arch::X86_64
                {
                    tell(
                        "  help: for Intel's syntax, start with .intel_syntax noprefix, or pass --syntax intel",
                    );
                }
                Err(Reported.into())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Prints `problem` as an error.
    pub fn report(&self, problem: &Problem) -> anyhow::Error {
        self.tell("error", problem);
        Reported.into()
    }

    pub fn tell(&self, severity: &str, problem: &Problem) {
        let Problem { line, message } = problem;
        let Some(line) = line else {
            return tell(format_args!("{}: {severity}: {message}", self.name));
        };
        let (cause, help) = message.split_at(message.find('\n').unwrap_or(message.len()));
        let text = self
            .text
            .lines()
            .nth(line.saturating_sub(1))
            .unwrap_or_default();
        let text = text.trim().replace(char::is_control, " ");
        tell(format_args!(
            "{}:{line}: {severity}: {cause}\n  {line} | {text:.EXCERPT$}{help}",
            self.name
        ));
    }
}
