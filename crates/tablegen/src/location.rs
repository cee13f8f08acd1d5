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

/// The lines that end within `range`. A line ends with LF, CRLF or CR.
fn count_breaks(text: &str, range: Range<usize>) -> usize {
    let (part, rest) = (
        &text.as_bytes()[range.clone()],
        &text.as_bytes()[range.start..],
    );
    let returns = memchr::memchr_iter(b'\r', part).filter(|at| rest.get(at + 1) != Some(&b'\n'));
    memchr::memchr_iter(b'\n', part).count() + returns.count()
}

/// Whole lines of a file.
pub(crate) struct Lines {
    /// The number of the first.
    pub first: usize,
    /// Their offset in the file.
    pub start: usize,
    /// With LF in place of each CR that ends a line alone.
    pub text: String,
}

impl SourceFile {
    /// Wraps text that was read from `path`.
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Arc<Self> {
        let (path, text): (_, String) = (path.into(), text.into());
        let mut breaks = vec![0];
        for block in 0..text.len() / BLOCK {
            breaks.push(breaks[block] + count_breaks(&text, block * BLOCK..(block + 1) * BLOCK));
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

    /// The line that holds the byte `at`, from 1.
    fn line(&self, at: usize) -> usize {
        1 + self.breaks[at / BLOCK] + count_breaks(&self.text, at - at % BLOCK..at)
    }

    /// The offset after the last CR or LF before `at`.
    fn line_start(&self, at: usize) -> usize {
        memchr::memrchr2(b'\n', b'\r', &self.text.as_bytes()[..at]).map_or(0, |end| end + 1)
    }

    /// The lines that `range` touches. The end of the file belongs to the last line.
    pub(crate) fn lines(&self, range: Range<usize>) -> Lines {
        let before = self.text[..range.start].trim_end_matches(['\n', '\r']);
        let start = self.line_start(before.len());
        let after = &self.text.as_bytes()[range.end..];
        let end = range.end + memchr::memchr2(b'\n', b'\r', after).map_or(after.len(), |at| at + 1);
        let whole = &self.text[start..end];
        let mut text = String::with_capacity(whole.len());
        for (at, character) in whole.char_indices() {
            let is_lone = character == '\r' && !whole[at..].starts_with("\r\n");
            text.push(if is_lone { '\n' } else { character });
        }
        let first = self.line(start);
        Lines { first, start, text }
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
        self.file.line(self.range.start)
    }

    /// The column at which the range starts, in bytes from 1.
    pub fn column(&self) -> usize {
        let before = &self.file.text[self.file.line_start(self.range.start)..self.range.start];
        before.trim_start_matches('\u{FEFF}').len() + 1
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
