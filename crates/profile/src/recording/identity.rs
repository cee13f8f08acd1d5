//! Decides which of a recording's objects are the binary.
//!
//! A build id settles it. perf records none through a pipe, with `-z` or when it is killed; then
//! the name must match, and the samples must fall on the binary's instructions.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Reader;
use super::counter::{OUTSIDE, Tally, Totals};
use super::objects::ObjectId;
use crate::cursor::hex;
use crate::error::{InputError, printable};
use crate::graph::Check;
use crate::options::Options;

#[derive(Debug, Default)]
pub(super) struct Choice {
    pub chosen: Vec<ObjectId>,
    /// Other files under the binary's name.
    pub namesakes: Vec<ObjectId>,
}

/// The names under which the binary at `path` may be recorded. The kernel resolves links.
pub(super) fn names(path: &Path, options: &Options) -> Vec<Vec<u8>> {
    let real = |path: &Path| std::fs::canonicalize(path).ok();
    let names = match &options.recorded_as {
        Some(name) => [
            Some(name.clone()),
            real(name).filter(|_| name.parent() != Some("".as_ref())),
        ],
        None => [Some(path.to_owned()), real(path)].map(|path| Some(path?.file_name()?.into())),
    };
    names
        .iter()
        .flatten()
        .map(|name| name.as_os_str().as_bytes().to_vec())
        .collect()
}

impl Reader<'_> {
    pub(super) fn identify(&self, totals: &Totals) -> Result<Choice, InputError> {
        let all = 0..self.objects.all.len();
        let has_id = |object: &ObjectId| self.objects.has_build_id(*object, &self.metadata);
        let named: Vec<ObjectId> = all
            .clone()
            .filter(|&object| self.objects.has_name(object))
            .collect();
        let mut chosen: Vec<ObjectId> = all.filter(|object| has_id(object) == Some(true)).collect();
        if self.options.ignore_build_id && !named.is_empty() {
            return Ok(Choice {
                chosen: named,
                namesakes: Vec::new(),
            });
        }
        let misfit = |object: &ObjectId| self.misfit(*object, totals.tallies.get(object));
        if !chosen.is_empty() {
            // perf lists build ids by path, and a path may have held several files.
            let path = |object: &ObjectId| &self.objects.all[*object].identity.path;
            let is_shared = |object: &ObjectId| {
                named
                    .iter()
                    .any(|other| other != object && path(other) == path(object))
            };
            chosen.retain(|object| !is_shared(object) || misfit(object).is_none());
        } else {
            chosen = named
                .iter()
                .copied()
                .filter(|object| has_id(object).is_none() && misfit(object).is_none())
                .collect();
            self.keep_one_path(&mut chosen, totals)?;
        }
        let namesakes: Vec<ObjectId> = named
            .into_iter()
            .filter(|object| !chosen.contains(object))
            .collect();
        match namesakes.first().filter(|_| chosen.is_empty()) {
            Some(object) => Err(self.wrong_build(
                *object,
                misfit(object).filter(|_| has_id(object) != Some(false)),
            )),
            None => Ok(Choice { chosen, namesakes }),
        }
    }

    fn path_of(&self, object: ObjectId) -> String {
        printable(&self.objects.all[object].identity.path)
    }

    fn wrong_build(&self, object: ObjectId, misfit: Option<String>) -> InputError {
        let (path, binary) = (self.path_of(object), self.binary_path.display());
        let difference = misfit.unwrap_or_else(|| {
            let recorded = self
                .objects
                .build_ids(object, &self.metadata)
                .iter()
                .map(|id| hex(id));
            let (recorded, ours) = (
                recorded.collect::<Vec<_>>().join(" and "),
                self.binary.build_id(),
            );
            format!(
                "it was recorded from build {recorded}, and {binary} is build {}",
                ours.unwrap_or_default()
            )
        });
        InputError::wrong_build(&format!("its {path} is not {binary}"), &difference)
    }

    /// Of several programs with one name and no build id, only the path can tell which is meant.
    fn keep_one_path(&self, chosen: &mut Vec<ObjectId>, totals: &Totals) -> Result<(), InputError> {
        let real = std::fs::canonicalize(self.binary_path).unwrap_or_default();
        let is_there = |object: &ObjectId| {
            self.objects.all[*object].identity.path == real.as_os_str().as_bytes()
        };
        if self.options.recorded_as.is_none() && chosen.iter().any(is_there) {
            chosen.retain(is_there);
        }
        let sampled = chosen
            .iter()
            .filter(|object| totals.tallies.contains_key(object));
        let paths: std::collections::BTreeSet<String> =
            sampled.map(|&object| self.path_of(object)).collect();
        if paths.len() <= 1 {
            return Ok(());
        }
        Err(InputError::WrongBinary(format!(
            "it has no build ids, and several files in it could be {}\n  {}\n  \
             help: choose one with --recorded-as PATH, or sum them with --ignore-build-id",
            self.binary_path.display(),
            Vec::from_iter(paths.into_iter().take(8)).join("\n  ")
        )))
    }

    /// Why `object` cannot be the binary, judged without a build id.
    fn misfit(&self, object: ObjectId, tally: Option<&Tally>) -> Option<String> {
        let binary = self.binary_path.display().to_string();
        let check = tally
            .map(|tally| self.check_addresses(tally))
            .unwrap_or_default();
        if let Some(misfit) = check.misfit(&binary) {
            return Some(misfit);
        }
        let object = &self.objects.all[object];
        let code = self
            .binary
            .layout
            .segments
            .iter()
            .filter(|segment| segment.is_code);
        let size = code.map(|segment| segment.file_size).max().unwrap_or(0);
        // Addresses that fit outweigh a mapping of another size, as a split one has.
        (!object.has_same_size && !check.is_convincing()).then(|| {
            format!(
                "it mapped {} bytes of code, and {binary} has {size}",
                object.mapped_size
            )
        })
    }

    fn check_addresses(&self, tally: &Tally) -> Check {
        let samples = tally.samples.keys().map(|&(_, offset)| (offset, false));
        let sources = tally
            .runs
            .keys()
            .filter(|run| run.source != OUTSIDE)
            .map(|run| (run.source, true));
        let start = self.binary.layout.code.start;
        let address = |(offset, is_branch)| (start + u64::from(offset), is_branch);
        Check::new(self.binary, samples.chain(sources).map(address))
    }
}
