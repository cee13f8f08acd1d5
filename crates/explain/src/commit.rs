//! The cycles that stores take to enter the cache, one block of it at a time.

use exegete_cost::pressure::Demand;

use crate::Line;
use crate::memory::{Access, PASSES, Store};

/// How a core writes stores to its cache. Those in a row to one block go in together.
#[derive(Clone, Copy, Debug)]
pub struct Commit {
    /// The bytes of an aligned block.
    pub block: u64,
    /// For each change of block.
    pub change: Demand,
    /// What it adds to come back to a block, and write the same part of a 4-byte word again.
    pub partial: f64,
}

impl Commit {
    /// Gives each of `lines` its share of the changes.
    pub(crate) fn charge(&self, lines: &mut [Line], stores: &[Store]) {
        let block = |store: &Store| store.access.address / self.block;
        let (mut has_changes, mut repeated) = (false, None);
        let mut charge = |position: usize, cycles| {
            let nothing = Demand {
                cycles: 0.0,
                ..self.change
            };
            lines[position].commit.get_or_insert(nothing).cycles += cycles;
        };
        // The first pass has no store before it.
        let each = self.change.cycles / f64::from(PASSES - 1);
        let per_pass = stores.len() / PASSES as usize;
        for (index, store) in stores.iter().enumerate().skip(per_pass) {
            if block(store) != block(&stores[index - 1]) {
                charge(store.position, each);
                has_changes = true;
            }
            let Access { address, bytes, .. } = store.access;
            if bytes < 4 && stores[index - per_pass].access.address == address {
                repeated = Some(store.position);
            }
        }
        if let Some(position) = repeated.filter(|_| has_changes) {
            charge(position, self.partial);
        }
    }
}
