//! What a parent leaves to its children: signals stay ignored and blocked across `exec`.

use std::ffi::c_int;
use std::ptr::{null, null_mut};

/// Undoes what would break the command. Call it before any other thread starts.
pub fn reset_inherited() {
    // SAFETY: the set is initialized before it is used, and no handler is installed. With these
    // arguments the calls cannot fail.
    unsafe {
        // While it is ignored, a child's status is thrown away, and waiting for an assembler fails.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        // A fault whose signal is blocked kills the process, whatever its handler.
        let mut faults = std::mem::zeroed();
        libc::sigemptyset(&mut faults);
        libc::sigaddset(&mut faults, libc::SIGBUS);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &faults, null_mut());
    }
}

pub fn is_ignored(signal: c_int) -> bool {
    // SAFETY: the structure is valid as zeros, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
