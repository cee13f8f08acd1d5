use std::fmt;

use crate::perf::Cut;

#[derive(Debug, thiserror::Error)]
pub enum BinaryError {
    #[error("expected a program or a shared library for x86-64, AArch64 or RV64, found {0}")]
    Unsupported(String),
    #[error("it is damaged or cut short: {0}")]
    Elf(object::Error),
    #[error("{0} is damaged")]
    Damaged(&'static str),
    #[error("its .note.bolt_bat is damaged, or not laid out as BOLT 22 writes it")]
    Bat,
}

impl From<object::Error> for BinaryError {
    fn from(error: object::Error) -> Self {
        Self::Elf(error)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PerfError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("its header is damaged or cut short")]
    Header,
    #[error("the record at byte {position} of its data claims a size of {size}")]
    Size { position: u64, size: u64 },
    #[error("{what} at byte {position} of its data is shorter than its fields")]
    Record { what: &'static str, position: u64 },
    #[error("it is part of a `perf record --threads` directory\n  help: pass the directory")]
    PartOfDirectory,
    #[error(
        "it describes its events only after its records, and so cannot be read from a pipe\n  help: pass the file"
    )]
    EventsLast,
    #[error(
        "it maps the binary too long after the samples that need it, and so cannot be read from a pipe\n  help: save it to a file, and pass that"
    )]
    LateMapping,
}

/// What is wrong with one input.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Perf(#[from] PerfError),
    #[error(transparent)]
    Stored(#[from] exegete_fdata::Error),
    #[error("it is {0}")]
    Format(&'static str),
    /// It is of another binary. The text says what was expected and what was found.
    #[error("{0}")]
    WrongBinary(String),
}

impl InputError {
    pub(crate) fn wrong_build(claim: &str, evidence: &str) -> Self {
        Self::WrongBinary(format!(
            "{claim}\n  {evidence}\n  help: pass the binary that was profiled, or --ignore-build-id"
        ))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {input}: {cause}")]
    Input { input: String, cause: InputError },
    #[error("{input} has no samples in {binary}\n  {found}")]
    NoSamples {
        input: String,
        binary: String,
        found: String,
    },
}

/// Something that made the profile smaller or weaker than the user may expect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Warning {
    CutShort {
        input: String,
        cut: Cut,
    },
    /// Text that does not end as tools end it.
    Unfinished {
        input: String,
        ending: &'static str,
    },
    NoSamples {
        input: String,
        found: String,
    },
    /// Another file of the binary's name was recorded too, and left out.
    Namesake {
        input: String,
        path: String,
    },
    UndecodedTrace {
        input: String,
    },
    /// The branch stacks were filtered by type, so nothing is known of fall-throughs.
    FilteredStacks {
        input: String,
    },
    /// Runs between two branches that the code does not allow.
    ImpossibleRuns {
        impossible: u64,
        all: u64,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Warning::CutShort { input, cut } => {
                write!(f, "{input} is cut short: using {}", cut.used)?;
                if let Some(expected) = cut.expected.filter(|&expected| expected > cut.used) {
                    write!(f, " of its {expected}")?;
                }
                write!(f, " bytes of records, up to the last whole one")?;
                match cut.dropped {
                    0 => Ok(()),
                    dropped => write!(f, "; {dropped} bytes after it are dropped"),
                }
            }
            Warning::Unfinished { input, ending } => write!(
                f,
                "{input} does not end in {ending}, and so may be cut short"
            ),
            Warning::NoSamples { input, found } => write!(f, "{input} adds nothing: {found}"),
            Warning::Namesake { input, path } => {
                write!(
                    f,
                    "{input} also holds {path}, another file of that name, whose samples are left out"
                )
            }
            Warning::UndecodedTrace { input } => write!(f, "{input}: {UNDECODED_TRACE}"),
            Warning::FilteredStacks { input } => write!(
                f,
                "{input} holds only some types of branch, and so no fall-throughs; record with `-j any`"
            ),
            Warning::ImpossibleRuns { impossible, all } => write!(
                f,
                "{impossible} of {all} runs between branches do not fit the binary's code; \
                 is it the build that was profiled?"
            ),
        }
    }
}

pub(crate) const UNDECODED_TRACE: &str = "its instruction trace is not decoded; \
    turn it into branch stacks with `perf inject --itrace=i100usl64 --strip`";

/// Text from a file, safe to show on a terminal.
pub(crate) fn printable(text: &[u8]) -> String {
    String::from_utf8_lossy(text).replace(char::is_control, "?")
}
