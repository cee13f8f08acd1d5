//! What the machine is, and which of its cores to measure on.

mod cores;
mod cpuid;
mod hidden;
mod x86_names;

pub use cores::Cores;
use exegete_results::Host;
pub use hidden::hidden_features;

/// A dispatch width that the host's cores exceed when alone and miss when shared, if it is known.
pub fn least_width(host: &Host) -> Option<f64> {
    let is_known = !host.cpu_is_nearest && host.core_kind.as_deref() != Some(cpuid::EFFICIENCY);
    x86_names::dispatch_width(&host.cpu)
        .filter(|_| is_known)
        .map(|width| 0.72 * width)
}

/// Describes the CPU that this process runs on. `cores` tells the kind of core.
pub fn describe(cores: &Cores) -> Host {
    let features = cpuid::features();
    let signature = cpuid::signature();
    let (cpu, cpu_is_nearest) = x86_names::llvm_name(&signature, &features);
    Host {
        target: "x86_64".to_owned(),
        cpu: cpu.to_owned(),
        cpu_is_nearest,
        brand: format!(
            "{} (family {}, model {})",
            signature.brand, signature.family, signature.model
        ),
        core_kind: cores.kind.map(str::to_owned),
        virtual_machine: signature.virtual_machine,
        features: features.into_iter().map(str::to_owned).collect(),
    }
}
