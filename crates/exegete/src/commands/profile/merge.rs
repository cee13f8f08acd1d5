use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use exegete_fdata::{Builder, Format, Header, Profile, Sum, yaml};
use exegete_profile::{Input, Warning};
use rayon::prelude::*;

use super::{convert, samples};
use crate::failure::warn;
use crate::output::{Output, ensure_apart};
use crate::parallel;
use crate::stopwatch::Stopwatch;

/// Each thread parses every distinct line once, which takes as long as summing a few files.
const FEWEST_IN_A_SHARE: usize = 3;
const MOST_BYTES_ALONE: u64 = 16 << 20;

/// Sum fdata profiles, or YAML profiles, of one build
#[derive(clap::Args)]
#[command(after_help = "Example:\n  exegete profile merge host-*.fdata -o fleet.fdata")]
pub struct Options {
    /// The profiles, or directories of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write to FILE instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub enum Merged {
    Fdata(Profile),
    Yaml(yaml::Profile),
}

pub fn run(options: Options, stopwatch: &mut Stopwatch) -> Result<()> {
    let files = list(&options.files, options.output.as_deref())?;
    let output = Output::open(options.output.as_deref())?;
    let merged = merge(&files)?;
    stopwatch.lap("merge");
    if convert::Format::implied_by(options.output.as_deref()) == Some(convert::Format::Yaml)
        && matches!(merged, Merged::Fdata(_))
    {
        bail!(
            "the inputs are fdata, and YAML needs the binary\n  help: run `exegete profile convert BINARY FILE... -o OUT.yaml`"
        );
    }
    merged.write(output)?;
    stopwatch.lap("write");
    Ok(())
}

impl Merged {
    pub fn write(&self, mut output: Output) -> Result<()> {
        match self {
            Merged::Fdata(profile) => profile.write(&mut output)?,
            Merged::Yaml(profile) => profile.write(&mut output)?,
        }
        output.commit()
    }
}

/// The files among `paths`, and below those that are directories.
pub fn list(paths: &[PathBuf], output: Option<&Path>) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            add_directory(path, output, &mut files)
                .with_context(|| format!("cannot read {}", path.display()))?;
        } else {
            files.push(path.clone());
        }
    }
    Ok(files)
}

/// An earlier sum, or the hidden file of one that was killed, would be counted a second time.
fn add_directory(
    directory: &Path,
    output: Option<&Path>,
    files: &mut Vec<PathBuf>,
) -> std::io::Result<()> {
    let names = directory.read_dir()?.map(|entry| Ok(entry?.file_name()));
    for name in names.collect::<std::io::Result<BTreeSet<_>>>()? {
        let path = directory.join(&name);
        if name.as_encoded_bytes().starts_with(b".") || ensure_apart(output, [&path]).is_err() {
            continue;
        }
        if !path.is_dir() {
            files.push(path);
        } else if !path.is_symlink() {
            add_directory(&path, output, files)?;
        }
    }
    Ok(())
}

/// The sum of one thread's share of the files.
#[derive(Default)]
struct Share {
    fdata: Sum,
    /// The name of each fdata file, and its header.
    headers: Vec<(String, Header)>,
    /// The sum of the YAML files, and the name of the last.
    yaml: Option<(yaml::Profile, String)>,
    empty: Vec<String>,
    warnings: Vec<Warning>,
}

impl Share {
    fn add(mut self, input: Input) -> Result<Self> {
        let name = input.name();
        let context = || format!("cannot merge {name}");
        let opened = input.open().with_context(context)?;
        match opened.format {
            Format::Empty => self.empty.push(name),
            Format::Fdata => {
                let header = opened
                    .read_fdata(&mut self.fdata, &mut self.warnings)
                    .with_context(context)?;
                self.headers.push((name, header));
            }
            Format::Yaml => {
                let profile = opened.read_yaml(&mut self.warnings).with_context(context)?;
                self.yaml = add_yaml(self.yaml, Some((profile, name)))?;
            }
            other => bail!(
                "{}: it is {other}\n  help: `exegete profile convert` sums those",
                context()
            ),
        }
        Ok(self)
    }
}

type NamedYaml = Option<(yaml::Profile, String)>;

fn add_yaml(sum: NamedYaml, next: NamedYaml) -> Result<NamedYaml> {
    let Some((next, name)) = next else {
        return Ok(sum);
    };
    let merged = match sum {
        Some((sum, _)) => sum.merge(next),
        None => next.normalized(),
    };
    Ok(Some((
        merged.with_context(|| format!("cannot merge {name}"))?,
        name,
    )))
}

/// Whether one thread is done as soon as several would be, with less memory.
fn is_small(files: &[PathBuf]) -> bool {
    let size = |file: &PathBuf| file.metadata().map_or(0, |file| file.len());
    let mut room = MOST_BYTES_ALONE;
    let fits = |file| {
        room.checked_sub(size(file))
            .map(|left| room = left)
            .is_some()
    };
    files.len() <= FEWEST_IN_A_SHARE || files.iter().all(fits)
}

pub fn merge(files: &[PathBuf]) -> Result<Merged> {
    let inputs = samples::inputs(files)?;
    let sum = |inputs: Vec<Input>| -> Result<_> {
        let mut share = inputs.into_iter().try_fold(Share::default(), Share::add)?;
        Ok((std::mem::take(&mut share.fdata).finish(), share))
    };
    let shares = if is_small(files) {
        vec![sum(inputs)]
    } else {
        parallel::start();
        let share = inputs.len().div_ceil(rayon::current_num_threads());
        let shares = inputs.into_par_iter().chunks(share.max(FEWEST_IN_A_SHARE));
        shares.map(sum).collect()
    };
    let (mut parts, mut headers, mut yaml) = (Vec::new(), Vec::new(), None);
    for result in shares {
        let (part, share) = result?;
        share
            .empty
            .iter()
            .for_each(|name| warn(format_args!("{name} is empty")));
        share.warnings.iter().for_each(warn);
        parts.push(part);
        headers.extend(share.headers);
        yaml = add_yaml(yaml, share.yaml)?;
    }
    if let Some((profile, name)) = yaml {
        if let Some((other, _)) = headers.first() {
            bail!(
                "cannot merge {name}, which is YAML, with {other}, which is fdata\n  help: `exegete profile convert` sums both"
            );
        }
        if profile.header.had_probes {
            warn("pseudo probes are not kept");
        }
        return Ok(Merged::Yaml(profile));
    }
    let mut sum = Header::default();
    for (name, header) in &headers {
        sum.merge(header)
            .with_context(|| format!("cannot merge {name}"))?;
    }
    if headers
        .iter()
        .any(|(_, header)| !header.events.is_empty() && header.events != sum.events)
    {
        warn(format_args!(
            "samples of different events are summed: {}",
            Vec::from_iter(sum.events.iter().map(String::as_str)).join(" ")
        ));
    }
    let profile = match <[Profile; 1]>::try_from(parts) {
        Ok([only]) => only,
        Err(parts) => {
            let mut builder = Builder::default();
            parts.into_iter().try_for_each(|part| builder.add(part))?;
            builder.finish()
        }
    };
    if profile.is_empty() {
        bail!("there is nothing to merge: no input holds any counts");
    }
    Ok(Merged::Fdata(profile))
}
