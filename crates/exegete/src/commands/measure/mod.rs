#[derive(clap::Args)]
pub struct Options {}

pub fn run(_: Options, _: &mut crate::stopwatch::Stopwatch) -> anyhow::Result<()> {
    anyhow::bail!("not built yet")
}
