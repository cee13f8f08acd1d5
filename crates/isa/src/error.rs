//! Why an instruction has no bytes, or bytes are no instruction.

/// Why an instruction cannot be encoded. Operands are counted as [`Inst`](crate::Inst) holds them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodeError {
    /// The opcode is a pseudo-instruction, belongs to another mode, or is not in the pack.
    #[error("the opcode has no encoding in this mode")]
    NoEncoding,
    /// There are too few or too many operands.
    #[error("the opcode takes {expected} operands, not {found}")]
    OperandCount {
        /// What the opcode takes.
        expected: usize,
        /// What the instruction has.
        found: usize,
    },
    /// An operand is an immediate, or a register that cannot go there.
    #[error("operand {0} is not a register that the opcode can name there")]
    Register(usize),
    /// An operand is a register, or a number that does not fit.
    #[error("operand {0} is not a number that fits there")]
    Immediate(usize),
    /// Two tied operands differ.
    #[error("operands {0} and {1} must be the same register")]
    Tie(usize, usize),
    /// Each operand is valid, but they cannot be encoded together.
    #[error("{0}")]
    Conflict(&'static str),
}

/// Why bytes do not decode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
// As wide as a word, so that a `Result` with it is copied and returned in whole words.
#[repr(u64)]
pub enum DecodeError {
    /// No instruction starts with these bytes, or the chosen features exclude it.
    #[error("the bytes are not an instruction")]
    Invalid,
    /// The bytes end within an instruction.
    #[error("the bytes end within an instruction")]
    Truncated,
}
