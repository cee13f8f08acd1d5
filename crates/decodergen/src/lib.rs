//! Turns instruction encodings into decoders.
//!
//! [`Decoder::new`] settles the precedence of overlapping encodings and builds a decision tree for each table.
//! [`cpp`], [`rust`] and [`pack_table`] write it out, and [`Trace`] follows one word through it.

mod byte_order;
mod emit;
mod input;
mod pack;
mod precedence;
mod trace;
pub mod tree;
mod unreachable;
mod word;

pub use byte_order::ByteOrder;
pub use emit::{CppOptions, cpp, rust};
pub use input::*;
pub use pack::{Formula, PackError, PackTarget, QuickOperands, pack_table, subsets};
pub use precedence::Conflict;
pub use trace::Trace;
pub use unreachable::Unreachable;
pub use word::{MAX_BITS, Word};

use tree::Tree;

/// The decision trees of an instruction set.
#[derive(Clone, Debug)]
pub struct Decoder<'a> {
    set: &'a InstructionSet<'a>,
    trees: Vec<Tree>,
}

impl<'a> Decoder<'a> {
    /// Builds a tree for each table, or finds the encodings that cannot be told apart.
    pub fn new(set: &'a InstructionSet<'a>) -> Result<Self, Vec<Conflict>> {
        let mut conflicts = Vec::new();
        let tables = set.tables.iter();
        let ranked: Vec<_> = tables
            .map(|table| precedence::rank(set, table, &mut conflicts))
            .collect();
        if !conflicts.is_empty() {
            // Hardware modes repeat encodings, and so their conflicts.
            conflicts.sort_by_key(|conflict| conflict.encodings);
            conflicts.dedup();
            return Err(conflicts);
        }
        let trees = ranked.into_iter().map(|ranked| Tree::build(set, ranked));
        Ok(Self {
            set,
            trees: trees.collect(),
        })
    }

    /// The instruction set.
    pub fn set(&self) -> &'a InstructionSet<'a> {
        self.set
    }

    /// Each table with its tree.
    pub fn tables(&self) -> impl Iterator<Item = (&'a Table<'a>, &Tree)> {
        self.set.tables.iter().zip(&self.trees)
    }

    /// The encodings that no word decodes to, in any of the tables that hold them.
    pub fn unreachable(&self) -> Vec<Unreachable> {
        let mut tables = vec![0; self.set.encodings.len()];
        for &id in self.trees.iter().flat_map(|tree| &tree.ranked) {
            tables[id as usize] += 1;
        }
        let found = self
            .trees
            .iter()
            .flat_map(|tree| unreachable::find(self.set, tree));
        let everywhere = |unreachable: &Unreachable| {
            tables[unreachable.encoding as usize] -= 1;
            tables[unreachable.encoding as usize] == 0
        };
        found.filter(everywhere).collect()
    }
}
