//! A file that has no name until it is whole, so that not even a kill leaves a part of it behind.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, PROC_SUPER_MAGIC};
use tempfile::{NamedTempFile, TempPath};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// The name that an unnamed file is to take.
pub struct Draft {
    path: PathBuf,
}

impl Draft {
    /// The file to write for `path`. It comes with no draft if it can only be written in place.
    pub fn open(path: &Path) -> io::Result<(File, Option<Self>)> {
        let old = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            other => Some(other?),
        };
        let is_special = old.as_ref().is_some_and(|old| !old.is_file());
        let Some(path) = follow_links(path)?.filter(|_| !is_special) else {
            return Ok((File::options().append(true).open(path)?, None));
        };
        if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(rustix::io::Errno::ISDIR.into());
        }
        if old.is_some() {
            // A rename would replace a file that the user may not write.
            File::options().write(true).open(&path)?;
        }
        let draft = Self { path };
        let file = unnamed_file(draft.folder()).map_err(|error| match old {
            Some(_) => io::Error::other(format!("no new file can be made beside it: {error}")),
            None => error,
        })?;
        old.iter().for_each(|old| inherit(&file, old));
        Ok((file, Some(draft)))
    }

    /// Puts `file` in the place of whatever has the name.
    pub fn replace(self, file: &File) -> io::Result<()> {
        match link(file, &self.path) {
            Ok(()) => Ok(()),
            Err(_) => Ok(self.hidden_name(file)?.persist(&self.path)?),
        }
    }

    /// Gives `file` the first of `names` that is free, which must be in the draft's folder.
    pub fn name_anew(
        self,
        file: &File,
        names: impl Iterator<Item = PathBuf>,
    ) -> io::Result<PathBuf> {
        let mut names = names.peekable();
        while let Some(path) = names.peek() {
            match link(file, path) {
                Ok(()) => return Ok(path.clone()),
                Err(taken) if taken.kind() == ErrorKind::AlreadyExists => names.next(),
                Err(_) => break,
            };
        }
        let mut hidden = self.hidden_name(file)?;
        for path in names {
            match hidden.persist_noclobber(&path) {
                Ok(()) => return Ok(path),
                Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => hidden = taken.path,
                Err(failure) => return Err(failure.error),
            }
        }
        Err(ErrorKind::AlreadyExists.into())
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Only a rename replaces a file in one step, and it needs a name to start from.
    fn hidden_name(&self, file: &File) -> io::Result<TempPath> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(".exegete-");
        match builder.make_in(self.folder(), |path| link(file, path)) {
            Ok(linked) => Ok(linked.into_temp_path()),
            // NFS and FAT cannot name a file that has no name.
            Err(_) => copy(file, builder.tempfile_in(self.folder())?),
        }
    }
}

/// Where `path` leads, whether or not a file is there. `None` for a descriptor such as
/// `/dev/stdout`, whose file others are writing too.
fn follow_links(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let (Ok(target), Some(folder)) = (fs::read_link(&path), path.parent()) else {
            break;
        };
        if rustix::fs::statfs(folder)?.f_type == PROC_SUPER_MAGIC {
            return Ok(None);
        }
        path = folder.join(target);
    }
    Ok(Some(path))
}

fn unnamed_file(folder: &Path) -> io::Result<File> {
    let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    let mode = Mode::from_raw_mode(0o666);
    match rustix::fs::open(folder, flags, mode) {
        Err(rustix::io::Errno::OPNOTSUPP) => {
            let permissions = std::os::unix::fs::PermissionsExt::from_mode(mode.bits());
            let named = tempfile::Builder::new()
                .permissions(permissions)
                .tempfile_in(folder)?;
            Ok(named.into_file())
        }
        opened => Ok(opened?.into()),
    }
}

/// As far as the user and the file system allow.
fn inherit(file: &File, old: &Metadata) {
    let _ = fchown(file, None, Some(old.gid()));
    let _ = fchown(file, Some(old.uid()), None);
    let _ = file.set_permissions(old.permissions());
}

fn link(file: &File, path: &Path) -> io::Result<()> {
    let open = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(rustix::fs::linkat(
        CWD,
        open,
        CWD,
        path,
        AtFlags::SYMLINK_FOLLOW,
    )?)
}

fn copy(mut file: &File, named: NamedTempFile) -> io::Result<TempPath> {
    file.rewind()?;
    io::copy(&mut file, &mut named.as_file())?;
    inherit(named.as_file(), &file.metadata()?);
    // NFS may report a full disk no sooner than this.
    named.as_file().sync_data()?;
    Ok(named.into_temp_path())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_that_cannot_be_linked_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let mut unlinked = NamedTempFile::new_in(&folder).unwrap().into_file();
        unlinked.write_all(b"whole").unwrap();
        assert!(link(&unlinked, &path).is_err());
        Draft { path: path.clone() }.replace(&unlinked).unwrap();
        assert_eq!(fs::read(path).unwrap(), b"whole");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn a_new_name_replaces_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let names = ["1", "2"].map(|name| folder.path().join(name));
        fs::write(&names[0], "old").unwrap();
        let (file, draft) = Draft::open(&names[0]).unwrap();
        let named = draft.unwrap().name_anew(&file, names.iter().cloned());
        assert_eq!(named.unwrap(), names[1]);
        assert_eq!(fs::read(&names[0]).unwrap(), b"old");
    }
}
