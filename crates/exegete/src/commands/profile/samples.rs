//! The binary and the profiles that a command is given.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use exegete_profile::{Binary, Fit, Input, Loaded};

use crate::failure::{Usage, warn};
use crate::input;
use crate::parallel;

#[derive(clap::Args)]
pub struct Sources {
    /// The program, shared library or kernel that was profiled
    pub binary: PathBuf,
    /// perf recordings, pre-aggregated text, fdata or YAML; they are summed
    #[arg(required = true, value_name = "PROFILE")]
    pub profiles: Vec<PathBuf>,
    /// Count instruction addresses even if there are branch stacks
    #[arg(long)]
    pub basic: bool,
    /// Use only the samples of this process
    #[arg(long)]
    pub pid: Option<u32>,
    /// The file name or path that BINARY had when it was recorded
    #[arg(long, value_name = "NAME")]
    pub recorded_as: Option<PathBuf>,
    /// Use what was recorded under BINARY's name, even from another build
    #[arg(long)]
    pub ignore_build_id: bool,
}

impl Sources {
    pub fn options(&self) -> exegete_profile::Options {
        exegete_profile::Options {
            basic: self.basic,
            pid: self.pid,
            recorded_as: self.recorded_as.clone(),
            ignore_build_id: self.ignore_build_id,
            ..Default::default()
        }
    }

    /// `file` is the content of the binary.
    pub fn parse<'a>(&self, file: &'a input::Bytes) -> Result<Binary<'a>> {
        ensure_one_stdin(self.paths())?;
        parallel::start();
        let binary = Binary::parse(file)
            .with_context(|| format!("cannot use {} as the binary", input::name(&self.binary)))?;
        let input::Bytes::Mapped(map) = file else {
            return Ok(binary);
        };
        Ok(binary.releasing_with(|| map.release()))
    }

    /// Sums the profiles, and prints the warnings.
    pub fn load<'a>(
        &self,
        binary: &'a Binary<'a>,
        options: &exegete_profile::Options,
    ) -> Result<Loaded<'a>> {
        let loaded = exegete_profile::load(binary, &self.binary, inputs(&self.profiles)?, options)?;
        loaded.warnings.iter().for_each(warn);
        Ok(loaded)
    }

    /// Every file that is read.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.profiles.iter().chain([&self.binary])
    }

    /// Refuses stored profiles of which nothing applies to the binary.
    pub fn ensure_some_fit(&self, fit: &Fit) -> Result<()> {
        let hottest = fit
            .missing
            .iter()
            .chain(&fit.stale)
            .max_by_key(|function| function.1);
        if let (0, Some((name, _))) = (fit.fitting, hottest) {
            bail!(
                "nothing in the profile fits {}\n  of its functions, such as {:?}, {} are missing and {} have other code\n  \
                 help: pass the binary that was profiled",
                self.binary.display(),
                String::from_utf8_lossy(name),
                fit.missing.len(),
                fit.stale.len()
            );
        }
        Ok(())
    }
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn ensure_one_stdin<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    if paths.into_iter().filter(|path| is_stdin(path)).count() > 1 {
        bail!(Usage("standard input can be given only once".into()));
    }
    Ok(())
}

pub fn inputs(paths: &[PathBuf]) -> Result<Vec<Input>> {
    ensure_one_stdin(paths)?;
    let open = |path: &PathBuf| match is_stdin(path) {
        true => Ok(Input::Stream {
            name: input::name(path),
            bytes: Box::new(input::open(path).context("cannot read standard input")?),
        }),
        false => Ok(Input::Path(path.clone())),
    };
    paths.iter().map(open).collect()
}

pub fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}
