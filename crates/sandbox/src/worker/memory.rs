//! The worker's code and data pages.

use std::io;
use std::ops::Range;

use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect};

use crate::layout::{CODE, CODE_ALIGNMENT, DATA_REGIONS, PAGE, SCRATCH};
use crate::{Fill, Program};

/// Proof that the regions of [`crate::layout`] are mapped. There is one in a process.
pub struct Memory(());

/// A program in the code pages.
pub struct Loaded<'a> {
    pub code: Range<u64>,
    fills: &'a [Fill],
}

impl Memory {
    pub fn map() -> io::Result<Self> {
        let all = SCRATCH.start - PAGE..CODE.end + PAGE;
        let flags = MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE | MapFlags::NORESERVE;
        // SAFETY: FIXED_NOREPLACE never touches an existing mapping.
        let start =
            unsafe { mmap_anonymous(all.start as _, length(&all), ProtFlags::empty(), flags) }?;
        if start as u64 != all.start {
            return Err(io::ErrorKind::AddrInUse.into());
        }
        let memory = Self(());
        for region in &DATA_REGIONS {
            memory.protect(region, MprotectFlags::READ | MprotectFlags::WRITE)?;
        }
        Ok(memory)
    }

    /// Replaces the content of the code pages, which are never writable and executable at once.
    pub fn load<'a>(&'a mut self, programs: &[&'a Program]) -> io::Result<Vec<Loaded<'a>>> {
        let mut end = CODE.start;
        let mut loaded = Vec::new();
        for program in programs {
            if !program.memory.iter().all(is_inside_data) {
                return Err(io::Error::other(
                    "a program fills memory that is not mapped",
                ));
            }
            let start = end.next_multiple_of(CODE_ALIGNMENT as u64);
            end = start + program.code.len() as u64;
            loaded.push(Loaded {
                code: start..end,
                fills: &program.memory,
            });
        }
        if end > CODE.end {
            return Err(io::Error::other(format!(
                "the code is over {} MiB",
                length(&CODE) >> 20
            )));
        }
        let pages = CODE.start..end.next_multiple_of(PAGE);
        self.protect(&pages, MprotectFlags::READ | MprotectFlags::WRITE)?;
        for (program, place) in programs.iter().zip(&loaded) {
            // SAFETY: the range is inside the code pages, which are now writable.
            unsafe { bytes_at(&place.code) }.copy_from_slice(&program.code);
        }
        self.protect(&pages, MprotectFlags::READ | MprotectFlags::EXEC)?;
        Ok(loaded)
    }

    fn protect(&self, pages: &Range<u64>, flags: MprotectFlags) -> io::Result<()> {
        // SAFETY: callers pass pages of the layout, which hold no Rust value.
        Ok(unsafe { mprotect(pages.start as _, length(pages), flags) }?)
    }
}

impl Loaded<'_> {
    /// Gives memory the content that the program starts from.
    pub fn fill_memory(&self) {
        for fill in self.fills {
            // SAFETY: `load` checked that the range is inside a data region.
            let bytes = unsafe { bytes_at(&(fill.address..fill.address + u64::from(fill.length))) };
            let mut filled = fill.pattern.len().min(bytes.len());
            bytes[..filled].copy_from_slice(&fill.pattern[..filled]);
            while filled < bytes.len() {
                let next = filled.min(bytes.len() - filled);
                bytes.copy_within(..next, filled);
                filled += next;
            }
        }
    }
}

fn is_inside_data(fill: &Fill) -> bool {
    let end = fill.address.saturating_add(fill.length.into());
    let holds = |region: &Range<u64>| region.start <= fill.address && end <= region.end;
    !fill.pattern.is_empty() && DATA_REGIONS.iter().any(holds)
}

fn length(range: &Range<u64>) -> usize {
    (range.end - range.start) as usize
}

/// # Safety
/// `range` must be mapped writable, and nothing else may use it while the slice lives.
unsafe fn bytes_at<'a>(range: &Range<u64>) -> &'a mut [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(range.start as *mut u8, length(range)) }
}
