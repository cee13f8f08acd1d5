//! Memory operands.

use crate::{Inst, Operand, Reg};

/// `segment:displacement(base, index, scale)`. It iterates as its five flat operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// A general-purpose register, `RIP`, or [`Reg::NONE`].
    pub base: Reg,
    /// 1, 2, 4 or 8.
    pub scale: i64,
    /// A general-purpose or vector register, or [`Reg::NONE`].
    pub index: Reg,
    /// From `RIP`, it counts from the instruction's end.
    pub displacement: i64,
    /// A segment register, or [`Reg::NONE`].
    pub segment: Reg,
}

impl Address {
    /// `displacement(base)`.
    pub fn new(base: Reg, displacement: i64) -> Self {
        Self {
            base,
            scale: 1,
            index: Reg::NONE,
            displacement,
            segment: Reg::NONE,
        }
    }

    /// Itself with an index.
    #[must_use]
    pub fn indexed(self, index: Reg, scale: i64) -> Self {
        Self {
            index,
            scale,
            ..self
        }
    }

    /// The address whose flat operands start at `first`.
    #[inline]
    pub fn of(inst: &Inst, first: usize) -> Option<Self> {
        Some(Self {
            base: inst.reg(first)?,
            scale: inst.imm(first + 1)?,
            index: inst.reg(first + 2)?,
            displacement: inst.imm(first + 3)?,
            segment: inst.reg(first + 4)?,
        })
    }
}

impl IntoIterator for Address {
    type Item = Operand;
    type IntoIter = std::array::IntoIter<Operand, 5>;

    fn into_iter(self) -> Self::IntoIter {
        let Self {
            base,
            scale,
            index,
            displacement,
            segment,
        } = self;
        [
            base.into(),
            scale.into(),
            index.into(),
            displacement.into(),
            segment.into(),
        ]
        .into_iter()
    }
}
