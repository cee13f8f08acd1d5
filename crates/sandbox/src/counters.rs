//! Performance counters: which to open, and what they read.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::{Job, Series};

/// The fields of `perf_event_attr` that name an event. Only user code is counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Event {
    pub kind: u32,
    pub config: u64,
    pub config1: u64,
}

/// What a worker opens when it starts. Later it may open nothing.
#[derive(Clone, Debug, Default, BorshSerialize, BorshDeserialize)]
pub struct Counters {
    /// Takes the place of the time-stamp counter, if it works.
    pub clock: Option<Event>,
    pub events: Vec<Event>,
    /// An event, and the period at which it samples the record of the last branches.
    pub branches: Option<(Event, u64)>,
}

/// Whether a counter opened; if not, the system's error number.
pub type Opening = Result<(), i32>;

/// What became of each part of [`Counters`].
#[derive(Clone, Debug, Default, BorshSerialize, BorshDeserialize)]
pub struct Opened {
    pub clock: Option<Opening>,
    pub events: Vec<Opening>,
    pub branches: Option<Opening>,
}

/// Jobs to run while some events count, all at once.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Census {
    pub jobs: Vec<Job>,
    /// Indices into [`Counters::events`].
    pub events: Vec<usize>,
    pub rounds: u32,
}

/// A round is left out if the kernel took any of its events off the counters, to share them.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Counts {
    pub clock: Series,
    pub events: Vec<Series>,
}

/// A taken branch of a program, from one offset to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Branch {
    pub from: u32,
    pub to: u32,
    /// Since the taken branch before it; 0 on a core that does not record it.
    pub cycles: u16,
}

/// One sample: branches that followed each other, the latest first.
pub type Branches = Vec<Branch>;
