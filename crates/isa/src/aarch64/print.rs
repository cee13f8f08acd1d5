//! The operands that have too many values for the pack to list their text.

use exegete_model::bitfield::{self, Notation};

use crate::bitfield::Figure;
use crate::text::Writer;

/// How the bitmask immediate with the encoding in `figure` prints.
#[inline]
pub fn bitmask(notation: Notation, figure: Figure, spare_bits: u32) -> Figure {
    let top = bitfield::bitmask(figure.value as u64)
        .unwrap_or(0)
        .wrapping_shl(spare_bits);
    let (signed, unsigned) = (
        (top as i64).wrapping_shr(spare_bits),
        top.wrapping_shr(spare_bits),
    );
    let is_signed = match notation {
        Notation::VectorBitmask => !figure.hex && i16::try_from(signed).is_ok(),
        _ => notation == Notation::SignedBitmask,
    };
    Figure {
        value: if is_signed { signed } else { unsigned as i64 },
        is_signed,
        hex: figure.hex || !is_signed && unsigned > 0xffff,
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
        out.unsigned(value as u64 >> shift & mask, false);
    }
}
