//! Lowers TableGen records to packs and encodings.

pub mod encodings;
pub mod sched;
