//! `exegete measure --asm` and `--snippet`.

use anyhow::{Context, Result};
use exegete_measure::Request;
use exegete_measure::block::Staging;
use exegete_results::Results;

use super::object::Dump;
use super::progress::Progress;
use super::source::Source;
use super::sweep::{METHOD, Setup, jobs_for};
use super::{Options, Phase};
use crate::output::Format;
use crate::rows;
use crate::stopwatch::Stopwatch;

pub fn run(
    source: &Source,
    options: &Options,
    setup: &Setup,
    request: &Request,
    stopwatch: &mut Stopwatch,
) -> Result<()> {
    let (planner, syntax) = (&setup.planner, request.syntax);
    let mut out = options.output.open()?;
    let dump = options
        .dump_object_to_disk
        .as_deref()
        .map(|path| Dump::open(path, planner))
        .transpose()?;
    let block = source.assemble(&options.source.assembler, planner.isa(), syntax)?;
    let mut staging = Staging {
        syntax,
        ..Staging::default()
    };
    planner
        .stage(&block, staging)
        .map_err(|problem| source.report(&problem))?;
    stopwatch.lap("assemble");

    let mut results = Results {
        rows: vec![planner.describe(&block, syntax)],
        ..setup.empty_results(request)
    };
    let mut problem = None;
    if options.phase == Phase::Measure {
        let progress = Progress::start()?;
        let mut session = setup
            .session(jobs_for(1, request.ports, options.jobs))?
            .watched_by(&progress);
        let measured = session
            .measure_block(&block, request)?
            .context("interrupted")?;
        (results.rows[0], problem, staging) = (measured.row, measured.problem, measured.staging);
        results.clock = Some(session.clock());
        results.core = session.core.take();
        results.method.description = METHOD.to_owned();
        results.method.cores = setup.cores.numbers[..session.cores()].to_vec();
        stopwatch.lap("measure");
    }
    if let Some(mut dump) = dump {
        dump.add("snippet", &planner.stage(&block, staging)?.trial.program);
        dump.commit()?;
    }
    // A script gets its row in any case; people need only the message.
    let format = options.output.format();
    if problem.is_none() || format != Format::Table {
        rows::write(&results, format, &mut out)?;
        out.commit()?;
    }
    problem.map_or(Ok(()), |problem| Err(source.report(&problem)))
}
