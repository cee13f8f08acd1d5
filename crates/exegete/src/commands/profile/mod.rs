#[derive(clap::Args)]
pub struct Options {}

pub fn run(_: Options, _: &mut crate::stopwatch::Stopwatch) -> anyhow::Result<()> {
    anyhow::bail!("not built yet")
}

#[derive(clap::Args)]
pub struct Perf2boltOptions {}

pub fn perf2bolt(_: Perf2boltOptions, _: &mut crate::stopwatch::Stopwatch) -> anyhow::Result<()> {
    anyhow::bail!("not built yet")
}

#[derive(clap::Args)]
pub struct MergeFdataOptions {}

pub fn merge_fdata(
    _: MergeFdataOptions,
    _: &mut crate::stopwatch::Stopwatch,
) -> anyhow::Result<()> {
    anyhow::bail!("not built yet")
}
