//! What the parent asks of the worker, and what it gets back.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::{Census, Fault, Opened, Space};

/// A function that takes a number of iterations as its first C argument.
///
/// It may leave any register changed but the stack pointer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct Program {
    pub code: Vec<u8>,
    /// Written before every run, outside the timed span.
    pub memory: Vec<Fill>,
    /// Without one, it has only the regions of [`layout`](crate::layout).
    pub space: Option<Box<Space>>,
    /// The long run has at least this many iterations more than the short one.
    pub fewest_iterations: u64,
}

/// `length` bytes at `address`, filled with repeats of `pattern`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct Fill {
    pub address: u64,
    pub length: u32,
    pub pattern: Vec<u8>,
}

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Job {
    pub program: Program,
    /// How many ticks the long run should take beyond the short one.
    pub span: u64,
}

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Batch {
    /// Run in every round of every job, to show what the core was like at that moment.
    pub yardsticks: Vec<Job>,
    pub jobs: Vec<Job>,
    /// The rounds of each job. One whose single iteration far exceeds its span gets fewer.
    pub rounds: u32,
}

/// The readings of one program: a short and a long run in each round.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Series {
    pub iterations: [u64; 2],
    pub ticks: Vec<[u64; 2]>,
}

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Timing {
    pub subject: Series,
    pub yardsticks: Vec<Series>,
}

pub type Outcome = Result<Timing, Fault>;

/// The worker's first message: the clock's step and its counters, or why it cannot work.
pub(crate) type Greeting = Result<(u64, Opened), String>;

/// The parent sends references, and the worker receives values.
#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) enum Request<B = Batch, C = Census, P = Program> {
    /// With a heater, if it needs one.
    Time(B, Option<P>),
    Count(C),
    /// So many runs of a program.
    Sample(P, u32),
}

pub(crate) type Reply<T> = Result<Vec<Result<T, Fault>>, String>;
