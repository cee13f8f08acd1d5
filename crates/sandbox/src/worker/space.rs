//! Maps a program's [`Space`], and gives it pages as it touches them.
//!
//! The signal handler adds the pages, so what it needs is in statics.

use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering::SeqCst};

use rustix::mm::{self, MapFlags, MprotectFlags, MremapFlags, ProtFlags};

use super::memory::{bytes_at, length, repeat};
use crate::layout::{FREE, PAGE};
use crate::{Cause, Region, Space};

static ENTERED: AtomicPtr<Space> = AtomicPtr::new(null_mut());
static PAGES: [AtomicU64; Space::MOST_PAGES as usize] = [const { AtomicU64::new(0) }; _];
static PAGE_COUNT: AtomicUsize = AtomicUsize::new(0);

/// A space that is mapped until this is dropped. There is one at a time.
pub struct Entered<'a> {
    space: &'a Space,
    mappings: Vec<Range<u64>>,
}

impl<'a> Entered<'a> {
    pub fn new(space: &'a Space, code: &[u8]) -> Result<Self, Cause> {
        let mut entered = Self {
            space,
            mappings: Vec::new(),
        };
        let pages = entered.map(space.origin, code.len() as u64, MapFlags::PRIVATE)?;
        // SAFETY: the pages were just mapped, and hold no Rust value.
        unsafe {
            bytes_at(&pages)[..code.len()].copy_from_slice(code);
            let flags = MprotectFlags::READ | MprotectFlags::EXEC;
            mm::mprotect(pages.start as _, length(&pages), flags)
        }
        .map_err(|_| Cause::Unmappable(space.origin))?;
        for region in &space.regions {
            entered.map_region(region)?;
        }
        ENTERED.store(std::ptr::from_ref(space).cast_mut(), SeqCst);
        Ok(entered)
    }

    /// Gives memory the content that the program starts from.
    pub fn fill(&self) {
        for region in &self.space.regions {
            if let Some(&start) = region.addresses.first() {
                // SAFETY: `new` mapped the region writable.
                let bytes = unsafe { bytes_at(&(start..start + u64::from(region.length))) };
                repeat(&region.pattern, 0, bytes);
            }
        }
        demanded().for_each(|page| fill_page(self.space, page));
    }

    fn map_region(&mut self, region: &Region) -> Result<(), Cause> {
        let mut first = None;
        for &address in &region.addresses {
            let pages = self.map(address, region.length.into(), MapFlags::SHARED)?;
            if let Some(original) = first.filter(|_| !pages.is_empty()) {
                // SAFETY: this replaces only `pages`, which are ours. With an old size of 0,
                // the kernel maps the same shared memory again.
                unsafe {
                    let flags = MremapFlags::MAYMOVE;
                    mm::mremap_fixed(original as _, 0, length(&pages), flags, address as _)
                }
                .map_err(|_| Cause::Unmappable(address))?;
            }
            first.get_or_insert(address);
        }
        Ok(())
    }

    fn map(&mut self, start: u64, bytes: u64, sharing: MapFlags) -> Result<Range<u64>, Cause> {
        let pages = start..start.saturating_add(bytes.max(1).next_multiple_of(PAGE));
        if !map_free(&pages, sharing) {
            return Err(Cause::Unmappable(start));
        }
        self.mappings.push(pages.clone());
        Ok(pages)
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        ENTERED.store(null_mut(), SeqCst);
        let demanded = demanded().map(|page| page..page + PAGE);
        for pages in self.mappings.drain(..).chain(demanded) {
            // SAFETY: only the program used these pages.
            let _ = unsafe { mm::munmap(pages.start as _, length(&pages)) };
        }
        PAGE_COUNT.store(0, SeqCst);
    }
}

/// How many pages the program has been given so far.
pub fn page_count() -> usize {
    PAGE_COUNT.load(SeqCst)
}

/// Whether the program has all the pages that it may have.
pub fn is_full() -> bool {
    entered().is_some_and(|space| page_count() >= space.most_pages.min(Space::MOST_PAGES) as usize)
}

pub fn is_on_demand(address: u64) -> bool {
    entered().is_some_and(|space| space.on_demand.contains(&address))
}

/// Maps the page of `address`, if the program may have it. A signal handler may call this.
pub fn demand(address: u64) -> bool {
    let page = address - address % PAGE;
    let Some(space) = entered().filter(|_| is_on_demand(address) && !is_full()) else {
        return false;
    };
    let is_mapped = map_free(&(page..page + PAGE), MapFlags::PRIVATE);
    if is_mapped {
        PAGES[PAGE_COUNT.fetch_add(1, SeqCst)].store(page, SeqCst);
        fill_page(space, page);
    }
    is_mapped
}

fn entered<'a>() -> Option<&'a Space> {
    // SAFETY: the pointer is set only while an `Entered` borrows the space, and the worker has
    // one thread, on which no caller keeps the reference across that drop.
    unsafe { ENTERED.load(SeqCst).as_ref() }
}

fn demanded() -> impl Iterator<Item = u64> {
    PAGES[..page_count()].iter().map(|page| page.load(SeqCst))
}

fn fill_page(space: &Space, page: u64) {
    // SAFETY: `demand` mapped the page writable.
    repeat(&space.pattern, page, unsafe {
        bytes_at(&(page..page + PAGE))
    });
}

fn map_free(pages: &Range<u64>, sharing: MapFlags) -> bool {
    let access = ProtFlags::READ | ProtFlags::WRITE;
    let flags = sharing | MapFlags::FIXED_NOREPLACE;
    // SAFETY: FIXED_NOREPLACE never touches an existing mapping.
    pages.start >= FREE.start
        && unsafe { mm::mmap_anonymous(pages.start as _, length(pages), access, flags) }
            .is_ok_and(|start| start as u64 == pages.start)
}
