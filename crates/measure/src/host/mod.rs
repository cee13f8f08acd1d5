//! What the machine is, and which of its cores to measure on.

mod aarch64;
mod cores;
mod hidden;
mod riscv;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use cores::Cores;
use exegete_isa::Arch;
use exegete_results::Host;
pub use hidden::hidden_features;

const PERFORMANCE: &str = "performance";
/// The [`Host::core_kind`] of a hybrid CPU's small cores.
pub const EFFICIENCY: &str = "efficiency";

/// The architecture of the machine that this runs on.
pub const ARCH: Arch = if cfg!(target_arch = "aarch64") {
    Arch::AArch64
} else if cfg!(target_arch = "riscv64") {
    Arch::RiscV64
} else {
    Arch::X86_64
};

/// A CPU, with LLVM's names for it and its features.
struct Identity {
    cpu: &'static str,
    /// LLVM does not know it, and `cpu` is the nearest that it does.
    is_nearest: bool,
    brand: String,
    features: Vec<String>,
    virtual_machine: bool,
    /// It says that it is an emulator, as qemu's whole machines do.
    is_emulated: bool,
}

/// Describes the CPU that this process runs on. `cores` tells the kind of core.
pub fn describe(cores: &Cores) -> Host {
    let identity = match ARCH {
        #[cfg(target_arch = "x86_64")]
        Arch::X86_64 => x86::identify(),
        Arch::AArch64 => aarch64::identify(cores.numbers[0]),
        _ => riscv::identify(),
    };
    Host {
        target: ARCH.name().to_owned(),
        cpu: identity.cpu.to_owned(),
        cpu_is_nearest: identity.is_nearest,
        brand: identity.brand,
        core_kind: cores.kind.map(str::to_owned),
        virtual_machine: identity.virtual_machine,
        emulated: identity.is_emulated || exegete_sandbox::is_emulated(),
        features: identity.features,
    }
}

/// A dispatch width that the host's cores exceed when alone and miss when shared, if it is known.
pub(crate) fn least_width(host: &Host) -> Option<f64> {
    let is_known = !host.cpu_is_nearest && host.core_kind.as_deref() != Some(EFFICIENCY);
    dispatch_width(&host.cpu)
        .filter(|_| is_known)
        .map(|width| 0.72 * width)
}

/// The width of a core that has two threads. It only tells a shared core from a free one, and no
/// figure is derived from it.
fn dispatch_width(name: &str) -> Option<f64> {
    Some(match name {
        "znver5" => 8.0,
        "znver3" | "znver4" | "alderlake" | "raptorlake" | "meteorlake" => 6.0,
        _ if name.contains("rapids") => 6.0,
        "znver1" | "znver2" | "tigerlake" | "rocketlake" | "icelake-client" | "icelake-server" => {
            5.0
        }
        "haswell" | "broadwell" | "skylake" | "skylake-avx512" | "cascadelake" | "cooperlake" => {
            4.0
        }
        _ => return None,
    })
}

/// What the kernel says of the logical CPU `cpu` in `file`.
fn sysfs(cpu: usize, file: &str) -> Option<String> {
    std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/{file}")).ok()
}
