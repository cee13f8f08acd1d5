//! The pack format: borrowed views of a target's instructions and scheduling models.
//!
//! A [`Pack`] reads its bytes in place. It hands out small `Copy` views ([`Opcode`], [`Register`],
//! [`RegClass`], [`Feature`], [`Cpu`]), each with a plain number to store ([`OpcodeId`], [`Reg`],
//! ...). Opcodes and registers have LLVM's numbers. What only one architecture has is in its own
//! module, such as [`x86`].

mod arch;
pub mod bitfield;
pub mod container;
pub mod decode_table;
mod dump;
mod feature;
mod flow;
mod head;
mod opcode;
mod operand;
mod pack;
pub mod reach;
mod register;
pub mod sched;
pub mod schema;
pub mod x86;

pub use arch::Arch;
pub use container::PackError;
pub use feature::{Cpu, Feature, FeatureId, FeatureSet};
pub use flow::Flow;
pub use head::{Head, NEAR_SLOTS};
pub use opcode::{Flags, Opcode, OpcodeId};
pub use operand::{OperandInfo, OperandKind};
pub use pack::Pack;
pub use register::{ClassId, Reg, RegClass, Register};
