//! Lowers TableGen records to packs and encodings.

pub mod encodings;
mod opcode_order;
mod pack;
pub mod sched;

pub use opcode_order::opcode_order;
pub use pack::{load_target, lower_pack, tree_version};
