//! The benchmark of a `--snippets-file`.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use exegete_isa::{Inst, Syntax};
use exegete_measure::Request;
use exegete_measure::block::{Block, Staged, Staging};
use exegete_results::yaml::{Benchmark, Mode, remark};
use exegete_sandbox::Cause;

use super::Job;
use super::flags::Execution;
use super::records::Record;
use crate::commands::measure::Phase;
use crate::commands::measure::source::Source;
use crate::commands::measure::sweep::jobs_for;
use crate::failure::{Reported, Usage};

pub fn benchmark(job: &mut Job, path: &Path) -> Result<Benchmark> {
    let (options, planner) = (job.options, &job.machine.setup.planner);
    let source = Source::read(path)?;
    let block = source
        .assemble(&options.assembler, planner.isa(), Syntax::Att)
        .map_err(|error| {
            if error.is::<Reported>() {
                anyhow!("cannot assemble {}", crate::input::name(path))
            } else {
                error
            }
        })?;
    let places_things = !block.annotations.memory.is_empty() || block.annotations.address.is_some();
    if places_things && options.execution_mode != Execution::Subprocess {
        return Err(Usage(
            "MEM-DEF, MEM-MAP and SNIPPET-ADDRESS need --execution-mode=subprocess".to_owned(),
        )
        .into());
    }
    let stage = |job: &Job, attempt| -> Result<Vec<Staged>> {
        let staged = job.protocol.shapes().map(|shape| {
            planner.stage(
                &block,
                Staging {
                    attempt,
                    shape,
                    ..Staging::default()
                },
            )
        });
        staged
            .collect::<Result<_, _>>()
            .map_err(|problem| source.report(&problem))
    };
    let mut staged = stage(job, 0)?;
    let mut record = record(job, &block, &staged[0])?;
    if options.benchmark_phase == Phase::Measure {
        let jobs = jobs_for(1, job.mode == Mode::Uops, None);
        let mut session = job.machine.session(jobs)?.watched_by(job.meter);
        let infers = job.mode == Mode::Uops && job.uop_counters(&session).is_empty();
        let request = Request {
            uops: infers,
            ports: infers,
            ..Request::default()
        };
        let measured = session
            .measure_block(&block, &request)?
            .context("interrupted")?;
        staged = stage(job, measured.staging.attempt)?;
        record = self::record(job, &block, &staged[0])?;
        if let Some(problem) = &measured.problem {
            source.tell("warning", problem);
            record.fail(match measured.fault.map(|fault| fault.cause) {
                // Scripts read the address from these words, to map it in their next try.
                Some(Cause::BadAddress(address)) => {
                    format!("The snippet encountered a segmentation fault at address {address:x}")
                }
                _ => problem.to_string(),
            });
        } else if infers {
            record.infer(&measured.row);
        } else if job.mode != Mode::Uops {
            let trials: Vec<_> = staged.iter().map(|staged| staged.trial.clone()).collect();
            match session
                .follow(&job.protocol, &trials)?
                .context("interrupted")?
            {
                Ok(cycles) => record.time(&cycles, 0.0, session.source()),
                Err(fault) => record.fail(fault.cause.to_string()),
            }
        }
        if record.benchmark.error.is_empty() {
            job.count(&mut session, &mut [&mut record], |_| {
                Ok(staged[0].trial.clone())
            })?;
        }
    }
    if let Some(dump) = &mut job.dump {
        staged
            .iter()
            .for_each(|staged| dump.add("snippet", &staged.trial.program));
    }
    Ok(record.benchmark)
}

fn record(job: &Job, block: &Block, staged: &Staged) -> Result<Record> {
    let code: Vec<Inst> = block
        .decode(job.machine.isa())?
        .into_iter()
        .map(|(_, inst)| inst)
        .collect();
    let assembles = job.options.benchmark_phase > Phase::PrepareSnippet;
    let excerpt = if assembles {
        staged.excerpt.clone()
    } else {
        Vec::new()
    };
    let benchmark = job.benchmark(&code, &staged.registers, excerpt);
    let mut record = Record {
        copies: 1.0,
        share: benchmark.instructions.len() as f64,
        benchmark,
    };
    record.benchmark.remark(remark::OWN_CODE);
    staged
        .notes
        .iter()
        .for_each(|note| record.benchmark.remark(note));
    Ok(record)
}
