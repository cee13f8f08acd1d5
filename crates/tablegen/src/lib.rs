//! Reads TableGen (`.td`) files into records.

mod diagnostic;
mod location;
mod records;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use diagnostic::{Diagnostic, Label, Severity};
pub use location::{Location, SourceFile};
pub use records::*;

/// The result of loading or reading records.
pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Where [`load`] looks for files, and which macros are set.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Directories searched for included files, in order, after the working directory.
    pub include_dirs: Vec<PathBuf>,
    /// Macros that `#ifdef` finds defined.
    pub defines: Vec<String>,
    /// Text that stands in for files, keyed by [`SourceFile::path`]. The files need not exist.
    pub overlay: BTreeMap<PathBuf, String>,
}

/// Reads the file at `path`, and all that it includes.
pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Records> {
    let _ = options;
    Err(Diagnostic::error(format!(
        "cannot parse {} yet",
        path.as_ref().display()
    )))
}

/// Reads `text` as if it were the file at `path`.
pub fn load_text(path: impl AsRef<Path>, text: &str, options: &Options) -> Result<Records> {
    let mut options = options.clone();
    options
        .overlay
        .insert(path.as_ref().to_owned(), text.to_owned());
    load(path, &options)
}
