//! The entry points of the crates `measure` and `sandbox`. They have no peer.

use anyhow::Result;
use exegete_measure::block::{Assembler, Staging};
use exegete_measure::{Request, Session};

use super::commands::{draw, host_planner, library_code};
use crate::bench::{report_alone, report_growth};
use crate::process::{Cost, cost_of};
use crate::sweep::sandbox;

pub fn run() -> Result<()> {
    let planner = host_planner()?;
    report_alone("Planner::named", cost_of(3, host_planner)?);
    report_alone("Sandbox::start", cost_of(3, sandbox)?);
    let both = |case: &str, usual: usize, cost: &dyn Fn(usize) -> Result<Cost>| {
        let (case, tenfold, usual) = (format!("{case}, {usual}"), cost(10 * usual)?, cost(usual)?);
        report_alone(&case, usual);
        report_growth(&case, usual, tenfold);
        anyhow::Ok(())
    };
    both("Planner::plan and trial", 500, &|count| {
        let opcodes = draw(&planner, count);
        cost_of(3, || {
            let plans = opcodes.iter().flat_map(|&opcode| planner.plan(opcode));
            let experiments = plans.flat_map(|plan| plan.experiments);
            let trials = experiments.map(|experiment| planner.trial(&experiment.snippet));
            Ok(trials.collect::<Result<Vec<_>, _>>()?)
        })
    })?;
    both("Session::measure", 100, &|count| {
        let opcodes = draw(&planner, count);
        cost_of(2, || {
            let mut session = Session::new(&planner, vec![Box::new(sandbox()?)])?;
            Ok(session.measure(&opcodes, &Request::default())?)
        })
    })?;
    both("Assembler::assemble and Planner::stage", 2_000, &|count| {
        let text = library_code(count)?;
        cost_of(3, || {
            let block = Assembler::default().assemble(&text, planner.isa())?.block;
            Ok(planner.stage(&block, Staging::default())?)
        })
    })
}
