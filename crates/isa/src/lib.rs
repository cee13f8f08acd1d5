//! Decodes, encodes and prints machine instructions.

mod aarch64;
mod bitfield;
mod decoder;
mod effects;
mod error;
mod inst;
mod isa;
mod riscv;
mod style;
mod text;
pub mod x86;

pub use bitfield::Values;
pub use decoder::{Decoded, Decoder, Instructions};
pub use effects::{Effects, Flow, MemoryAccess};
pub use error::{DecodeError, EncodeError};
pub use exegete_model::bitfield::Role;
pub use exegete_model::{
    Arch, ClassId, Cpu, Feature, FeatureId, FeatureSet, Flags, Opcode, OpcodeId, OperandInfo,
    OperandKind, Pack, PackError, Reg, RegClass, Register,
};
pub use inst::{Inst, Operand, Prefixes};
pub use isa::Isa;
pub use style::{Style, Syntax};
pub use text::Text;
