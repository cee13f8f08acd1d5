//! Where a profile's weight lies, and whether there is enough of it.

use std::cmp::Reverse;

use exegete_fdata::Kind;

use super::{Attached, FunctionCounts, loops};
use crate::binary::FunctionId;
use crate::graph::Graph;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HotBlock {
    pub function: FunctionId,
    /// Its position in the function's graph.
    pub index: usize,
    pub address: u64,
    pub size: u32,
    /// See [`Attached::weight`].
    pub weight: u64,
}

/// An innermost loop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HotLoop {
    pub function: FunctionId,
    /// The header, and then the rest in order of address, cold ones too.
    pub blocks: Vec<HotBlock>,
    pub weight: u64,
}

/// How often the samples cover each byte of the functions that hold 99% of them, at the least.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Density(pub f64);

impl Density {
    /// What BOLT asks for.
    pub const ENOUGH: f64 = 60.0;
}

fn sum(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}

impl Attached<'_> {
    /// A function's samples; for branch counts, the instructions that they show it to have run.
    pub fn weight(&self, function: FunctionId) -> u64 {
        let Some(counts) = self.functions.get(&function) else {
            return 0;
        };
        match self.kind {
            Some(Kind::Basic) => sum(counts.samples.iter().map(|sample| sample.1)),
            Some(Kind::Branches) if counts.blocks.is_empty() => counts.entries,
            Some(Kind::Branches) => sum(self.blocks(function).iter().map(|block| block.weight)),
            None => sum(counts.accesses.iter().map(|access| access.count)),
        }
    }

    /// Every block of a function, in order of address.
    pub fn blocks(&self, function: FunctionId) -> Vec<HotBlock> {
        let Some((counts, graph)) = self.functions.get(&function).zip(self.graph(function)) else {
            return Vec::new();
        };
        let blocks = graph.blocks.iter().zip(&counts.blocks).enumerate();
        let mut blocks: Vec<HotBlock> = blocks
            .map(|(index, (block, counts))| HotBlock {
                function,
                index,
                address: self.binary.function(function).address + u64::from(block.offsets.start),
                size: block.offsets.len() as u32,
                weight: counts
                    .samples
                    .saturating_add(counts.runs.saturating_mul(block.instructions.len() as u64)),
            })
            .collect();
        for access in counts.accesses.iter().filter(|_| self.kind.is_none()) {
            graph
                .block_at(access.offset)
                .inspect(|&block| crate::hits::bump(&mut blocks[block].weight, access.count));
        }
        blocks
    }

    /// The functions that have weight, the heaviest first.
    pub fn hot_functions(&self) -> Vec<(FunctionId, u64)> {
        let mut functions: Vec<_> = self
            .functions
            .keys()
            .map(|&id| (id, self.weight(id)))
            .collect();
        functions.retain(|function| function.1 > 0);
        functions.sort_by_key(|function| Reverse(function.1));
        functions
    }

    /// The blocks that have weight, the heaviest first.
    pub fn hot_blocks(&self) -> Vec<HotBlock> {
        let mut blocks: Vec<_> = self
            .functions
            .keys()
            .flat_map(|&id| self.blocks(id))
            .filter(|block| block.weight > 0)
            .collect();
        blocks.sort_by_key(|block| Reverse(block.weight));
        blocks
    }

    /// The innermost loops that have weight, the heaviest first.
    pub fn hot_loops(&self) -> Vec<HotLoop> {
        let mut found = Vec::new();
        for &function in self.functions.keys() {
            let all = self.blocks(function);
            for body in self
                .graph(function)
                .map(loops::innermost)
                .unwrap_or_default()
            {
                let blocks: Vec<HotBlock> = body.into_iter().map(|block| all[block]).collect();
                let weight = sum(blocks.iter().map(|block| block.weight));
                found.extend((weight > 0).then_some(HotLoop {
                    function,
                    blocks,
                    weight,
                }));
            }
        }
        found.sort_by_key(|hot| Reverse(hot.weight));
        found
    }

    /// As BOLT defines it. `None` if no function with counts has blocks.
    pub fn density(&self) -> Option<Density> {
        let rate = |(&id, counts): (&FunctionId, &FunctionCounts)| {
            let graph: &Graph = self.graph(id)?;
            let blocks = || graph.blocks.iter().zip(&counts.blocks);
            let covered: f64 = blocks()
                .map(|(block, counts)| {
                    (counts.runs as f64 + counts.samples as f64) * block.offsets.len() as f64
                })
                .sum();
            let edges = blocks().flat_map(|(_, counts)| {
                counts
                    .edges
                    .iter()
                    .map(|edge| edge.taken)
                    .chain([counts.samples])
            });
            let samples = sum(edges.chain(counts.calls.iter().map(|call| call.counts.taken)));
            (covered > 0.0).then(|| (covered / f64::from(self.binary.function(id).size), samples))
        };
        let mut functions: Vec<(f64, u64)> = self.functions.iter().filter_map(rate).collect();
        functions.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut left = sum(functions.iter().map(|function| function.1)) as f64 * 0.99;
        let last = functions.into_iter().find(|function| {
            left -= function.1 as f64;
            left <= 0.0
        });
        last.map(|function| Density(function.0))
    }
}
