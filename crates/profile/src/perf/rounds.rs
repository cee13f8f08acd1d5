//! perf's passes over the CPUs' buffers. A record of one round is older than all of the round after next.

use std::collections::VecDeque;

/// The mark that ends a round is never compressed, so it is read before the records that it follows.
#[derive(Default)]
pub(crate) struct Rounds {
    marked: u64,
    complete: u64,
    /// How many rounds are complete once so many bytes are unpacked.
    due: VecDeque<(u64, u64)>,
}

impl Rounds {
    /// Each record that was handed out is of this round, counted from 0, or of an earlier one.
    pub fn latest(&self) -> u64 {
        self.marked
    }

    /// Whether all records were handed out that can be older than one of `round`.
    pub fn has_settled(&self, round: u64) -> bool {
        self.complete >= round + 2
    }

    pub(super) fn mark(&mut self) {
        self.marked += 1;
    }

    /// Of what lies before the latest mark, `unpacked` bytes were handed out, and `held` may remain.
    pub(super) fn catch_up(&mut self, unpacked: u64, held: u64) {
        if self.marked > self.due.back().map_or(self.complete, |due| due.1) {
            self.due.push_back((unpacked + held, self.marked));
        }
        while let Some((_, rounds)) = self.due.pop_front_if(|due| due.0 <= unpacked) {
            self.complete = rounds;
        }
    }
}
