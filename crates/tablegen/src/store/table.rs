//! The hash index behind interning.

use super::Arena;

/// Entries that wait to be put in their slots.
const PENDING: usize = 32;
/// Slots for each word of the filter.
const SLOTS_PER_WORD: usize = 16;

/// Maps hashes to the ids of things stored elsewhere.
///
/// The slots outgrow the cache, and the slot of a new entry is never in it. So a Bloom filter, which
/// stays in the cache, tells that an entry is new, and new entries go in together, which lets their
/// cache misses overlap. A slot holds the hash beside the id, so growing never visits the things.
pub struct Table {
    slots: Arena<u64>,
    len: usize,
    filter: Vec<u64>,
    pending_hashes: [u32; PENDING],
    pending_ids: [u32; PENDING],
    pending: usize,
}

impl Default for Table {
    fn default() -> Self {
        Self::with_slots(1 << 9)
    }
}

fn filter_bits(hash: u32) -> u64 {
    1 << (hash & 63) | 1 << (hash >> 6 & 63)
}

impl Table {
    fn with_slots(count: usize) -> Self {
        let (slots, filter) = (Arena::filled(0, count), vec![0; count / SLOTS_PER_WORD]);
        Self {
            slots,
            len: 0,
            filter,
            pending_hashes: [0; PENDING],
            pending_ids: [0; PENDING],
            pending: 0,
        }
    }

    /// The high bits choose the slot, so that growing writes the new slots in order.
    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    pub fn find(&self, hash: u32, mut matches: impl FnMut(u32) -> bool) -> Option<u32> {
        let mut at = self.home(hash);
        if !self.filter[at / SLOTS_PER_WORD] & filter_bits(hash) != 0 {
            return None;
        }
        while self.slots[at] != 0 {
            let slot = self.slots[at];
            if (slot >> 32) as u32 == hash && matches(slot as u32) {
                return Some(slot as u32);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
        (0..self.pending)
            .rev()
            .filter(|&index| self.pending_hashes[index] == hash)
            .map(|index| self.pending_ids[index])
            .find(|&id| matches(id))
    }

    /// Adds `id`, which must not be 0.
    #[inline]
    pub fn insert(&mut self, hash: u32, id: u32) {
        self.mark(hash);
        (
            self.pending_hashes[self.pending],
            self.pending_ids[self.pending],
        ) = (hash, id);
        self.pending += 1;
        if self.pending == PENDING {
            self.flush();
        }
    }

    #[inline(always)]
    fn mark(&mut self, hash: u32) {
        let word = self.home(hash) / SLOTS_PER_WORD;
        self.filter[word] |= filter_bits(hash);
    }

    #[inline(always)]
    fn place(&mut self, slot: u64) {
        let mut at = self.home((slot >> 32) as u32);
        while self.slots[at] != 0 {
            at = (at + 1) & (self.slots.len() - 1);
        }
        self.slots[at] = slot;
    }

    #[inline(never)]
    fn flush(&mut self) {
        // No branch depends on these loads, so they are all under way at once.
        std::hint::black_box(
            self.pending_hashes
                .iter()
                .fold(0, |all, &hash| all | self.slots[self.home(hash)]),
        );
        for (hash, id) in std::iter::zip(self.pending_hashes, self.pending_ids) {
            self.place(u64::from(hash) << 32 | u64::from(id));
        }
        (self.len, self.pending) = (self.len + PENDING, 0);
        if self.len * 4 > self.slots.len() * 3 {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        // Up to the size of a huge page, room costs less than moving does.
        let count = (self.slots.len() * 32)
            .min(1 << 18)
            .max(self.slots.len() * 2);
        let old = std::mem::replace(
            self,
            Self {
                len: self.len,
                ..Self::with_slots(count)
            },
        );
        for &slot in old.slots.iter().filter(|&&slot| slot != 0) {
            self.mark((slot >> 32) as u32);
            self.place(slot);
        }
    }

    pub fn count(&self) -> usize {
        self.len + self.pending
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..]) + size_of_val(&self.filter[..])
    }
}
