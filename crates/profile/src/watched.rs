//! A file that another program may rewrite while it is read, as perf and linkers do.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// An open file whose reads fail once its content has changed, so no two versions are ever mixed.
///
/// It may be renamed, replaced or deleted. Each clone reads on from a position of its own.
/// What is not a regular file is read as it comes.
#[derive(Clone, Debug)]
pub struct WatchedFile {
    original: Arc<Original>,
    position: u64,
}

#[derive(Debug)]
struct Original {
    file: File,
    path: PathBuf,
    metadata: Metadata,
}

impl WatchedFile {
    /// The message of a read that comes after a change.
    pub const CHANGED: &str = "it changed while it was being read\n  \
        help: wait for the program that writes it, or use a copy";

    pub fn open(path: &Path) -> io::Result<Self> {
        Self::new(File::open(path)?, path)
    }

    /// Watches `file`, which `path` leads to, and reads on from where it stands.
    pub fn resume(mut file: File, path: &Path) -> io::Result<Self> {
        let position = file.stream_position().unwrap_or(0);
        Ok(Self::new(file, path)?.at(position))
    }

    fn new(file: File, path: &Path) -> io::Result<Self> {
        let original = Original {
            metadata: file.metadata()?,
            file,
            path: path.to_owned(),
        };
        Ok(Self {
            original: Arc::new(original),
            position: 0,
        })
    }

    pub fn file(&self) -> &File {
        &self.original.file
    }

    /// As it was when the file was opened.
    pub fn metadata(&self) -> &Metadata {
        &self.original.metadata
    }

    /// A clone that reads from `position`.
    pub fn at(&self, position: u64) -> Self {
        Self {
            original: self.original.clone(),
            position,
        }
    }

    /// Fails unless all that was read so far is of the version that was opened. Linux stamps a
    /// file before it writes to it.
    pub fn check(&self) -> io::Result<()> {
        let old = self.metadata();
        if !old.is_file() {
            return Ok(());
        }
        let new = self.file().metadata()?;
        let content = |file: &Metadata| (file.len(), file.mtime(), file.mtime_nsec());
        let is_touched = (old.ctime(), old.ctime_nsec()) != (new.ctime(), new.ctime_nsec());
        // `cp -p` sets the time of modification, and reproducible builds all have the same one.
        match content(old) != content(&new) || is_touched && !self.is_relabelled(&new) {
            true => Err(io::Error::other(Self::CHANGED)),
            false => Ok(()),
        }
    }

    /// Whether it has other names, owners or permissions, which moves its `ctime` as a write does.
    fn is_relabelled(&self, new: &Metadata) -> bool {
        let label = |file: &Metadata| (file.nlink(), file.mode(), file.uid(), file.gid());
        let is_same = |named: Metadata| (named.dev(), named.ino()) == (new.dev(), new.ino());
        label(self.metadata()) != label(new)
            || !fs::metadata(&self.original.path).is_ok_and(is_same)
    }
}

impl Read for WatchedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.metadata().is_file() {
            return self.file().read(buffer);
        }
        let length = self.file().read_at(buffer, self.position)?;
        self.check()?;
        self.position += length as u64;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    /// What is read of a file that holds `old`, if `change` comes after its first byte.
    fn read_across(change: impl FnOnce(&Path) -> io::Result<()>) -> Result<String, String> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        write_at_the_epoch(&path, "old").unwrap();
        let mut file = WatchedFile::open(&path).unwrap();
        file.read_exact(&mut [0]).unwrap();
        // Older kernels stamp files with a clock that ticks at 100 Hz.
        std::thread::sleep(Duration::from_millis(20));
        change(&path).unwrap();
        io::read_to_string(file).map_err(|error| error.to_string())
    }

    fn write_at_the_epoch(path: &Path, text: &str) -> io::Result<()> {
        fs::write(path, text)?;
        File::open(path)?.set_modified(SystemTime::UNIX_EPOCH)
    }

    #[test]
    fn a_change_in_place_is_an_error_even_if_size_and_date_stay() {
        for text in ["", "new", "older"] {
            let changed = Err(WatchedFile::CHANGED.into());
            assert_eq!(read_across(|path| fs::write(path, text)), changed);
            assert_eq!(read_across(|path| write_at_the_epoch(path, text)), changed);
        }
    }

    #[test]
    fn a_file_that_is_moved_linked_or_deleted_is_read_to_its_end() {
        let other = |path: &Path| path.with_extension("old");
        for rest in [
            read_across(|path| fs::rename(path, other(path)).and(fs::write(path, "new"))),
            read_across(|path| fs::hard_link(path, other(path))),
            read_across(|path| fs::remove_file(path)),
        ] {
            assert_eq!(rest.as_deref(), Ok("ld"));
        }
    }
}
