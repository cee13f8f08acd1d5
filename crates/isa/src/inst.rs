//! One instruction, with its operands.

use std::fmt;
use std::hash::{Hash, Hasher};

use exegete_model::x86::decoding::spare;
use exegete_model::{Head, NEAR_SLOTS, OpcodeId, Reg, Register};

/// A flat operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A register, or [`Reg::NONE`].
    Reg(Reg),
    /// A number.
    Imm(i64),
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

impl From<Register<'_>> for Operand {
    fn from(register: Register<'_>) -> Self {
        Self::Reg(register.id())
    }
}

impl From<i64> for Operand {
    fn from(value: i64) -> Self {
        Self::Imm(value)
    }
}

bitflags::bitflags! {
    /// The x86 prefixes of an instruction that its opcode and operands do not imply.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Prefixes: u16 {
        /// `lock`.
        const LOCK = 1 << 0;
        /// `rep`.
        const REP = 1 << 1;
        /// `repne`.
        const REPNE = 1 << 2;
        /// `addr32`.
        const ADDR32 = 1 << 3;
        /// `notrack`.
        const NOTRACK = 1 << 4;
        /// `xacquire`.
        const XACQUIRE = 1 << 5;
        /// `xrelease`.
        const XRELEASE = 1 << 6;
        /// A REX.W that changes nothing. It does not print.
        const REX_W = spare::REX_W;
        /// An operand-size prefix that changes nothing. It does not print.
        const DATA16 = spare::DATA16;
    }
}

/// An instruction: an opcode and its flat operands, in the order of LLVM's `MCInst`.
///
/// Outputs come first, a tied operand appears at both of its places, and x86 memory is five
/// operands (see [`x86::Address`](crate::x86::Address)). Comparison ignores [`Inst::size`].
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Inst {
    pub(crate) head: Head,
    /// Decoders store fields that an opcode lacks in the slots past its operands, which is faster
    /// than testing for them. The last slot is never an operand.
    pub(crate) values: [i64; Self::MAX_OPERANDS + 1],
}

impl Inst {
    /// The most operands that an instruction holds. No opcode with an encoding has more.
    pub const MAX_OPERANDS: usize = 11;

    /// An instruction with no operands yet.
    #[inline]
    pub fn new(opcode: impl Into<OpcodeId>) -> Self {
        let mut inst = Self::default();
        inst.head.opcode = opcode.into().0.into();
        inst
    }

    /// Adds an operand. Any past [`Inst::MAX_OPERANDS`] are dropped, and encoding then fails.
    #[inline]
    pub fn push(&mut self, operand: impl Into<Operand>) {
        if usize::from(self.head.count) < Self::MAX_OPERANDS {
            self.head.count += 1;
            self.set(usize::from(self.head.count - 1), operand);
        }
    }

    /// Itself with one more operand.
    #[inline]
    #[must_use]
    pub fn with(mut self, operand: impl Into<Operand>) -> Self {
        self.push(operand);
        self
    }

    /// Itself with more operands, such as an [`x86::Address`](crate::x86::Address).
    #[inline]
    #[must_use]
    pub fn with_all(mut self, operands: impl IntoIterator<Item = Operand>) -> Self {
        self.extend(operands);
        self
    }

    /// Itself with these x86 prefixes.
    #[must_use]
    pub fn with_prefixes(mut self, prefixes: Prefixes) -> Self {
        self.head.prefixes = prefixes.bits().into();
        self
    }

    /// Replaces an operand. It panics if there is none at `index`, as indexing does.
    #[inline]
    pub fn set(&mut self, index: usize, operand: impl Into<Operand>) {
        let (value, is_register) = match operand.into() {
            Operand::Reg(reg) => (reg.0.into(), 1),
            Operand::Imm(value) => (value, 0),
        };
        self.values[..self.head.count.into()][index] = value;
        let others = self.head.registers.get() & !(1 << index);
        self.head.registers.set(others | is_register << index);
    }

    /// The number of its opcode.
    #[inline]
    pub fn opcode(&self) -> OpcodeId {
        OpcodeId(self.head.opcode.get())
    }

    /// The bytes that it was decoded from; 0 if it was built.
    #[inline]
    pub fn size(&self) -> usize {
        self.head.size.into()
    }

    /// Its x86 prefixes.
    #[inline]
    pub fn prefixes(&self) -> Prefixes {
        Prefixes::from_bits_retain(self.head.prefixes.get())
    }

    /// Its flat operands.
    #[inline]
    pub fn operands(&self) -> impl ExactSizeIterator<Item = Operand> + DoubleEndedIterator + Clone {
        (0..self.head.count.into()).map(|index| self.slot(index))
    }

    /// The flat operand at `index`.
    #[inline]
    pub fn operand(&self, index: usize) -> Option<Operand> {
        (index < self.head.count.into()).then(|| self.slot(index))
    }

    /// The flat operand at `index`, if it is a register or [`Reg::NONE`].
    #[inline]
    pub fn reg(&self, index: usize) -> Option<Reg> {
        match self.operand(index)? {
            Operand::Reg(reg) => Some(reg),
            Operand::Imm(_) => None,
        }
    }

    /// The flat operand at `index`, if it is a number.
    #[inline]
    pub fn imm(&self, index: usize) -> Option<i64> {
        match self.operand(index)? {
            Operand::Imm(value) => Some(value),
            Operand::Reg(_) => None,
        }
    }

    #[inline(always)]
    pub(crate) fn add_prefixes(&mut self, prefixes: Prefixes) {
        self.head.prefixes |= prefixes.bits();
    }

    /// Stores a number in a slot, and leaves it to the caller to say what it stands for.
    #[inline(always)]
    pub(crate) fn put(&mut self, slot: u8, value: i64) {
        self.values[usize::from(slot).min(Self::MAX_OPERANDS)] = value;
    }

    /// The number in a slot, whatever it stands for.
    #[inline(always)]
    pub(crate) fn value(&self, slot: usize) -> i64 {
        self.values[slot.min(Self::MAX_OPERANDS)]
    }

    /// As [`Self::put`], for one of the near slots, which a mask is enough to bound.
    #[inline(always)]
    pub(crate) fn put_near(&mut self, slot: u8, value: i64) {
        self.put(slot % NEAR_SLOTS, value);
    }

    /// As [`Self::value`], for one of the near slots.
    #[inline(always)]
    pub(crate) fn near(&self, slot: u8) -> i64 {
        self.value((slot % NEAR_SLOTS).into())
    }

    #[inline]
    fn slot(&self, index: usize) -> Operand {
        match self.head.registers.get() >> (index % 16) & 1 {
            0 => Operand::Imm(self.value(index)),
            _ => Operand::Reg(Reg(self.value(index) as u16)),
        }
    }

    fn identity(&self) -> (OpcodeId, u16, Prefixes, &[i64]) {
        (
            self.opcode(),
            self.head.registers.get(),
            self.prefixes(),
            &self.values[..self.head.count.into()],
        )
    }
}

impl Extend<Operand> for Inst {
    #[inline]
    fn extend<I: IntoIterator<Item = Operand>>(&mut self, operands: I) {
        operands.into_iter().for_each(|operand| self.push(operand));
    }
}

impl PartialEq for Inst {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Inst {}

impl Hash for Inst {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for Inst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Inst({}", self.opcode().0)?;
        self.prefixes()
            .iter_names()
            .try_for_each(|(name, _)| write!(f, ", {name}"))?;
        self.operands()
            .try_for_each(|operand| write!(f, ", {operand:?}"))?;
        write!(f, ")")
    }
}
