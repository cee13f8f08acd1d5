//! What a build system asks for: a dependency file, and an output that keeps its time stamp.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use exegete_tablegen::Records;

/// Writes the rule that `output` depends on every included file.
pub fn write_rule(out: &mut impl Write, output: &Path, records: &Records) -> io::Result<()> {
    let mut included: Vec<_> = records.files()[1..]
        .iter()
        .map(|file| escape(file.path()))
        .collect();
    included.sort();
    out.write_all(&escape(output))?;
    out.write_all(b":")?;
    for path in included {
        out.write_all(b" ")?;
        out.write_all(&path)?;
    }
    out.write_all(b"\n")
}

/// Quotes what make and ninja would read as a separator, a comment or a variable.
fn escape(path: &Path) -> Vec<u8> {
    let quoted = path
        .as_os_str()
        .as_encoded_bytes()
        .iter()
        .flat_map(|&byte| {
            let quote = match byte {
                b' ' | b'#' | b':' => Some(b'\\'),
                b'$' => Some(b'$'),
                _ => None,
            };
            quote.into_iter().chain([byte])
        });
    quoted.collect()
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
