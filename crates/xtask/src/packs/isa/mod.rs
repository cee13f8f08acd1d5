pub fn lower(_: &crate::llvm::Llvm) -> anyhow::Result<Vec<super::PackFile>> {
    Ok(Vec::new())
}
