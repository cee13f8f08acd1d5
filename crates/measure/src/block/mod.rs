//! Users' own code: from text or bytes to the cycles of one pass through it.
//!
//! ```text
//! text ─► Assembler ─► Block ─► Staged ─► Row
//! ```
//!
//! A block is staged with values and memory that should keep it from faulting. If it faults all
//! the same, it is staged again with others.

mod annotations;
mod assembler;
mod link;
mod pasted;
mod plain;
mod timing;

use std::fmt;

use exegete_isa::{Inst, Isa, Reg, Syntax};
use exegete_sandbox::{Fault, Region};

pub use self::annotations::{Annotations, Initial};
pub use self::assembler::{Assembled, Assembler, AssemblyError};
pub use self::timing::Measured;
use crate::Planner;
use crate::lab::Trial;
use crate::repeat::Shape;

/// Addresses below 2 GiB, so that a pointer survives a 32-bit register. The sum of any two lies
/// above the sandbox's own regions.
pub(crate) mod addresses {
    use std::ops::Range;

    /// The data sections of the text.
    pub const SECTIONS: u64 = 0x3400_0000;
    /// Symbols that the text does not define.
    pub const SYMBOLS: Range<u64> = 0x3500_0000..0x3600_0000;
    /// The bases of segments.
    pub const SEGMENTS: u64 = 0x3680_0700;
    /// What code that was cut from a program reaches from its own address.
    pub const GLOBALS: u64 = 0x3700_0400;
    /// Where registers point.
    pub const POINTERS: u64 = 0x3800_0000;
    /// Where loaded pointers point. Read as a `float`, each is about 1.
    pub const POOL: u64 = 0x3f80_0000;
    pub const ALL_DATA: Range<u64> = SECTIONS..0x4000_0000;
    pub const CODE: u64 = 0x5000_0000;
}

/// The most bytes of code in a block.
pub const MOST_CODE: usize = 1 << 20;

/// Machine code that can be repeated back to back.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub code: Vec<u8>,
    /// The offset at which each line of the text starts, in order.
    pub lines: Vec<(usize, usize)>,
    /// The text's data sections.
    pub data: Vec<Region>,
    pub annotations: Annotations,
}

impl Block {
    /// Code that was cut from a program.
    pub fn new(code: &[u8]) -> Self {
        Self {
            code: code.to_vec(),
            ..Self::default()
        }
    }

    pub fn line_at(&self, offset: usize) -> Option<usize> {
        let after = self.lines.partition_point(|&(start, _)| start <= offset);
        Some(self.lines[after.checked_sub(1)?].1)
    }

    /// Its instructions, each with its offset.
    pub fn decode(&self, isa: &Isa) -> Result<Vec<(usize, Inst)>, Problem> {
        let (mut instructions, mut offset) = (Vec::new(), 0);
        while offset < self.code.len() {
            let inst = isa.decode(&self.code[offset..]).map_err(|cause| Problem {
                line: self.line_at(offset),
                message: format!("at offset {offset}, {cause}"),
            })?;
            instructions.push((offset, inst));
            offset += inst.size();
        }
        Ok(instructions)
    }
}

/// Something that is wrong with a block or its text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Problem {
    /// The line of the text, from 1.
    pub line: Option<usize>,
    pub message: String,
}

impl Problem {
    pub(crate) fn anywhere(message: impl fmt::Display) -> Self {
        Self {
            line: None,
            message: message.to_string(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&self.message)
    }
}

/// A block in its loop, with one choice of values.
#[derive(Clone, Debug)]
pub struct Staged {
    pub trial: Trial,
    /// The registers that the set-up gives a value, as little-endian bytes.
    pub registers: Vec<(Reg, Vec<u8>)>,
    /// The set-up, four instructions or more of the block, and a return.
    pub excerpt: Vec<u8>,
    /// How the code that runs differs from the block.
    pub notes: Vec<String>,
    /// Each pass has instructions that are not the block's.
    pub has_helpers: bool,
    /// The offset in the program of each copy of the block.
    pub(crate) copies: Vec<usize>,
}

/// What staging needs to know of an architecture.
pub(crate) trait Stage {
    /// `None` if there are fewer ways to stage `block` than `attempt`.
    fn stage(&self, block: &Block, staging: Staging) -> Result<Option<Staged>, Problem>;

    /// The instruction to name for a fault that came with no place in the block.
    fn suspect(&self, instructions: &[(usize, Inst)], fault: Fault) -> Option<usize>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Staging {
    /// Counts from 0, the way that is truest to the block.
    pub attempt: usize,
    pub shape: Shape,
    /// For messages.
    pub syntax: Syntax,
}

impl Planner {
    /// Builds the program around `block`, which need not be one that the host can run.
    pub fn stage(&self, block: &Block, staging: Staging) -> Result<Staged, Problem> {
        let staged = self.arch.stage(block, staging)?;
        staged.ok_or_else(|| Problem::anywhere("there is no other way to stage the code"))
    }
}
