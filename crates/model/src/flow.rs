//! Control flow.

use crate::{Flags, byte_enum};

byte_enum! {
    /// Where control goes after an instruction.
    pub enum Flow {
        /// To the next instruction.
        Next,
        /// To its target.
        Jump,
        /// To its target, or to the next instruction.
        ConditionalJump,
        /// To a computed address.
        IndirectJump,
        /// To its target, and later back.
        Call,
        /// To a computed address, and later back.
        IndirectCall,
        /// Back to the caller.
        Return,
        /// To an exception handler, by design, as with `ud2`.
        Trap,
    }
}

impl Flow {
    /// The flow that an opcode's flags state, given whether it names its target.
    pub fn stated(flags: Flags, is_direct: bool) -> Self {
        match (
            flags.contains(Flags::CALL),
            flags.intersects(Flags::BRANCH | Flags::INDIRECT_BRANCH),
        ) {
            _ if flags.contains(Flags::RETURN) => Self::Return,
            _ if flags.contains(Flags::TRAP) => Self::Trap,
            (true, _) if is_direct => Self::Call,
            (true, _) => Self::IndirectCall,
            (_, true) if !is_direct => Self::IndirectJump,
            (_, true) if flags.contains(Flags::BARRIER) => Self::Jump,
            (_, true) => Self::ConditionalJump,
            _ => Self::Next,
        }
    }

    /// Whether it goes to a target that the instruction names.
    #[inline]
    pub fn is_direct(self) -> bool {
        matches!(self, Self::Jump | Self::ConditionalJump | Self::Call)
    }
}
