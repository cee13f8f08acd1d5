//! Decodes, encodes and prints x86-64, AArch64 and RISC-V instructions, with every extension that
//! LLVM 22 has, and with LLVM's opcodes, operands and text.
//!
//! The tables are read in place, so there is no start-up cost, and nothing is allocated while
//! decoding or printing. Any bytes decode to an instruction or to an error.
//!
//! # Decoding and printing
//! ```
//! use exegete_isa::{Isa, Style, Syntax, Text};
//!
//! let isa = Isa::x86_64();
//! let code = [0x48, 0x83, 0xc0, 0x10, 0x06, 0x75, 0xf9];
//! let (mut text, mut lines) = (Text::default(), Vec::new());
//! for item in isa.decoder().iter(&code, 0x1000) {
//!     let Ok(inst) = item.inst else { continue };
//!     isa.print(&inst, item.address, Style::listing(Syntax::Intel), &mut text);
//!     lines.push(format!("{:x} {} {text}", item.address, isa.opcode(inst.opcode())));
//! }
//! assert_eq!(lines, ["1000 ADD64ri8 add rax, 0x10", "1005 JCC_1 jne 0x1000"]);
//! ```
//! [`Decoder::decode_into`] is the fastest way through much code. [`Effects`] says what an
//! instruction reads, writes and branches to.
//!
//! # Building and encoding
//! ```
//! use exegete_isa::{Inst, Isa, Syntax, x86::Address};
//!
//! let isa = Isa::x86_64();
//! let [rax, rdi] = ["rax", "rdi"].map(|name| isa.register_named(name).unwrap().id());
//! let load = Inst::new(isa.opcode_named("MOV64rm").unwrap()).with(rax).with_all(Address::new(rdi, 8));
//! let mut bytes = Vec::new();
//! isa.encode(&load, &mut bytes)?;
//! assert_eq!(bytes, [0x48, 0x8b, 0x47, 0x08]);
//! assert_eq!(isa.text(&load, Syntax::Att), "movq 8(%rdi), %rax");
//! # Ok::<(), exegete_isa::EncodeError>(())
//! ```
//!
//! # Choosing features
//! ```
//! use exegete_isa::Isa;
//!
//! let isa = Isa::x86_64();
//! let vpaddd = [0xc5, 0xf5, 0xfe, 0xc2];
//! let mut features = isa.cpu_named("sandybridge").unwrap().features();
//! assert!(isa.decoder_for(features).decode(&vpaddd).is_err());
//! features.enable(isa.feature_named("avx2").unwrap());
//! assert!(isa.decoder_for(features).decode(&vpaddd).is_ok());
//! ```

mod aarch64;
mod bitfield;
mod decoder;
mod digits;
mod effects;
mod error;
mod inst;
mod instructions;
mod isa;
pub mod plt;
mod riscv;
mod style;
mod text;
pub mod x86;

pub use bitfield::Values;
pub use decoder::Decoder;
pub use effects::{Effects, MemoryAccess};
pub use error::{DecodeError, EncodeError};
pub use exegete_model::bitfield::Role;
pub use exegete_model::{
    Arch, ClassId, Cpu, Feature, FeatureId, FeatureSet, Flags, Flow, Opcode, OpcodeId, OperandInfo,
    OperandKind, Pack, PackError, Reg, RegClass, Register,
};
pub use inst::{Inst, Operand, Prefixes};
pub use instructions::{Decoded, Instructions};
pub use isa::Isa;
pub use style::{Style, Syntax};
pub use text::Text;
