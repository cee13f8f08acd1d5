//! Values that keep instructions on their normal path.

/// Not zero for a divisor or a bit scan, and small for a shift count or a bit offset.
pub const INTEGER: u64 = 2;

// The greatest number below 1, in each lane. It has every bit of its mantissa set, so a divider
// takes no short cut, and it is its own square root and nearly its own square, so a chain stays
// near it.
pub const DOUBLE: u64 = 0x3fef_ffff_ffff_ffff;
pub const SINGLE: u64 = 0x3f7f_ffff_3f7f_ffff;
pub const HALF: u64 = 0x3bff_3bff_3bff_3bff;

pub fn below_one(lane_bits: u32) -> u64 {
    match lane_bits {
        ..=16 => HALF,
        17..=32 => SINGLE,
        _ => DOUBLE,
    }
}
