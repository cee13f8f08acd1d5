//! Runs the system's assembler on a user's text, and brings its messages back to their lines.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use exegete_isa::{Arch, Isa, Syntax};
use rustix::fs::{MemfdFlags, OFlags, fcntl_setfl, memfd_create};
use rustix::process::{Pid, Resource, Rlimit, prlimit};

use super::link::{self, LINE_LABEL};
use super::{Annotations, Block, Problem, pasted, plain};

/// LLVM's comes first, as it knows every instruction that exegete does.
const CANDIDATES: [&str; 3] = ["llvm-mc-22", "llvm-mc", "as"];
const MOST_TEXT: usize = 4 << 20;
/// A macro or a `.skip` can ask for any amount of each.
const LIMITS: [(Resource, u64); 4] = [
    (Resource::Cpu, 1),
    (Resource::As, 2 << 30),
    (Resource::Fsize, 32 << 20),
    (Resource::Core, 0),
];
const MOST_MESSAGES: usize = 20;

/// `llvm-mc`, or any other program that takes the arguments of GNU `as`.
#[derive(Clone, Debug, Default)]
pub struct Assembler {
    /// Without one, plain x86 text needs none, and other text gets the first that is installed of
    /// `llvm-mc-22`, `llvm-mc` and `as`.
    pub program: Option<OsString>,
    pub syntax: Syntax,
}

#[derive(Debug)]
pub struct Assembled {
    pub block: Block,
    pub warnings: Vec<Problem>,
    /// The text needed no assembler.
    pub is_plain: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum AssemblyError {
    #[error(
        "there is no assembler\n  help: install llvm-mc or GNU as, or name one with --assembler"
    )]
    NoAssembler,
    #[error("cannot run the assembler {}: {cause}", program.display())]
    Run { program: OsString, cause: io::Error },
    /// There is one at least.
    #[error("{}", .0[0])]
    Text(Vec<Problem>),
}

impl From<Problem> for AssemblyError {
    fn from(problem: Problem) -> Self {
        Self::Text(vec![problem])
    }
}

impl Assembler {
    pub fn assemble(&self, text: &str, isa: &Isa) -> Result<Assembled, AssemblyError> {
        if text.len() > MOST_TEXT {
            let message = format!("the text is over {} MiB", MOST_TEXT >> 20);
            return Err(Problem::anywhere(message).into());
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let text = text.replace(['\u{a0}', '\u{feff}'], " ");
        let annotations = Annotations::parse(&text, isa).map_err(AssemblyError::Text)?;
        let source = self.source(&text, isa.arch())?;
        if self.program.is_none()
            && let Some(block) = plain::block(&source, isa)
        {
            let (block, warnings) = (
                Block {
                    annotations,
                    ..block
                },
                Vec::new(),
            );
            return Ok(Assembled {
                block,
                warnings,
                is_plain: true,
            });
        }
        let (output, object) = self.run(&source, isa.arch())?;
        let messages = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            let mut errors = located(&messages, "error");
            if errors.is_empty() {
                errors.push(Problem::anywhere(match output.status.code() {
                    Some(_) => format!("the assembler failed: {:.500}", messages.trim()),
                    None => "the assembler crashed, or needed over 1 s, 2 GiB of memory or 32 MiB of output".to_owned(),
                }));
            }
            return Err(AssemblyError::Text(errors));
        }
        Ok(Assembled {
            block: Block {
                annotations,
                ..link::block(&object, isa)?
            },
            warnings: located(&messages, "warning"),
            is_plain: false,
        })
    }

    /// One line that chooses the syntax, then one for each line of `text`.
    fn source(&self, text: &str, arch: Arch) -> Result<String, Problem> {
        let is_intel = arch == Arch::X86_64 && self.syntax == Syntax::Intel;
        let mut source = String::from(if is_intel {
            ".intel_syntax noprefix\n"
        } else {
            "\n"
        });
        let lowercase = text.to_ascii_lowercase();
        // A label in the body of one of these would be defined twice.
        let repeats = [".macro", ".rep", ".irp"]
            .iter()
            .any(|word| lowercase.contains(word));
        for ((line, text), lowercase) in (1..).zip(pasted::clean(text)).zip(lowercase.lines()) {
            let is_comment = lowercase.trim_start().starts_with('#');
            let mut forbidden = [".include", ".incbin"].into_iter();
            if let Some(directive) = forbidden.find(|word| !is_comment && lowercase.contains(word))
            {
                return Err(Problem {
                    line: Some(line),
                    message: format!("{directive} reads a file, which a snippet may not"),
                });
            }
            // To an assembler, a comment such as `# 12 "file"` renumbers the lines.
            if !is_comment || text.contains("*/") {
                if !repeats && !text.is_empty() {
                    source += &format!("{LINE_LABEL}{line}: ");
                }
                source += &text;
            }
            source.push('\n');
        }
        Ok(source)
    }

    /// What the assembler said, and the object that it wrote.
    fn run(&self, source: &str, arch: Arch) -> Result<(Output, Vec<u8>), AssemblyError> {
        let run = |program: &OsStr| -> io::Result<_> {
            // It has no name, so not even a kill leaves it behind.
            let mut object = File::from(memfd_create("snippet.o", MemfdFlags::CLOEXEC)?);
            // What a wrapper script prints then follows the object, and overwrites none of it.
            fcntl_setfl(&object, OFlags::APPEND)?;
            let output = finish(start(program, object.try_clone()?, arch)?, source)?;
            let mut bytes = Vec::new();
            object.rewind()?;
            object.read_to_end(&mut bytes)?;
            Ok((output, bytes))
        };
        let candidates = match &self.program {
            Some(program) => vec![program.as_os_str()],
            None => CANDIDATES.map(OsStr::new).to_vec(),
        };
        for program in candidates {
            match run(program) {
                Err(error) if error.kind() == io::ErrorKind::NotFound && self.program.is_none() => {
                }
                outcome => {
                    let program = program.to_owned();
                    return outcome.map_err(|cause| AssemblyError::Run { program, cause });
                }
            }
        }
        Err(AssemblyError::NoAssembler)
    }
}

fn start(program: &OsStr, object: File, arch: Arch) -> io::Result<Child> {
    let mut command = Command::new(program);
    let name = Path::new(program).file_name().unwrap_or_default();
    if name.to_string_lossy().contains("llvm-mc") {
        command.args([
            &format!("--triple={}-linux-gnu", arch.name()),
            "--filetype=obj",
        ]);
        match arch.name() {
            "aarch64" => command.arg("--mattr=+all"),
            "riscv64" => command.arg("--mattr=+m,+a,+f,+d,+c,+v,+b"),
            _ => &mut command,
        };
    }
    // Not /dev/stdout: an assembler that fails deletes its output.
    command.args(["-o", "/proc/self/fd/1"]).env("LC_ALL", "C");
    (command
        .stdin(Stdio::piped())
        .stdout(object)
        .stderr(Stdio::piped()))
    .spawn()
}

/// The limits are in place before the assembler has any input.
fn finish(mut child: Child, source: &str) -> io::Result<Output> {
    let limited = LIMITS.into_iter().try_for_each(|(resource, most)| {
        let most = Some(most.min(rustix::process::getrlimit(resource).maximum.unwrap_or(most)));
        let limit = Rlimit {
            current: most,
            maximum: most,
        };
        prlimit(Some(Pid::from_child(&child)), resource, limit).map(drop)
    });
    let input = child.stdin.take().filter(|_| limited.is_ok());
    let output = std::thread::scope(|scope| {
        // An assembler that stops reading has failed, and says so itself.
        let feed = || input.map(|mut input| input.write_all(source.as_bytes()));
        let feeding = std::thread::Builder::new().spawn_scoped(scope, feed);
        let output = child.wait_with_output();
        feeding.and(output)
    });
    limited?;
    output
}

/// The messages of one severity, from `FILE:LINE:COLUMN: error: TEXT` or `FILE:LINE: Error: TEXT`.
fn located(messages: &str, severity: &str) -> Vec<Problem> {
    let problem = |text: &str| {
        let start = text.to_ascii_lowercase().find(&format!("{severity}: "))?;
        let mut place = text[..start].split(':');
        let is_ours = matches!(place.next()?, "<stdin>" | "{standard input}");
        let line = place.next()?.parse::<usize>().ok();
        Some(Problem {
            line: line
                .filter(|&line| is_ours && line > 1)
                .map(|line| line - 1),
            message: text[start + severity.len() + 2..].to_owned(),
        })
    };
    let is_message = |text: &&str| text.starts_with(['<', '{']);
    let messages = messages.lines().filter(is_message);
    messages.filter_map(problem).take(MOST_MESSAGES).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_of_either_assembler_name_the_users_line() {
        let llvm = "<stdin>:4:17: error: bad\nexegete_line_3: foo # error: x\n ^\n<stdin>:5:1: warning: odd";
        let gnu = "{standard input}: Assembler messages:\n{standard input}:4: Error: bad";
        for messages in [llvm, gnu] {
            let problems: Vec<String> = located(messages, "error")
                .iter()
                .map(ToString::to_string)
                .collect();
            assert_eq!(problems, ["line 3: bad"]);
        }
    }
}
