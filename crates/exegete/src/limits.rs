//! Makes each limit that the system sets end the command with an error, and not with a signal.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use rustix::process::{Resource, getrlimit};
use signal_hook::consts::SIGXFSZ;

use crate::failure;

/// Call it before any other thread starts.
pub fn prepare() -> Result<()> {
    // Once it is caught, a write past `ulimit -f` fails as it does on a full disk.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    share_one_heap_under_a_cap();
    Ok(())
}

/// Runs `work` on a stack of the usual size, which the limits on nesting count on.
pub fn on_full_stack(work: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    const USUAL: u64 = 8 << 20;
    if getrlimit(Resource::Stack)
        .current
        .is_none_or(|bytes| bytes >= USUAL)
    {
        return work();
    }
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(USUAL as usize);
        let thread = builder
            .spawn_scoped(scope, work)
            .context("cannot start a thread")?;
        thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// For a command that keeps a sweep's rows, before its threads start: glibc would otherwise grow a
/// thread's heap with a system call for each page. It costs memory where much is freed again.
pub fn grow_heaps_in_large_steps() {
    #[cfg(target_env = "gnu")]
    if getrlimit(Resource::As).current.is_none() {
        // SAFETY: it only sets a number, under the allocator's lock.
        unsafe { libc::mallopt(libc::M_TOP_PAD, 32 << 20) };
    }
}

/// glibc reserves 64 MB of addresses for each thread's heap, which `ulimit -v` counts as used.
fn share_one_heap_under_a_cap() {
    #[cfg(target_env = "gnu")]
    if let Some(_cap) = getrlimit(Resource::As).current {
        // SAFETY: it only sets a number, and no other thread is allocating.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// The system's allocator. Where that fails, Rust would abort.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: each call goes to `System` as it is, and nothing here unwinds.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller makes the same promises.
        granted(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller makes the same promises.
        granted(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller makes the same promises, and `block` is from `System`.
        granted(unsafe { System.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller makes the same promises, and `block` is from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn granted(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        failure::end_now("error: out of memory\n");
    }
    block
}
