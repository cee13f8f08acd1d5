//! The counts on one function's blocks, edges and instructions.

use exegete_fdata::{Branch, Counts, Location};
use smallvec::{SmallVec, smallvec};

use super::edges::Effect;
use super::home::{Entries, Home};
use crate::binary::{FunctionId, Place};
use crate::graph::Graph;
use crate::hits::bump;

#[derive(Clone, Debug, Default)]
pub struct FunctionCounts {
    /// How often it was called.
    pub entries: u64,
    /// Those of the `entries` that came from outside the binary.
    pub external_entries: u64,
    /// One for each block of its graph, if it has one.
    pub blocks: Vec<BlockCounts>,
    pub calls: Vec<Call>,
    /// Basic samples, by offset.
    pub samples: Vec<(u32, u64)>,
    pub accesses: Vec<Access>,
    /// Whether some of its counts did not fit its code, and are left out.
    pub is_stale: bool,
}

#[derive(Clone, Debug, Default)]
pub struct BlockCounts {
    /// How often it ran, as far as the branches show.
    pub runs: u64,
    /// How often control came here from outside the function.
    pub entries: u64,
    pub samples: u64,
    /// One for each of the block's successors.
    pub edges: SmallVec<[Counts; 2]>,
}

/// The instruction at `offset` left the function.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub offset: u32,
    /// The function and the offset into it, if they are in the binary.
    pub target: Option<(FunctionId, u32)>,
    pub counts: Counts,
}

/// The instruction at `offset` touched `data`, a place in the profile's terms.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub offset: u32,
    pub data: Location,
    pub count: u64,
}

impl FunctionCounts {
    pub(super) fn new(graph: Option<&Graph>) -> Self {
        let blocks = graph.map_or(&[][..], |graph| &graph.blocks).iter();
        let counts = |block: &crate::Block| BlockCounts {
            edges: smallvec![Counts::default(); block.successors.len()],
            ..Default::default()
        };
        Self {
            blocks: blocks.map(counts).collect(),
            ..Self::default()
        }
    }

    /// Adds the entries that fit. Returns whether all do.
    pub(super) fn add(
        &mut self,
        home: Home,
        entries: Entries,
        resolve: impl Fn(Location) -> Option<Place>,
    ) -> bool {
        let mut fitting = 0;
        let earlier = self.samples.len() + self.accesses.len();
        for branch in entries.branches {
            let Some(Effect { edges, call }) = home.effect(branch) else {
                continue;
            };
            fitting += 1;
            for (block, edge) in edges.into_iter().flatten() {
                self.blocks[block].edges[edge] += branch.counts;
            }
            self.calls.extend(call.map(|offset| Call {
                offset,
                target: resolve(branch.to),
                counts: branch.counts,
            }));
        }
        for (offset, count) in entries
            .samples
            .iter()
            .filter_map(|s| Some((home.instruction(s.at)?, s.count)))
        {
            self.samples.push((offset, count));
            if let Some(block) = home.graph.and_then(|graph| graph.block_at(offset)) {
                bump(&mut self.blocks[block].samples, count);
            }
        }
        let access = |a: &exegete_fdata::Access| {
            Some(Access {
                offset: home.instruction(a.at)?,
                data: a.data,
                count: a.count,
            })
        };
        self.accesses
            .extend(entries.accesses.iter().filter_map(access));
        fitting + self.samples.len() + self.accesses.len() - earlier == entries.len()
    }

    pub(super) fn enter(&mut self, graph: Option<&Graph>, offset: u32, branch: &Branch) {
        let count = branch.counts.taken;
        if offset == 0 {
            bump(&mut self.entries, count);
            bump(
                &mut self.external_entries,
                if branch.from.is_symbol { 0 } else { count },
            );
        }
        let Some((index, block)) =
            graph.and_then(|graph| graph.block_at(offset).map(|at| (at, &graph.blocks[at])))
        else {
            return;
        };
        if block.offsets.start == offset && (block.is_entry || block.is_landing_pad) {
            bump(&mut self.blocks[index].entries, count);
        }
    }

    /// A stack starts and ends anywhere, so a block ran as often as its busier side says.
    pub(super) fn count_runs(&mut self, graph: &Graph) {
        let mut inflow: Vec<u64> = self.blocks.iter().map(|block| block.entries).collect();
        for (block, counts) in graph.blocks.iter().zip(&mut self.blocks) {
            for (&next, edge) in block.successors.iter().zip(&counts.edges) {
                // A jump to the start counts as an entry already.
                bump(&mut inflow[next], if next == 0 { 0 } else { edge.taken });
                bump(&mut counts.runs, edge.taken);
            }
        }
        self.calls.sort_by_key(|call| call.offset);
        for site in self.calls.chunk_by(|a, b| a.offset == b.offset) {
            let calls = site
                .iter()
                .fold(0u64, |sum, call| sum.saturating_add(call.counts.taken));
            graph
                .block_at(site[0].offset)
                .inspect(|&block| inflow[block] = inflow[block].max(calls));
        }
        self.blocks
            .iter_mut()
            .zip(inflow)
            .for_each(|(block, inflow)| block.runs = block.runs.max(inflow));
    }
}
