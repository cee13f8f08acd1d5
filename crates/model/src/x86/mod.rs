//! What only x86 packs hold: encodings, where operands go in them, and the decoder's tables.

pub mod decoding;
mod encoding;
mod fields;
pub mod modrm;
pub mod plain;
pub mod stencil;

pub use encoding::*;
pub use fields::*;
