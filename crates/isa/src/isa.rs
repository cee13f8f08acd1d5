//! The handle through which an instruction set is used.

use std::ops::Deref;
use std::sync::OnceLock;

use exegete_model::{Arch, FeatureSet, OpcodeId, Pack, PackError};

use crate::{EncodeError, Inst, Style, Text, Values, aarch64, bitfield, riscv, x86};

/// An instruction set: its facts (it dereferences to a [`Pack`]), and the means to decode, encode
/// and print its instructions.
pub struct Isa {
    arch: Arch,
    pack: Pack<'static>,
    pub(crate) engine: Engine,
}

/// The code for one architecture. Every engine has the same methods: `decode`, `skip`, `encode`,
/// `print`, `flow`, `target` and `reference`.
#[allow(
    clippy::large_enum_variant,
    reason = "there is one for each instruction set, and it never moves"
)]
pub(crate) enum Engine {
    X86(x86::Engine),
    BitField(bitfield::Engine),
}

/// Evaluates an expression with the engine, whichever it is.
macro_rules! with_engine {
    ($isa:expr, $engine:ident => $body:expr) => {
        match &$isa.engine {
            $crate::isa::Engine::X86($engine) => $body,
            $crate::isa::Engine::BitField($engine) => $body,
        }
    };
}

pub(crate) use with_engine;

impl Isa {
    /// The instruction set that is built in, as LLVM 22 describes it. Its tables are read in place.
    pub fn builtin(arch: Arch) -> &'static Self {
        static BUILT_IN: [OnceLock<Isa>; Arch::ALL.len()] = [const { OnceLock::new() }; _];
        let bytes = match arch {
            Arch::X86_64 => exegete_packs::X86_64,
            Arch::AArch64 => exegete_packs::AARCH64,
            Arch::RiscV32 | Arch::RiscV64 => exegete_packs::RISCV,
        };
        BUILT_IN[arch as usize]
            .get_or_init(|| Self::new(arch, bytes).expect("a built-in pack is valid"))
    }

    /// Short for `Isa::builtin(Arch::X86_64)`.
    pub fn x86_64() -> &'static Self {
        Self::builtin(Arch::X86_64)
    }

    /// The instruction set of a pack from `exegete-lower`. Like the built-in ones, it is never freed.
    pub fn load(arch: Arch, pack: Vec<u8>) -> Result<&'static Self, PackError> {
        Ok(Box::leak(Box::new(Self::new(arch, pack.leak())?)))
    }

    fn new(arch: Arch, bytes: &'static [u8]) -> Result<Self, PackError> {
        let pack = Pack::parse(bytes)?;
        let bit_field =
            |family, bits| bitfield::Engine::new(&pack, family, bits).map(Engine::BitField);
        let engine = match arch {
            Arch::X86_64 => Engine::X86(x86::Engine::new(&pack)?),
            Arch::AArch64 => bit_field(aarch64::FAMILY, 64)?,
            Arch::RiscV32 => bit_field(riscv::FAMILY, 32)?,
            Arch::RiscV64 => bit_field(riscv::FAMILY, 64)?,
        };
        Ok(Self { arch, pack, engine })
    }

    /// Its architecture.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// Its facts.
    pub fn pack(&self) -> &Pack<'static> {
        &self.pack
    }

    /// Whether the opcode has an encoding here. [`Opcode::is_encodable`](crate::Opcode::is_encodable)
    /// says the same, except on RISC-V, where it holds for an encoding in either width.
    pub fn can_encode(&self, opcode: impl Into<OpcodeId>) -> bool {
        match &self.engine {
            Engine::X86(_) => self
                .get_opcode(opcode.into())
                .is_some_and(|opcode| opcode.is_encodable()),
            Engine::BitField(engine) => engine.can_encode(opcode.into()),
        }
    }

    /// Appends the bytes of `inst`, which are those that LLVM emits. On an error nothing is appended.
    #[inline]
    pub fn encode(&self, inst: &Inst, bytes: &mut Vec<u8>) -> Result<(), EncodeError> {
        match &self.engine {
            Engine::X86(engine) if engine.plain_encoder.encode(inst, bytes).is_some() => Ok(()),
            _ => self.encode_any(inst, bytes),
        }
    }

    #[inline(never)]
    pub(crate) fn encode_any(&self, inst: &Inst, bytes: &mut Vec<u8>) -> Result<(), EncodeError> {
        let opcode = self
            .get_opcode(inst.opcode())
            .filter(|opcode| opcode.is_encodable());
        let opcode = opcode.ok_or(EncodeError::NoEncoding)?;
        let (expected, found) = (opcode.flat_operand_count(), inst.operands().len());
        if expected != found {
            return Err(EncodeError::OperandCount { expected, found });
        }
        for [first, second] in opcode.ties() {
            if inst.operand(first) != inst.operand(second) {
                return Err(EncodeError::Tie(first, second));
            }
        }
        with_engine!(self, engine => engine.encode(opcode, inst, bytes))
    }

    /// The features of [`Isa::decoder`], to add to or take from.
    pub fn usual_features(&self) -> FeatureSet {
        match &self.engine {
            Engine::X86(_) => self.features().map(|feature| feature.id()).collect(),
            Engine::BitField(engine) => engine.usual_features(self),
        }
    }

    /// Every value that the flat operand `index` of an AArch64 or RISC-V opcode can have, in the
    /// order of their encodings. `None` on x86, and for an opcode that has no encoding in this mode.
    ///
    /// ```
    /// use exegete_isa::{Arch, Isa, Operand};
    ///
    /// let isa = Isa::builtin(Arch::AArch64);
    /// let shifts = isa.operand_values(isa.opcode_named("MOVZWi").unwrap(), 2).unwrap();
    /// assert!(shifts.eq([Operand::Imm(0), Operand::Imm(16)]));
    /// ```
    pub fn operand_values(&self, opcode: impl Into<OpcodeId>, index: usize) -> Option<Values> {
        match &self.engine {
            Engine::X86(_) => None,
            Engine::BitField(engine) => engine.values(opcode.into(), index),
        }
    }

    /// Sets `text` to the assembly of `inst`, which lies at `address`. Nothing is allocated.
    /// Aliases and names are those of the usual features: see [`Decoder::print`](crate::Decoder::print).
    #[inline]
    pub fn print(&self, inst: &Inst, address: u64, style: Style, text: &mut Text) {
        match &self.engine {
            Engine::X86(engine) => engine.print(&self.pack, inst, address, style, text),
            Engine::BitField(engine) => {
                engine.print(&self.pack, &engine.usual, inst, address, style, text)
            }
        }
    }

    /// The assembly of `inst`, in a [`Style`] or just a [`Syntax`](crate::Syntax).
    pub fn text(&self, inst: &Inst, style: impl Into<Style>) -> String {
        let mut text = Text::default();
        self.print(inst, 0, style.into(), &mut text);
        text.as_str().to_owned()
    }
}

impl Deref for Isa {
    type Target = Pack<'static>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.pack
    }
}

impl std::fmt::Debug for Isa {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Isa({}, LLVM {})", self.arch, self.llvm_version())
    }
}
