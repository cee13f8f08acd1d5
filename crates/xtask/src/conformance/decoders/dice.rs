// Arbitrary but repeatable answers of features and hooks. The driver of generated Rust includes this file too.

pub const FAILS: u64 = 0;
pub const SOFT_FAILS: u64 = 1;
pub const LOWEST_PRESENT: u64 = 2;

/// A number below 8 for a feature or a hook. Seed 0 always gives 7.
pub fn roll(seed: u64, name: &str) -> u64 {
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    if seed == 0 {
        7
    } else {
        name.bytes().fold(seed, mix) >> 61
    }
}
