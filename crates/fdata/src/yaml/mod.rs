//! BOLT's YAML profile: counts on numbered blocks, with hashes that survive a rebuild.

mod events;
mod merge;
mod quick;
mod read;
mod write;

use std::collections::BTreeSet;

pub use self::write::Writer;
use crate::profile::{Counts, Kind};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    pub header: Header,
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub binary_name: String,
    pub build_id: Option<String>,
    pub kind: Option<Kind>,
    pub has_memory_events: bool,
    pub origins: BTreeSet<String>,
    pub events: BTreeSet<String>,
    /// Whether blocks are numbered depth first, and not by address, as before BOLT 17.
    pub depth_first: bool,
    /// Whether hashes come from the C++ library, and not from XXH3, as before BOLT 18.
    pub std_hash: bool,
    /// Whether the file that was read had pseudo probes, which are not kept.
    pub had_probes: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Function {
    pub name: String,
    pub id: u32,
    pub hash: u64,
    pub entries: u64,
    /// Those of the `entries` that came from outside the binary.
    pub external_entries: u64,
    pub block_count: u32,
    /// The blocks that have counts.
    pub blocks: Vec<Block>,
}

impl Function {
    /// A block that it names but does not have.
    fn stray_block(&self) -> Option<u32> {
        let named = self.blocks.iter().flat_map(|block| {
            block
                .successors
                .iter()
                .map(|edge| edge.index)
                .chain([block.index])
        });
        named.max().filter(|&index| index >= self.block_count)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Block {
    pub index: u32,
    pub instructions: u32,
    pub hash: u64,
    /// How often control came here from outside the function.
    pub entries: u64,
    /// Basic samples.
    pub samples: u64,
    pub calls: Vec<Call>,
    pub successors: Vec<Successor>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Call {
    /// From the start of the block.
    pub offset: u32,
    /// The id of the function called, or 0 for one that is unknown.
    pub callee: u32,
    /// Which of the callee's entry points, in order of address.
    pub entry: u32,
    pub counts: Counts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Successor {
    pub index: u32,
    pub counts: Counts,
}
