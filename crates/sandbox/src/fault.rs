//! The ways in which a program can fail.

use std::fmt;

use borsh::{BorshDeserialize, BorshSerialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Fault {
    pub cause: Cause,
    /// The program counter as an offset into the program, if it was there. After a
    /// [`Cause::SystemCall`], and on x86 a [`Cause::Trap`], it is just past the instruction.
    pub offset: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Cause {
    IllegalInstruction,
    BadAddress(u64),
    /// A privileged instruction, a misaligned operand or a non-canonical address.
    Protection,
    Misaligned,
    DivideError,
    FloatingPoint,
    Trap,
    SystemCall,
    Timeout,
    /// It touched more pages than its [`Space`](crate::Space) allows.
    TooMuchMemory,
    /// Its [`Space`](crate::Space) asks for an address that is taken or forbidden.
    Unmappable(u64),
    /// Another user of the counters displaced the one that serves as the clock.
    ClockLost,
    /// The worker did not survive.
    Damage,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Cause::IllegalInstruction => "illegal instruction (SIGILL)",
            Cause::BadAddress(address) => {
                return write!(f, "no access to address {address:#x} (SIGSEGV)");
            }
            Cause::Protection => "general protection fault (SIGSEGV)",
            Cause::Misaligned => "misaligned access or stack fault (SIGBUS)",
            Cause::DivideError => "division by zero or overflow (SIGFPE)",
            Cause::FloatingPoint => "unmasked floating-point exception (SIGFPE)",
            Cause::Trap => "breakpoint or trap (SIGTRAP)",
            Cause::SystemCall => "system call, which the sandbox forbids",
            Cause::Timeout => "timed out",
            Cause::TooMuchMemory => "touches too much memory",
            Cause::Unmappable(address) => {
                return write!(f, "cannot map memory at {address:#x}, which is in use");
            }
            Cause::ClockLost => "another program took the cycle counter",
            Cause::Damage => "wrecked the worker process",
        })
    }
}
