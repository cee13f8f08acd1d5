//! The scheduling models of each target, for `exegete_model::sched::Schedule`.

/// The scheduling pack of the target in this folder of `llvm/lib/Target`.
pub fn of(llvm_target: &str) -> Option<&'static [u8]> {
    Some(match llvm_target {
        "X86" => include_bytes!("../data/X86.sched"),
        "AArch64" => include_bytes!("../data/AArch64.sched"),
        "RISCV" => include_bytes!("../data/RISCV.sched"),
        _ => return None,
    })
}
