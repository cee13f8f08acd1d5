//! Source files, and places in them.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Line numbers are counted from the nearest multiple of this many bytes.
const BLOCK: usize = 1024;

/// The path and text of one file.
pub struct SourceFile {
    path: PathBuf,
    text: String,
    /// The line breaks before each block.
    breaks: Vec<usize>,
}

fn count_breaks(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

impl SourceFile {
    /// Wraps text that was read from `path`.
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Arc<Self> {
        let (path, text): (_, String) = (path.into(), text.into());
        let mut breaks = vec![0];
        for block in text.as_bytes().chunks_exact(BLOCK) {
            breaks.push(breaks[breaks.len() - 1] + count_breaks(block));
        }
        Arc::new(Self { path, text, breaks })
    }

    /// The path as it was opened: an include directory joined with the included name.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The whole text, with any byte-order mark and carriage returns, so that offsets are the file's.
    pub fn text(&self) -> &str {
        &self.text
    }
}

impl fmt::Debug for SourceFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

/// A range of bytes in a source file. It keeps its file alive, and displays as `path:line:column`.
#[derive(Clone)]
pub struct Location {
    file: Arc<SourceFile>,
    range: Range<usize>,
}

impl Location {
    /// The bytes `range` of `file`, clamped to the file and widened to whole characters.
    pub fn new(file: Arc<SourceFile>, range: Range<usize>) -> Self {
        let start = file.text.floor_char_boundary(range.start);
        let end = file
            .text
            .ceil_char_boundary(range.end.clamp(start, file.text.len()));
        Self {
            file,
            range: start..end,
        }
    }

    /// The file.
    pub fn file(&self) -> &Arc<SourceFile> {
        &self.file
    }

    /// The path of the file.
    pub fn path(&self) -> &Path {
        &self.file.path
    }

    /// The byte offsets in [`SourceFile::text`].
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// The text at this place.
    pub fn text(&self) -> &str {
        &self.file.text[self.range()]
    }

    /// The line on which the range starts, from 1.
    pub fn line(&self) -> usize {
        let block = self.range.start / BLOCK;
        1 + self.file.breaks[block]
            + count_breaks(&self.file.text.as_bytes()[block * BLOCK..self.range.start])
    }

    /// The column at which the range starts, in bytes from 1.
    pub fn column(&self) -> usize {
        let before = &self.file.text[..self.range.start];
        before
            .rsplit('\n')
            .next()
            .unwrap_or(before)
            .trim_start_matches('\u{FEFF}')
            .len()
            + 1
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.range == other.range && self.path() == other.path()
    }
}

impl Eq for Location {}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}:{}:{}",
            self.path().display(),
            self.line(),
            self.column()
        )
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
