//! Where x86 operands are encoded, and how they print.

use std::ops::RangeInclusive;

use crate::container::U16;
use crate::{OperandInfo, byte_enum};

/// The section of [`BankRow`]s, by [`Bank`].
pub const BANKS: &str = "x86.banks";
/// The section of the inverse: for each register and bank, its lowest number there or [`NO_NUMBER`].
pub const NUMBERS: &str = "x86.numbers";
/// In [`NUMBERS`]: the register is not in the bank.
pub const NO_NUMBER: u8 = u8::MAX;

/// The prefix bytes of the segment registers, by their numbers.
pub const SEGMENT_PREFIXES: [u8; 6] = [0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65];

/// The register that each five-bit number selects; 0 where it selects none.
pub type BankRow = [U16; 32];

byte_enum! {
    /// The part of an instruction that holds an operand.
    pub enum Field {
        /// None: the opcode has no encoding.
        None,
        /// ModRM.reg.
        Reg,
        /// ModRM.r/m, as a register.
        Rm,
        /// VEX.vvvv.
        Vvvv,
        /// EVEX.aaa.
        Mask,
        /// The low three bits of the opcode byte.
        OpcodeReg,
        /// The high half of the immediate byte.
        ImmediateReg,
        /// The low half of the immediate byte.
        ImmediateLow,
        /// ModRM, SIB and a displacement.
        Memory,
        /// The next immediate.
        Immediate,
        /// The low four bits of the opcode byte.
        Condition,
        /// EVEX.scc.
        SourceCondition,
        /// EVEX.dfv.
        DefaultFlags,
        /// EVEX.L'L.
        Rounding,
        /// An absolute address in place of an immediate.
        Absolute,
        /// Implied: `(%rsi)`.
        SourceIndex,
        /// Implied: `%es:(%rdi)`.
        DestinationIndex,
    }

    /// A numbering of registers.
    pub enum Bank {
        /// Bytes without a REX prefix: `ah` is 4. [`Bank::Gpr8Rex`] comes next.
        Gpr8,
        /// Bytes with one: `spl` is 4.
        Gpr8Rex,
        /// `ax` and so on.
        Gpr16,
        /// `eax` and so on.
        Gpr32,
        /// `rax` and so on.
        Gpr64,
        /// `xmm0` and so on.
        Xmm,
        /// `ymm0` and so on.
        Ymm,
        /// `zmm0` and so on.
        Zmm,
        /// `k0` and so on.
        Mask,
        /// Pairs of masks.
        MaskPair,
        /// `mm0` and so on.
        Mmx,
        /// `st(0)` and so on.
        X87,
        /// `es` and so on.
        Segment,
        /// `cr0` and so on.
        Control,
        /// `dr0` and so on.
        Debug,
        /// `tmm0` and so on.
        Tile,
        /// `rip`, `eip`, `riz` and `eiz`, which only addresses name.
        Address,
    }

    /// How an operand prints. The pack's text has the `%` or `$` before it, and `dword ptr`.
    pub enum Codec {
        /// A register.
        Register,
        /// An immediate, with its sign.
        Immediate,
        /// Memory.
        Memory,
        /// A branch's displacement, or its target.
        PcRelative,
        /// The low byte of an immediate.
        Byte,
        /// A condition code.
        Condition,
        /// The condition code of `ccmp` or `ctest`.
        SourceCondition,
        /// `{dfv=...}`.
        DefaultFlags,
        /// `{rn-sae}` and so on.
        Rounding,
        /// An x87 register, with `st(0)` in full.
        Stack,
        /// The first mask of a pair.
        MaskPair,
        /// An absolute address.
        Absolute,
        /// The source of a string instruction.
        SourceIndex,
        /// The destination of a string instruction.
        DestinationIndex,
        /// The name of a comparison, if its number has one. The argument is a [`Comparison`].
        ComparisonName,
        /// The number of a comparison and a comma, if it has no name.
        ComparisonNumber,
    }

    /// A numbering of vector comparisons.
    pub enum Comparison {
        /// `cmpps`.
        Sse,
        /// `vcmpps`.
        Avx,
        /// `vpcmpd`.
        Integer,
        /// `vpcomd`.
        Xop,
    }
}

/// The values of an immediate of so many bytes. One that the CPU sign-extends must fit as signed;
/// any other may also fit as unsigned.
#[inline]
pub fn immediates(bytes: u16, is_extended: bool) -> RangeInclusive<i64> {
    let greatest = i64::MAX >> (64 - 8 * bytes.clamp(1, 8));
    !greatest..=greatest.saturating_add(if is_extended {
        0
    } else {
        greatest.saturating_add(1)
    })
}

impl Bank {
    /// Whether it holds general-purpose registers.
    #[inline]
    pub fn is_gpr(self) -> bool {
        self <= Self::Gpr64
    }
}

impl OperandInfo<'_> {
    /// Where it is in an x86 instruction. Both ends of a tie have the same field.
    #[inline]
    pub fn x86_field(self) -> Field {
        Field::from_byte(self.row.field)
    }

    /// The numbering of an x86 register operand, or of a memory operand's index.
    #[inline]
    pub fn x86_bank(self) -> Bank {
        Bank::from_byte(self.row.coding)
    }
}
