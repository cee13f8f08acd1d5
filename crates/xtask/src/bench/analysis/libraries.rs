//! The entry points of the scheduling models' libraries, which have no peer.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use exegete_analysis::{Analysis, Clustering, fix, modelled};
use exegete_cost::Scheduler;
use exegete_isa::{Arch, Isa};
use exegete_model::sched::Schedule;
use exegete_results::{Results, Row};

use super::RUNS;
use crate::bench::{report_alone, report_growth};
use crate::llvm::Llvm;
use crate::process::cost_of;

pub fn run(llvm: &Llvm, results: &Results) -> Result<()> {
    let records = exegete_lower::load_target(llvm.source(), Arch::X86_64, BTreeMap::new())?;
    let opcodes = exegete_lower::opcode_order(&records)?;
    let lower = || Ok(exegete_lower::sched::lower(&records, &opcodes)?);
    report_alone("lower::sched::lower: X86", cost_of(RUNS, lower)?);

    let (isa, pack) = (Isa::x86_64(), lower()?);
    let open = || {
        let schedule = Schedule::new(&pack).context("no scheduling pack")?;
        let cpu = schedule.cpu(&results.host.cpu).context("no such CPU")?;
        Ok(Scheduler::new(schedule, cpu))
    };
    report_alone("Scheduler::new", cost_of(RUNS, open)?);
    let scheduler = &open()?;
    let sweep = || Ok(modelled::sweep(isa, scheduler));
    report_alone(
        "Scheduler::resolve: every opcode, as rows",
        cost_of(RUNS, sweep)?,
    );

    let analyse = |rows: &[Row]| {
        cost_of(RUNS, || {
            Ok(Analysis::new(isa, scheduler, rows)
                .findings(Clustering::Dbscan)
                .len())
        })
    };
    let measured = results
        .rows
        .iter()
        .filter(|row| exegete_analysis::has_figures(row));
    let few: Vec<Row> = measured.take(10).cloned().collect();
    report_alone("Analysis::findings: 10 rows", analyse(&few)?);
    let (case, usual) = ("Analysis::findings: a sweep", analyse(&results.rows)?);
    report_alone(case, usual);
    let tenfold: Vec<Row> = (0..10).flat_map(|_| results.rows.clone()).collect();
    report_growth(case, usual, analyse(&tenfold)?);

    let analysis = Analysis::new(isa, scheduler, &results.rows);
    let propose = || Ok(fix::propose(&analysis, results.core.as_ref(), &records)?);
    report_alone("fix::propose: a sweep", cost_of(RUNS, propose)?);
    Ok(())
}
