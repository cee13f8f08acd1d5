//! Backs the large tables with huge pages. Filling them through small pages spends a tenth of the
//! time in page faults and in misses of the TLB.

use std::ops::{Deref, DerefMut};

#[cfg(not(target_os = "linux"))]
use allocator_api2::alloc::Global as HugePages;
use allocator_api2::vec::Vec;

#[cfg(target_os = "linux")]
use self::linux::HugePages;

/// A `Vec` that may grow to many megabytes.
pub struct Arena<T>(Vec<T, HugePages>);

impl<T> Default for Arena<T> {
    fn default() -> Self {
        Self(Vec::new_in(HugePages))
    }
}

impl<T: Copy> Arena<T> {
    pub fn filled(item: T, len: usize) -> Self {
        let mut arena = Self::default();
        arena.resize(len, item);
        arena
    }

    /// Appends with one copy, where `extend_from_slice` would push each item.
    #[inline]
    pub fn append(&mut self, items: &[T]) {
        self.reserve(items.len());
        self.spare_capacity_mut()[..items.len()].write_copy_of_slice(items);
        let len = self.len() + items.len();
        // SAFETY: the items up to `len` were just written.
        unsafe { self.set_len(len) }
    }
}

impl<T> Deref for Arena<T> {
    type Target = Vec<T, HugePages>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for Arena<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::alloc::Layout;
    use std::ptr::{self, NonNull};

    use allocator_api2::alloc::{AllocError, Allocator, Global};
    use rustix::mm::{self, Advice, MapFlags, MremapFlags, ProtFlags};

    const HUGE_PAGE: usize = 2 << 20;

    #[derive(Clone, Copy, Default)]
    pub struct HugePages;

    /// The length of the mapping that holds a block, unless it is small enough for the heap.
    fn mapping(layout: Layout) -> Option<usize> {
        (layout.size() >= HUGE_PAGE / 16 && layout.align() <= 4096)
            .then(|| layout.size().next_multiple_of(HUGE_PAGE))
    }

    /// Lets the program's own allocator fail too, as it may have a way to report that.
    #[cold]
    fn out_of_memory(layout: Layout) -> AllocError {
        let mut probe = Vec::<u8>::new();
        _ = std::hint::black_box(&mut probe).try_reserve_exact(layout.size() + HUGE_PAGE);
        AllocError
    }

    fn block(
        start: rustix::io::Result<*mut std::ffi::c_void>,
        layout: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        let start = start
            .ok()
            .and_then(|start| NonNull::new(start.cast()))
            .ok_or_else(|| out_of_memory(layout))?;
        Ok(NonNull::slice_from_raw_parts(start, layout.size()))
    }

    // SAFETY: a block is a private mapping of its own or comes from `Global`, and stays valid until
    // it is freed or grown. It reports the size that was asked for, so the layout that comes back
    // with it is the same, and `mapping` tells which kind it is.
    unsafe impl Allocator for HugePages {
        fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
            let Some(len) = mapping(layout) else {
                return Global.allocate(layout);
            };
            // SAFETY: the kernel picks an unused address, and the advice changes no content.
            let start = unsafe {
                let start = mm::mmap_anonymous(
                    ptr::null_mut(),
                    len,
                    ProtFlags::READ | ProtFlags::WRITE,
                    MapFlags::PRIVATE,
                );
                // Without huge pages the memory is only slower.
                start.inspect(|&start| _ = mm::madvise(start, len, Advice::LinuxHugepage))
            };
            block(start, layout)
        }

        unsafe fn deallocate(&self, start: NonNull<u8>, layout: Layout) {
            // SAFETY: the caller gives up a block that `allocate` or `grow` made with this layout.
            unsafe {
                match mapping(layout) {
                    Some(len) => _ = mm::munmap(start.as_ptr().cast(), len),
                    None => Global.deallocate(start, layout),
                }
            }
        }

        unsafe fn grow(
            &self,
            start: NonNull<u8>,
            old: Layout,
            new: Layout,
        ) -> Result<NonNull<[u8]>, AllocError> {
            // SAFETY: the caller gives up a block of the layout `old`, and `new` is no smaller.
            unsafe {
                if let (Some(old_len), Some(new_len)) = (mapping(old), mapping(new)) {
                    return block(
                        mm::mremap(
                            start.as_ptr().cast(),
                            old_len,
                            new_len,
                            MremapFlags::MAYMOVE,
                        ),
                        new,
                    );
                }
                let grown = self.allocate(new)?;
                grown.cast().copy_from_nonoverlapping(start, old.size());
                self.deallocate(start, old);
                Ok(grown)
            }
        }
    }
}
