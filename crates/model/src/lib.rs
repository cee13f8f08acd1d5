//! The pack format: borrowed views of a target's instructions and scheduling models.

pub mod decode_table;
pub mod sched;
