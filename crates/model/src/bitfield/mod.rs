//! The sections of a pack whose instructions are bit fields: AArch64 and RISC-V.
//!
//! Lowering turns each kind of operand into data, so that one engine serves every such target.
//! A condition is the number of a predicate of the pack's
//! [`DecodeTable`](crate::decode_table::DecodeTable); condition 0 always holds.

mod coding;
mod printing;

pub use coding::*;
pub use printing::*;

use crate::container::{Container, ContainerWriter, PackError, Row};
use crate::reach::{Reach, ReachPool};

/// The sections for one width of address. RISC-V's one pack has those of 32 and of 64 bits.
#[derive(Clone, Copy)]
pub struct Sections<C> {
    /// The pack, to read or to write.
    pub container: C,
    /// The width.
    pub address_bits: u16,
}

impl<C> Sections<C> {
    fn name(&self, name: &str) -> String {
        format!("{name}.{}", self.address_bits)
    }
}

impl<'a> Sections<Container<'a>> {
    /// The rows of the section with this name.
    pub fn section<T: Row>(&self, name: &str) -> Result<&'a [T], PackError> {
        self.container.section(&self.name(name))
    }

    /// The first row of the section with this name.
    pub fn single<T: Row>(&self, name: &str) -> Result<&'a T, PackError> {
        self.container.single(&self.name(name))
    }

    /// The section with this name, as a [`Reach`].
    pub fn reach<T: Row>(&self, name: &str) -> Result<Reach<'a, T>, PackError> {
        self.container.reach(&self.name(name))
    }
}

impl Sections<&mut ContainerWriter> {
    /// Adds a section.
    pub fn section<T: Row>(&mut self, name: &str, rows: &[T]) {
        self.container.section(&self.name(name), rows);
    }

    /// Adds a section that is read as a [`Reach`].
    pub fn reach<T: Row>(&mut self, name: &str, rows: &ReachPool<T>) {
        self.container.reach(&self.name(name), rows);
    }
}

/// The value of an AArch64 bitmask immediate `N:immr:imms`: a rotated run of ones, repeated to
/// fill 64 bits. `None` for the reserved encodings.
#[inline]
pub fn bitmask(encoded: u64) -> Option<u64> {
    let (wide, rotation, length) = (encoded >> 12 & 1, encoded >> 6 & 63, encoded & 63);
    let size = 1u32 << (wide << 6 | (!length & 63)).checked_ilog2()?;
    let ones = (length as u32 & (size - 1)) + 1;
    if ones == size {
        return None;
    }
    const REPEATS: [u64; 7] = [
        u64::MAX,
        0x5555_5555_5555_5555,
        0x1111_1111_1111_1111,
        0x0101_0101_0101_0101,
        0x0001_0001_0001_0001,
        0x0000_0001_0000_0001,
        1,
    ];
    let repeated = ((1 << ones) - 1) * REPEATS[size.ilog2() as usize];
    Some(repeated.rotate_right(rotation as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn there_are_5334_bitmasks_as_the_manual_says() {
        let values: std::collections::HashSet<_> = (0..1 << 13).filter_map(bitmask).collect();
        assert_eq!(values.len(), 5334);
        assert_eq!(bitmask(0x1007), Some(0xff));
        assert_eq!(bitmask(0x07c), Some(0xaaaa_aaaa_aaaa_aaaa));
    }
}
