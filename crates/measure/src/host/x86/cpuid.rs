//! What CPUID says, with features under LLVM's names.

use raw_cpuid::{CpuId, Hypervisor, cpuid};

use crate::host::{EFFICIENCY, PERFORMANCE};

const EAX: usize = 0;
const EBX: usize = 1;
const ECX: usize = 2;
const EDX: usize = 3;

// The register state that the kernel must save, as bits of XCR0.
const ANY: u64 = 0;
const XSAVE: u64 = 1;
const AVX: u64 = 0b110;
const AVX512: u64 = AVX | 0b1110_0000;
const AMX: u64 = 0b11 << 17;
const APX: u64 = 1 << 19;

const HWCAP2_FSGSBASE: usize = 1 << 1;

/// Leaf, subleaf, register, the state that the features need, and each feature's bit.
type Row = (u32, u32, usize, u64, &'static [(u32, &'static str)]);

#[rustfmt::skip]
const FEATURES: &[Row] = &[
    (1, 0, EDX, ANY, &[(0, "x87"), (8, "cx8"), (15, "cmov"), (23, "mmx"), (24, "fxsr"), (25, "sse"), (26, "sse2"), (26, "nopl")]),
    (1, 0, ECX, ANY, &[(0, "sse3"), (1, "pclmul"), (3, "monitor"), (9, "ssse3"), (13, "cx16"), (19, "sse4.1"), (20, "sse4.2"), (20, "crc32"),
        (22, "movbe"), (23, "popcnt"), (25, "aes"), (27, "xsave"), (30, "rdrnd")]),
    (1, 0, ECX, AVX, &[(12, "fma"), (28, "avx"), (29, "f16c")]),
    (7, 0, EBX, ANY, &[(2, "sgx"), (3, "bmi"), (8, "bmi2"), (10, "invpcid"), (11, "rtm"), (18, "rdseed"), (19, "adx"),
        (23, "clflushopt"), (24, "clwb"), (29, "sha")]),
    (7, 0, EBX, AVX, &[(5, "avx2")]),
    (7, 0, EBX, AVX512, &[(16, "avx512f"), (17, "avx512dq"), (21, "avx512ifma"), (26, "avx512pf"), (27, "avx512er"),
        (28, "avx512cd"), (30, "avx512bw"), (31, "avx512vl")]),
    (7, 0, ECX, ANY, &[(0, "prefetchwt1"), (4, "pku"), (5, "waitpkg"), (7, "shstk"), (8, "gfni"), (22, "rdpid"), (25, "cldemote"), (27, "movdiri"),
        (28, "movdir64b"), (29, "enqcmd")]),
    (7, 0, ECX, AVX, &[(9, "vaes"), (10, "vpclmulqdq")]),
    (7, 0, ECX, AVX512, &[(1, "avx512vbmi"), (6, "avx512vbmi2"), (11, "avx512vnni"), (12, "avx512bitalg"), (14, "avx512vpopcntdq")]),
    (7, 0, EDX, ANY, &[(5, "uintr"), (14, "serialize"), (16, "tsxldtrk"), (18, "pconfig")]),
    (7, 0, EDX, AVX512, &[(8, "avx512vp2intersect"), (23, "avx512fp16")]),
    (7, 0, EDX, AMX, &[(22, "amx-bf16"), (24, "amx-tile"), (25, "amx-int8")]),
    (7, 1, EAX, ANY, &[(3, "raoint"), (7, "cmpccxadd"), (22, "hreset"), (31, "movrs")]),
    (7, 1, EAX, AVX, &[(0, "sha512"), (1, "sm3"), (2, "sm4"), (4, "avxvnni"), (23, "avxifma")]),
    (7, 1, EAX, AVX512, &[(5, "avx512bf16")]),
    (7, 1, EAX, AMX, &[(21, "amx-fp16")]),
    (7, 1, EDX, ANY, &[(14, "prefetchi"), (15, "usermsr")]),
    (7, 1, EDX, AVX, &[(4, "avxvnniint8"), (5, "avxneconvert"), (10, "avxvnniint16")]),
    (7, 1, EDX, AVX512, &[(19, "avx10.1")]),
    (7, 1, EDX, AMX, &[(8, "amx-complex")]),
    (7, 1, EDX, APX, &[(21, "egpr"), (21, "push2pop2"), (21, "ppx"), (21, "ndd"), (21, "ccmp"), (21, "nf"), (21, "cf"), (21, "zu")]),
    (0xd, 1, EAX, XSAVE, &[(0, "xsaveopt"), (1, "xsavec"), (3, "xsaves")]),
    (0x14, 0, EBX, ANY, &[(4, "ptwrite")]),
    (0x19, 0, EBX, ANY, &[(0, "kl"), (2, "widekl")]),
    (0x1e, 1, EAX, AMX, &[(4, "amx-fp8"), (6, "amx-tf32"), (7, "amx-avx512"), (8, "amx-movrs")]),
    (0x8000_0001, 0, ECX, ANY, &[(0, "sahf"), (5, "lzcnt"), (6, "sse4a"), (8, "prfchw"), (15, "lwp"), (21, "tbm"), (29, "mwaitx")]),
    (0x8000_0001, 0, ECX, AVX, &[(11, "xop"), (16, "fma4")]),
    (0x8000_0001, 0, EDX, ANY, &[(27, "rdtscp"), (29, "64bit"), (30, "3dnowa"), (31, "3dnow")]),
    (0x8000_0008, 0, EBX, ANY, &[(0, "clzero"), (4, "rdpru"), (9, "wbnoinvd")]),
    (0x8000_0021, 0, EAX, ANY, &[(20, "prefetchi")]),
];

pub struct Signature {
    pub is_amd: bool,
    pub family: u8,
    pub model: u8,
    pub brand: String,
    pub virtual_machine: bool,
}

pub fn signature() -> Signature {
    let cpuid = CpuId::new();
    let info = cpuid.get_feature_info();
    let brand = cpuid.get_processor_brand_string();
    Signature {
        is_amd: cpuid
            .get_vendor_info()
            .is_some_and(|vendor| vendor.as_str() != "GenuineIntel"),
        family: info.as_ref().map_or(0, |info| info.family_id()),
        model: info.as_ref().map_or(0, |info| info.model_id()),
        brand: brand.map_or("unnamed CPU".to_owned(), |brand| {
            brand.as_str().trim().to_owned()
        }),
        virtual_machine: info.is_some_and(|info| info.has_hypervisor()),
    }
}

/// The features that both the CPU and the kernel support, sorted.
pub fn features() -> Vec<&'static str> {
    let saved = saved_state();
    let mut features = Vec::new();
    for rows in FEATURES.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        let registers = leaf(rows[0].0, rows[0].1);
        for &(_, _, register, _, bits) in rows.iter().filter(|row| saved & row.3 == row.3) {
            let present = bits
                .iter()
                .filter(|&&(bit, _)| registers[register] >> bit & 1 == 1);
            features.extend(present.map(|&(_, name)| name));
        }
    }
    if features.contains(&"avx10.1") && leaf(0x24, 0)[EBX] & 0xff >= 2 {
        features.push("avx10.2");
    }
    if rustix::param::linux_hwcap().1 & HWCAP2_FSGSBASE != 0 {
        features.push("fsgsbase");
    }
    features.sort_unstable();
    features.dedup();
    features
}

/// qemu names itself as the hypervisor only where it translates the code.
pub fn is_emulated() -> bool {
    let hypervisor = CpuId::new().get_hypervisor_info();
    hypervisor.is_some_and(|hypervisor| hypervisor.identify() == Hypervisor::QEMU)
}

pub fn is_hybrid() -> bool {
    leaf(7, 0)[EDX] >> 15 & 1 == 1 || leaf(0x8000_0026, 0)[EAX] >> 30 & 1 == 1
}

/// The kind of the core that runs this, on a hybrid CPU.
pub fn core_kind() -> Option<&'static str> {
    match (leaf(0x1a, 0)[EAX] >> 24, leaf(0x8000_0026, 0)) {
        (0x40, _) => Some(PERFORMANCE),
        (0x20, _) => Some(EFFICIENCY),
        (_, amd) if amd[EAX] >> 30 & 1 == 0 => None,
        (_, amd) => Some(if amd[EBX] >> 28 == 0 {
            PERFORMANCE
        } else {
            EFFICIENCY
        }),
    }
}

/// Zeros for a leaf beyond the last, where Intel would repeat the last one.
fn leaf(leaf: u32, subleaf: u32) -> [u32; 4] {
    if cpuid!(leaf & 0x8000_0000).eax < leaf {
        return [0; 4];
    }
    let answer = cpuid!(leaf, subleaf);
    [answer.eax, answer.ebx, answer.ecx, answer.edx]
}

fn saved_state() -> u64 {
    if !is_x86_feature_detected!("xsave") {
        return 0;
    }
    // SAFETY: the feature was just detected, and XCR0 exists wherever it does.
    unsafe { std::arch::x86_64::_xgetbv(0) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn features_agree_with_the_standard_library() {
        let features = super::features();
        assert!(features.contains(&"sse2") && features.contains(&"64bit"));
        assert_eq!(features.contains(&"avx2"), is_x86_feature_detected!("avx2"));
        assert_eq!(
            features.contains(&"avx512bw"),
            is_x86_feature_detected!("avx512bw")
        );
        assert_eq!(
            features.contains(&"sse4a"),
            is_x86_feature_detected!("sse4a")
        );
        assert_eq!(
            features.contains(&"lzcnt"),
            is_x86_feature_detected!("lzcnt")
        );
    }
}
