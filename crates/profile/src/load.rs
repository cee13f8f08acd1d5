//! Sums inputs of any format into one profile of a binary.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use exegete_fdata::{Builder, Format, Profile, Sum, yaml};

use crate::attach::Fit;
use crate::binary::Binary;
use crate::convert::convert;
use crate::error::{Error, InputError, Warning};
use crate::hits::{Hits, Usage};
use crate::options::Options;
use crate::recording::{Found, Reader};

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
    pub bytes: Box<dyn Read + Send>,
    /// Present if it can be read again.
    path: Option<PathBuf>,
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
                let file = File::open(&path)?;
                let is_regular = file.metadata()?.is_file();
                (Box::new(file), is_regular.then_some(path))
            }
        };
        let mut start = Vec::new();
        bytes
            .by_ref()
            .take(Format::PREFIX as u64)
            .read_to_end(&mut start)?;
        let format = Format::detect(&start).map_err(InputError::Format)?;
        Ok(Opened {
            format,
            bytes: Box::new(io::Cursor::new(start).chain(bytes)),
            path,
        })
    }
}

impl Opened {
    pub fn read_yaml(mut self) -> Result<yaml::Profile, exegete_fdata::Error> {
        let mut text = Vec::new();
        self.bytes.read_to_end(&mut text)?;
        yaml::Profile::read(&text)
    }
}

#[derive(Debug, Default)]
pub struct Loaded {
    pub profile: Profile,
    /// Of the recordings and the pre-aggregated text.
    pub usage: Usage,
    /// Whether any input was fdata or YAML, which may be of an older build.
    pub has_stored: bool,
    /// What YAML inputs hold of functions that are gone or changed. It is not in `profile`.
    pub left_out: Fit,
    pub warnings: Vec<Warning>,
}

/// Sums `inputs` for `binary`, which was read from `binary_path`.
pub fn load(
    binary: &Binary,
    binary_path: &Path,
    inputs: Vec<Input>,
    options: &Options,
) -> Result<Loaded, Error> {
    let mut loader = Loader {
        binary,
        binary_path,
        options,
        hits: Hits::default(),
        stored: Builder::default(),
        loaded: Loaded::default(),
    };
    let count = inputs.len();
    let mut empty = Vec::new();
    let mut input = String::new();
    for next in inputs {
        input = next.name();
        match loader.add(next, &input) {
            Ok(found) => empty.extend(found.map(|found| (input.clone(), found))),
            Err(cause) => return Err(Error::Input { input, cause }),
        }
    }
    let no_samples = |(input, found)| Error::NoSamples {
        input,
        binary: binary_path.display().to_string(),
        found,
    };
    if empty.len() == count {
        return Err(no_samples(empty.into_iter().next().unwrap_or_default()));
    }
    let Loader {
        mut hits,
        mut stored,
        mut loaded,
        ..
    } = loader;
    loaded.warnings.extend(
        empty
            .into_iter()
            .map(|(input, found)| Warning::NoSamples { input, found }),
    );
    loaded.profile = convert(binary, &mut hits, options, &mut loaded.warnings);
    loaded.usage = hits.usage;
    if loaded.has_stored {
        let added = stored.add(&loaded.profile);
        added.map_err(|cause| Error::Input {
            input: "the recordings with the stored profiles".into(),
            cause: cause.into(),
        })?;
        loaded.profile = stored.finish();
    } else if loaded.profile.is_empty() {
        return Err(no_samples((
            input,
            "what it holds of the binary is only returns, or runs within one block".into(),
        )));
    }
    Ok(loaded)
}

struct Loader<'a> {
    binary: &'a Binary<'a>,
    binary_path: &'a Path,
    options: &'a Options,
    hits: Hits,
    stored: Builder,
    loaded: Loaded,
}

impl Loader<'_> {
    /// Adds an input. If it has nothing for the binary, returns what it has instead.
    fn add(&mut self, input: Input, name: &str) -> Result<Option<String>, InputError> {
        let opened = input.open()?;
        let reader = || Reader::new(self.binary, self.binary_path, self.options);
        let found = match (opened.format, &opened.path) {
            (Format::Empty, _) => return Ok(Some("it is empty".into())),
            (Format::Fdata | Format::Yaml, _) => return self.add_stored(opened),
            (Format::PerfData, Some(path)) => reader().read_file(path, name)?,
            (Format::PerfData, None) => reader().read_stream(opened.bytes, name)?,
            (Format::PreAggregated, _) => {
                let hits = Hits::from_text(opened.bytes, self.binary, self.options)?;
                let help = self
                    .binary
                    .build_id()
                    .map(|id| format!("the binary is build {id}"));
                Found {
                    hits,
                    warnings: Vec::new(),
                    help,
                }
            }
        };
        let absence = found.hits.is_empty().then(|| {
            let cut = found
                .warnings
                .iter()
                .filter(|warning| matches!(warning, Warning::CutShort { .. }));
            let lines = [found.hits.usage.describe()]
                .into_iter()
                .chain(cut.map(Warning::to_string));
            Vec::from_iter(lines.chain(found.help)).join("\n  ")
        });
        self.loaded.warnings.extend(found.warnings);
        self.hits.add(found.hits)?;
        Ok(absence)
    }

    fn add_stored(&mut self, opened: Opened) -> Result<Option<String>, InputError> {
        let (profile, is_empty, is_of_input);
        if opened.format == Format::Yaml {
            let stored = opened.read_yaml()?;
            profile = crate::yaml::from_yaml(self.binary, &stored, &mut self.loaded.left_out)?;
            (is_empty, is_of_input) = (stored.functions.is_empty(), true);
        } else {
            let mut sum = Sum::default();
            sum.read(opened.bytes)?;
            profile = sum.finish();
            // What was translated can be summed with recordings that are, and nothing else.
            let is_translated = profile.header.bolted == Some(true) && self.options.translate;
            (is_empty, is_of_input) = (profile.is_empty(), !is_translated);
        }
        if is_of_input && !is_empty && self.binary.is_bolted() {
            return Err(InputError::WrongBinary(format!(
                "it names places in BOLT's input, and {} is BOLT's output\n  help: pass the binary from before BOLT",
                self.binary_path.display()
            )));
        }
        self.stored.add(&profile)?;
        self.loaded.has_stored |= !is_empty;
        Ok(is_empty.then(|| "it holds no counts".into()))
    }
}
