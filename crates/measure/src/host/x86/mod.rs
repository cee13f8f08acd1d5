//! What an x86-64 host is, from CPUID.

pub mod cpuid;
pub mod names;

use super::Identity;

pub fn identify() -> Identity {
    let (features, signature) = (cpuid::features(), cpuid::signature());
    let (cpu, is_nearest) = names::llvm_name(&signature, &features);
    Identity {
        cpu,
        is_nearest,
        brand: format!(
            "{} (family {}, model {})",
            signature.brand, signature.family, signature.model
        ),
        features: features.into_iter().map(str::to_owned).collect(),
        virtual_machine: signature.virtual_machine,
        is_emulated: cpuid::is_emulated(),
    }
}
