//! RISC-V against LLVM, in both widths.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use exegete_isa::{Arch, Feature, Isa};

use super::bitfield::Subject;
use super::isa::tally::Tally;
use crate::llvm::{self, Llvm};

const LIBC: &str = "/usr/riscv64-linux-gnu/lib/libc.so.6";

/// Standard extensions that the default leaves out, in sets that can be had together.
const RIVALS: [&[&str]; 5] = [
    &["e", "m", "c", "zcmp", "zfinx", "zhinx"],
    &["zdinx", "zhinx", "zce", "zbkb"],
    &["zclsd", "zcmop", "experimental-p"],
    &["f", "d", "c"],
    &[],
];

/// Low bits that announce 32 bits or more, and 48 bits.
const LONG: u64 = 0b11;
const LONGER: u64 = 0b1_1111;

pub fn run(llvm: &Llvm, full: bool) -> Result<()> {
    llvm::install(&["libc6-riscv64-cross"])?;
    let (random, each) = if full {
        (10_000_000, 200)
    } else {
        (1_000_000, 40)
    };
    let mut outcomes = Vec::new();
    for arch in [Arch::RiscV64, Arch::RiscV32] {
        let usual = Subject::usual(llvm, arch)?;
        if arch == Arch::RiscV64 {
            outcomes.extend([usual.tables(), usual.binary(LIBC)]);
        }
        let mut covered = HashSet::new();
        outcomes.extend([
            usual.report("LLVM's tests", usual.llvm_tests(llvm)?),
            usual.report("every 16-bit word", usual.words(0..1 << 16)?),
            usual.report("random long words", usual.random(random, LONG)?),
            usual.report(
                "encoded and decoded again",
                usual.round_trip(each, &mut covered)?,
            ),
        ]);
        let (sets, mut tally) = (other_extensions(Isa::builtin(arch)), Tally::default());
        for names in &sets {
            let subject = Subject::with(llvm, arch, "", names.iter().copied())?;
            tally = tally
                .merge(subject.llvm_tests(llvm)?)
                .merge(subject.words(0..1 << 16)?);
            tally = tally
                .merge(subject.random(random / 40, LONG)?)
                .merge(subject.random(random / 100, LONGER)?);
            tally = tally.merge(subject.round_trip(each / 2, &mut covered)?);
        }
        outcomes.push(tally.report(&format!(
            "{arch}, all that for {} sets of other extensions",
            sets.len()
        )));
        outcomes.push(usual.require_all(&covered));
    }
    outcomes.into_iter().collect()
}

/// [`RIVALS`], and for each vendor all its extensions beside some standard ones.
fn other_extensions(isa: &'static Isa) -> Vec<Vec<&'static str>> {
    let is_vendors = |feature: &Feature<'_>| {
        feature
            .record_name()
            .is_some_and(|name| name.starts_with("FeatureVendor"))
    };
    let mut vendors = BTreeMap::new();
    for name in isa.features().filter(is_vendors).map(Feature::name) {
        let vendor = name.trim_start_matches("experimental-").get(..3);
        vendors
            .entry(vendor)
            .or_insert_with(|| vec!["m", "zca", "zbs", "zve64d"])
            .push(name);
    }
    RIVALS
        .map(<[_]>::to_vec)
        .into_iter()
        .chain(vendors.into_values())
        .collect()
}
