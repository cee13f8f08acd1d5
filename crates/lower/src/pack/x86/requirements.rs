//! The features that a CPU needs to run an opcode.
//!
//! LLVM's predicates steer instruction selection, so they also test for what is absent and leave
//! out what no pattern needs. Their positive tests are kept, and completed from the encoding and
//! from the architecture manuals.

use std::collections::BTreeSet;

use exegete_model::schema::Kind;
use exegete_model::x86::{Attributes, Bank, Field, Map, Space};
use exegete_tablegen::{Record, Result};
use rustc_hash::FxHashMap;

use super::encoding::Encoding;
use crate::pack::features::Features;
use crate::pack::opcodes::Opcode;

/// Tests that are not named after a feature's field.
const TESTS: [(&str, &str); 6] = [
    ("canUseCMOV", "cmov"),
    ("hasCLFLUSH", "sse2"),
    ("hasLAHFSAHF", "sahf"),
    ("hasMFence", "sse2"),
    ("hasPrefetchW", "prfchw"),
    ("hasSSEPrefetch", "sse"),
];

/// A feature, and the mnemonics that need it. A `*` stands for any ending.
const BY_MNEMONIC: &[(&str, &str)] = &[
    (
        "3dnow",
        "femms pavgusb pf2id pfacc pfadd pfcmp* pfmax pfmin pfmul pfrcp* pfrsq* pfsub* pi2fd pmulhrw",
    ),
    ("3dnowa", "pf2iw pfnacc pfpnacc pi2fw pswapd"),
    ("adx", "adcx adox"),
    ("avx10.2", "vminmax*"),
    ("avx5124fmaps", "v4f*"),
    ("avx5124vnniw", "vp4dp*"),
    ("avx512er", "vexp2* vrcp28* vrsqrt28*"),
    ("avx512pf", "vgatherpf* vscatterpf*"),
    ("bmi", "andn blsi blsmsk blsr tzcnt"),
    ("bmi2", "bzhi mulx"),
    ("cmov", "fcmov* fcomi fcompi fucomi fucompi"),
    ("fred", "erets eretu"),
    ("invlpgb", "invlpgb tlbsync"),
    ("invpcid", "invpcid"),
    ("lkgs", "lkgs"),
    ("lzcnt", "lzcnt"),
    ("monitor", "monitor mwait"),
    ("msrlist", "rdmsrlist wrmsrlist"),
    ("padlock", "montmul xcrypt* xsha* xstore"),
    ("pbndkb", "pbndkb"),
    ("pku", "rdpkru wrpkru"),
    ("popcnt", "popcnt"),
    ("ppx", "pushp popp push2p pop2p"),
    ("prefetchwt1", "prefetchwt1"),
    ("prfchw", "prefetch"),
    ("push2pop2", "push2* pop2*"),
    ("rdtscp", "rdtscp"),
    ("rtm", "xbegin"),
    (
        "shstk",
        "clrssbsy incssp* rdssp* rstorssp saveprevssp setssbsy wrss* wruss*",
    ),
    ("smap", "clac stac"),
    ("smx", "getsec"),
    ("snp", "psmash pvalidate rmp*"),
    ("sse", "ldmxcsr stmxcsr rcpss rsqrtss sqrtss"),
    ("sse2", "sqrtsd"),
    ("sse3", "fisttp"),
    (
        "svm",
        "clgi invlpga skinit stgi vmload vmmcall vmrun vmsave",
    ),
    ("tdx", "seam* tdcall"),
    (
        "vmx",
        "invept invvpid vmcall vmclear vmfunc vmlaunch vmptr* vmread vmresume vmwrite vmxo*",
    ),
    ("wrmsrns", "wrmsrns"),
    ("x87", "wait"),
    ("xsave", "xgetbv xsetbv"),
    ("xsaves", "xsaves*"),
    ("zu", "imulzu setzucc"),
];

#[derive(Default)]
pub struct Requirements<'a> {
    by_predicate: FxHashMap<Record<'a>, Vec<&'a str>>,
    by_mnemonic: FxHashMap<String, Vec<&'a str>>,
}

impl<'a> Requirements<'a> {
    /// The numbers of the features that `opcode` needs, without those that the others imply.
    pub fn of(
        &mut self,
        opcode: &Opcode<'a>,
        encoding: &Encoding<'a>,
        features: &mut Features<'a>,
    ) -> Result<Vec<u16>> {
        let mut names = by_encoding(opcode, encoding);
        let mnemonic = self.by_mnemonic.entry(opcode.mnemonic.clone());
        names.extend(
            mnemonic
                .or_insert_with_key(|mnemonic| by_mnemonic(mnemonic))
                .iter(),
        );
        for predicate in opcode.record.defs("Predicates")? {
            let condition = predicate.string("CondString")?;
            let tested = self.by_predicate.entry(predicate);
            names.extend(
                tested
                    .or_insert_with(|| positive_tests(condition, features))
                    .iter(),
            );
        }
        let numbers: BTreeSet<u16> = names
            .into_iter()
            .map(|name| features.named(name))
            .collect::<Result<_>>()?;
        let is_implied = |number| {
            numbers
                .iter()
                .any(|&other| features.all[usize::from(other)].implies.contains(number))
        };
        Ok(numbers
            .iter()
            .filter(|number| !is_implied(number))
            .copied()
            .collect())
    }
}

/// The features in a condition such as `Subtarget->hasSSE2() && !Subtarget->hasAVX()`.
fn positive_tests<'a>(condition: &str, features: &Features<'a>) -> Vec<&'a str> {
    let feature_of = |term: &str| {
        let test = term
            .trim()
            .strip_prefix("Subtarget->")?
            .strip_suffix("()")?;
        if let Some(&(_, name)) = TESTS.iter().find(|(known, _)| *known == test) {
            return Some(name);
        }
        let subject = test.strip_prefix("has")?;
        let is_tested = |record: Record<'_>| {
            let field = record.string("FieldName").unwrap_or_default();
            field.strip_prefix("Has") == Some(subject)
                || record.string("Value").is_ok_and(|level| level == subject)
        };
        Some(
            features
                .all
                .iter()
                .find(|feature| feature.record.is_some_and(is_tested))?
                .name,
        )
    };
    condition.split("&&").filter_map(feature_of).collect()
}

fn by_mnemonic(mnemonic: &str) -> Vec<&'static str> {
    let matches = |pattern: &str| match pattern.strip_suffix('*') {
        Some(start) => mnemonic.starts_with(start),
        None => mnemonic == pattern,
    };
    BY_MNEMONIC
        .iter()
        .filter(|(_, patterns)| patterns.split(' ').any(matches))
        .map(|entry| entry.0)
        .collect()
}

fn by_encoding(opcode: &Opcode<'_>, encoding: &Encoding<'_>) -> Vec<&'static str> {
    let names = |banks: &[Bank]| {
        let registers = opcode
            .operands
            .iter()
            .filter(|operand| matches!(operand.kind, Kind::Register | Kind::Memory));
        registers
            .into_iter()
            .any(|operand| banks.contains(&Bank::from_byte(operand.coding)))
    };
    let has_field = |field: Field| {
        opcode
            .operands
            .iter()
            .any(|operand| operand.field == field as u8)
    };
    // A conversion from memory to an integer names no vector register.
    let has_vectors = names(&[Bank::Xmm, Bank::Ymm, Bank::Zmm]) || opcode.mnemonic.starts_with('v');
    let (is_evex, mnemonic) = (encoding.space == Space::Evex, opcode.mnemonic.as_str());
    let rules = [
        (
            "x87",
            encoding.map == Map::OneByte && encoding.opcode & 0xf8 == 0xd8,
        ),
        ("mmx", names(&[Bank::Mmx])),
        ("nopl", mnemonic == "nop" && encoding.map == Map::Map0F),
        ("bmi", mnemonic == "bextr" && encoding.space != Space::Xop),
        ("avx", encoding.space == Space::Vex && has_vectors),
        ("avx512f", is_evex && has_vectors),
        (
            "avx512fp16",
            is_evex && matches!(encoding.map, Map::Map5 | Map::Map6),
        ),
        // APX is what lets EVEX encode instructions that have no vectors.
        (
            "egpr",
            is_evex && !has_vectors || encoding.has(Attributes::REX2),
        ),
        (
            "ndd",
            encoding.has(Attributes::ND)
                && has_field(Field::Vvvv)
                && opcode.operands[0].is_def
                && !mnemonic.starts_with("pop2"),
        ),
        ("nf", encoding.has(Attributes::NF) && mnemonic != "cfcmovcc"),
        ("ccmp", has_field(Field::SourceCondition)),
    ];
    rules
        .into_iter()
        .filter(|rule| rule.1)
        .map(|rule| rule.0)
        .collect()
}
