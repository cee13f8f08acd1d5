//! Lowers TableGen records to packs and encodings.

pub mod encodings;
mod opcode_order;
pub mod sched;

pub use opcode_order::opcode_order;
