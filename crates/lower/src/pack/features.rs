//! Features, and the CPUs that have them.

use std::collections::BTreeSet;

use exegete_model::FeatureSet;
use exegete_tablegen::{Diagnostic, Record, Records, Result};

pub struct Feature<'a> {
    pub name: &'a str,
    /// `None` for an extension that LLVM has no feature for.
    pub record: Option<Record<'a>>,
    /// All that it implies.
    pub implies: BTreeSet<u16>,
}

pub struct Cpu<'a> {
    pub name: &'a str,
    pub features: BTreeSet<u16>,
    pub tuning: BTreeSet<u16>,
}

pub struct Features<'a> {
    pub all: Vec<Feature<'a>>,
    pub cpus: Vec<Cpu<'a>>,
    /// Other names of CPUs, each with the CPU's own.
    pub aliases: Vec<[&'a str; 2]>,
}

impl<'a> Features<'a> {
    pub fn read(records: &'a Records) -> Result<Self> {
        let mut features = Self {
            all: Vec::new(),
            cpus: Vec::new(),
            aliases: Vec::new(),
        };
        let declared = records.derived_from("SubtargetFeature");
        for &record in &declared {
            features.add(record.string("Name")?, Some(record))?;
        }
        for (index, record) in declared.iter().enumerate() {
            features.all[index].implies = features.closure(record.defs("Implies")?)?;
        }
        for record in records.derived_from("Processor") {
            features.cpus.push(Cpu {
                name: record.string("Name")?,
                features: features.closure(record.defs("Features")?)?,
                tuning: features.closure(record.defs("TuneFeatures")?)?,
            });
        }
        features.cpus.sort_by_key(|cpu| cpu.name);
        for record in records.derived_from("ProcessorAlias") {
            features
                .aliases
                .push([record.string("Name")?, record.string("Alias")?]);
        }
        Ok(features)
    }

    /// The number of the feature that `record` declares.
    pub fn number(&self, record: Record<'a>) -> Result<u16> {
        let index = self
            .all
            .iter()
            .position(|feature| feature.record == Some(record));
        index
            .map(|index| index as u16)
            .ok_or_else(|| record.error(format!("`{record}` is not a feature")))
    }

    /// The number of the feature with this name, which is added if LLVM lacks it.
    pub fn named(&mut self, name: &'a str) -> Result<u16> {
        match self.all.iter().position(|feature| feature.name == name) {
            Some(index) => Ok(index as u16),
            None => self.add(name, None),
        }
    }

    fn add(&mut self, name: &'a str, record: Option<Record<'a>>) -> Result<u16> {
        if self.all.len() == FeatureSet::CAPACITY {
            return Err(Diagnostic::error(format!(
                "a pack holds at most {} features",
                FeatureSet::CAPACITY
            )));
        }
        self.all.push(Feature {
            name,
            record,
            implies: BTreeSet::new(),
        });
        Ok(self.all.len() as u16 - 1)
    }

    /// These features, and all that they imply.
    fn closure(&self, mut pending: Vec<Record<'a>>) -> Result<BTreeSet<u16>> {
        let mut numbers = BTreeSet::new();
        while let Some(record) = pending.pop() {
            if numbers.insert(self.number(record)?) {
                pending.extend(record.defs("Implies")?);
            }
        }
        Ok(numbers)
    }
}
