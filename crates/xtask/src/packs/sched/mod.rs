//! The scheduling pack of each target.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use exegete_model::Arch;

use super::PackFile;
use crate::llvm::Llvm;

pub fn lower(llvm: &Llvm) -> Result<Vec<PackFile>> {
    let mut seen = BTreeSet::new();
    let targets = Arch::ALL
        .iter()
        .filter(|arch| seen.insert(arch.llvm_target()));
    let pack = |&arch: &Arch| {
        let records = exegete_lower::load_target(llvm.source(), arch, BTreeMap::new())?;
        let bytes = exegete_lower::sched::lower(&records, &exegete_lower::opcode_order(&records)?)?;
        Ok((format!("{}.sched", arch.llvm_target()), bytes))
    };
    targets.map(pack).collect()
}
