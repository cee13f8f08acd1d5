//! What a build system asks for: a dependency file, and an output that keeps its time stamp.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use exegete_tablegen::Records;

/// Writes the rule that `output` depends on every included file.
pub fn write_rule(out: &mut impl Write, output: &Path, records: &Records) -> io::Result<()> {
    let mut included = records.files()[1..]
        .iter()
        .map(|file| escape(file.path()))
        .collect::<io::Result<Vec<_>>>()?;
    included.sort();
    out.write_all(&escape(output)?)?;
    out.write_all(b":")?;
    for path in included {
        out.write_all(b" ")?;
        out.write_all(&path)?;
    }
    out.write_all(b"\n")
}

/// Quotes what make and ninja would read as a separator, a comment or a variable.
fn escape(path: &Path) -> io::Result<Vec<u8>> {
    let mut quoted = Vec::new();
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte {
            b'\n' | b'\r' | b'\t' => {
                let cause = "a dependency file cannot name a path with a line break or a tab";
                return Err(io::Error::other(format!("{cause}: {path:?}")));
            }
            b' ' | b'#' | b':' => {
                // Backslashes are plain, except before what one quotes.
                let before = quoted
                    .iter()
                    .rev()
                    .take_while(|&&byte| byte == b'\\')
                    .count();
                quoted.resize(quoted.len() + before + 1, b'\\');
            }
            b'$' => quoted.push(b'$'),
            _ => {}
        }
        quoted.push(byte);
    }
    Ok(quoted)
}

/// Passes bytes on, and compares them with those of an existing file.
pub struct Comparison<W> {
    out: W,
    /// The rest of the file, for as long as it has matched.
    old: Option<BufReader<File>>,
}

impl<W: Write> Comparison<W> {
    pub fn new(path: &Path, out: W) -> Self {
        // Reading a pipe or a device would take its data away, or wait.
        let old = path.is_file().then(|| File::open(path).ok()).flatten();
        Self {
            out,
            old: old.map(BufReader::new),
        }
    }

    pub fn differs(self) -> bool {
        !self
            .old
            .is_some_and(|mut old| old.fill_buf().is_ok_and(<[u8]>::is_empty))
    }
}

impl<W: Write> Write for Comparison<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.old.take_if(|old| {
            let mut expected = vec![0; bytes.len()];
            old.read_exact(&mut expected).is_err() || expected != bytes
        });
        self.out.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
