//! The instruction packs.

use anyhow::Result;
use exegete_model::Arch;

use super::PackFile;
use crate::llvm::Llvm;

pub fn lower(llvm: &Llvm) -> Result<Vec<PackFile>> {
    let version = llvm.config(&["--version"])?.concat();
    let pack = |&arch: &Arch| {
        let records = exegete_lower::load_target(llvm.source(), arch, Default::default())?;
        let bytes = exegete_lower::lower_pack(arch, &records, &version)?;
        Ok((format!("{}.pack", arch.pack_name()), bytes))
    };
    let mut distinct = Arch::ALL.to_vec();
    distinct.dedup_by_key(|arch| arch.pack_name());
    distinct.iter().map(pack).collect()
}
