//! Where a run's results go, so that an interrupted one can be taken up again.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};
use exegete_results::{Host, Results, Status};

use crate::failure::{tell, warn};
use crate::output::{Format, Output, OutputOptions};
use crate::rows;

const PREFIX: &str = "exegete-";
/// What messages call a file whose name is not chosen yet.
const NEW_FILE: &str = "./exegete-*.json";

pub struct Destination {
    /// What the user asked for. A sweep with no flags has none, and gets a new file.
    asked: Option<(Output, Format)>,
    /// `-o`, if it is a file of JSON.
    json: Option<PathBuf>,
    /// The unfinished file that this run goes on from.
    resumed: Option<PathBuf>,
    /// When the file that `-o` would replace was written, unless this run goes on from it.
    replaces: Option<SystemTime>,
    paths: bool,
}

impl Destination {
    /// Fails now if the results could not be written later.
    pub fn open(options: &OutputOptions, is_sweep: bool, paths: bool) -> Result<Self> {
        let asked = if is_sweep && !paths && options.output.is_none() && options.format.is_none() {
            Output::open(Some(Path::new(NEW_FILE)))?;
            None
        } else {
            Some((options.open()?, options.format()))
        };
        let is_file = |path: &PathBuf| path != Path::new("-") && (path.is_file() || !path.exists());
        let json = options
            .output
            .clone()
            .filter(|path| options.format() == Format::Json && is_file(path));
        let old = options.output.as_ref().filter(|path| is_file(path));
        Ok(Self {
            replaces: old.and_then(|path| modified(path)),
            asked,
            json,
            resumed: None,
            paths,
        })
    }

    /// The results to go on from: unfinished ones in `-o`, or else the newest unfinished ones in
    /// this folder that are newer than `-o`, or else whatever `-o` holds.
    pub fn unfinished(&mut self, host: &Host) -> Result<Option<Results>> {
        let given = self.json.as_ref().filter(|path| path.exists());
        let found = match given.map(|path| rows::read(path).map(|results| (path.clone(), results)))
        {
            Some(Ok(given)) if !given.1.pending.is_empty() => Some(given),
            given => newest_unfinished(self.replaces)?
                .map(Ok)
                .or(given)
                .transpose()?,
        };
        let Some((path, earlier)) = found else {
            warn("there is no interrupted run here, so this one starts from the beginning");
            return Ok(None);
        };
        let (was, is) = (&earlier.host, host);
        ensure!(
            (&was.brand, &was.core_kind) == (&is.brand, &is.core_kind),
            "cannot resume {}: it was measured on {} {}, and this is {} {}",
            path.display(),
            was.cpu,
            was.brand,
            is.cpu,
            is.brand,
        );
        ensure!(
            earlier.clock.is_some(),
            "cannot resume {}: it holds no timings",
            path.display()
        );
        // After a kill, the file may be that of an older run.
        let (done, left) = (earlier.rows.len(), earlier.pending.len());
        tell(format_args!(
            "Going on from {}, which has {done} opcodes and lacks {left}",
            path.display()
        ));
        self.resumed = Some(path).filter(|path| self.json.as_ref() != Some(path));
        self.replaces = self.replaces.filter(|_| self.resumed.is_some());
        Ok(Some(earlier))
    }

    pub fn save(mut self, results: &Results) -> Result<()> {
        let is_finished = results.pending.is_empty();
        // Part of a run is no replacement for an earlier one.
        if !is_finished && self.replaces.is_some() {
            (self.asked, self.json) = (None, None);
        }
        let needs_own_file =
            self.asked.is_none() || self.resumed.is_some() || (!is_finished && self.json.is_none());
        let written = self.asked.map(|(mut out, format)| {
            if self.paths {
                rows::write_paths(results, format, &mut out)?;
            } else {
                rows::write(results, format, &mut out)?;
            }
            out.commit()
        });
        // This comes last, since `--resume` takes no file that is older than `-o`.
        let own_file = needs_own_file
            .then(|| save_own_file(results, self.resumed))
            .transpose()?;
        if let (None, Some(path), true) = (written.transpose()?, &own_file, is_finished) {
            summarize(results, path)?;
        }
        if let Some(path) = self.json.or(own_file).filter(|_| !is_finished) {
            let (done, left) = (results.rows.len(), results.pending.len());
            bail!(
                "interrupted, with {done} opcodes saved in {} and {left} to go\n  help: run the same command with --resume",
                path.display()
            );
        }
        Ok(())
    }
}

/// Writes over `resumed`, or under a name that no file has.
pub fn save_own_file(results: &Results, resumed: Option<PathBuf>) -> Result<PathBuf> {
    let stem = format!("{PREFIX}{}", results.host.cpu);
    let name = |number| {
        PathBuf::from(if number == 1 {
            format!("{stem}.json")
        } else {
            format!("{stem}-{number}.json")
        })
    };
    let mut out = Output::open(Some(resumed.as_deref().unwrap_or(Path::new(NEW_FILE))))?;
    results.write_json(&mut out)?;
    match resumed {
        Some(path) => out.commit().map(|()| path),
        None => out.commit_as_new(name),
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

fn newest_unfinished(since: Option<SystemTime>) -> Result<Option<(PathBuf, Results)>> {
    let is_ours = |name: &str| name.starts_with(PREFIX) && name.ends_with(".json");
    let entries = std::fs::read_dir(".")?
        .flatten()
        .filter(|entry| entry.file_name().to_str().is_some_and(is_ours));
    let mut files: Vec<_> = entries
        .map(|entry| (modified(&entry.path()), PathBuf::from(entry.file_name())))
        .filter(|(time, _)| *time >= since)
        .collect();
    files.sort();
    let mut readable = files
        .into_iter()
        .rev()
        .filter_map(|(_, path)| rows::read(&path).ok().map(|results| (path, results)));
    Ok(readable.find(|(_, results)| !results.pending.is_empty()))
}

fn summarize(results: &Results, path: &Path) -> Result<()> {
    let mut out = Output::open(None)?;
    let Host {
        cpu,
        brand,
        core_kind,
        ..
    } = &results.host;
    let kind = core_kind
        .as_ref()
        .map_or(String::new(), |kind| format!(", {kind} cores"));
    writeln!(out, "{cpu}: {brand}{kind}")?;
    let figures: usize = results
        .rows
        .iter()
        .map(|row| row.paths.len() + row.rthroughput.iter().chain(&row.uops).count())
        .sum();
    let cores = results.method.cores.len();
    writeln!(
        out,
        "{figures} figures in {:.1} s on {cores} core{}\n",
        results.method.seconds,
        if cores == 1 { "" } else { "s" }
    )?;
    for status in [
        Status::Ok,
        Status::Noisy,
        Status::Fault,
        Status::Unsupported,
        Status::Skipped,
    ] {
        writeln!(
            out,
            "{:>7} {}",
            results
                .rows
                .iter()
                .filter(|row| row.status == status)
                .count(),
            status.name()
        )?;
    }
    writeln!(
        out,
        "\nSaved in {0}. Try: exegete show {0} imul",
        path.display()
    )?;
    out.commit()
}
