//! The features that opcodes need, against the CPUID bits that iced-x86 lists for their bytes.

use std::collections::BTreeSet;

use anyhow::Result;
use exegete_isa::{Feature, FeatureSet, Isa};
use iced_x86::{Decoder, DecoderOptions};

use super::samples::Sample;
use crate::conformance::isa::tally::Tally;

/// iced's names that are not LLVM's, once in lower case and with no `_`. `-` is the baseline.
const RENAMED: &str = "
    intel8086=- intel186=- intel286=- intel386=- intel486=- x64=- cpuid=- tsc=- msr=- rdpmc=- sep=-
    syscall=- smm=- pause=- fpu=x87 fpu287=x87 fpu387=x87 multibytenop=nopl clfsh=sse2 sse41=sse4.1
    sse42=sse4.2 bmi1=bmi cmpxchg16b=cx16 pclmulqdq=pclmul rdrand=rdrnd prefetchw=prfchw d3now=3dnow
    d3nowext=3dnowa cetss=shstk cetibt=- monitorx=mwaitx sgx1=sgx oss=sgx aeskle=kl widekl=widekl
    amxtile=amx-tile amxbf16=amx-bf16 amxint8=amx-int8 amxfp16=amx-fp16 amxcomplex=amx-complex
    prefetchiti=prefetchi sevsnp=snp rmpquery=snp skinitorsvm=svm invept=vmx invvpid=vmx hleorrtm=rtm
    padlockace=padlock padlockphe=padlock padlockpmm=padlock padlockrng=padlock tse=pbndkb";

fn closure<'a>(features: impl Iterator<Item = Feature<'a>>) -> FeatureSet {
    let mut set = FeatureSet::default();
    features.for_each(|feature| set.enable(feature));
    set
}

pub fn check(isa: &Isa, samples: &[Vec<Sample>]) -> Result<()> {
    let renamed: Vec<_> = RENAMED
        .split_whitespace()
        .filter_map(|pair| pair.split_once('='))
        .collect();
    let (mut tally, mut unknown) = (Tally::default(), 0);
    for of_opcode in samples {
        let opcode = isa.opcode(of_opcode[0].inst.opcode());
        // Some operands are invalid together, as are equal registers in a gather.
        let decoded = of_opcode
            .iter()
            .map(|sample| Decoder::new(64, &sample.bytes, DecoderOptions::NONE).decode());
        let Some(theirs) = decoded.into_iter().find(|inst| !inst.is_invalid()) else {
            unknown += 1;
            continue;
        };
        let names = theirs
            .cpuid_features()
            .iter()
            .map(|bit| format!("{bit:?}").to_lowercase().replace('_', ""));
        let rename = |name: String| {
            renamed
                .iter()
                .find(|pair| pair.0 == name)
                .map_or(name, |pair| pair.1.to_owned())
        };
        let names: BTreeSet<String> = names.map(rename).filter(|name| name != "-").collect();
        let listed = closure(names.iter().flat_map(|name| isa.feature_named(name)));
        let needed = closure(opcode.features());
        let lacking = names.iter().filter(|name| {
            isa.feature_named(name)
                .is_none_or(|feature| !needed.contains(feature.id()))
        });
        let lacking: Vec<_> = lacking.map(String::as_str).collect();
        let extra: Vec<_> = opcode
            .features()
            .filter(|feature| !listed.contains(feature.id()))
            .map(Feature::name)
            .collect();
        let example = || format!("{opcode} needs {extra:?} and not {lacking:?}");
        match (&lacking[..], &extra[..]) {
            ([], []) => tally.agree(),
            ([], ["mmx" | "avx512f" | "x87" | "sse3" | "sse2"]) => {
                tally.excuse("also need what their extension builds on", example)
            }
            (["sse4.2"], ["crc32"]) | ([], ["sahf"]) => {
                tally.excuse("have a feature of their own in LLVM", example)
            }
            (["nopl"], ["movrs"]) => tally.excuse("are hint NOPs to iced-x86", example),
            _ => tally.differ(example),
        }
    }
    tally.report(&format!(
        "features, but for {unknown} opcodes that iced-x86 lacks"
    ))
}
