//! Writes the patch that makes a CPU's model agree with the measurements.
//!
//! The resources are revised from the port map, each instruction is fitted to them, and the fitted
//! costs become changed definitions and exceptions. Those are written as edits to the text of the
//! user's own files. If other CPUs share the model, the edited file becomes a model of its own.

mod derive;
mod fit;
mod plan;
mod render;
mod resources;
mod source;
mod unchanged;

use std::collections::BTreeMap;
use std::path::PathBuf;

use exegete_cost::Scheduler;
use exegete_model::sched::Schedule;
use exegete_results::{Core, Row};
use exegete_tablegen::{Diagnostic, Records};

use crate::{Analysis, Metric, Tally};
use source::Tree;

#[derive(Debug, thiserror::Error)]
pub enum FixError {
    #[error("{0} has no scheduling model to fix")]
    NoModel(String),
    #[error("{place}: cannot edit {what}: it is not a statement of its own")]
    Shape { place: String, what: String },
    #[error("the patched tree does not load, so no patch is written\n{0}")]
    Rejected(#[from] Diagnostic),
    #[error("the patch would change the model of {0} too, so it is not written")]
    ChangesOther(String),
}

/// New text for some files of an LLVM tree. Nothing has been written.
#[derive(Clone, Debug, Default)]
pub struct Patch {
    /// By the path under which TableGen opens each file.
    pub files: BTreeMap<PathBuf, String>,
    /// The diff, which `patch -p1` applies in the folder that holds `llvm/`.
    pub diff: String,
    /// What it changes, a sentence each.
    pub changes: Vec<String>,
}

/// The patch for the tree that `records` and the model of `analysis` are from.
pub fn propose(
    analysis: &Analysis,
    core: Option<&Core>,
    records: &Records,
) -> Result<Patch, FixError> {
    let scheduler = analysis.scheduler;
    let (cpu, model) = (scheduler.cpu, scheduler.cpu.model());
    if model.classes().is_empty() {
        return Err(FixError::NoModel(cpu.name().to_owned()));
    }
    let mut tree = Tree::new(records, model.place())?;
    let mut names = render::Names::new(model, records);
    let revision = resources::revise(analysis, core, &mut names);
    let plan = plan::make(analysis, &revision, &tree);
    let mut changes = render::edit(&mut tree, analysis, &revision, &plan, &mut names)?;
    if changes.is_empty() {
        return Ok(Patch::default());
    }
    let cpus = scheduler.schedule.cpus().iter();
    let sharers: Vec<&str> = cpus
        .filter(|&other| other != cpu && other.model() == model)
        .map(|other| other.name())
        .collect();
    if !sharers.is_empty() {
        let name = derive::own_model(&mut tree, cpu, records)?;
        changes.insert(
            0,
            format!(
                "{} gets a model of its own, {name}; {} stays with {}",
                cpu.name(),
                model.name(),
                sharers.join(", ")
            ),
        );
    }
    let (files, diff) = tree.finish();
    Ok(Patch {
        files,
        diff,
        changes,
    })
}

/// Lowers the `patched` tree, checks that no other CPU's model has changed, and returns its pack.
pub fn verify(scheduler: &Scheduler, patched: &Records) -> Result<Vec<u8>, FixError> {
    let pack = exegete_lower::sched::lower(patched, &exegete_lower::opcode_order(patched)?)?;
    let after =
        Schedule::new(&pack).ok_or_else(|| FixError::NoModel(scheduler.cpu.name().to_owned()))?;
    match unchanged::first_changed(scheduler.schedule, after, scheduler.cpu.name()) {
        Some(other) => Err(FixError::ChangesOther(other.to_owned())),
        None => Ok(pack),
    }
}

/// The verdicts on `rows` under a CPU's model in another scheduling pack of the same target.
pub fn tallies(analysis: &Analysis, schedule: &[u8], rows: &[Row]) -> Option<[Tally; 4]> {
    let schedule = Schedule::new(schedule)?;
    let scheduler = Scheduler::new(schedule, schedule.cpu(analysis.scheduler.cpu.name())?);
    let checks = Analysis::new(analysis.pack, &scheduler, rows).checks;
    Some(Metric::ALL.map(|metric| Tally::of(&checks, metric)))
}
