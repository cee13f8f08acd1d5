//! Entering and leaving a program on 64-bit RISC-V, and the clock.

use std::arch::{asm, global_asm};
use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::AtomicU64;

pub const AUDIT_ARCHITECTURE: u32 = 0xc000_00f3;
/// `riscv_flush_icache`: only the kernel can reach the caches of other cores.
const FLUSH_ICACHE: libc::c_long = 259;
pub const OWN_SYSTEM_CALLS: &[libc::c_long] = &[FLUSH_ICACHE];
pub const CLOCK: &str = "time register";

// The offset in Linux's `struct ucontext`. The vector state follows, and is left alone.
const _: () = assert!(offset_of!(libc::ucontext_t, uc_mcontext.__gregs) + 8 * libc::REG_PC == 176);

static STACK_POINTER: AtomicU64 = AtomicU64::new(0);

// Calls the program at a1 with a0, and returns the ticks that it took. Whether the program returns
// or is abandoned, the way out restores all the state that compiled code relies on.
global_asm!(
    ".option push",
    ".option arch, +d",
    ".option norelax",
    ".p2align 6",
    ".globl exegete_enter_program, exegete_leave_program",
    ".hidden exegete_enter_program, exegete_leave_program",
    "exegete_enter_program:",
    "addi sp, sp, -240",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11",
    "sd s\\n, (8 * \\n)(sp)",
    "fsd fs\\n, (96 + 8 * \\n)(sp)",
    ".endr",
    "sd ra, 192(sp); sd gp, 200(sp); sd tp, 208(sp)",
    "frcsr t0; sd t0, 216(sp)",
    "lla t0, {stack}; sd sp, 0(t0)",
    "fence; rdtime t0; sd t0, 224(sp)",
    "jalr a1",
    "exegete_leave_program:",
    "fence; rdtime a0",
    "lla t0, {stack}; ld sp, 0(t0)",
    "ld t0, 224(sp); sub a0, a0, t0",
    "ld t0, 216(sp); fscsr t0",
    "ld ra, 192(sp); ld gp, 200(sp); ld tp, 208(sp)",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11",
    "ld s\\n, (8 * \\n)(sp)",
    "fld fs\\n, (96 + 8 * \\n)(sp)",
    ".endr",
    "addi sp, sp, 240",
    "ret",
    ".option pop",
    stack = sym STACK_POINTER,
);

pub fn prepare() {}

pub fn enter_handler() {}

/// Makes a signal handler return to `way_out`, and gives the address where the program was.
pub fn abandon_program(context: &mut libc::ucontext_t, way_out: u64) -> u64 {
    std::mem::replace(&mut context.uc_mcontext.__gregs[libc::REG_PC], way_out)
}

pub fn clock() -> u64 {
    let ticks;
    // SAFETY: Linux lets every process read the timer.
    unsafe { asm!("rdtime {}", out(reg) ticks, options(nomem, nostack)) };
    ticks
}

/// Makes instruction fetch see what was written to `code`. libgcc's `__clear_cache` does nothing here.
pub fn refetch(code: &Range<u64>) {
    // SAFETY: the call reads and writes no memory.
    unsafe { libc::syscall(FLUSH_ICACHE, code.start, code.end, 0u64) };
}
