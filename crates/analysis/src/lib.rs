//! Compares measurements with LLVM's scheduling model, and writes the fix.
//!
//! [`Analysis::new`] resolves each measured instruction's class and checks each figure.
//! [`Analysis::findings`] clusters and ranks the disagreements, and [`fix`] turns them into a patch.
//! [`benchmarks`] is llvm-exegesis's own analysis, with its absolute tolerances.

pub mod benchmarks;
mod check;
mod dbscan;
mod finding;
pub mod fix;
mod form;
mod metric;
pub mod modelled;
mod ports;
mod reading;

use exegete_cost::Scheduler;
use exegete_model::Pack;
use exegete_results::Row;

pub use check::{Check, Quantity, Tally, Verdict};
pub use finding::{Clustering, Finding, Kind};
pub use form::{has_figures, instance};
pub use metric::Metric;
pub use ports::PortMap;

/// Measurements set beside one CPU's model.
pub struct Analysis<'a> {
    pub scheduler: &'a Scheduler<'a>,
    /// One for each figure of each instruction, in the order of the rows.
    pub checks: Vec<Check<'a>>,
    /// Measured opcodes that the pack lacks, which are skipped.
    pub unknown_opcodes: Vec<&'a str>,
    pub ports: PortMap,
    pack: &'a Pack<'a>,
    forms: form::Forms<'a>,
}

impl<'a> Analysis<'a> {
    pub fn new(pack: &'a Pack<'a>, scheduler: &'a Scheduler<'a>, rows: &'a [Row]) -> Self {
        let (forms, unknown_opcodes) = form::Forms::collect(pack, scheduler, rows);
        let ports = PortMap::new(&scheduler.machine, &forms);
        let checks = check::all(&forms, &scheduler.machine, &ports);
        Self {
            scheduler,
            checks,
            unknown_opcodes,
            ports,
            pack,
            forms,
        }
    }

    /// What differs, the most important first, and then what would not settle.
    pub fn findings(&self, clustering: Clustering) -> Vec<Finding<'_>> {
        finding::all(self, clustering)
    }
}
