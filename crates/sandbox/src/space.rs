//! Memory that one program has to itself, for code that chooses its own addresses.

use std::ops::Range;

use borsh::{BorshDeserialize, BorshSerialize};

/// Mapped while its program is timed, and filled again before every run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct Space {
    /// The address of the code: the start of a page of [`FREE`](crate::layout::FREE).
    pub origin: u64,
    pub regions: Vec<Region>,
    /// Where a page appears when the program touches it. Each is distinct memory.
    pub on_demand: Range<u64>,
    /// How many such pages it may touch; at most [`Space::MOST_PAGES`].
    pub most_pages: u32,
    /// What they hold, repeated from address 0.
    pub pattern: Vec<u8>,
}

impl Space {
    pub const MOST_PAGES: u32 = 2048;
}

/// `length` bytes of repeats of `pattern`, which appear at each of the page-aligned `addresses`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct Region {
    pub addresses: Vec<u64>,
    pub length: u32,
    pub pattern: Vec<u8>,
}
