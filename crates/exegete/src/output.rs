//! Where results go: standard output, or a file that is written whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempPath;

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
    writer: BufWriter<File>,
    name: String,
    rename: Option<(TempPath, PathBuf)>,
}

impl Output {
    /// `None` and `-` are standard output.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let path = path.filter(|path| *path != Path::new("-"));
        let name = path.map_or("standard output".into(), |path| path.display().to_string());
        let (file, rename) = create(path).with_context(|| format!("cannot write {name}"))?;
        Ok(Self {
            writer: BufWriter::with_capacity(1 << 16, file),
            name,
            rename,
        })
    }

    pub fn commit(mut self) -> Result<()> {
        self.flush()?;
        if let Some((temporary, path)) = self.rename {
            let renamed = temporary.persist(path).map_err(io::Error::from);
            renamed.with_context(|| format!("cannot write {}", self.name))?;
        }
        Ok(())
    }

    /// Commits under the first of `name(1)`, `name(2)` and so on that no file has, in the folder
    /// of the path that was opened.
    pub fn commit_as_new(mut self, name: impl Fn(u32) -> PathBuf) -> Result<PathBuf> {
        self.flush()?;
        let (mut temporary, _) = self.rename.context("the output is not a file")?;
        let mut number = 1;
        loop {
            let path = name(number);
            match temporary.persist_noclobber(&path) {
                Ok(()) => return Ok(path),
                Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => {
                    temporary = taken.path
                }
                Err(failure) => {
                    return Err(failure.error)
                        .with_context(|| format!("cannot write {}", path.display()));
                }
            }
            number += 1;
        }
    }

    fn named(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot write {}: {error}", self.name))
    }
}

fn create(path: Option<&Path>) -> io::Result<(File, Option<(TempPath, PathBuf)>)> {
    let Some(path) = path else {
        return Ok((io::stdout().as_fd().try_clone_to_owned()?.into(), None));
    };
    let (path, permissions) = match fs::metadata(path) {
        // Devices and pipes cannot be replaced, and a directory fails here with its own error.
        Ok(old) if !old.is_file() => return Ok((File::options().write(true).open(path)?, None)),
        Ok(old) => {
            // A rename would replace a file that the user may not write.
            File::options().write(true).open(path)?;
            (fs::canonicalize(path)?, old.permissions())
        }
        Err(_) => (std::path::absolute(path)?, Permissions::from_mode(0o666)),
    };
    let folder = path.parent().unwrap_or(&path);
    // Checked first, because the next error would name the temporary file.
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK)?;
    let (file, temporary) = tempfile::Builder::new()
        .prefix(".exegete-")
        .permissions(permissions)
        .tempfile_in(folder)?
        .into_parts();
    Ok((file, Some((temporary, path))))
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
        drop(abandoned);
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);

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
