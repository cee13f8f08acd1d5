//! The entry points of the crates `profile` and `fdata`.

use std::io::sink;

use anyhow::Result;
use exegete_fdata::{Sum, preaggregated, yaml};
use exegete_profile::{Binary, Input, Options, load, perf};

use super::inputs;
use crate::bench::{report_alone, report_growth};
use crate::conformance::profile::Trace;
use crate::conformance::profile::workloads::Program;
use crate::process::{Cost, cost_of};

const RUNS: usize = 3;

pub fn of_binary(name: &str, program: &Program) -> Result<()> {
    let report = |call: &str, cost| report_alone(&format!("{call}, {name}"), cost);
    let (file, stacks) = (
        std::fs::read(&program.path)?,
        program.emulated(Trace::Stacks)?,
    );
    report(
        "Binary::parse",
        cost_of(RUNS, || Ok(Binary::parse(&file)?))?,
    );
    let count_branches = || {
        let (recording, metadata) = perf::Recording::open(&stacks)?;
        let (mut records, mut chunk, mut count) = (recording.records()?, perf::Chunk::default(), 0);
        while records.next(&mut chunk)? {
            for record in chunk.records() {
                count += metadata
                    .sample(record)?
                    .map_or(0, |sample| sample.branches().len());
            }
        }
        Ok(count)
    };
    report("perf::Recording", cost_of(RUNS, count_branches)?);
    let binary = Binary::parse(&file)?;
    let load = || {
        Ok(load(
            &binary,
            &program.path,
            vec![Input::Path(stacks.clone())],
            &Options::default(),
        )?)
    };
    report("load", cost_of(RUNS, load)?);
    let mut loaded = load()?;
    report(
        "Loaded::write_yaml",
        cost_of(RUNS, || Ok(loaded.write_yaml(&program.path, sink())?))?,
    );
    report("Loaded::attach", cost_of(RUNS, || Ok(loaded.attach()))?);
    let attached = loaded.attach();
    report(
        "Attached::hot_loops",
        cost_of(RUNS, || Ok(attached.hot_loops()))?,
    );
    Ok(())
}

fn grow<T>(call: &str, [usual, tenfold]: [T; 2], cost: impl Fn(T) -> Result<Cost>) -> Result<()> {
    let usual = cost(usual)?;
    report_alone(call, usual);
    report_growth(call, usual, cost(tenfold)?);
    Ok(())
}

pub fn of_formats(fdata: &str, yaml: &str, traces: &str) -> Result<()> {
    let read = |text: &str| {
        let mut sum = Sum::default();
        sum.read(text.as_bytes())?;
        Ok(sum.finish())
    };
    let tenfold = inputs::tenfold_fdata(fdata);
    grow("Sum::read", [fdata, &tenfold], |text| {
        cost_of(RUNS, || read(text))
    })?;
    grow(
        "Profile::write",
        [read(fdata)?, read(&tenfold)?],
        |profile| cost_of(RUNS, || Ok(profile.write(sink())?)),
    )?;

    let usual = yaml::Profile::read(yaml.as_bytes())?;
    let (mut tenfold, mut text) = (usual.clone(), Vec::new());
    (1..10).for_each(|_| tenfold.functions.extend_from_slice(&usual.functions));
    tenfold.write(&mut text)?;
    grow("yaml::Profile::read", [yaml.as_bytes(), &text], |text| {
        cost_of(RUNS, || Ok(yaml::Profile::read(text)?))
    })?;
    grow("yaml::Profile::write", [usual, tenfold], |profile| {
        cost_of(RUNS, || Ok(profile.write(sink())?))
    })?;

    grow(
        "preaggregated::read",
        [traces, &traces.repeat(10)],
        |text| {
            cost_of(RUNS, || {
                Ok(preaggregated::read(text.as_bytes(), |record| {
                    _ = std::hint::black_box(record)
                })?)
            })
        },
    )
}
