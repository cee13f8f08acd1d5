//! Sections that decoders and printers index with no test of bounds.
//!
//! A view of such a section has a fixed length, 512 KiB and one more row, and so runs on into
//! whatever follows it in the pack. Any index then finds some row, and finding it is one load.

use std::marker::PhantomData;

use crate::container::{PackError, Pool, Row, U16, index16};

/// The most bytes that such a section holds: 65,536 units of eight.
pub(crate) const BYTES: usize = 1 << 19;
/// The length of a view.
pub(crate) const VIEW: usize = BYTES + 4096;

/// The view of a section of `T`.
#[derive(Debug)]
pub struct Reach<'a, T> {
    bytes: &'a [u8; VIEW],
    rows: PhantomData<T>,
}

impl<T> Clone for Reach<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Reach<'_, T> {}

impl<'a, T: Row> Reach<'a, T> {
    /// The bytes by which an index counts: a factor that an address can hold.
    const UNIT: usize = match size_of::<T>() {
        size @ (1 | 2 | 4) => size,
        _ => 8,
    };

    /// How far apart the indices of consecutive rows are.
    pub const STEP: usize = size_of::<T>().div_ceil(Self::UNIT);

    pub(crate) fn new(bytes: &'a [u8; VIEW]) -> Self {
        Self {
            bytes,
            rows: PhantomData,
        }
    }

    /// The row at `index`.
    #[inline(always)]
    pub fn at(self, index: impl Into<usize>) -> &'a T {
        self.run(index)
    }

    /// What starts at `index`, such as an array of rows.
    #[inline(always)]
    pub fn run<R: Row>(self, index: impl Into<usize>) -> &'a R {
        const { assert!(size_of::<R>() <= VIEW - BYTES) };
        let rest = &self.bytes[index.into().wrapping_mul(Self::UNIT) % BYTES..];
        let Ok((row, _)) = R::ref_from_prefix(rest) else {
            unreachable!("a view has room for a row at any index")
        };
        row
    }
}

/// Builds the section of a [`Reach`]. Equal runs of rows are stored once.
#[derive(Debug)]
pub struct ReachPool<T> {
    bytes: Pool<u8>,
    rows: PhantomData<T>,
}

impl<T> Default for ReachPool<T> {
    fn default() -> Self {
        Self {
            bytes: Pool::default(),
            rows: PhantomData,
        }
    }
}

impl<T: Row> ReachPool<T> {
    /// The index at which `rows` start, adding them if they are new.
    pub fn place(&mut self, rows: &[T]) -> usize {
        let unit = Reach::<T>::UNIT;
        let mut bytes = Vec::new();
        for row in rows {
            bytes.extend(row.as_bytes());
            bytes.resize(bytes.len().next_multiple_of(unit), 0);
        }
        self.bytes.place(&bytes) / unit
    }

    /// The same, as a 16-bit row.
    pub fn place16(&mut self, rows: &[T]) -> Result<U16, PackError> {
        index16(self.place(rows))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.bytes.rows()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::container::{Container, ContainerWriter};

    #[test]
    fn rows_read_back_by_index_and_no_index_is_out_of_bounds() {
        let mut pool = ReachPool::<[u8; 11]>::default();
        let indices = [pool.place(&[[1; 11]]), pool.place(&[[2; 11], [3; 11]])];
        let mut writer = ContainerWriter::default();
        writer.reach("rows", &pool);
        let bytes = writer.finish().unwrap();
        let rows: Reach<[u8; 11]> = Container::parse(&bytes).unwrap().reach("rows").unwrap();
        assert_eq!(rows.at(indices[0]), &[1; 11]);
        assert_eq!(rows.at(indices[1] + Reach::<[u8; 11]>::STEP), &[3; 11]);
        assert_eq!(rows.at(usize::MAX), &[0; 11]);
    }

    #[test]
    fn a_section_beyond_the_reach_is_refused() {
        let mut pool = ReachPool::<u8>::default();
        pool.place(&vec![0; BYTES + 1]);
        let mut writer = ContainerWriter::default();
        writer.reach("rows", &pool);
        assert_eq!(writer.finish(), Err(PackError::TooLarge));
    }
}
