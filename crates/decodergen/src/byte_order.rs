//! How bytes in memory form a word. A description does not say: in LLVM, each target's C++ does.

/// One way to form a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    /// The first byte is the lowest.
    Little,
    /// The first byte is the highest.
    Big,
    /// Little-endian halves, the first highest, as in Thumb-2.
    LittleHalves,
    /// Big-endian halves, the first lowest, as in M68k.
    BigHalves,
}

impl ByteOrder {
    /// The order of an LLVM target that has only one, or else `Little`.
    pub fn of_target(name: &str) -> Self {
        match name {
            "Lanai" | "Sparc" | "SystemZ" => Self::Big,
            "M68k" => Self::BigHalves,
            "ARC" | "AVR" | "CSKY" => Self::LittleHalves,
            _ => Self::Little,
        }
    }

    /// Turns one instruction's bytes in memory into its little-endian bytes, or back.
    pub fn rearrange(self, bytes: &mut [u8]) {
        if matches!(self, Self::LittleHalves | Self::BigHalves) {
            bytes.chunks_mut(2).for_each(<[u8]>::reverse);
        }
        if matches!(self, Self::Big | Self::LittleHalves) {
            bytes.reverse();
        }
    }
}
