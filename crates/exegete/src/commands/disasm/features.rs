//! Which extensions to decode.

use anyhow::Result;
use exegete_isa::{Feature, FeatureSet, Isa};

use super::Options;
use crate::failure::Usage;
use crate::suggest;

/// The features of `--cpu`, or else of the file's RISC-V attributes, changed by `--mattr`.
/// `None` if there is none of these.
pub fn choose(
    isa: &'static Isa,
    options: &Options,
    riscv_isa: Option<&str>,
) -> Result<Option<FeatureSet>> {
    let mut features = match (options.target.named_cpu(isa)?, riscv_isa) {
        (Some(cpu), _) => {
            // LLVM does not say which CPUs have the extensions that it has no feature for.
            let unlisted = isa
                .features()
                .filter(|feature| feature.record_name().is_none());
            cpu.features()
                .iter()
                .chain(unlisted.map(Feature::id))
                .collect()
        }
        (None, Some(string)) => riscv_features(isa, string),
        (None, None) if options.mattr.is_empty() => return Ok(None),
        (None, None) => isa.usual_features(),
    };
    for change in options
        .mattr
        .iter()
        .map(|change| change.trim())
        .filter(|change| !change.is_empty())
    {
        let name = change.trim_start_matches(['+', '-']);
        let feature = named(isa, name).ok_or_else(|| {
            let help = suggest::help(name, isa.features().map(Feature::name));
            Usage(format!(
                "LLVM {} has no {} feature named {name}{help}",
                isa.llvm_version(),
                isa.arch()
            ))
        })?;
        if change.starts_with('-') {
            features.disable(feature)
        } else {
            features.enable(feature)
        }
    }
    Ok(Some(features))
}

fn named<'a>(isa: &'a Isa, name: &str) -> Option<Feature<'a>> {
    isa.feature_named(name)
        .or_else(|| isa.feature_named(&format!("experimental-{name}")))
}

/// The features of a string such as `rv64i2p1_m2p0_zicsr2p0`. Unknown extensions are left out.
fn riscv_features(isa: &Isa, string: &str) -> FeatureSet {
    let (width, extensions) = string
        .trim_start_matches("rv")
        .split_at_checked(2)
        .unwrap_or_default();
    let mode = format!("{width}bit");
    let names = extensions
        .split('_')
        .map(without_version)
        .chain([mode.as_str()]);
    let mut features = FeatureSet::default();
    names
        .filter_map(|name| named(isa, name))
        .for_each(|feature| features.enable(feature));
    features
}

/// `zve32x` for `zve32x1p0`.
fn without_version(extension: &str) -> &str {
    let is_digit = |c: char| c.is_ascii_digit();
    let major = extension
        .trim_end_matches(is_digit)
        .strip_suffix('p')
        .filter(|rest| rest.ends_with(is_digit));
    major.map_or(extension, |rest| rest.trim_end_matches(is_digit))
}
