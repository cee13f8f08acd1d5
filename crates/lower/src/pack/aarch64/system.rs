//! The aliases of `sys`, `sysl` and `sysp`: cache, translation and interrupt operations.

use exegete_decodergen::Predicate::Feature;
use exegete_tablegen::Result;

use super::AArch64;
use super::aliases::form;
use super::names::{named, or_all};
use crate::pack::bitfield::{Key, Site, Test, Variant};

/// Each class of operations: its mnemonic, and whether they take a register if it does not say.
const OPERATIONS: [(&str, &str, bool); 8] = [
    ("AT", "at", true),
    ("DC", "dc", true),
    ("IC", "ic", true),
    ("MLBI", "mlbi", true),
    ("GIC", "gic", true),
    ("GSB", "gsb", false),
    ("PLBIEntry", "plbi", true),
    ("TLBIEntry", "tlbi", true),
];

/// The operations that restrict prediction: each has `op1 = 3, CRn = 7, CRm = 3` and this `op2`.
const RESTRICTIONS: [(&str, u16, &str); 4] = [
    ("cfp", 4, "FeaturePredRes"),
    ("dvp", 5, "FeaturePredRes"),
    ("cosp", 6, "FeatureSPECRES2"),
    ("cpp", 7, "FeaturePredRes"),
];

/// The tests that the four operands from `first` are `op1:CRn:CRm:op2`.
fn is_operation(first: u8, encoding: u16) -> [Test; 2] {
    let [op1, crn, crm, op2] = [
        encoding >> 11,
        encoding >> 7 & 15,
        encoding >> 3 & 15,
        encoding & 7,
    ]
    .map(i64::from);
    let pair = |first, second| Key {
        first,
        second,
        factor: 8,
    };
    [
        Test::is(pair(first, first + 1), op1 + 8 * crn),
        Test::is(pair(first + 3, first + 2), op2 + 8 * crm),
    ]
}

impl<'a> AArch64<'a, '_> {
    pub(super) fn system_aliases(&self, site: Site<'_>) -> Result<Vec<Variant<'a>>> {
        let register = self.plain(site.at(4));
        let mut variants = Vec::new();
        for (class, mnemonic, takes_register) in OPERATIONS {
            for record in self.entries(class) {
                let operation = named(record)?;
                let name = operation.name.to_lowercase();
                let variant = |operands: &[_]| {
                    form(mnemonic, operands.to_vec())
                        .when(is_operation(0, operation.value))
                        .with(operation.condition.clone())
                };
                let with_register = variant(&[name.as_str().into(), register.clone()]);
                if record.bit("NeedsReg").unwrap_or(takes_register) {
                    variants.push(with_register);
                    continue;
                }
                variants.push(
                    variant(&[name.as_str().into()]).when([Test::is(4, self.register("XZR"))]),
                );
                if record.bit("OptionalReg").unwrap_or(false) {
                    variants.push(with_register.with(or_all(vec![Feature("FeatureTLBID")])));
                }
            }
        }
        for (mnemonic, op2, feature) in RESTRICTIONS {
            let variant = form(mnemonic, ["rctx".into(), register.clone()])
                .with(or_all(vec![Feature(feature)]));
            variants.push(variant.when(is_operation(0, 3 << 11 | 7 << 7 | 3 << 3 | op2)));
        }
        Ok(variants)
    }

    pub(super) fn system_read_aliases(&self, site: Site<'_>) -> Result<Vec<Variant<'a>>> {
        let variants = self.names("GICR")?.into_iter().map(|operation| {
            let variant = form(
                "gicr",
                [
                    self.plain(site),
                    operation.name.to_lowercase().as_str().into(),
                ],
            );
            variant
                .when(is_operation(1, operation.value))
                .with(operation.condition)
        });
        Ok(variants.collect())
    }

    pub(super) fn system_pair_aliases(&self, site: Site<'_>) -> Result<Vec<Variant<'a>>> {
        const NO_XS: u16 = 1 << 7;
        let pair = self.pair(site.at(4));
        let mut variants = Vec::new();
        for operation in self
            .names("TLBIPEntry")?
            .into_iter()
            .filter(|operation| operation.value & NO_XS == 0)
        {
            let variant = |suffix: &str, encoding| {
                let name = operation.name.to_lowercase() + suffix;
                let variant = form("tlbip", [name.as_str().into(), pair.clone()]);
                variant
                    .when(is_operation(0, encoding))
                    .with(operation.condition.clone())
            };
            variants.push(variant("", operation.value));
            variants.push(variant("nxs", operation.value | NO_XS).with(vec![Feature("FeatureXS")]));
        }
        Ok(variants)
    }
}
