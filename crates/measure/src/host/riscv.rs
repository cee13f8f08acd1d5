//! What a RISC-V host is, from the kernel's description of its harts.

use exegete_isa::{Arch, FeatureSet, Isa};

use super::Identity;

/// LLVM's name by the kernel's `uarch`.
const CORES: [(&str, &str); 5] = [
    ("sifive,u74-mc", "sifive-u74"),
    ("sifive,bullet0", "sifive-u74"),
    ("sifive,p550", "sifive-p550"),
    ("eswin,eic770x", "sifive-p550"),
    ("spacemit,x60", "spacemit-x60"),
];

pub fn identify() -> Identity {
    from_cpuinfo(&std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default())
}

fn from_cpuinfo(text: &str) -> Identity {
    let field = |name| {
        text.lines()
            .filter_map(|line| line.split_once(':'))
            .find(|(key, _)| key.trim() == name)
            .map(|(_, value)| value.trim())
    };
    // Linux needs this much, and `isa` is what every hart has.
    let mut words = field("isa")
        .unwrap_or("rv64imafdc")
        .trim_start_matches("rv64")
        .split('_');
    let letters = words.next().unwrap_or_default().chars().map(String::from);
    // Most kernels leave out what an extension implies, such as `zve32x` for `v`.
    let (isa, mut set) = (Isa::builtin(Arch::RiscV64), FeatureSet::default());
    letters
        .chain(words.chain(["64bit"]).map(str::to_owned))
        .filter_map(|name| isa.feature_named(&name))
        .for_each(|feature| set.enable(feature));
    let names = set.iter().map(|id| isa.feature(id).name().to_owned());
    let features: Vec<String> = names.collect();
    let known = CORES
        .iter()
        .find(|(uarch, _)| Some(*uarch) == field("uarch"))
        .map(|&(_, name)| name);
    let nearest = if features.iter().any(|feature| feature == "v") {
        "sifive-p670"
    } else {
        "sifive-u74"
    };
    Identity {
        cpu: known.unwrap_or(nearest),
        is_nearest: known.is_none(),
        brand: field("uarch").unwrap_or("unnamed CPU").to_owned(),
        features,
        virtual_machine: false,
        is_emulated: false,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn letters_and_long_names_are_features_with_all_that_they_imply() {
        let identity =
            super::from_cpuinfo("hart\t: 1\nisa\t\t: rv64imacv_zba\nuarch\t\t: sifive,u74-mc\n");
        assert_eq!((identity.cpu, identity.is_nearest), ("sifive-u74", false));
        let has = |name: &str| identity.features.iter().any(|feature| feature == name);
        assert!(
            ["m", "zba", "64bit", "zmmul", "zaamo", "zca", "zve64x"]
                .into_iter()
                .all(has)
        );
        assert!(!has("zbb"));
    }
}
