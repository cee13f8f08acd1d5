//! The operands that have too many values for the pack to list their text.

use exegete_model::bitfield::{self, Notation};

use crate::text::Writer;

/// The value of a bitmask immediate, whether it prints as signed, and whether in hexadecimal.
#[inline]
pub fn bitmask(notation: Notation, encoded: i64, spare_bits: u32, hex: bool) -> (i64, bool, bool) {
    let top = bitfield::bitmask(encoded as u64)
        .unwrap_or(0)
        .wrapping_shl(spare_bits);
    let (signed, unsigned) = (
        (top as i64).wrapping_shr(spare_bits),
        top.wrapping_shr(spare_bits),
    );
    match notation {
        Notation::SignedBitmask => (signed, true, hex),
        Notation::VectorBitmask if !hex && i16::try_from(signed).is_ok() => (signed, true, false),
        _ => (unsigned as i64, false, hex || unsigned > 0xffff),
    }
}

/// A system register with no name, as `S3_0_C15_C2_0`.
#[inline(always)]
pub fn system_register(value: i64, out: &mut Writer<'_>) {
    for (before, shift, mask) in [
        ("S", 14, 3),
        ("_", 11, 7),
        ("_C", 7, 15),
        ("_C", 3, 15),
        ("_", 0, 7),
    ] {
        out.str(before);
        out.decimal(value as u64 >> shift & mask);
    }
}
