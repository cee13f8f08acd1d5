//! The packs derived from LLVM 22, as bytes. `cargo xtask packs` writes them.

pub mod sched;

/// Bytes that start at a cache line, as the sections within them do.
#[repr(align(64))]
struct Aligned<B: ?Sized>(B);

static PACKS: [&Aligned<[u8]>; 3] = [
    &Aligned(*include_bytes!("../data/x86_64.pack")),
    &Aligned(*include_bytes!("../data/aarch64.pack")),
    &Aligned(*include_bytes!("../data/riscv.pack")),
];

/// The instructions of x86-64.
pub static X86_64: &[u8] = &PACKS[0].0;

/// The instructions of AArch64.
pub static AARCH64: &[u8] = &PACKS[1].0;

/// The instructions of RISC-V, in both widths.
pub static RISCV: &[u8] = &PACKS[2].0;

/// The performance events of x86-64 CPUs, by libpfm's names.
pub static X86_64_COUNTERS: &str = include_str!("../data/x86_64.counters");
