//! Input files, where `-` is standard input.

use std::io::Read;
use std::ops::Deref;
use std::path::Path;

use anyhow::{Context, Result, bail};

/// The whole content of an input.
pub enum Bytes {
    Mapped(memmap2::Mmap),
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

/// Maps a regular file, and reads anything else to its end.
pub fn bytes(path: &Path) -> Result<Bytes> {
    let load = || -> std::io::Result<Bytes> {
        let mut bytes = Vec::new();
        if path == Path::new("-") {
            std::io::stdin().read_to_end(&mut bytes)?;
            return Ok(Bytes::Read(bytes));
        }
        let mut file = std::fs::File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() && metadata.len() > 0 {
            // SAFETY: the map is only read. As in any tool that maps its input, the file must
            // not be truncated while the command runs.
            return unsafe { memmap2::Mmap::map(&file) }.map(Bytes::Mapped);
        }
        file.read_to_end(&mut bytes)?;
        Ok(Bytes::Read(bytes))
    };
    load().with_context(|| format!("cannot read {}", name(path)))
}

/// Reads UTF-8 text, without its byte-order mark.
pub fn text(path: &Path) -> Result<String> {
    Ok(as_text(&bytes(path)?, path)?.to_owned())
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
