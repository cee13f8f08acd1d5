//! Entering and leaving a program on x86-64, and the clock.

use std::arch::x86_64::{_mm_lfence, _rdtsc};
use std::arch::{asm, global_asm};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

pub const AUDIT_ARCHITECTURE: u32 = 0xc000_003e;
pub const OWN_SYSTEM_CALLS: &[libc::c_long] = &[];
pub const CLOCK: &str = "time-stamp counter";

const HWCAP2_FSGSBASE: u64 = 1 << 1;
const USER_CODE_SEGMENT: i64 = 0x33;
const USER_STACK_SEGMENT: i64 = 0x2b;

/// Interrupts on; the trap, direction and alignment-check flags off.
const CLEAN_FLAGS: i64 = 0x202;

static STACK_POINTER: AtomicU64 = AtomicU64::new(0);
/// Zero if user code can neither change nor restore it.
static THREAD_POINTER: AtomicU64 = AtomicU64::new(0);
static HAS_AVX: AtomicU64 = AtomicU64::new(0);

// Calls the program at rsi with rdi, and returns the ticks that it took. Whether the program
// returns or is abandoned, the way out restores all the state that compiled code relies on.
global_asm!(
    ".p2align 6",
    ".globl exegete_enter_program, exegete_leave_program",
    ".hidden exegete_enter_program, exegete_leave_program",
    "exegete_enter_program:",
    "push rbx; push rbp; push r12; push r13; push r14; push r15",
    "sub rsp, 24",
    "stmxcsr [rsp + 8]",
    "mov [rip + {stack}], rsp",
    "mfence; lfence; rdtsc; lfence",
    "mov [rsp], eax",
    "mov [rsp + 4], edx",
    "call rsi",
    "exegete_leave_program:",
    "lfence; rdtsc",
    "mov rsp, [rip + {stack}]",
    "push {flags}; popfq",
    "shl rdx, 32",
    "or rax, rdx",
    "sub rax, [rsp]",
    "fninit",
    "ldmxcsr [rsp + 8]",
    "mov rcx, [rip + {thread}]",
    "jrcxz 2f",
    "rdfsbase rdx",
    "cmp rcx, rdx",
    "je 2f",
    "wrfsbase rcx",
    "2: mov rcx, [rip + {avx}]",
    "jrcxz 3f",
    "vzeroupper",
    "3: add rsp, 24",
    "pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx",
    "ret",
    stack = sym STACK_POINTER,
    thread = sym THREAD_POINTER,
    avx = sym HAS_AVX,
    flags = const CLEAN_FLAGS,
);

/// Notes the state that the way out of a program restores.
pub fn prepare() {
    HAS_AVX.store(is_x86_feature_detected!("avx").into(), SeqCst);
    // SAFETY: the kernel's capability bit says that `rdfsbase` is allowed, and it only reads.
    unsafe {
        if libc::getauxval(libc::AT_HWCAP2) & HWCAP2_FSGSBASE != 0 {
            let base: u64;
            asm!("rdfsbase {}", out(reg) base, options(nomem, nostack, preserves_flags));
            THREAD_POINTER.store(base, SeqCst);
        }
    }
}

/// Makes a signal handler return to `way_out`, and gives the address where the program was.
pub fn abandon_program(context: &mut libc::ucontext_t, way_out: u64) -> u64 {
    let registers = &mut context.uc_mcontext.gregs;
    let counter = registers[libc::REG_RIP as usize];
    registers[libc::REG_RIP as usize] = way_out as i64;
    registers[libc::REG_EFL as usize] = CLEAN_FLAGS;
    // A far jump may have left 64-bit mode.
    registers[libc::REG_CSGSFS as usize] = USER_CODE_SEGMENT | USER_STACK_SEGMENT << 48;
    counter as u64
}

pub fn clock() -> u64 {
    // SAFETY: every x86-64 CPU has both instructions.
    unsafe {
        _mm_lfence();
        _rdtsc()
    }
}

/// Instruction fetch already sees what was written.
pub fn refetch(_: &Range<u64>) {}

/// The kernel leaves the program's alignment check on in a signal handler.
pub fn enter_handler() {
    // SAFETY: these are the flags that compiled code expects.
    unsafe { asm!("push {}; popfq", const CLEAN_FLAGS) };
}
