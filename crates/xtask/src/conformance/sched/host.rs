//! The patch for this machine, judged by a second sweep and by random mixes that it never saw.

use anyhow::{Context, Result, ensure};
use exegete_cost::Scheduler;
use exegete_isa::{Arch, Isa};
use exegete_model::sched::Schedule;
use exegete_results::Status;

use super::patch;
use crate::accuracy::mixes::{self, Mix};
use crate::llvm::Llvm;
use crate::sweep;

/// It depends on the host and on timing, so it belongs to the whole volume alone.
/// `SCHED_RESULTS` names stored results with ports, to use instead of the first sweep.
pub fn run(llvm: &Llvm, full: bool) -> Result<()> {
    if !full {
        return Ok(());
    }
    let first = match std::env::var_os("SCHED_RESULTS") {
        Some(path) => sweep::read(path.as_ref())?,
        None => sweep::measure(&["--what=latency,throughput,uops,ports"])?,
    };
    let pack = patch::patched_pack(llvm, &first)?;
    let cpu = &first.host.cpu;
    let before = super::scheduler(super::schedule(Arch::X86_64)?, cpu)?;
    let after = super::scheduler(Schedule::new(&pack).context("no pack")?, cpu)?;

    let label = format!("patch for this {cpu}, against a second sweep");
    let second = sweep::measure(&[])?;
    // A noisy figure disagrees with no model.
    let with = |status| {
        second
            .rows
            .iter()
            .filter(|row| row.status == status)
            .count()
    };
    let noisy = with(Status::Noisy);
    ensure!(
        noisy <= with(Status::Ok) / 100,
        "the second sweep has {noisy} noisy rows: the machine is too busy"
    );
    let removal = patch::removes_disagreements(&label, &before, &after, &second);
    let mixes = mixes::measure(&first)?;
    let errors: Vec<_> = mixes
        .iter()
        .filter_map(|mix| error(&before, mix).zip(error(&after, mix)))
        .collect();
    let sums = errors.iter().fold((0.0, 0.0), |sums, errors| {
        (sums.0 + errors.0, sums.1 + errors.1)
    });
    let [old, new] = [sums.0, sums.1].map(|sum| 100.0 * sum / errors.len() as f64);
    println!(
        "{label}: mean error on {} random mixes {old:.1}% -> {new:.1}%",
        errors.len()
    );
    ensure!(new <= old / 2.0, "the error on mixes is not halved");
    removal
}

/// The model's error on a mix, as a share of its measured cycles.
fn error(scheduler: &Scheduler, mix: &Mix) -> Option<f64> {
    let costs = mix.rows.iter().map(|row| {
        let instance =
            exegete_analysis::instance(Isa::x86_64().opcode_named(&row.opcode)?, &row.operands);
        Some(scheduler.resolve(&instance).ok()?.cost())
    });
    let predicted = scheduler
        .machine
        .cycles_of_mix(&costs.collect::<Option<Vec<_>>>()?);
    Some((predicted - mix.cycles).abs() / mix.cycles)
}
