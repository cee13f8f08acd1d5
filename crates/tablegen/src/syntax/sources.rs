//! Finds and reads source files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::store::{Res, Store};
use crate::{Options, SourceFile, limits};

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
    bytes: usize,
    includes: usize,
}

impl<'a> Sources<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            opened: FxHashMap::default(),
            bytes: 0,
            includes: 0,
        }
    }

    pub fn main(&mut self, store: &mut Store, path: &Path) -> Res<Source> {
        self.open(store, path)
            .map_err(|cause| store.fail(format!("cannot read {}: {cause}", path.display())))
    }

    pub fn include(&mut self, store: &mut Store, name: &str) -> Res<Source> {
        self.includes += 1;
        store.within(self.includes, limits::INCLUDES, "includes")?;
        let dirs = &self.options.include_dirs;
        for path in std::iter::once(name.into()).chain(dirs.iter().map(|dir| dir.join(name))) {
            match self.open(store, &path) {
                Ok(source) => return Ok(source),
                Err(cause)
                    if matches!(
                        cause.kind(),
                        io::ErrorKind::NotFound
                            | io::ErrorKind::NotADirectory
                            | io::ErrorKind::IsADirectory
                    ) => {}
                Err(cause) => {
                    return Err(store.fail(format!("cannot read {}: {cause}", path.display())));
                }
            }
        }
        let searched: String = dirs
            .iter()
            .map(|dir| format!(", {}", dir.display()))
            .collect();
        let stop = store.fail(format!("cannot find the included file \"{name}\""));
        Err(store.advise(
            stop,
            format!("searched the working directory{searched}; add a directory with -I"),
        ))
    }

    fn open(&mut self, store: &mut Store, path: &Path) -> io::Result<Source> {
        let source = match self.opened.get(path) {
            Some(source) => source.clone(),
            None => {
                let (text, damaged) = match self.options.overlay.get(path) {
                    Some(text) => (text.clone(), false),
                    None => read(path)?,
                };
                let file = SourceFile::new(path, text);
                let source = Source {
                    base: store.places.add_file(file.clone()),
                    file,
                    damaged,
                };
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
        return Err(io::Error::other(format!(
            "more than {} bytes of source, which is the limit",
            limits::SOURCE_BYTES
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
