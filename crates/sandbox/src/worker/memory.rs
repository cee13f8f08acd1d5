//! The worker's code and data pages.

use std::io;
use std::ops::Range;

use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect};

use super::arch;
use crate::layout::{CODE, CODE_ALIGNMENT, DATA_REGIONS, FREE, PAGE, SCRATCH};
use crate::{Fill, Program};

/// Proof that the regions of [`crate::layout`] are mapped. There is one in a process.
pub struct Memory(());

/// A program in the code pages or, if it has a space of its own, ready to be put there.
pub struct Loaded<'a> {
    pub code: Range<u64>,
    pub program: &'a Program,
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
            let length = program.code.len() as u64;
            let start = match &program.space {
                Some(_) if super::is_emulated() => {
                    return Err(io::Error::other(
                        "under an emulator, nothing keeps your own code from making system calls",
                    ));
                }
                Some(space) if space.origin.saturating_add(length) <= FREE.end => space.origin,
                Some(_) => return Err(io::Error::other("a program's address is too high")),
                None => {
                    end = end.next_multiple_of(CODE_ALIGNMENT as u64) + length;
                    end - length
                }
            };
            loaded.push(Loaded {
                code: start..start + length,
                program,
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
        for place in loaded.iter().filter(|place| place.program.space.is_none()) {
            // SAFETY: the range is inside the code pages, which are now writable.
            unsafe { bytes_at(&place.code) }.copy_from_slice(&place.program.code);
        }
        self.protect(&pages, MprotectFlags::READ | MprotectFlags::EXEC)?;
        arch::refetch(&(CODE.start..end));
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
        for fill in &self.program.memory {
            // SAFETY: `load` checked that the range is inside a data region.
            let bytes = unsafe { bytes_at(&(fill.address..fill.address + u64::from(fill.length))) };
            repeat(&fill.pattern, 0, bytes);
        }
    }
}

/// Fills `bytes` with repeats of `pattern`, as if `skipped` bytes of them came before.
pub fn repeat(pattern: &[u8], skipped: u64, bytes: &mut [u8]) {
    let (end, start) = pattern.split_at(skipped as usize % pattern.len().max(1));
    let mut filled = 0;
    for part in [start, end] {
        let length = part.len().min(bytes.len() - filled);
        bytes[filled..][..length].copy_from_slice(&part[..length]);
        filled += length;
    }
    while 0 < filled && filled < bytes.len() {
        let next = filled.min(bytes.len() - filled);
        bytes.copy_within(..next, filled);
        filled += next;
    }
}

fn is_inside_data(fill: &Fill) -> bool {
    let end = fill.address.saturating_add(fill.length.into());
    let holds = |region: &Range<u64>| region.start <= fill.address && end <= region.end;
    !fill.pattern.is_empty() && DATA_REGIONS.iter().any(holds)
}

pub fn length(range: &Range<u64>) -> usize {
    (range.end - range.start) as usize
}

/// # Safety
/// `range` must be mapped writable, and nothing else may use it while the slice lives.
pub unsafe fn bytes_at<'a>(range: &Range<u64>) -> &'a mut [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(range.start as *mut u8, length(range)) }
}
