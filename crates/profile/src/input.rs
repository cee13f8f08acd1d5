//! A profile's file or stream, and what it holds.

use std::io::{self, Read};
use std::path::PathBuf;

use exegete_fdata::{Format, Header, Sum, yaml};

use crate::error::{InputError, Warning};
use crate::watched::WatchedFile;

pub enum Input {
    /// A file, a named pipe, or the directory of `perf record --threads`.
    Path(PathBuf),
    Stream {
        name: String,
        bytes: Box<dyn Read + Send>,
    },
}

/// An input whose format is known.
pub struct Opened {
    pub format: Format,
    pub(crate) name: String,
    pub(crate) bytes: Box<dyn Read + Send>,
    /// Present if it can be read again.
    pub(crate) path: Option<PathBuf>,
}

impl Input {
    /// How messages name it.
    pub fn name(&self) -> String {
        match self {
            Input::Path(path) => path.display().to_string(),
            Input::Stream { name, .. } => name.clone(),
        }
    }

    pub fn open(self) -> Result<Opened, InputError> {
        let name = self.name();
        let (mut bytes, path): (Box<dyn Read + Send>, _) = match self {
            Input::Stream { bytes, .. } => (bytes, None),
            Input::Path(path) if path.is_dir() && !path.join("data").is_file() => {
                return Err(InputError::Format(
                    "a directory, and not one from `perf record --threads`",
                ));
            }
            Input::Path(path) => {
                let path = if path.is_dir() {
                    path.join("data")
                } else {
                    path
                };
                let file = WatchedFile::open(&path)?;
                let is_regular = file.metadata().is_file();
                (Box::new(file), is_regular.then_some(path))
            }
        };
        let mut start = Vec::with_capacity(Format::PREFIX);
        bytes
            .by_ref()
            .take(Format::PREFIX as u64)
            .read_to_end(&mut start)?;
        let format = Format::detect(&start).map_err(InputError::Format)?;
        Ok(Opened {
            format,
            name,
            bytes: Box::new(io::Cursor::new(start).chain(bytes)),
            path,
        })
    }
}

impl Opened {
    /// Adds its fdata to `sum`, and returns its own header.
    pub fn read_fdata(
        self,
        sum: &mut Sum,
        warnings: &mut Vec<Warning>,
    ) -> Result<Header, exegete_fdata::Error> {
        self.read_lines(warnings, |bytes| sum.read(bytes))
    }

    pub fn read_yaml(
        mut self,
        warnings: &mut Vec<Warning>,
    ) -> Result<yaml::Profile, exegete_fdata::Error> {
        let mut text = Vec::new();
        self.bytes.read_to_end(&mut text)?;
        if memchr::memmem::rfind(&text, b"\n...").is_none() {
            warnings.push(Warning::Unfinished {
                input: self.name,
                ending: "a line `...`",
            });
        }
        yaml::Profile::read(&text)
    }

    /// A cut within the last count of a line leaves a line that is valid, so only its end can tell.
    pub(crate) fn read_lines<T>(
        self,
        warnings: &mut Vec<Warning>,
        read: impl FnOnce(&mut dyn Read) -> T,
    ) -> T {
        let mut bytes = Tail {
            bytes: self.bytes,
            last: None,
        };
        let result = read(&mut bytes);
        if bytes.last.is_some_and(|byte| byte.is_ascii_digit()) {
            warnings.push(Warning::Unfinished {
                input: self.name,
                ending: "a line feed",
            });
        }
        result
    }
}

/// Notes the last byte that is read.
struct Tail {
    bytes: Box<dyn Read + Send>,
    last: Option<u8>,
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        self.last = buffer[..length].last().copied().or(self.last);
        Ok(length)
    }
}
