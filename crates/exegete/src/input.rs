//! Input files, where `-` is standard input.

use std::io::{self, Read};
use std::ops::Deref;
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, Result, bail};
use exegete_profile::WatchedFile;

use crate::mapped::Mapped;

/// The whole content of an input.
pub enum Bytes {
    Mapped(Mapped),
    Read(Vec<u8>),
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Bytes::Mapped(map) => map,
            Bytes::Read(bytes) => bytes,
        }
    }
}

/// How messages name `path`.
pub fn name(path: &Path) -> String {
    if path == Path::new("-") {
        "standard input".to_owned()
    } else {
        path.display().to_string()
    }
}

pub fn open(path: &Path) -> io::Result<WatchedFile> {
    if path != Path::new("-") {
        return WatchedFile::open(path);
    }
    let file = io::stdin().as_fd().try_clone_to_owned()?;
    WatchedFile::resume(file.into(), "/dev/stdin".as_ref())
}

/// Maps a regular file, and reads anything else to its end.
pub fn bytes(path: &Path) -> Result<Bytes> {
    load(path, |file| {
        let metadata = file.metadata();
        match path != Path::new("-") && metadata.is_file() && metadata.len() > 0 {
            true => Mapped::new(file, name(path)).map(Bytes::Mapped),
            false => read(file).map(Bytes::Read),
        }
    })
}

/// Reads UTF-8 text, without its byte-order mark. It is never mapped: a `str` must stay valid.
pub fn text(path: &Path) -> Result<String> {
    let mut text = String::from_utf8(load(path, read)?)
        .or_else(|error| as_text(error.as_bytes(), path).map(str::to_owned))?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}

fn load<T>(path: &Path, take: impl FnOnce(WatchedFile) -> io::Result<T>) -> Result<T> {
    let taken = open(path).and_then(take);
    taken.with_context(|| format!("cannot read {}", name(path)))
}

fn read(file: WatchedFile) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.file().read_to_end(&mut bytes)?;
    file.check().map(|()| bytes)
}

/// Like [`text`], for the `bytes` that were read from `path`.
pub fn as_text<'a>(bytes: &'a [u8], path: &Path) -> Result<&'a str> {
    match str::from_utf8(bytes) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}')),
        Err(_) if matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => {
            bail!("{} is UTF-16\n  help: save it as UTF-8", name(path))
        }
        Err(cause) => {
            let before = &bytes[..cause.valid_up_to()];
            let line = before.split(|&byte| byte == b'\n').count();
            bail!("{} is not UTF-8 text, at line {line}", name(path))
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_in_another_encoding_is_refused_with_its_cause() {
        let refusal = |bytes| super::as_text(bytes, "a".as_ref()).unwrap_err().to_string();
        assert_eq!(refusal(b"ok\ncaf\xe9"), "a is not UTF-8 text, at line 2");
        assert!(refusal(b"\xff\xfeo\0k\0").starts_with("a is UTF-16"));
    }
}
