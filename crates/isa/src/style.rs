//! Choices in printing.

/// An assembly dialect. Only x86 has two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Syntax {
    /// `addq $1, (%rax)`
    #[default]
    Att,
    /// `add qword ptr [rax], 1`
    Intel,
}

/// How instructions print. The default gives what `llvm-mc` prints, with one space for each run
/// of blanks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Style {
    /// The dialect.
    pub syntax: Syntax,
    /// Whether numbers are hexadecimal.
    pub hex: bool,
    /// Whether a branch shows the address of its target, and not the distance to it.
    pub targets: bool,
}

impl Style {
    /// What `llvm-objdump` prints.
    pub fn listing(syntax: Syntax) -> Self {
        Self {
            syntax,
            hex: true,
            targets: true,
        }
    }
}

impl From<Syntax> for Style {
    fn from(syntax: Syntax) -> Self {
        Self {
            syntax,
            ..Self::default()
        }
    }
}
