//! The system-call filter.
//!
//! Every call from the code pages traps. A program could jump into the worker's own code instead,
//! so that is limited too: to its socket, memory and counters.

use std::io;
use std::os::fd::RawFd;
use std::sync::OnceLock;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};

use super::arch;
use crate::layout::FREE;

// Offsets in `struct seccomp_data`, on a little-endian machine.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const CALLER_HIGH_HALF: u32 = 12;
const FIRST_ARGUMENT: u32 = 16;
const FIFTH_ARGUMENT: u32 = 48;

const ALWAYS_ALLOWED: [libc::c_long; 10] = [
    libc::SYS_rt_sigreturn,
    libc::SYS_restart_syscall,
    libc::SYS_mprotect,
    libc::SYS_munmap,
    libc::SYS_mremap,
    libc::SYS_madvise,
    libc::SYS_brk,
    libc::SYS_close,
    libc::SYS_sigaltstack,
    libc::SYS_exit_group,
];

/// Whether an emulator such as qemu-user runs this process. It shows by refusing a call that the
/// kernel has. There is then no filter, so only programs that exegete generated may run.
pub fn is_emulated() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| {
        let action = libc::SECCOMP_RET_TRAP;
        // SAFETY: this operation only reads `action`.
        let status = unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_GET_ACTION_AVAIL,
                0,
                &action,
            )
        };
        let is_refused =
            status != 0 && io::Error::last_os_error().raw_os_error() == Some(libc::ENOSYS);
        is_refused
            && std::fs::read_to_string("/proc/self/status")
                .is_ok_and(|status| status.contains("Seccomp:"))
    })
}

pub fn install(socket: RawFd, counters: impl Iterator<Item = RawFd>) -> io::Result<()> {
    let mut filter = filter(socket as u32, counters);
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    rustix::thread::set_no_new_privs(true)?;
    // Without this flag, kernels before 5.16 turn off speculative store bypass, which slows loads.
    let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: `program` points to `filter`, which outlives the call.
    let status = unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &program,
        )
    };
    if status == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

fn filter(socket: u32, counters: impl Iterator<Item = RawFd>) -> Vec<sock_filter> {
    let operation = |code: u32, k, jt, jf| sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    };
    let load = |offset| operation(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let skip_if = |value, count| operation(BPF_JMP | BPF_JEQ | BPF_K, value, count, 0);
    let skip_unless = |value, count| operation(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count);
    let allow = operation(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0);
    let trap = operation(BPF_RET | BPF_K, libc::SECCOMP_RET_TRAP, 0, 0);

    let mut filter = vec![
        load(ARCHITECTURE),
        skip_if(arch::AUDIT_ARCHITECTURE, 1),
        trap,
    ];
    // Programs lie low, and the worker and its C library high.
    filter.extend([
        load(CALLER_HIGH_HALF),
        operation(BPF_JMP | BPF_JGE | BPF_K, (FREE.end >> 32) as u32, 1, 0),
        trap,
        load(NUMBER),
    ]);
    for &number in ALWAYS_ALLOWED.iter().chain(arch::OWN_SYSTEM_CALLS) {
        filter.extend([skip_unless(number as u32, 1), allow]);
    }
    let on_counters = counters.flat_map(|counter| {
        [libc::SYS_read, libc::SYS_ioctl].map(|number| (number, FIRST_ARGUMENT, counter as u32))
    });
    let on_socket_or_memory = [
        (libc::SYS_recvfrom, FIRST_ARGUMENT, socket),
        (libc::SYS_sendto, FIRST_ARGUMENT, socket),
        (libc::SYS_write, FIRST_ARGUMENT, socket),
        // No file descriptor: anonymous memory.
        (libc::SYS_mmap, FIFTH_ARGUMENT, u32::MAX),
    ];
    for (number, argument, value) in on_socket_or_memory.into_iter().chain(on_counters) {
        filter.extend([
            skip_unless(number as u32, 4),
            load(argument),
            skip_unless(value, 1),
            allow,
            load(NUMBER),
        ]);
    }
    filter.push(trap);
    filter
}
