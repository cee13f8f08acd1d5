//! What an instruction reads, writes, and does to the flow of control.

use exegete_model::bitfield::Role;
use exegete_model::{Flags, Flow, Opcode, OperandInfo, OperandKind, Reg};

use crate::isa::with_engine;
use crate::{Inst, Isa};

/// An operand in memory.
#[derive(Clone, Copy, Debug)]
pub struct MemoryAccess<'a> {
    /// The operand. On x86, [`Address::of`](crate::x86::Address::of) reads an
    /// [`OperandKind::Memory`] from its flat index. Elsewhere it is the base register or the label,
    /// and [`OperandInfo::role`] tells the other parts of the address.
    pub operand: OperandInfo<'a>,
    /// The bytes accessed, of one element in a broadcast, gather or scatter; `None` if LLVM gives no size.
    pub bytes: Option<u16>,
}

/// What one instruction does, as far as LLVM's descriptions say.
///
/// ```
/// use exegete_isa::{Flow, Isa};
///
/// let isa = Isa::x86_64();
/// let add = isa.decode(&[0x48, 0x03, 0x47, 0x08])?; // addq 8(%rdi), %rax
/// let effects = isa.effects(&add);
/// let name = |reg| isa.register(reg).name();
/// assert_eq!(effects.reads().map(name).collect::<Vec<_>>(), ["RAX", "RDI"]);
/// assert_eq!(effects.writes().map(name).collect::<Vec<_>>(), ["RAX", "EFLAGS"]);
/// assert!(effects.may_load() && !effects.may_store());
/// assert_eq!(effects.memory().next().and_then(|access| access.bytes), Some(8));
///
/// let jne = isa.decode(&[0x75, 0x10])?;
/// assert_eq!(isa.effects(&jne).flow(), Flow::ConditionalJump);
/// assert_eq!(isa.effects(&jne).target(0x1000), Some(0x1012));
/// # Ok::<(), exegete_isa::DecodeError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Effects<'a> {
    isa: &'a Isa,
    opcode: Opcode<'a>,
    inst: &'a Inst,
}

impl Isa {
    /// What `inst` does. It panics if the opcode is not one of this instruction set's.
    #[inline]
    pub fn effects<'a>(&'a self, inst: &'a Inst) -> Effects<'a> {
        Effects {
            isa: self,
            opcode: self.opcode(inst.opcode()),
            inst,
        }
    }
}

impl<'a> Effects<'a> {
    /// The registers that it reads: its inputs, those in addresses, then the implicit ones. One
    /// that it names twice comes twice.
    #[inline]
    pub fn reads(self) -> impl Iterator<Item = Reg> + Clone {
        self.named(!self.opcode.outputs())
            .chain(self.opcode.implicit_uses())
    }

    /// The registers that it writes: its outputs, then the implicit ones.
    #[inline]
    pub fn writes(self) -> impl Iterator<Item = Reg> + Clone {
        self.named(self.opcode.outputs())
            .chain(self.opcode.implicit_defs())
    }

    /// The registers among the flat operands that have a bit in `chosen`.
    #[inline]
    fn named(self, chosen: u16) -> impl Iterator<Item = Reg> + Clone {
        let mut left = self.inst.head.registers.get() & chosen;
        std::iter::from_fn(move || {
            let slot = std::num::NonZero::new(left)?.trailing_zeros();
            left &= left - 1;
            Some(Reg(self.inst.value(slot as usize) as u16))
        })
        .filter_map(Reg::get)
    }

    /// Whether it may read memory, through an operand or implicitly.
    #[inline]
    pub fn may_load(self) -> bool {
        self.opcode.is(Flags::MAY_LOAD)
    }

    /// Whether it may write memory, through an operand or implicitly.
    #[inline]
    pub fn may_store(self) -> bool {
        self.opcode.is(Flags::MAY_STORE)
    }

    /// Its operands in memory. The stack of `push` is none, nor is the address of `lea`.
    #[inline]
    pub fn memory(self) -> impl Iterator<Item = MemoryAccess<'a>> + Clone {
        self.opcode
            .operands_from_address()
            .filter_map(|operand| match operand.kind() {
                OperandKind::Memory { bytes, .. }
                | OperandKind::Absolute { bytes }
                | OperandKind::SourceIndex { bytes }
                | OperandKind::DestinationIndex { bytes } => Some(MemoryAccess {
                    operand,
                    bytes: Some(bytes).filter(|&bytes| bytes != 0),
                }),
                _ => matches!(operand.role(), Role::Base | Role::Literal).then(|| MemoryAccess {
                    operand,
                    bytes: Some(operand.row().bytes.get()).filter(|&bytes| bytes != 0),
                }),
            })
    }

    /// Where control goes next.
    #[inline]
    pub fn flow(self) -> Flow {
        with_engine!(self.isa, engine => engine.flow(self.opcode, self.inst))
    }

    /// Where a direct jump or call goes, if the instruction was decoded at `address`.
    #[inline]
    pub fn target(self, address: u64) -> Option<u64> {
        with_engine!(self.isa, engine => engine.target(self.opcode, self.inst, address))
    }

    /// The address that it names relative to itself and does not branch to, such as that of
    /// `16(%rip)`, if the instruction was decoded at `address`.
    #[inline]
    pub fn reference(self, address: u64) -> Option<u64> {
        with_engine!(self.isa, engine => engine.reference(self.opcode, self.inst, address))
    }
}
