//! Where results go: standard output, or a file that is written whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::draft::Draft;
use crate::{failure, mapped};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
}

/// The `-o` and `--format` flags of commands that print rows.
#[derive(Debug, Default, clap::Args)]
pub struct OutputOptions {
    /// Write to FILE instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The output format [default: what the extension of FILE implies, or a table]
    #[arg(long, value_enum, ignore_case = true)]
    pub format: Option<Format>,
}

impl OutputOptions {
    pub fn format(&self) -> Format {
        let implied = || {
            let extension = self.output.as_ref()?.extension()?.to_str()?;
            clap::ValueEnum::from_str(extension, true).ok()
        };
        self.format.or_else(implied).unwrap_or(Format::Table)
    }

    pub fn open(&self) -> Result<Output> {
        Output::open(self.output.as_deref())
    }
}

/// A buffered destination. A file appears, or replaces the old one, only at [`Output::commit`].
///
/// Open it before long work, so that a path that cannot be written is reported at once.
pub struct Output {
    writer: BufWriter<Checked>,
    name: String,
    draft: Option<Draft>,
}

/// Takes nothing that may have come from an input that changed.
struct Checked(File);

impl Write for Checked {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        mapped::check()?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        mapped::check()
    }
}

impl Output {
    /// `None` and `-` are standard output.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let path = path.filter(|path| *path != Path::new("-"));
        let name = path.map_or("standard output".into(), |path| path.display().to_string());
        let opened = match path {
            Some(path) => Draft::open(path),
            None => (io::stdout().as_fd().try_clone_to_owned()).map(|copy| (copy.into(), None)),
        };
        let (file, draft) = opened.with_context(|| format!("cannot write {name}"))?;
        Ok(Self {
            writer: BufWriter::with_capacity(1 << 16, Checked(file)),
            name,
            draft,
        })
    }

    /// An output that is written only if a flag names it.
    pub fn open_if(path: Option<&Path>) -> Result<Option<Self>> {
        path.map(|path| Self::open(Some(path))).transpose()
    }

    pub fn commit(mut self) -> Result<()> {
        self.flush()?;
        let Some(draft) = self.draft else {
            return Ok(());
        };
        let replaced = draft.replace(&self.writer.get_ref().0);
        replaced.with_context(|| format!("cannot write {}", self.name))
    }

    /// Commits under the first of `name(1)`, `name(2)` and so on that no file has, in the folder
    /// of the path that was opened.
    pub fn commit_as_new(mut self, name: impl Fn(u32) -> PathBuf) -> Result<PathBuf> {
        self.flush()?;
        let draft = self.draft.context("the output is not a file")?;
        let named = draft.name_anew(&self.writer.get_ref().0, (1..).map(name));
        named.with_context(|| format!("cannot write {}", self.name))
    }

    #[cold]
    fn named(&self, error: io::Error) -> io::Error {
        if error.kind() == io::ErrorKind::BrokenPipe {
            failure::note_closed_pipe();
        }
        io::Error::new(error.kind(), format!("cannot write {}: {error}", self.name))
    }
}

/// Refuses to write over an input, which one misplaced `-o` would do, or to write one file twice.
pub fn ensure_apart(
    outputs: impl IntoIterator<Item = impl AsRef<Path>>,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<()> {
    let is_named = |path: &Path| path != Path::new("-");
    let identity = |path: &Path| {
        let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        is_named(path).then(|| (file.dev(), file.ino()))
    };
    let mut written = Vec::new();
    for output in outputs {
        let path = output.as_ref();
        let file = identity(path);
        if file.is_none() && (path.exists() || !is_named(path)) {
            continue;
        }
        let place = std::path::absolute(path).ok();
        if (written.iter()).any(|(other, at)| *at == place || file.is_some() && *other == file) {
            bail!("two outputs would be written to {}", path.display());
        }
        written.push((file, place));
    }
    for input in inputs {
        let file = identity(input.as_ref());
        if file.is_some() && written.iter().any(|(other, _)| *other == file) {
            let input = input.as_ref().display();
            bail!("the output would replace the input {input}");
        }
    }
    Ok(())
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(|error| self.named(error))
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.writer
            .write_all(bytes)
            .map_err(|error| self.named(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|error| self.named(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_file_survives_until_commit() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.csv");
        fs::write(&path, "old").unwrap();

        let mut abandoned = Output::open(Some(&path)).unwrap();
        abandoned.write_all(b"half").unwrap();
        abandoned.flush().unwrap();
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        drop(abandoned);
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");

        let mut output = Output::open(Some(&path)).unwrap();
        output.write_all(b"new").unwrap();
        output.commit().unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "new");
    }

    #[test]
    fn extension_implies_the_format_in_any_case() {
        let format = |path: &str| {
            OutputOptions {
                output: Some(path.into()),
                format: None,
            }
            .format()
        };
        assert_eq!(format("a.CSV"), Format::Csv);
        assert_eq!(format("a.json"), Format::Json);
        assert_eq!(format("a.txt"), Format::Table);
    }
}
