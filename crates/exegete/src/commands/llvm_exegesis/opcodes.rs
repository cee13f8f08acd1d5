//! The benchmarks of `--opcode-name` and `--opcode-index`.

use std::collections::HashMap;

use anyhow::{Context, Result};
use exegete_isa::Opcode;
use exegete_measure::lab::Trial;
use exegete_measure::plan::Configuration;
use exegete_measure::repeat::Shape;
use exegete_measure::{Error, Planner, Request};
use exegete_results::yaml::{Benchmark, Mode, remark};
use rayon::prelude::*;

use super::Job;
use super::records::Record;
use crate::commands::measure::Phase;
use crate::commands::measure::sweep::jobs_for;
use crate::commands::model::descriptions::Descriptions;
use crate::failure::{Usage, tell};
use crate::parallel;
use crate::suggest;
use crate::target::TargetOptions;

/// An opcode with its configurations.
struct Subject {
    opcode: Opcode<'static>,
    /// If the CPU lacks the opcode, one that can build its code all the same.
    planner: Option<Planner>,
    configurations: Vec<Configuration>,
}

/// One configuration, and the experiment that stands for it.
struct Entry<'a> {
    opcode: Opcode<'static>,
    planner: &'a Planner,
    configuration: &'a Configuration,
    experiment: usize,
}

pub fn benchmarks(job: &mut Job) -> Result<Vec<Benchmark>> {
    let usual = &job.machine.setup.planner;
    let subjects = subjects(job)?;
    let mut entries: Vec<Entry> = (subjects.iter())
        .flat_map(|subject| {
            subject.configurations.iter().map(|configuration| Entry {
                opcode: subject.opcode,
                planner: subject.planner.as_ref().unwrap_or(usual),
                configuration,
                experiment: 0,
            })
        })
        .collect();
    let mut records: Vec<Record> = parallel::map(&entries, |entry| entry.record(job));
    let shapes: Vec<_> = job.protocol.shapes().collect();
    match job.options.benchmark_phase {
        Phase::Measure => measure(job, &mut entries, &mut records)?,
        Phase::AssembleMeasuredCode => {
            parallel::start();
            (entries.par_iter().zip(&mut records)).for_each(|(entry, record)| {
                if let Some(error) = shapes.iter().find_map(|&shape| entry.trial(shape).err()) {
                    record.fail(error.to_string());
                }
            })
        }
        _ => {}
    }
    if let Some(dump) = &mut job.dump {
        for entry in &entries {
            let trials = shapes.iter().flat_map(|&shape| entry.trial(shape));
            trials.for_each(|trial| dump.add(entry.opcode.name(), &trial.program));
        }
    }
    Ok(records.into_iter().map(|record| record.benchmark).collect())
}

fn chosen(job: &Job) -> Result<Vec<Opcode<'static>>> {
    let isa = job.machine.isa();
    let named = |name: &str| {
        isa.opcode_named(name).ok_or_else(|| {
            let help = suggest::help(name, isa.opcodes().map(Opcode::name));
            Usage(format!("unknown opcode {name}{help}"))
        })
    };
    Ok(match job.options.opcode_index {
        0 => job
            .options
            .opcode_names()
            .map(named)
            .collect::<Result<_, _>>()?,
        ..0 => isa
            .opcodes()
            .filter(|opcode| opcode.runs_with(&job.machine.features))
            .collect(),
        index => {
            let missing = || {
                Usage(format!(
                    "--opcode-index must be below {}",
                    isa.opcodes().len()
                ))
            };
            vec![isa.opcodes().nth(index as usize).ok_or_else(missing)?]
        }
    })
}

/// Says on standard error which opcodes get no benchmark, and why.
fn subjects(job: &Job) -> Result<Vec<Subject>> {
    let options = job.options;
    let target = TargetOptions {
        target: Some(job.machine.isa().arch()),
        ..TargetOptions::default()
    };
    let load = || Descriptions::load(&target);
    let schedule = options
        .ignore_invalid_sched_class
        .then(load)
        .transpose()?
        .map(|found| found.schedule);
    let subject = |&opcode: &Opcode<'static>| -> Result<Result<Subject, String>> {
        if let Some(schedule) = schedule {
            let mut classes = schedule
                .cpus()
                .iter()
                .map(|cpu| schedule.class(cpu.model(), opcode.id().0.into()));
            if classes.all(|class| class.is_none()) {
                return Ok(Err(format!(
                    "{opcode}: ignored, as it has no scheduling class"
                )));
            }
        }
        let own = job.machine.planner_for(opcode)?;
        let planner = own.as_ref().unwrap_or(&job.machine.setup.planner);
        let found = planner.configurations(
            opcode,
            job.mode == Mode::Latency,
            options.max_configs_per_opcode as usize,
        );
        Ok(found
            .map(|configurations| Subject {
                opcode,
                planner: own,
                configurations,
            })
            .map_err(|reason| format!("{opcode}: unsupported opcode: {reason}")))
    };
    let all: Vec<_> = parallel::map(&chosen(job)?, subject)
        .into_iter()
        .collect::<Result<_>>()?;
    let refusals: Vec<&str> = all
        .iter()
        .filter_map(|found| found.as_ref().err().map(String::as_str))
        .collect();
    if !refusals.is_empty() {
        tell(refusals.join("\n"));
    }
    Ok(all.into_iter().flatten().collect())
}

impl Entry<'_> {
    fn trial(&self, shape: Shape) -> Result<Trial, Error> {
        self.planner.shaped(
            &self.configuration.plan.experiments[self.experiment].snippet,
            shape,
        )
    }

    fn record(&self, job: &Job) -> Record {
        let experiment = &self.configuration.plan.experiments[self.experiment];
        let snippet = &experiment.snippet;
        let code = self.planner.listing(self.opcode, snippet);
        let assembles = job.options.benchmark_phase > Phase::PrepareSnippet;
        let excerpt = if assembles {
            self.planner.excerpt(snippet)
        } else {
            Ok(Vec::new())
        };
        let registers = self.planner.initial_values(self.opcode, snippet);
        let error = excerpt.as_ref().err().map(ToString::to_string);
        let copies =
            f64::from(snippet.copies) * code.len() as f64 / snippet.instructions().count() as f64;
        let mut record = Record {
            benchmark: Benchmark {
                config: self.configuration.name.clone(),
                info: snippet.why.clone(),
                error: error.unwrap_or_default(),
                ..job.benchmark(&code, &registers, excerpt.unwrap_or_default())
            },
            copies,
            share: 1.0,
        };
        if copies < code.len() as f64 {
            record.benchmark.remark(remark::PER_COPY);
        }
        if experiment.is_upper_bound {
            record.benchmark.remark(remark::UPPER_BOUND);
        }
        record
    }
}

fn measure(job: &Job, entries: &mut [Entry], records: &mut [Record]) -> Result<()> {
    let host = job.machine.setup.planner.features();
    let mut runnable = Vec::new();
    for (entry, record) in entries.iter_mut().zip(records) {
        let lack = entry
            .opcode
            .missing_feature(&host)
            .map(|feature| format!("needs {feature}, which this CPU lacks"));
        let refusal = entry
            .configuration
            .refusal
            .as_ref()
            .map(|refusal| format!("not run: {}", refusal.reason));
        match lack.or(refusal) {
            Some(reason) => record.fail(reason),
            None if record.benchmark.error.is_empty() => runnable.push((entry, record)),
            None => {}
        }
    }
    let wants_uops = job.mode == Mode::Uops && !job.options.use_dummy_perf_counters;
    let mut session = job
        .machine
        .session(jobs_for(runnable.len(), wants_uops, None))?
        .watched_by(job.meter);
    if !wants_uops {
        let configurations: Vec<_> = runnable
            .iter()
            .map(|(entry, _)| entry.configuration)
            .collect();
        let timings = session.time_configurations(&configurations, &job.protocol)?;
        for ((entry, record), timing) in runnable.iter_mut().zip(timings) {
            match timing.context("interrupted")? {
                Ok(timed) => {
                    if timed.experiment != entry.experiment {
                        entry.experiment = timed.experiment;
                        **record = entry.record(job);
                    }
                    record.time(&timed.cycles, timed.helpers, session.source());
                }
                Err(fault) => {
                    record.fail(format!("snippet crashed while running: {}", fault.cause))
                }
            }
        }
    } else if job.uop_counters(&session).is_empty() {
        let mut opcodes: Vec<Opcode> = runnable.iter().map(|(entry, _)| entry.opcode).collect();
        opcodes.dedup();
        let request = Request {
            latency: false,
            uops: true,
            ports: true,
            ..Request::default()
        };
        let rows: Option<Vec<_>> = session.measure(&opcodes, &request)?.into_iter().collect();
        let rows: HashMap<_, _> = opcodes
            .iter()
            .map(|opcode| opcode.id())
            .zip(rows.context("interrupted")?)
            .collect();
        for (entry, record) in &mut runnable {
            record.infer(&rows[&entry.opcode.id()]);
        }
    }
    let measured = runnable
        .into_iter()
        .filter(|(_, record)| record.benchmark.error.is_empty());
    let (entries, mut records): (Vec<_>, Vec<_>) = measured.unzip();
    let shape = job.protocol.shapes().next().unwrap_or_default();
    job.count(&mut session, &mut records, |index| {
        entries[index].trial(shape)
    })
}
