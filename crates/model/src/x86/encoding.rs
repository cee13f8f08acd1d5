//! How an x86 opcode is encoded.

use std::fmt;

use crate::container::{Span, U16, U32};
use crate::{Opcode, Pack, byte_enum, rows};

/// The section of [`OpcodeEncoding`]s, by opcode number.
pub const OPCODE_ENCODINGS: &str = "x86.opcodes";
/// The section of [`EncodingRow`]s.
pub const ENCODINGS: &str = "x86.encodings";

byte_enum! {
    /// The family of prefixes that an instruction is encoded with.
    pub enum Space {
        /// Legacy prefixes, with REX or REX2 where the operands need one.
        Legacy,
        /// `C4` or `C5`.
        Vex,
        /// `8F`.
        Xop,
        /// `62`.
        Evex,
    }

    /// An opcode map. The numbers up to [`Map::XopA`] are those that VEX, XOP and EVEX hold.
    #[allow(missing_docs)]
    pub enum Map {
        OneByte, Map0F, Map0F38, Map0F3A, Map4, Map5, Map6, Map7, Xop8, Xop9, XopA, ThreeDNow,
    }

    /// The prefix that is part of the opcode. The numbers are those of VEX.pp.
    #[allow(missing_docs)]
    pub enum Prefix { None, P66, PF3, PF2, }

    /// What the ModRM byte holds.
    pub enum ModRm {
        /// There is none.
        None,
        /// A register, or a constant, in its r/m field.
        Register,
        /// A memory operand.
        Memory,
    }

    /// The execution domain of a vector instruction.
    #[allow(missing_docs)]
    pub enum Domain { Generic, PackedSingle, PackedDouble, PackedInt, }

    /// How an x87 instruction uses the register stack. LLVM sets it on pseudo-instructions, and
    /// on few others.
    #[allow(missing_docs)]
    pub enum FpForm { NotFp, ZeroArg, OneArg, OneArgRw, TwoArg, Compare, CondMov, Special, }
}

impl Map {
    /// The bytes that select it before a legacy opcode byte, if any do.
    #[inline]
    pub fn escapes(self) -> Option<&'static [u8]> {
        match self {
            Self::OneByte => Some(&[]),
            Self::Map0F => Some(&[0x0f]),
            Self::Map0F38 => Some(&[0x0f, 0x38]),
            Self::Map0F3A => Some(&[0x0f, 0x3a]),
            _ => None,
        }
    }
}

impl Prefix {
    /// Its legacy byte.
    #[inline]
    pub fn byte(self) -> Option<u8> {
        [None, Some(0x66), Some(0xf3), Some(0xf2)][self as usize]
    }
}

bitflags::bitflags! {
    /// The yes-or-no facts of an encoding.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Attributes: u32 {
        /// The W bit is set.
        const W = 1 << 0;
        /// The W bit is ignored.
        const IGNORES_W = 1 << 1;
        /// The vector length is ignored.
        const IGNORES_L = 1 << 2;
        /// It takes a write mask.
        const MASKED = 1 << 3;
        /// Its mask zeroes, and does not merge.
        const ZEROING = 1 << 4;
        /// It broadcasts one element of memory.
        const BROADCAST = 1 << 5;
        /// It suppresses floating-point exceptions; so does every one with [`Self::ROUNDING`].
        const SAE = 1 << 6;
        /// It has a rounding-mode operand.
        const ROUNDING = 1 << 7;
        /// APX's ND bit is set: a new destination, or zeroing of the upper bits.
        const ND = 1 << 8;
        /// APX's NF bit is set: mostly, no flags are written.
        const NF = 1 << 9;
        /// It has a `lock` prefix.
        const LOCK = 1 << 10;
        /// It has a `rep` prefix.
        const REP = 1 << 11;
        /// It has a `notrack` prefix.
        const NOTRACK = 1 << 12;
        /// It always has a REX2 prefix.
        const REX2 = 1 << 13;
        /// It can name r16 to r31.
        const EXTENDED_GPRS = 1 << 14;
        /// Its address always has a SIB byte.
        const SIB = 1 << 15;
        /// It is a prefix byte alone.
        const PREFIX_ONLY = 1 << 16;
        /// It is not valid in 64-bit mode.
        const NOT_64_BIT = 1 << 17;
        /// EVEX.U is clear: a 256-bit form with [`Self::SAE`], from a draft of AVX10.2.
        const CLEAR_U = 1 << 18;
        /// The three bits that EVEX.b stands for.
        const EVEX_B = Self::BROADCAST.bits() | Self::SAE.bits() | Self::ND.bits();
    }
}

rows! {
    /// The stored form of an [`Encoding`].
    pub struct OpcodeEncoding {
        /// An index into [`ENCODINGS`].
        pub row: U16,
        /// The opcode byte.
        pub byte: u8,
    }

    /// All of an encoding but its opcode byte, which many opcodes share.
    #[allow(missing_docs)]
    pub struct EncodingRow {
        /// Empty if the opcode has no encoding.
        pub form: Span,
        pub attributes: U32,
        pub space: u8,
        pub map: u8,
        pub prefix: u8,
        pub modrm: u8,
        /// The bits of the ModRM byte's reg and r/m fields that no operand fills.
        pub modrm_bits: u8,
        /// 0, 1 or 2 for 128, 256 or 512 bits.
        pub vector_length: u8,
        pub operand_bits: u8,
        pub address_bits: u8,
        /// The power of two that scales an 8-bit displacement.
        pub disp8_shift: u8,
        pub domain: u8,
        pub fp_form: u8,
    }
}

/// How an x86 opcode is encoded.
#[derive(Clone, Copy)]
pub struct Encoding<'a> {
    pack: &'a Pack<'a>,
    row: &'a EncodingRow,
    byte: u8,
}

impl<'a> Opcode<'a> {
    /// Its x86 encoding, in whatever mode; `None` for a pseudo-instruction or another architecture.
    #[inline]
    pub fn x86(self) -> Option<Encoding<'a>> {
        let OpcodeEncoding { row, byte } = *self.pack.x86.get(self.id.index())?;
        let row = self.pack.x86_rows.get(usize::from(row))?;
        (!row.form.is_empty()).then_some(Encoding {
            pack: self.pack,
            row,
            byte,
        })
    }
}

impl<'a> Encoding<'a> {
    /// LLVM's name for its form, such as `MRMSrcMem`, `MRM4r` or `RawFrm`.
    pub fn form(self) -> &'a str {
        self.pack.string(self.row.form)
    }

    /// Legacy, VEX, XOP or EVEX.
    #[inline]
    pub fn space(self) -> Space {
        Space::from_byte(self.row.space)
    }

    /// Its opcode map.
    #[inline]
    pub fn map(self) -> Map {
        Map::from_byte(self.row.map)
    }

    /// Its mandatory prefix.
    #[inline]
    pub fn prefix(self) -> Prefix {
        Prefix::from_byte(self.row.prefix)
    }

    /// Its opcode byte, before a register or a condition code is added.
    pub fn opcode_byte(self) -> u8 {
        self.byte
    }

    /// What its ModRM byte holds.
    #[inline]
    pub fn modrm(self) -> ModRm {
        ModRm::from_byte(self.row.modrm)
    }

    /// The bits of the ModRM byte's reg and r/m fields that no operand fills.
    pub fn modrm_bits(self) -> u8 {
        self.row.modrm_bits
    }

    /// Its yes-or-no facts.
    #[inline]
    pub fn attributes(self) -> Attributes {
        Attributes::from_bits_retain(self.row.attributes.get())
    }

    /// Whether it has any of `attributes`.
    #[inline]
    pub fn has(self, attributes: Attributes) -> bool {
        self.attributes().intersects(attributes)
    }

    /// The vector length that it encodes: 128 (also for scalars), 256 or 512.
    pub fn vector_bits(self) -> u16 {
        128 << (self.row.vector_length & 3)
    }

    /// 16 or 32 if the operand-size prefix chooses between it and another opcode.
    pub fn operand_bits(self) -> Option<u8> {
        Some(self.row.operand_bits).filter(|&bits| bits != 0)
    }

    /// 16, 32 or 64 if the opcode, and not its operands, sets the address size.
    pub fn address_bits(self) -> Option<u8> {
        Some(self.row.address_bits).filter(|&bits| bits != 0)
    }

    /// The power of two that scales an 8-bit displacement.
    pub fn disp8_shift(self) -> u8 {
        self.row.disp8_shift & 7
    }

    /// Its execution domain.
    pub fn domain(self) -> Domain {
        Domain::from_byte(self.row.domain)
    }

    /// Its use of the x87 stack.
    pub fn fp_form(self) -> FpForm {
        FpForm::from_byte(self.row.fp_form)
    }

    /// Whether it is an x87 instruction: one with an escape opcode, `D8` to `DF`.
    pub fn is_x87(self) -> bool {
        self.map() == Map::OneByte && self.byte & 0xf8 == 0xd8
    }
}

impl fmt::Display for Encoding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:?} {:?}", self.space(), self.prefix(), self.map())?;
        write!(
            f,
            " {:02x} {} L{}",
            self.opcode_byte(),
            self.form(),
            self.vector_bits()
        )?;
        self.attributes()
            .iter_names()
            .try_for_each(|(name, _)| write!(f, " {name}"))
    }
}

impl fmt::Debug for Encoding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
