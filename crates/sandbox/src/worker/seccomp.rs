//! The system-call filter.
//!
//! Every call from outside the worker's own code traps. A program could jump into that code, so its
//! calls are limited too: to its socket, memory and counters.

use std::io;
use std::ops::Range;
use std::os::fd::RawFd;
use std::sync::OnceLock;

use libc::{
    BPF_ABS, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter,
};

use super::arch;

// Offsets in `struct seccomp_data`, on a little-endian machine.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const CALLER_LOW_HALF: u32 = 8;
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
    let own_code = executable(&std::fs::read("/proc/self/maps")?);
    let mut filter = filter(&own_code, socket as u32, counters);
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

/// The executable mappings in `maps`. They may lie anywhere: with an unlimited stack, Linux can put
/// the C library among the addresses that programs may choose.
fn executable(maps: &[u8]) -> Vec<Range<u64>> {
    let mapping = |line: &str| {
        let (addresses, rest) = line.split_once(' ')?;
        let (start, end) = addresses.split_once('-')?;
        let [start, end] = [start, end].map(|digits| u64::from_str_radix(digits, 16).ok());
        Some(start?..end?).filter(|_| rest.get(2..3) == Some("x"))
    };
    String::from_utf8_lossy(maps)
        .lines()
        .filter_map(mapping)
        .collect()
}

fn filter(
    own_code: &[Range<u64>],
    socket: u32,
    counters: impl Iterator<Item = RawFd>,
) -> Vec<sock_filter> {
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
    // The filter has 32-bit words, so a mapping is tested within each 4 GiB that it touches.
    let parts = own_code.iter().flat_map(|code| {
        (code.start >> 32..=(code.end - 1) >> 32).map(|high| {
            let first = code.start.max(high << 32);
            let last = (code.end - 1).min(high << 32 | u64::from(u32::MAX));
            [high as u32, first as u32, last as u32]
        })
    });
    let parts: Vec<[u32; 3]> = parts.collect();
    for (later, &[high, first, last]) in (0..parts.len() as u32).rev().zip(&parts) {
        filter.extend([
            load(CALLER_HIGH_HALF),
            skip_unless(high, 4),
            load(CALLER_LOW_HALF),
            operation(BPF_JMP | BPF_JGE | BPF_K, first, 0, 2),
            operation(BPF_JMP | BPF_JGT | BPF_K, last, 1, 0),
            operation(BPF_JMP | BPF_JA, 6 * later + 1, 0, 0),
        ]);
    }
    // An x32 call has a further bit in its number, and so matches none of these.
    filter.extend([trap, load(NUMBER)]);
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs the filter as the kernel would, for a call from `caller`.
    fn allows(maps: &str, number: libc::c_long, caller: u64) -> bool {
        let filter = filter(&executable(maps.as_bytes()), 3, std::iter::empty());
        let data = [
            number as u32,
            arch::AUDIT_ARCHITECTURE,
            caller as u32,
            (caller >> 32) as u32,
        ];
        let (mut at, mut word) = (0, 0);
        loop {
            let sock_filter { code, jt, jf, k } = filter[at];
            let branch = |is_true| usize::from(if is_true { jt } else { jf });
            at += 1 + match u32::from(code) {
                BPF_RET => return k == libc::SECCOMP_RET_ALLOW,
                code if code == BPF_JMP | BPF_JA => k as usize,
                code if code == BPF_JMP | BPF_JEQ => branch(word == k),
                code if code == BPF_JMP | BPF_JGE => branch(word >= k),
                code if code == BPF_JMP | BPF_JGT => branch(word > k),
                _ => {
                    word = data[k as usize / 4];
                    0
                }
            };
        }
    }

    #[test]
    fn only_the_workers_own_code_makes_calls_wherever_it_lies() {
        let maps = "00400000-00500000 r-xp 0 fe:00 1 /exegete\n00500000-00600000 rw-p 0 fe:00 1 /exegete\n\
            555fffff000-55600001000 r-xp 0 fe:00 2 /libc.so.6\n";
        for caller in [0x40_0002, 0x4f_ffff, 0x555_ffff_f002, 0x556_0000_0002] {
            assert!(allows(maps, libc::SYS_brk, caller), "{caller:#x}");
            assert!(!allows(maps, libc::SYS_openat, caller));
            assert!(!allows(maps, libc::SYS_brk | 1 << 30, caller));
        }
        for caller in [
            0x3f_ffff,
            0x50_0002,
            0x1_0040_0002,
            0x556_0000_1002,
            0x7fff_0000_0000,
        ] {
            assert!(!allows(maps, libc::SYS_brk, caller), "{caller:#x}");
        }
    }
}
