//! Entering and leaving a program on AArch64, and the clock.

use std::arch::{asm, global_asm};
use std::ffi::c_char;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::AtomicU64;

pub const AUDIT_ARCHITECTURE: u32 = 0xc000_00b7;
pub const OWN_SYSTEM_CALLS: &[libc::c_long] = &[];
pub const CLOCK: &str = "virtual counter";

/// The kind of the last indirect branch, which would demand a landing pad at the way out.
const BRANCH_TYPE: u64 = 0b11 << 10;

// The offsets in Linux's `struct ucontext`. The state of SVE and SME follows, and is left alone.
const _: () = assert!(offset_of!(libc::ucontext_t, uc_mcontext.pc) == 440);
const _: () = assert!(offset_of!(libc::ucontext_t, uc_mcontext.pstate) == 448);

static STACK_POINTER: AtomicU64 = AtomicU64::new(0);

// Calls the program at x1 with x0, and returns the ticks that it took. Whether the program returns
// or is abandoned, the way out restores all the state that compiled code relies on.
global_asm!(
    ".p2align 6",
    ".globl exegete_enter_program, exegete_leave_program",
    ".hidden exegete_enter_program, exegete_leave_program",
    "exegete_enter_program:",
    "stp x29, x30, [sp, #-192]!",
    "stp x19, x20, [sp, #16]; stp x21, x22, [sp, #32]; stp x23, x24, [sp, #48]",
    "stp x25, x26, [sp, #64]; stp x27, x28, [sp, #80]",
    "stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]",
    "mrs x9, fpcr; mrs x10, tpidr_el0; stp x9, x10, [sp, #160]",
    "adrp x9, {stack}; mov x10, sp; str x10, [x9, :lo12:{stack}]",
    "dsb ish; isb; mrs x9, cntvct_el0; isb",
    "str x9, [sp, #176]",
    "blr x1",
    "exegete_leave_program:",
    "dsb ish; isb; mrs x0, cntvct_el0",
    "adrp x9, {stack}; ldr x10, [x9, :lo12:{stack}]; mov sp, x10",
    "ldr x9, [sp, #176]; sub x0, x0, x9",
    "ldp x9, x10, [sp, #160]; msr fpcr, x9; msr tpidr_el0, x10",
    "ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]",
    "ldp x19, x20, [sp, #16]; ldp x21, x22, [sp, #32]; ldp x23, x24, [sp, #48]",
    "ldp x25, x26, [sp, #64]; ldp x27, x28, [sp, #80]",
    "ldp x29, x30, [sp], #192",
    "ret",
    stack = sym STACK_POINTER,
);

pub fn prepare() {}

pub fn enter_handler() {}

/// Makes a signal handler return to `way_out`, and gives the address where the program was.
pub fn abandon_program(context: &mut libc::ucontext_t, way_out: u64) -> u64 {
    context.uc_mcontext.pstate &= !BRANCH_TYPE;
    std::mem::replace(&mut context.uc_mcontext.pc, way_out)
}

pub fn clock() -> u64 {
    let ticks;
    // SAFETY: Linux lets every process read the virtual counter.
    unsafe {
        asm!("isb; mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags))
    };
    ticks
}

/// Makes instruction fetch see what was written to `code`.
pub fn refetch(code: &Range<u64>) {
    unsafe extern "C" {
        fn __clear_cache(start: *mut c_char, end: *mut c_char);
    }
    // SAFETY: the compiler's runtime only cleans caches, and changes no memory.
    unsafe { __clear_cache(code.start as _, code.end as _) };
}
