//! The logical operands of an opcode.

use std::fmt;
use std::ops::Range;

use crate::schema::{Kind, NO_CLASS, NO_TIE, OperandRow};
use crate::{ClassId, Pack, RegClass};

/// What an operand is, and which flat operands of an instruction hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind<'a> {
    /// One register of this class.
    Register(RegClass<'a>),
    /// One immediate.
    Immediate {
        /// Its encoded width; 0 if it is held in a few bits, as a condition code is.
        bytes: u16,
    },
    /// One immediate: a branch's displacement. On x86 it counts from the instruction's end.
    PcRelative {
        /// Its encoded width; 0 if that is not whole bytes.
        bytes: u16,
    },
    /// Memory. On x86 five operands: base, scale, index, displacement and segment.
    Memory {
        /// The bytes accessed (of one element, in a broadcast, gather or scatter); 0 if LLVM
        /// gives no size, as for `fxsave` and `clflush`.
        bytes: u16,
        /// The class of the index, in a gather or scatter.
        vector_index: Option<RegClass<'a>>,
    },
    /// An address that is computed and not accessed (`lea`), laid out as [`Self::Memory`].
    Address,
    /// Memory at an absolute address (x86 `moffs`). Two operands: the address and the segment.
    Absolute {
        /// The bytes accessed.
        bytes: u16,
    },
    /// The source of a string instruction. Two operands: `RSI` and the segment.
    SourceIndex {
        /// The bytes accessed.
        bytes: u16,
    },
    /// The destination of a string instruction. One operand: `RDI`.
    DestinationIndex {
        /// The bytes accessed.
        bytes: u16,
    },
    /// Anything else, such as an untyped operand of a pseudo-instruction.
    Other,
}

/// A logical operand of an opcode: one name in its `outs` or `ins`.
#[derive(Clone, Copy)]
pub struct OperandInfo<'a> {
    pub(crate) pack: &'a Pack<'a>,
    pub(crate) index: usize,
    pub(crate) row: &'a OperandRow,
}

impl<'a> OperandInfo<'a> {
    /// Its place among the logical operands.
    pub fn index(self) -> usize {
        self.index
    }

    /// Its name, such as `src1`, `mask` or `dst`.
    pub fn name(self) -> &'a str {
        self.pack.string(self.row.name)
    }

    /// LLVM's name for its type, such as `GR32`, `i64mem`, `ccode`, `AVX512RC` or `u8imm`.
    pub fn type_name(self) -> &'a str {
        self.pack.string(self.row.type_name)
    }

    /// Whether it is among the `outs`. Memory never is: see [`Flags::MAY_STORE`](crate::Flags).
    #[inline]
    pub fn is_def(self) -> bool {
        self.row.is_def != 0
    }

    /// Whether it is written before all inputs are read, and so must differ from them.
    pub fn is_early_clobber(self) -> bool {
        self.row.early_clobber != 0
    }

    /// The index of its first flat operand.
    #[inline]
    pub fn flat_index(self) -> usize {
        self.row.first.into()
    }

    /// The indices of its flat operands.
    #[inline]
    pub fn flat_range(self) -> Range<usize> {
        self.flat_index()..self.flat_index() + usize::from(self.row.count)
    }

    /// The logical operand that must be the same register. Both ends of a tie have one.
    #[inline]
    pub fn tied_to(self) -> Option<usize> {
        (self.row.tie != NO_TIE).then_some(self.row.tie.into())
    }

    /// What it is.
    #[inline]
    pub fn kind(self) -> OperandKind<'a> {
        let bytes = self.row.bytes.get();
        let class =
            (self.row.class != NO_CLASS).then(|| self.pack.class(ClassId(self.row.class.get())));
        match Kind::from_byte(self.row.kind) {
            Kind::Register => class.map_or(OperandKind::Other, OperandKind::Register),
            Kind::Immediate => OperandKind::Immediate { bytes },
            Kind::PcRelative => OperandKind::PcRelative { bytes },
            Kind::Memory => OperandKind::Memory {
                bytes,
                vector_index: class,
            },
            Kind::Address => OperandKind::Address,
            Kind::Absolute => OperandKind::Absolute { bytes },
            Kind::SourceIndex => OperandKind::SourceIndex { bytes },
            Kind::DestinationIndex => OperandKind::DestinationIndex { bytes },
            Kind::Other => OperandKind::Other,
        }
    }

    /// Its class, if it is a register.
    pub fn class(self) -> Option<RegClass<'a>> {
        match self.kind() {
            OperandKind::Register(class) => Some(class),
            _ => None,
        }
    }

    /// The stored row, for an architecture's engine.
    #[inline]
    pub fn row(self) -> &'a OperandRow {
        self.row
    }
}

impl fmt::Debug for OperandInfo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:${}", self.type_name(), self.name())
    }
}
