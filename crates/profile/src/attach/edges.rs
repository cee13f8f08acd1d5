//! What a recorded branch means in a graph. It accepts what BOLT's reader accepts.

use exegete_fdata::Branch;

use super::home::Home;
use crate::graph::{Graph, Role};

/// A block, and a position among its successors.
type Edge = (usize, usize);

/// What a branch adds to. One that fits may add to nothing.
#[derive(Default)]
pub(super) struct Effect {
    pub edges: [Option<Edge>; 2],
    /// The offset of the instruction that leaves the function, or calls it again.
    pub call: Option<u32>,
}

/// A branch to the function's own start counts as a call.
pub(super) fn is_internal(branch: &Branch) -> bool {
    branch.from.name == branch.to.name && branch.to.is_symbol && branch.to.offset != 0
}

impl Home<'_> {
    /// `None` if the code has no such branch.
    pub(super) fn effect(&self, branch: &Branch) -> Option<Effect> {
        let from = self.offset(branch.from)?;
        let stays = branch.from.name == branch.to.name && branch.to.is_symbol;
        let to = if stays {
            Some(self.offset(branch.to)?)
        } else {
            None
        };
        let Some(graph) = self.graph else {
            return Some(Effect {
                call: (!is_internal(branch)).then_some(from),
                ..Effect::default()
            });
        };
        // Hardware reports a branch at its prefix.
        let found = graph.instruction_at(from);
        let found = found.and_then(|i| {
            if i.role == Role::Prefix {
                graph.instruction_at(from + 1)
            } else {
                Some(i)
            }
        });
        let leaves = found
            .filter(|i| !is_internal(branch) && (i.role.is_call() || i.role.is_indirect_jump()));
        let edges = match to {
            Some(to) => self.edges(graph, from, to)?,
            None if self.is_bolted || found.is_some_and(|i| i.role.is_branch()) => [None; 2],
            None => return None,
        };
        Some(Effect {
            edges,
            call: leaves.map(|instruction| instruction.offset),
        })
    }

    fn edges(&self, graph: &Graph, from: u32, to: u32) -> Option<[Option<Edge>; 2]> {
        const NOTHING: Option<[Option<Edge>; 2]> = Some([None; 2]);
        let (source, mut target) = (graph.block_at(from)?, graph.block_at(to)?);
        let edge = |block: usize, to: usize| {
            graph.blocks[block]
                .successors
                .iter()
                .position(|&next| next == to)
                .map(|position| (block, position))
        };
        if from == to || graph.blocks[source].successors.is_empty() {
            return NOTHING;
        }
        let first = graph
            .instructions_of(target)
            .iter()
            .find(|instruction| !instruction.role.is_nop());
        if to != graph.blocks[target].offsets.start && first.is_none_or(|first| first.offset != to)
        {
            let last = graph.last_of(target);
            // Not taking a conditional jump leads to the jump that shares its block.
            if to == last.offset && last.role == Role::Jump {
                return NOTHING;
            }
            target =
                Some(target + 1).filter(|&next| to > last.offset && next < graph.blocks.len())?;
        }
        let instruction = graph.instruction_at(from);
        let is_last = graph
            .instructions_of(source)
            .iter()
            .rev()
            .take_while(|i| i.offset > from)
            .all(|i| i.role.is_nop());
        // BAT puts a branch that BOLT added, and every fall-through, at the start of its block.
        let is_block_start = self.is_bolted && from == graph.blocks[source].offsets.start;
        instruction.filter(|i| i.role != Role::Plain || is_last || is_block_start)?;
        if let Some(direct) = edge(source, target) {
            return Some([Some(direct), None]);
        }
        let is_recursion = graph.blocks[target].is_entry
            && instruction.is_some_and(|i| i.role.is_call() || i.role.is_indirect_jump());
        if is_recursion || (self.is_bolted && source == target) {
            return NOTHING;
        }
        // BOLT may have removed a block that only jumped on.
        let [_, between] = graph.blocks[source].successors[..] else {
            return None;
        };
        (graph.blocks[between].successors[..] == [target])
            .then_some([Some((source, 1)), Some((between, 0))])
    }
}
