//! Finds and reads source files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Lexed;
use crate::{Diagnostic, Options, SourceFile, limits};

/// A file, and the offset of its first byte among all files.
#[derive(Clone)]
pub struct Source {
    pub file: Arc<SourceFile>,
    pub base: u32,
    /// Whether bytes that are not UTF-8 were replaced. They may only be in comments.
    pub damaged: bool,
}

pub struct Sources<'a> {
    options: &'a Options,
    opened: FxHashMap<PathBuf, Source>,
    /// The files that were opened since the last batch.
    pub fresh: Vec<(u32, Arc<SourceFile>)>,
    next_base: u32,
    bytes: usize,
    includes: usize,
}

fn unreadable(path: &Path, cause: io::Error) -> Box<Diagnostic> {
    Diagnostic::error(format!("cannot read {}: {cause}", path.display())).into()
}

impl<'a> Sources<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            opened: FxHashMap::default(),
            fresh: Vec::new(),
            next_base: 0,
            bytes: 0,
            includes: 0,
        }
    }

    pub fn main(&mut self, path: &Path) -> Lexed<Source> {
        self.open(path).map_err(|cause| unreadable(path, cause))
    }

    pub fn include(&mut self, name: &str) -> Lexed<Source> {
        self.includes += 1;
        if self.includes > limits::INCLUDES {
            return Err(Diagnostic::error(limits::exceeded(limits::INCLUDES, "includes")).into());
        }
        let dirs = &self.options.include_dirs;
        for path in std::iter::once(name.into()).chain(dirs.iter().map(|dir| dir.join(name))) {
            match self.open(&path) {
                Err(cause)
                    if matches!(
                        cause.kind(),
                        io::ErrorKind::NotFound
                            | io::ErrorKind::NotADirectory
                            | io::ErrorKind::IsADirectory
                    ) => {}
                opened => return opened.map_err(|cause| unreadable(&path, cause)),
            }
        }
        let searched: String = dirs
            .iter()
            .map(|dir| format!(", {}", dir.display()))
            .collect();
        let error = Diagnostic::error(format!("cannot find the included file \"{name}\""));
        Err(error
            .help(format!(
                "searched the working directory{searched}; add a directory with -I"
            ))
            .into())
    }

    fn open(&mut self, path: &Path) -> io::Result<Source> {
        let source = match self.opened.get(path) {
            Some(source) => source.clone(),
            None => {
                let (text, damaged) = match self.options.overlay.get(path) {
                    Some(text) => (text.clone(), false),
                    None => read(path)?,
                };
                check_size(text.len() as u64)?;
                let source = Source {
                    base: self.next_base,
                    file: SourceFile::new(path, text),
                    damaged,
                };
                self.next_base += source.file.text().len() as u32 + 1;
                self.fresh.push((source.base, source.file.clone()));
                self.opened.entry(path.to_owned()).or_insert(source).clone()
            }
        };
        self.bytes += source.file.text().len();
        check_size(self.bytes as u64)?;
        Ok(source)
    }
}

fn check_size(bytes: u64) -> io::Result<()> {
    if bytes > limits::SOURCE_BYTES as u64 {
        return Err(io::Error::other(limits::exceeded(
            limits::SOURCE_BYTES,
            "bytes of source",
        )));
    }
    Ok(())
}

fn read(path: &Path) -> io::Result<(String, bool)> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    check_size(size)?;
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(limits::SOURCE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64)?;
    if bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF") {
        return Err(io::Error::other("it is UTF-16; save it as UTF-8"));
    }
    Ok(match String::from_utf8(bytes) {
        Ok(text) => (text, false),
        Err(error) => (String::from_utf8_lossy(error.as_bytes()).into_owned(), true),
    })
}
