//! LLVM's name for an x86-64 CPU.

use super::cpuid::Signature;

const INTEL_FAMILY_6: &[(&str, &[u8])] = &[
    ("core2", &[0x0f, 0x16]),
    ("penryn", &[0x17, 0x1d]),
    ("nehalem", &[0x1a, 0x1e, 0x1f, 0x2e]),
    ("westmere", &[0x25, 0x2c, 0x2f]),
    ("sandybridge", &[0x2a, 0x2d]),
    ("ivybridge", &[0x3a, 0x3e]),
    ("haswell", &[0x3c, 0x3f, 0x45, 0x46]),
    ("broadwell", &[0x3d, 0x47, 0x4f, 0x56]),
    ("skylake", &[0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6]),
    ("skylake-avx512", &[0x55]),
    ("cannonlake", &[0x66]),
    ("icelake-client", &[0x7d, 0x7e]),
    ("icelake-server", &[0x6a, 0x6c]),
    ("tigerlake", &[0x8c, 0x8d]),
    ("rocketlake", &[0xa7]),
    ("alderlake", &[0x97, 0x9a]),
    ("raptorlake", &[0xb7, 0xba, 0xbf]),
    ("meteorlake", &[0xaa, 0xac]),
    ("arrowlake", &[0xb5, 0xc5]),
    ("arrowlake-s", &[0xc6]),
    ("lunarlake", &[0xbd]),
    ("pantherlake", &[0xcc]),
    ("wildcatlake", &[0xd5]),
    ("sapphirerapids", &[0x8f]),
    ("emeraldrapids", &[0xcf]),
    ("graniterapids", &[0xad]),
    ("graniterapids-d", &[0xae]),
    ("bonnell", &[0x1c, 0x26, 0x27, 0x35, 0x36]),
    ("silvermont", &[0x37, 0x4a, 0x4c, 0x4d, 0x5a, 0x5d]),
    ("goldmont", &[0x5c, 0x5f]),
    ("goldmont-plus", &[0x7a]),
    ("tremont", &[0x86, 0x8a, 0x96, 0x9c]),
    ("gracemont", &[0xbe]),
    ("sierraforest", &[0xaf]),
    ("grandridge", &[0xb6]),
    ("clearwaterforest", &[0xdd]),
    ("knl", &[0x57]),
    ("knm", &[0x85]),
];

/// For an unknown CPU: the newest known one whose telling feature it has.
const NEAREST_INTEL: &[(&str, &str)] = &[
    ("amx-fp8", "diamondrapids"),
    ("egpr", "novalake"),
    ("amx-fp16", "graniterapids"),
    ("amx-tile", "sapphirerapids"),
    ("avx512vbmi2", "icelake-server"),
    ("avx512vl", "skylake-avx512"),
    ("avxvnniint16", "arrowlake-s"),
    ("avxvnni", "alderlake"),
    ("avx2", "haswell"),
    ("avx", "sandybridge"),
];
const NEAREST_AMD: &[(&str, &str)] = &[
    ("avx512vp2intersect", "znver5"),
    ("avx512f", "znver4"),
    ("vaes", "znver3"),
    ("clwb", "znver2"),
    ("avx2", "znver1"),
];

/// The name, and whether it is only the nearest one.
pub fn llvm_name(cpu: &Signature, features: &[&str]) -> (&'static str, bool) {
    let known = if cpu.is_amd {
        amd(cpu)
    } else {
        intel(cpu, features)
    };
    let nearest = if cpu.is_amd {
        NEAREST_AMD
    } else {
        NEAREST_INTEL
    };
    let nearest = nearest
        .iter()
        .find(|(feature, _)| features.contains(feature));
    (
        known.unwrap_or(nearest.map_or("x86-64", |&(_, name)| name)),
        known.is_none(),
    )
}

fn intel(cpu: &Signature, features: &[&str]) -> Option<&'static str> {
    Some(match (cpu.family, cpu.model) {
        (6, 0x55) if features.contains(&"avx512bf16") => "cooperlake",
        (6, 0x55) if features.contains(&"avx512vnni") => "cascadelake",
        (6, model) => {
            INTEL_FAMILY_6
                .iter()
                .find(|(_, models)| models.contains(&model))?
                .0
        }
        (15, _) => "nocona",
        (18, 1 | 3) => "novalake",
        (19, 1) => "diamondrapids",
        _ => return None,
    })
}

fn amd(cpu: &Signature) -> Option<&'static str> {
    Some(match (cpu.family, cpu.model) {
        (15, _) => "k8",
        (16 | 18, _) => "amdfam10",
        (20, _) => "btver1",
        (21, 0x02 | 0x10..=0x1f) => "bdver2",
        (21, 0x30..=0x3f) => "bdver3",
        (21, 0x60..=0x7f) => "bdver4",
        (21, _) => "bdver1",
        (22, _) => "btver2",
        (23, ..=0x2f) => "znver1",
        (23, _) => "znver2",
        (25, 0x10..=0x1f | 0x60..=0x7f | 0xa0..=0xaf) => "znver4",
        (25, _) => "znver3",
        (26, ..=0x4f | 0x60..=0x77 | 0xd0..=0xd7) => "znver5",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(is_amd: bool, family: u8, model: u8, features: &[&str]) -> (&'static str, bool) {
        llvm_name(
            &Signature {
                is_amd,
                family,
                model,
                brand: String::new(),
                virtual_machine: false,
            },
            features,
        )
    }

    #[test]
    fn known_cpus_have_llvms_name() {
        assert_eq!(name(true, 25, 0x11, &[]), ("znver4", false));
        assert_eq!(
            name(false, 6, 0x55, &["avx512vnni"]),
            ("cascadelake", false)
        );
    }

    #[test]
    fn a_future_cpu_gets_the_nearest_name_and_says_so() {
        assert_eq!(
            name(true, 30, 0, &["avx512f", "avx512vp2intersect"]),
            ("znver5", true)
        );
        assert_eq!(name(false, 6, 0xfe, &[]), ("x86-64", true));
    }
}
