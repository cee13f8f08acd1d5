pub fn run(_: &crate::llvm::Llvm, _full: bool) -> anyhow::Result<()> {
    anyhow::bail!("not built yet")
}
