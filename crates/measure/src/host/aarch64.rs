//! What an AArch64 host is, from the kernel's capability bits and the core's identity.

use super::Identity;

/// LLVM's feature for each bit of `AT_HWCAP`, then of `AT_HWCAP2`.
#[rustfmt::skip]
const CAPABILITIES: [&[(u32, &str)]; 2] = [
    &[
        (0, "fp-armv8"), (1, "neon"), (3, "aes"), (6, "sha2"), (7, "crc"), (8, "lse"), (9, "fullfp16"), (12, "rdm"),
        (13, "jsconv"), (14, "complxnum"), (15, "rcpc"), (17, "sha3"), (19, "sm4"), (20, "dotprod"), (22, "sve"),
        (23, "fp16fml"), (25, "lse2"), (26, "rcpc-immo"), (27, "flagm"), (29, "sb"), (30, "pauth"),
        // Armv8.1 brought both atomics and limited ordering.
        (8, "lor"),
    ],
    &[
        (1, "sve2"), (2, "sve-aes"), (4, "sve-bitperm"), (5, "sve-sha3"), (6, "sve-sm4"), (7, "altnzcv"), (8, "fptoint"),
        (10, "f32mm"), (11, "f64mm"), (13, "i8mm"), (14, "bf16"), (16, "rand"), (17, "bti"), (18, "mte"), (31, "wfxt"),
        (34, "cssc"), (36, "sve2p1"), (43, "mops"), (44, "hbc"), (45, "sve-b16b16"), (46, "rcpc3"), (47, "lse128"),
        (49, "lut"), (50, "faminmax"),
    ],
];

/// LLVM's name by the implementer and the part number in `MIDR_EL1`.
#[rustfmt::skip]
const CORES: &[(u64, u64, &str)] = &[
    (0x41, 0xd03, "cortex-a53"), (0x41, 0xd05, "cortex-a55"), (0x41, 0xd07, "cortex-a57"), (0x41, 0xd08, "cortex-a72"),
    (0x41, 0xd09, "cortex-a73"), (0x41, 0xd0a, "cortex-a75"), (0x41, 0xd0b, "cortex-a76"), (0x41, 0xd0c, "neoverse-n1"),
    (0x41, 0xd0d, "cortex-a77"), (0x41, 0xd40, "neoverse-v1"), (0x41, 0xd41, "cortex-a78"), (0x41, 0xd44, "cortex-x1"),
    (0x41, 0xd46, "cortex-a510"), (0x41, 0xd47, "cortex-a710"), (0x41, 0xd48, "cortex-x2"), (0x41, 0xd49, "neoverse-n2"),
    (0x41, 0xd4d, "cortex-a715"), (0x41, 0xd4e, "cortex-x3"), (0x41, 0xd4f, "neoverse-v2"), (0x41, 0xd80, "cortex-a520"),
    (0x41, 0xd81, "cortex-a720"), (0x41, 0xd82, "cortex-x4"), (0x41, 0xd84, "neoverse-v3"), (0x41, 0xd85, "cortex-x925"),
    (0x41, 0xd87, "cortex-a725"), (0x41, 0xd8e, "neoverse-n3"), (0x43, 0x0af, "thunderx2t99"), (0x46, 0x001, "a64fx"),
    (0x48, 0xd01, "tsv110"), (0x51, 0x001, "oryon-1"), (0x6d, 0xd49, "neoverse-n2"), (0xc0, 0xac3, "ampere1"),
    (0xc0, 0xac4, "ampere1a"), (0xc0, 0xac5, "ampere1b"),
];

/// The implementer that is reserved for software, and a `Q`.
const QEMU: (u64, u64) = (0, 0x051);

pub fn identify(cpu: usize) -> Identity {
    let midr = super::sysfs(cpu, "regs/identification/midr_el1");
    let midr =
        midr.and_then(|text| u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok());
    let (first, second) = rustix::param::linux_hwcap();
    from_registers([first as u64, second as u64], midr.unwrap_or(0))
}

fn from_registers(capabilities: [u64; 2], midr: u64) -> Identity {
    let bits = CAPABILITIES
        .iter()
        .zip(capabilities)
        .flat_map(|(names, word)| names.iter().filter(move |(bit, _)| word >> bit & 1 == 1));
    let features: Vec<String> = bits.map(|&(_, name)| name.to_owned()).collect();
    let (implementer, part) = (midr >> 24 & 0xff, midr >> 4 & 0xfff);
    let known = CORES
        .iter()
        .find(|core| (core.0, core.1) == (implementer, part))
        .map(|core| core.2);
    let has = |name: &str| features.iter().any(|feature| feature == name);
    let nearest = [
        ("sve2", "neoverse-v2"),
        ("sve", "neoverse-v1"),
        ("dotprod", "neoverse-n1"),
    ]
    .into_iter()
    .find(|(feature, _)| has(feature));
    Identity {
        cpu: known.unwrap_or(nearest.map_or("generic", |(_, name)| name)),
        is_nearest: known.is_none(),
        brand: format!("implementer {implementer:#x}, part {part:#x}"),
        features,
        virtual_machine: false,
        is_emulated: (implementer, part) == QEMU,
    }
}

#[cfg(test)]
mod tests {
    use exegete_isa::{Arch, Isa};

    use super::*;

    #[test]
    fn graviton_4_is_a_neoverse_v2() {
        let identity = from_registers([1 << 22 | 0b11, 1 << 1], 0x410f_d4f1);
        assert_eq!((identity.cpu, identity.is_nearest), ("neoverse-v2", false));
        assert_eq!(identity.features, ["fp-armv8", "neon", "sve", "sve2"]);
    }

    #[test]
    fn qemus_own_core_is_an_emulator() {
        let is_emulated = |midr| from_registers([0; 2], midr).is_emulated;
        assert_eq!(
            [0x000f_0510, 0x410f_d4f1, 0].map(is_emulated),
            [true, false, false]
        );
    }

    #[test]
    fn every_name_is_one_of_llvms() {
        let isa = Isa::builtin(Arch::AArch64);
        CORES
            .iter()
            .for_each(|core| assert!(isa.cpu_named(core.2).is_some(), "{core:?}"));
        from_registers([u64::MAX; 2], 0)
            .features
            .iter()
            .for_each(|name| assert!(isa.feature_named(name).is_some(), "{name}"));
    }
}
