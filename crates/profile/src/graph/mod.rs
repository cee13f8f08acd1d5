//! Control-flow graphs. A profile names blocks by offset or by number, so their boundaries are
//! exactly BOLT's: at branch targets, jump-table targets, landing pads and entries from elsewhere.

mod aarch64;
mod blocks;
mod check;
mod decode;
mod decoded;
mod hash;
mod invented_names;
mod labels;
mod neighbours;
mod opcodes;
mod references;
mod scan;
mod tables;
mod x86;
mod x86_operands;

use std::ops::Range;

use exegete_isa::OpcodeId;
use smallvec::SmallVec;

pub(crate) use self::check::Check;
use self::decode::Decoder;
pub(crate) use self::decoded::Decoded;

/// What an instruction does to the flow of control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Nop,
    /// An x86 prefix that LLVM decodes apart, such as `lock`.
    Prefix,
    /// A jump to the function's end, from `__builtin_unreachable`. It counts as a no-op.
    Unreachable,
    Call,
    IndirectCall,
    Return,
    Jump,
    ConditionalJump,
    /// To targets that are unknown.
    IndirectJump,
    /// Through a jump table.
    Switch,
    TailCall,
    ConditionalTailCall,
    IndirectTailCall,
    /// A trap, or anything else after which nothing runs.
    Stop,
}

impl Role {
    pub(crate) fn is_nop(self) -> bool {
        matches!(self, Role::Nop | Role::Unreachable)
    }

    pub(crate) fn is_call(self) -> bool {
        use Role::*;
        matches!(
            self,
            Call | IndirectCall | TailCall | ConditionalTailCall | IndirectTailCall
        )
    }

    /// Whether the instruction holds its target.
    pub(crate) fn is_direct(self) -> bool {
        use Role::*;
        matches!(
            self,
            Call | Jump | ConditionalJump | TailCall | ConditionalTailCall
        )
    }

    pub(crate) fn is_indirect_jump(self) -> bool {
        matches!(
            self,
            Role::IndirectJump | Role::Switch | Role::IndirectTailCall
        )
    }

    /// Whether hardware can record it as the source of a branch.
    pub(crate) fn is_branch(self) -> bool {
        !matches!(self, Role::Plain | Role::Nop | Role::Prefix | Role::Stop)
    }

    pub(crate) fn ends_block(self) -> bool {
        use Role::*;
        !matches!(
            self,
            Plain | Nop | Prefix | Unreachable | Call | IndirectCall
        )
    }

    pub(crate) fn always_leaves(self) -> bool {
        self.is_branch() && !matches!(self, Role::ConditionalJump | Role::ConditionalTailCall)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    /// From the start of the function.
    pub offset: u32,
    pub size: u8,
    pub role: Role,
    pub opcode: OpcodeId,
    /// Where a direct branch or call goes, or the address of the table of a [`Role::Switch`].
    pub target: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// From the start of the function, up to the next block.
    pub offsets: Range<u32>,
    /// Positions in [`Graph::instructions`]. There is at least one.
    pub instructions: Range<usize>,
    /// Positions in [`Graph::blocks`]: branch targets first, then the fall-through.
    pub successors: SmallVec<[usize; 2]>,
    /// Whether control may come here from outside the function.
    pub is_entry: bool,
    pub is_landing_pad: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// In order of address.
    pub blocks: Vec<Block>,
    pub instructions: Vec<Instruction>,
    /// False if BOLT gives up on the function, and so knows no blocks in it.
    pub(crate) is_known_to_bolt: bool,
}

impl Graph {
    /// The position of the block that holds `offset`.
    pub fn block_at(&self, offset: u32) -> Option<usize> {
        let index = self
            .blocks
            .partition_point(|block| block.offsets.start <= offset)
            .checked_sub(1)?;
        self.blocks[index]
            .offsets
            .contains(&offset)
            .then_some(index)
    }

    /// The instruction that starts at `offset`.
    pub fn instruction_at(&self, offset: u32) -> Option<&Instruction> {
        decode::find(&self.instructions, offset)
    }

    pub fn instructions_of(&self, block: usize) -> &[Instruction] {
        &self.instructions[self.blocks[block].instructions.clone()]
    }

    pub(crate) fn last_of(&self, block: usize) -> &Instruction {
        &self.instructions[self.blocks[block].instructions.end - 1]
    }

    /// Lists the edges that straight code from `start` to `end` passes, by the offsets of their
    /// ends, unless it cannot. If control came from outside, `by_return` tells how.
    pub(crate) fn walk(
        &self,
        start: u32,
        end: u32,
        by_return: Option<bool>,
        edges: &mut Vec<(u32, u32)>,
    ) -> Option<()> {
        let (mut first, last) = (
            self.block_at(start)?,
            self.block_at(end).filter(|_| start <= end)?,
        );
        let falls_through = |block: usize| self.blocks[block].successors.contains(&(block + 1));
        let block = &self.blocks[first];
        let may_be_return = by_return
            .is_some_and(|by_return| by_return || !(block.is_entry || block.is_landing_pad));
        // A return to the start of a block completes the edge from the call before it.
        if may_be_return
            && first > 0
            && start == block.offsets.start
            && falls_through(first - 1)
            && self.last_of(first - 1).role.is_call()
        {
            first -= 1;
        }
        for block in first..last {
            let edge = (
                self.last_of(block).offset,
                self.blocks[block + 1].offsets.start,
            );
            edges.push(falls_through(block).then_some(edge)?);
        }
        Some(())
    }
}
