//! An array in which equal runs are stored once.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use zerocopy::little_endian::U32;

#[derive(Default)]
pub(super) struct Pool<T> {
    pub items: Vec<T>,
    starts: FxHashMap<Vec<T>, u32>,
}

impl<T: Copy + Eq + Hash> Pool<T> {
    /// The index at which `run` starts.
    pub fn add(&mut self, run: Vec<T>) -> U32 {
        let start = self.starts.entry(run).or_insert_with_key(|run| {
            self.items.extend(run);
            (self.items.len() - run.len()) as u32
        });
        (*start).into()
    }
}
