//! Inputs that are mapped, and what happens if another program changes one.
//!
//! A map shows each write to its file at once, and a read past a new end raises SIGBUS. So every
//! way out of the command (an output, an error, a panic or that signal) first asks [`check`].

use std::ffi::{c_int, c_void};
use std::io;
use std::ops::{Deref, Range};
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use exegete_profile::WatchedFile;
use memmap2::{Mmap, UncheckedAdvice};

use crate::failure;

/// The content of a regular file.
pub struct Mapped(Mmap);

struct Watch {
    file: WatchedFile,
    name: String,
    addresses: Range<usize>,
}

/// The maps that are in use, and those that changed while they were.
fn watches() -> MutexGuard<'static, Vec<Watch>> {
    static WATCHES: Mutex<Vec<Watch>> = Mutex::new(Vec::new());
    WATCHES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Mapped {
    /// `name` is the file's in messages.
    pub fn new(file: WatchedFile, name: String) -> io::Result<Self> {
        static GUARDS: Once = Once::new();
        GUARDS.call_once(install_guards);
        // SAFETY: the map is only read, as plain bytes, and nothing that comes of them leaves the
        // process once the file has changed.
        let map = unsafe { Mmap::map(file.file()) }?;
        let start = map.as_ptr().addr();
        watches().push(Watch {
            file,
            name,
            addresses: start..start + map.len(),
        });
        Ok(Self(map))
    }

    /// Gives back the memory of the pages that were read.
    pub fn release(&self) {
        // SAFETY: the map is shared and read-only, so a page that is dropped comes back from the file.
        let _ = unsafe { self.0.unchecked_advise(UncheckedAdvice::DontNeed) };
    }
}

impl Deref for Mapped {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        let start = self.as_ptr().addr();
        watches().retain(|watch| watch.addresses.start != start || watch.file.check().is_err());
    }
}

/// Fails if a file has changed while it was mapped.
pub fn check() -> io::Result<()> {
    watches().iter().try_for_each(|watch| {
        let named = |cause| io::Error::other(format!("cannot use {}: {cause}", watch.name));
        watch.file.check().map_err(named)
    })
}

fn end_if_changed() {
    if let Err(change) = check() {
        failure::end_now(&format!("error: {change}\n"));
    }
}

fn install_guards() {
    // Bytes that differ from one read to the next can break any invariant.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        end_if_changed();
        report(panic);
    }));
    // SAFETY: the structure is valid as zeros, and `on_bus_error` has the signature that
    // SA_SIGINFO asks for. With these arguments the call cannot fail.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGBUS, &action, null_mut());
    }
}

/// It may lock and allocate after a fault: the thread was reading a map, which it does neither
/// within the allocator nor while it holds the watches.
extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid pointer for the length of the handler.
    let (code, address) = unsafe { ((*info).si_code, (*info).si_addr().addr()) };
    if code == libc::BUS_ADRERR {
        end_if_changed();
        let is_hit = |watch: &&Watch| watch.addresses.contains(&address);
        if let Some(Watch { name, .. }) = watches().iter().find(is_hit) {
            let cause = io::Error::from_raw_os_error(libc::EIO);
            failure::end_now(&format!("error: cannot read {name}: {cause}\n"));
        }
    }
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}
