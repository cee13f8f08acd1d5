//! The system-call filter.
//!
//! Every call from the code pages traps. A program could jump into the worker's own code instead,
//! so that is limited too: to its socket and its memory.

use std::io;
use std::os::fd::RawFd;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};

use super::arch;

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

pub fn install(socket: RawFd) -> io::Result<()> {
    let mut filter = filter(socket as u32);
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

fn filter(socket: u32) -> Vec<sock_filter> {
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
    // The code pages are below 4 GiB, and the C library is above.
    filter.extend([
        load(CALLER_HIGH_HALF),
        skip_unless(0, 1),
        trap,
        load(NUMBER),
    ]);
    for number in ALWAYS_ALLOWED {
        filter.extend([skip_unless(number as u32, 1), allow]);
    }
    for (number, argument, value) in [
        (libc::SYS_recvfrom, FIRST_ARGUMENT, socket),
        (libc::SYS_sendto, FIRST_ARGUMENT, socket),
        (libc::SYS_write, FIRST_ARGUMENT, socket),
        // No file descriptor: anonymous memory.
        (libc::SYS_mmap, FIFTH_ARGUMENT, u32::MAX),
    ] {
        filter.extend([
            skip_unless(number as u32, 4),
            load(argument),
            skip_unless(value, 1),
            allow,
            trap,
        ]);
    }
    filter.push(trap);
    filter
}
