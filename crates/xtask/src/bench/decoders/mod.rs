pub fn run(_: &crate::llvm::Llvm) -> anyhow::Result<()> {
    anyhow::bail!("not built yet")
}
