//! The checkout, its built command, and the cache outside it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result};

use crate::process;

pub fn root() -> &'static Path {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest.ancestors().nth(2).unwrap_or(manifest)
}

/// A folder for downloads and other things that are slow to make, created if need be.
pub fn cache(name: &str) -> Result<PathBuf> {
    let base = std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        .context("neither XDG_CACHE_HOME nor HOME is set")?;
    let folder = base.join("exegete").join(name);
    std::fs::create_dir_all(&folder)
        .with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(folder)
}

/// The path of the release build of the command, which the first call brings up to date.
pub fn exegete_path() -> Result<PathBuf> {
    static BUILT: OnceLock<()> = OnceLock::new();
    if BUILT.get().is_none() {
        let build = ["build", "--quiet", "--release", "--package", "exegete"];
        process::stdout(Command::new(env!("CARGO")).args(build).current_dir(root()))?;
        BUILT.get_or_init(|| ());
    }
    Ok(std::env::current_exe()?.with_file_name("exegete"))
}

pub fn exegete() -> Result<Command> {
    Ok(Command::new(exegete_path()?))
}
