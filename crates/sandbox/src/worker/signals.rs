//! Turns a program's faults, and its running past the deadline, into values.
//!
//! The handler touches only statics: a program may have changed the thread pointer.

use std::ffi::{c_int, c_void};
use std::io;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering::SeqCst};

use super::{arch, space};
use crate::{Cause, Fault};

/// The deadline counts CPU time, so a busy machine cannot cause a time-out.
const TICK_MICROSECONDS: i64 = 100_000;
const DEADLINE_TICKS: u64 = 5;

/// The handler's own stack, with room for the signal frame of a kernel that does not tell its size.
const HANDLER_STACK: usize = 128 << 10;
/// The size of a signal frame, which grows with AMX tiles, SME and long vectors.
const AT_MINSIGSTKSZ: libc::c_ulong = 51;

const FPE_INTDIV: c_int = 1;
const SEGV_MAPERR: c_int = 1;

static RUNNING: AtomicBool = AtomicBool::new(false);
static TICKS: AtomicU64 = AtomicU64::new(0);
static SIGNAL: AtomicI32 = AtomicI32::new(0);
static CODE: AtomicI32 = AtomicI32::new(0);
static ADDRESS: AtomicU64 = AtomicU64::new(0);
static PROGRAM_COUNTER: AtomicU64 = AtomicU64::new(0);

pub fn install() -> io::Result<()> {
    use libc::{SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP};
    let check = |status| {
        if status == 0 {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
    };
    // SAFETY: this only reads the auxiliary vector.
    let frame = unsafe { libc::getauxval(AT_MINSIGSTKSZ) };
    let memory = vec![0u8; HANDLER_STACK + frame as usize].leak();
    let stack = libc::stack_t {
        ss_sp: memory.as_mut_ptr().cast(),
        ss_flags: 0,
        ss_size: memory.len(),
    };
    let tick = libc::timeval {
        tv_sec: 0,
        tv_usec: TICK_MICROSECONDS,
    };
    let timer = libc::itimerval {
        it_interval: tick,
        it_value: tick,
    };
    // SAFETY: the stack is leaked, the structures are valid as zeros, and `handle` has the
    // signature that SA_SIGINFO asks for.
    unsafe {
        check(libc::sigaltstack(&stack, null_mut()))?;
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        libc::sigfillset(&mut action.sa_mask);
        for signal in [SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP] {
            check(libc::sigaction(signal, &action, null_mut()))?;
        }
        // A blocked signal is inherited across exec.
        check(libc::sigprocmask(
            libc::SIG_UNBLOCK,
            &action.sa_mask,
            null_mut(),
        ))?;
        check(libc::setitimer(libc::ITIMER_PROF, &timer, null_mut()))
    }
}

// The two ends of the architecture's trampoline.
unsafe extern "C" {
    fn exegete_enter_program(iterations: u64, entry: u64) -> u64;
    fn exegete_leave_program();
}

/// Runs the program at `code`, and returns the ticks that it took.
pub fn guarded(code: &Range<u64>, iterations: u64) -> Result<u64, Fault> {
    TICKS.store(0, SeqCst);
    RUNNING.store(true, SeqCst);
    // SAFETY: running unknown code is the worker's purpose. The trampoline restores what the ABI
    // needs, and the parent replaces a worker that was damaged in any other way.
    let ticks = unsafe { exegete_enter_program(iterations, code.start) };
    RUNNING.store(false, SeqCst);
    let cause = match (SIGNAL.swap(0, SeqCst), CODE.load(SeqCst)) {
        (0, _) => return Ok(ticks),
        (libc::SIGILL, _) => Cause::IllegalInstruction,
        (libc::SIGSEGV, libc::SI_KERNEL) => Cause::Protection,
        (libc::SIGSEGV, SEGV_MAPERR)
            if space::is_full() && space::is_on_demand(ADDRESS.load(SeqCst)) =>
        {
            Cause::TooMuchMemory
        }
        (libc::SIGSEGV, _) => Cause::BadAddress(ADDRESS.load(SeqCst)),
        (libc::SIGBUS, _) => Cause::Misaligned,
        (libc::SIGFPE, FPE_INTDIV) => Cause::DivideError,
        (libc::SIGFPE, _) => Cause::FloatingPoint,
        (libc::SIGTRAP, _) => Cause::Trap,
        (libc::SIGSYS, _) => Cause::SystemCall,
        _ => Cause::Timeout,
    };
    let counter = PROGRAM_COUNTER.load(SeqCst);
    let offset = code
        .contains(&counter)
        .then(|| (counter - code.start) as u32);
    Err(Fault { cause, offset })
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let running = RUNNING.load(SeqCst);
    if signal == libc::SIGPROF && (!running || TICKS.fetch_add(1, SeqCst) < DEADLINE_TICKS) {
        return;
    }
    arch::enter_handler();
    // SAFETY: the kernel passes valid pointers for the length of the handler, and `_exit` is
    // safe in one.
    unsafe {
        let is_unmapped = (signal, (*info).si_code) == (libc::SIGSEGV, SEGV_MAPERR);
        if running && is_unmapped && space::demand((*info).si_addr() as u64) {
            return;
        }
        // A fault in the worker's own code, or a second one on the way out of the program,
        // leaves nothing to return to.
        if !running || SIGNAL.swap(signal, SeqCst) != 0 {
            libc::_exit(1);
        }
        CODE.store((*info).si_code, SeqCst);
        ADDRESS.store((*info).si_addr() as u64, SeqCst);
        PROGRAM_COUNTER.store(
            arch::abandon_program(
                &mut *context.cast(),
                exegete_leave_program as *const () as u64,
            ),
            SeqCst,
        );
    }
}
