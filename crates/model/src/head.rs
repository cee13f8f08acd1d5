//! The part of an instruction that is not its operands' values.

use crate::container::U16;
use crate::rows;

/// The operand slots that the quick paths of decoding, printing and encoding can name.
pub const NEAR_SLOTS: u8 = 8;

rows! {
    /// Tables hold it as an instruction does, so that a decoder copies it in one move.
    pub struct Head {
        /// LLVM's number of the instruction.
        pub opcode: U16,
        /// Bit `n` is set if operand `n` is a register.
        pub registers: U16,
        /// The bits of x86's prefixes.
        pub prefixes: U16,
        /// The number of operands.
        pub count: u8,
        /// The length in bytes.
        pub size: u8,
    }
}
