//! The handle through which an instruction set is used.

use std::ops::Deref;
use std::sync::OnceLock;

use exegete_model::{Arch, Pack, PackError};

use crate::{EncodeError, Inst, Style, Text, x86};

/// An instruction set: its facts (it dereferences to a [`Pack`]), and the means to decode, encode
/// and print its instructions.
pub struct Isa {
    arch: Arch,
    pack: Pack<'static>,
    pub(crate) engine: Engine,
}

/// The code for one architecture. Every engine has the same methods: `decode`, `skip`, `encode`,
/// `print`, `flow`, `target` and `reference`.
pub(crate) enum Engine {
    X86(x86::Engine),
}

/// Evaluates an expression with the engine, whichever it is.
macro_rules! with_engine {
    ($isa:expr, $engine:ident => $body:expr) => {
        match &$isa.engine {
            $crate::isa::Engine::X86($engine) => $body,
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
        let engine = match arch {
            Arch::X86_64 => Engine::X86(x86::Engine::new(&pack)?),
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

    /// Appends the bytes of `inst`, which are those that LLVM emits. On an error nothing is appended.
    pub fn encode(&self, inst: &Inst, bytes: &mut Vec<u8>) -> Result<(), EncodeError> {
        let opcode = self
            .get_opcode(inst.opcode())
            .filter(|opcode| opcode.is_encodable());
        let opcode = opcode.ok_or(EncodeError::NoEncoding)?;
        let (expected, found) = (opcode.flat_operand_count(), inst.operands().len());
        if expected != found {
            return Err(EncodeError::OperandCount { expected, found });
        }
        for operand in opcode.operands() {
            let Some(other) = operand.tied_to() else {
                continue;
            };
            let (first, second) = (operand.flat_index(), opcode.operand(other).flat_index());
            if inst.operand(first) != inst.operand(second) {
                return Err(EncodeError::Tie(first, second));
            }
        }
        with_engine!(self, engine => engine.encode(opcode, inst, bytes))
    }

    /// Sets `text` to the assembly of `inst`, which lies at `address`. Nothing is allocated.
    #[inline]
    pub fn print(&self, inst: &Inst, address: u64, style: Style, text: &mut Text) {
        with_engine!(self, engine => engine.print(&self.pack, inst, address, style, text));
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
