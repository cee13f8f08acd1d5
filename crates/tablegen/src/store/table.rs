//! The hash index behind interning.

/// Maps hashes to the ids of things stored elsewhere. A slot holds the hash beside the id, so a
/// probe reads one cache line and growing never visits the things themselves.
pub struct Table {
    slots: Vec<u64>,
    len: usize,
}

/// Where [`Table::find`] stopped.
pub struct Vacancy(usize);

impl Default for Table {
    fn default() -> Self {
        Self {
            slots: vec![0; 1 << 10],
            len: 0,
        }
    }
}

impl Table {
    /// The high bits choose the slot, so that growing writes the new slots in order.
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    pub fn find(&self, hash: u32, mut matches: impl FnMut(u32) -> bool) -> Result<u32, Vacancy> {
        let mut at = self.home(hash);
        loop {
            let slot = self.slots[at];
            if slot == 0 {
                return Err(Vacancy(at));
            }
            if (slot >> 32) as u32 == hash && matches(slot as u32) {
                return Ok(slot as u32);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    /// Adds `id`, which must not be 0.
    #[inline]
    pub fn insert(&mut self, vacancy: Vacancy, hash: u32, id: u32) {
        self.slots[vacancy.0] = u64::from(hash) << 32 | u64::from(id);
        self.len += 1;
        if self.len * 3 > self.slots.len() * 2 {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![0; self.slots.len() * 2];
        for slot in std::mem::replace(&mut self.slots, larger) {
            if slot != 0
                && let Err(Vacancy(at)) = self.find((slot >> 32) as u32, |_| false)
            {
                self.slots[at] = slot;
            }
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }
}
