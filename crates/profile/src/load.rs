//! Sums inputs of any format into one profile of a binary.

use std::io::Write;
use std::path::Path;

use exegete_fdata::{Builder, Format, Profile, Sum};

use crate::attach::{self, Attached, Attacher, Fit};
use crate::binary::{Binary, Place};
use crate::convert::{Converted, convert};
use crate::error::{Error, InputError, Warning};
use crate::graph::Decoded;
use crate::hits::Hits;
use crate::input::{Input, Opened};
use crate::options::Options;
use crate::recording::{Found, Reader};
use crate::usage::Usage;
use crate::{aggregated, yaml};

/// The sum of some inputs, as a profile of one binary.
pub struct Loaded<'a> {
    /// Of the recordings and the pre-aggregated text.
    pub usage: Usage,
    /// Whether any input was fdata or YAML, which may be of an older build.
    pub has_stored: bool,
    pub warnings: Vec<Warning>,
    binary: &'a Binary<'a>,
    profile: Profile,
    /// What YAML inputs hold of functions that are gone or changed. It is not in `profile`.
    left_out: Fit,
    /// What each name stands for, and the code there, once they are known.
    places: Option<Vec<Option<Place>>>,
    decoded: Option<Decoded<'a>>,
}

impl<'a> Loaded<'a> {
    /// The counts by name: this is fdata.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// The counts on functions, blocks and edges.
    pub fn attach(&mut self) -> Attached<'a> {
        let (binary, left_out) = (self.binary, self.left_out.clone());
        self.attacher().attach_all(binary, left_out)
    }

    /// Writes BOLT's YAML, which names the binary by its path.
    pub fn write_yaml(
        &mut self,
        binary_path: &Path,
        out: impl Write,
    ) -> Result<(), exegete_fdata::Error> {
        let is_stored = self.has_stored;
        yaml::write(&self.attacher(), is_stored, binary_path, out)
    }

    fn attacher(&mut self) -> Attacher<'_> {
        let places = self.places.get_or_insert_with(|| {
            let (places, decoded) = attach::find_places(self.binary, &self.profile);
            self.decoded = Some(decoded);
            places
        });
        let functions = places.iter().flatten().map(|place| place.0);
        let decoded = self
            .decoded
            .get_or_insert_with(|| Decoded::new(self.binary, functions));
        Attacher::new(decoded, &self.profile, places)
    }
}

/// Sums `inputs` for `binary`, which was read from `binary_path`.
pub fn load<'a>(
    binary: &'a Binary<'a>,
    binary_path: &Path,
    inputs: Vec<Input>,
    options: &Options,
) -> Result<Loaded<'a>, Error> {
    let mut loader = Loader {
        binary,
        binary_path,
        options,
        hits: Hits::default(),
        stored: None,
        left_out: Fit::default(),
        warnings: Vec::new(),
    };
    let count = inputs.len();
    let mut empty = Vec::new();
    let mut input = String::new();
    for next in inputs {
        input = next.name();
        match loader.add(next) {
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
        hits,
        stored,
        left_out,
        mut warnings,
        ..
    } = loader;
    warnings.extend(
        empty
            .into_iter()
            .map(|(input, found)| Warning::NoSamples { input, found }),
    );
    let (usage, has_stored) = (hits.usage.clone(), stored.is_some());
    let Converted {
        profile,
        places,
        decoded,
    } = convert(binary, hits, options, &mut warnings);
    let (profile, places, decoded) = match stored {
        Some(mut stored) => {
            stored.add(profile).map_err(|cause| Error::Input {
                input: "the recordings with the stored profiles".into(),
                cause: cause.into(),
            })?;
            (stored.finish(), None, None)
        }
        None if profile.is_empty() => {
            let found = "what it holds of the binary is only returns, or runs within one block";
            return Err(no_samples((input, found.into())));
        }
        None => (profile, Some(places), decoded),
    };
    Ok(Loaded {
        usage,
        has_stored,
        warnings,
        binary,
        profile,
        left_out,
        places,
        decoded,
    })
}

struct Loader<'a> {
    binary: &'a Binary<'a>,
    binary_path: &'a Path,
    options: &'a Options,
    hits: Hits,
    /// The sum of the fdata and YAML, if any holds counts.
    stored: Option<Builder>,
    left_out: Fit,
    warnings: Vec<Warning>,
}

impl Loader<'_> {
    /// Adds an input. If it has nothing for the binary, returns what it has instead.
    fn add(&mut self, input: Input) -> Result<Option<String>, InputError> {
        let opened = input.open()?;
        let reader = || Reader::new(self.binary, self.binary_path, self.options);
        let found = match (opened.format, &opened.path) {
            (Format::Empty, _) => return Ok(Some("it is empty".into())),
            (Format::Fdata | Format::Yaml, _) => return self.add_stored(opened),
            (Format::PerfData, Some(path)) => reader().read_file(path, &opened.name)?,
            (Format::PerfData, None) => reader().read_stream(opened.bytes, &opened.name)?,
            (Format::PreAggregated, _) => {
                let name = self.binary_path.display().to_string();
                let hits = opened.read_lines(&mut self.warnings, |bytes| {
                    aggregated::read(bytes, self.binary, &name, self.options)
                })?;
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
        self.warnings.extend(found.warnings);
        self.hits.add(found.hits)?;
        Ok(absence)
    }

    fn add_stored(&mut self, opened: Opened) -> Result<Option<String>, InputError> {
        let (profile, is_empty, is_of_input);
        if opened.format == Format::Yaml {
            let stored = opened.read_yaml(&mut self.warnings)?;
            profile = yaml::from_yaml(self.binary, &stored, &mut self.left_out)?;
            (is_empty, is_of_input) = (stored.functions.is_empty(), true);
        } else {
            let mut sum = Sum::default();
            opened.read_fdata(&mut sum, &mut self.warnings)?;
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
        if !is_empty {
            self.stored.get_or_insert_default().add(profile)?;
        }
        Ok(is_empty.then(|| "it holds no counts".into()))
    }
}
