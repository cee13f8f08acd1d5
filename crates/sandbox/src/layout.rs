//! The fixed addresses that programs may use.
//!
//! All are below 2 GiB, so a pointer survives a 32-bit register and fits an absolute displacement.
//! Each region has guard pages on both sides.

use std::ops::Range;

/// The largest page that the kernel may use.
pub const PAGE: u64 = if cfg!(target_arch = "aarch64") {
    1 << 16
} else {
    1 << 12
};

/// Data that programs load and store.
pub const SCRATCH: Range<u64> = 0x6000_0000..0x6002_0000;

/// The stack that programs switch to.
pub const STACK: Range<u64> = 0x6010_0000..0x6014_0000;

/// What a program's own set-up keeps out of the timed code's reach, such as the caller's stack
/// pointer.
pub const HARNESS: Range<u64> = 0x6020_0000..0x6021_0000;

/// The three regions above, and the gaps between them.
pub const DATA: Range<u64> = SCRATCH.start..HARNESS.end;

/// Where programs are placed, each at a multiple of [`CODE_ALIGNMENT`].
pub const CODE: Range<u64> = 0x6100_0000..0x6500_0000;

pub const CODE_ALIGNMENT: usize = 64;

/// Where a [`Space`](crate::Space) may put code, but for the regions above.
pub const FREE: Range<u64> = 0x1_0000..if cfg!(target_arch = "x86_64") {
    1 << 44
} else {
    1 << 32
};

pub(crate) const DATA_REGIONS: [Range<u64>; 3] = [SCRATCH, STACK, HARNESS];
