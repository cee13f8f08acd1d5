//! How operands become bits, and bits operands.

pub use zerocopy::little_endian::I32;

use crate::container::{Span, U16, U32};
use crate::decode_table::Key;
use crate::{OperandInfo, byte_enum, rows};

/// The section of [`Codec`]s. The decode table's operands are flat, and their hooks index it.
pub const CODECS: &str = "bits.codecs";
/// The section of the values that codecs list, as [`I32`].
pub const VALUES: &str = "bits.values";
/// The section of [`Gate`]s.
pub const GATES: &str = "bits.gates";
/// The section of the conditions, as [`U16`], that the decode table's quick path takes for granted.
pub const ASSUMED: &str = "bits.assumed";

/// What nearly always tells AArch64's instructions apart.
pub const AARCH64_KEY: Key = Key {
    width: 32,
    runs: &[(21, 11), (10, 6)],
};
/// The same for RISC-V: all of a compressed instruction, and `funct7`, `funct3` and `opcode` of the others.
pub const RISCV_KEYS: [Key; 2] = [
    Key {
        width: 16,
        runs: &[(0, 16)],
    },
    Key {
        width: 32,
        runs: &[(12, 3), (2, 5), (25, 7)],
    },
];

/// In [`VALUES`]: bits that stand for no operand.
pub const REFUSED: i32 = i32::MIN;
/// The hook of an encoding whose fields must all hold different numbers.
pub const DISTINCT_FIELDS: u16 = 0;

byte_enum! {
    /// The part that an operand plays in an address. `OperandRow::field` holds it, and
    /// `OperandRow::coding` of a PC-relative operand is the logarithm of its unit in bytes.
    pub enum Role {
        /// None, or it is a plain label.
        Other,
        /// The register that an address starts from: in a gather or scatter, maybe a vector.
        Base,
        /// A register that is added to the base.
        Index,
        /// A number that is added to the base, in the opcode's own unit.
        Offset,
        /// The label of data that is loaded.
        Literal,
        /// A label that counts from the start of the instruction's page.
        Page,
    }
}

impl OperandInfo<'_> {
    /// The part that it plays in an address of AArch64 or RISC-V. On x86 its kind tells.
    #[inline]
    pub fn role(self) -> Role {
        if self.pack.x86.is_empty() {
            Role::from_byte(self.row.field)
        } else {
            Role::Other
        }
    }
}

rows! {
    /// The meaning of a field, for decoding and for encoding: listed, or else linear.
    pub struct Codec {
        /// The first of its `1 << bits` [`VALUES`], if `scale` is 0.
        pub values: U32,
        /// What a linear field is multiplied by.
        pub scale: I32,
        /// Rows of [`GATES`].
        pub gates: Span,
        /// The width of the field.
        pub bits: u8,
        /// 1 if a linear field is in two's complement.
        pub is_signed: u8,
        /// 1 if a linear field cannot be 0.
        pub refuses_zero: u8,
        /// 1 if its values are register numbers.
        pub is_register: u8,
    }

    /// A value that only some processors have.
    pub struct Gate {
        /// The value.
        pub value: U16,
        /// What it needs.
        pub condition: U16,
    }
}
