//! Registers and their classes.

use crate::Pack;
use crate::pack::view;
use crate::schema::{ClassRow, RegisterRow};

/// LLVM's number for a register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u16);

impl Reg {
    /// No register, as in an address with no index.
    pub const NONE: Self = Self(0);

    /// The number, to index with.
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// Itself, unless it is [`Reg::NONE`].
    #[inline]
    pub fn get(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }
}

/// A register.
#[derive(Clone, Copy)]
pub struct Register<'a> {
    pub(crate) pack: &'a Pack<'a>,
    pub(crate) id: Reg,
    pub(crate) row: &'a RegisterRow,
}
view!(Register);

impl From<Register<'_>> for Reg {
    fn from(register: Register<'_>) -> Self {
        register.id
    }
}

impl<'a> Register<'a> {
    /// Its number.
    pub fn id(self) -> Reg {
        self.id
    }

    /// LLVM's name for it, such as `R8D`.
    pub fn name(self) -> &'a str {
        self.pack.string(self.row.name)
    }

    /// Its name in assembly, such as `r8d`.
    pub fn asm_name(self) -> &'a str {
        self.pack.string(self.row.asm_name)
    }

    /// The number by which instructions name it.
    #[inline]
    pub fn encoding(self) -> u16 {
        self.row.encoding.get()
    }

    /// Its width: that of the widest class that it is in, or 0 if it is in none.
    pub fn bits(self) -> u16 {
        self.row.bits.get()
    }

    /// All the registers that are part of it.
    pub fn sub_registers(self) -> impl ExactSizeIterator<Item = Reg> + Clone + use<'a> {
        self.pack.regs(self.row.subs)
    }

    /// All the registers that it is part of.
    pub fn super_registers(self) -> impl ExactSizeIterator<Item = Reg> + Clone + use<'a> {
        self.pack.regs(self.row.supers)
    }

    /// All the registers that share a bit with it, itself included.
    pub fn overlapping(self) -> impl ExactSizeIterator<Item = Reg> + Clone + use<'a> {
        self.pack.regs(self.row.overlaps)
    }

    /// Whether it shares a bit with `other`.
    pub fn overlaps(self, other: Reg) -> bool {
        self.overlapping().any(|reg| reg == other)
    }

    /// The widest register that it is part of, or else itself: `RAX` for `AH`. Tuples such as
    /// `K0_K1` do not count.
    pub fn widest(self) -> Reg {
        let supers = self.super_registers().map(|reg| self.pack.register(reg));
        let named = supers.filter(|register| !register.row.asm_name.is_empty());
        named
            .max_by_key(|register| register.row.subs.len())
            .map_or(self.id, Register::id)
    }
}

/// The number of a register class in its pack. It is not LLVM's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassId(pub u16);

/// The registers that an operand may name.
#[derive(Clone, Copy)]
pub struct RegClass<'a> {
    pub(crate) pack: &'a Pack<'a>,
    pub(crate) id: ClassId,
    pub(crate) row: &'a ClassRow,
}
view!(RegClass);

impl<'a> RegClass<'a> {
    /// Its number.
    pub fn id(self) -> ClassId {
        self.id
    }

    /// LLVM's name for it, such as `VR128X`.
    pub fn name(self) -> &'a str {
        self.pack.string(self.row.name)
    }

    /// The width of its values.
    pub fn bits(self) -> u16 {
        self.row.bits.get()
    }

    /// Its registers, in LLVM's allocation order.
    pub fn members(self) -> impl ExactSizeIterator<Item = Reg> + Clone + use<'a> {
        self.pack.regs(self.row.members)
    }

    /// Whether `reg` is a member.
    pub fn contains(self, reg: Reg) -> bool {
        self.members().any(|member| member == reg)
    }
}
