//! Runs programs while events count, or while the last branches are sampled.

use super::memory::Memory;
use super::perf::{Counter, Meters};
use super::rounds::Subject;
use crate::batch::Reply;
use crate::{Branches, Census, Counts, Fault, Program, Series};

/// A run takes this many of the sampler's periods, at least.
const PERIODS: u64 = 4;

pub fn count(census: &Census, memory: &mut Memory, meters: &Meters) -> Reply<Counts> {
    let counter = |&index: &usize| meters.events.get(index)?.as_ref();
    let counters: Option<Vec<&Counter>> = census.events.iter().map(counter).collect();
    let counters = counters.ok_or("an event is not open")?;
    let programs: Vec<_> = census.jobs.iter().map(|job| &job.program).collect();
    let loaded = memory.load(&programs).map_err(|error| error.to_string())?;
    counters
        .iter()
        .for_each(|counter| counter.set_enabled(true));
    let counts = loaded.iter().zip(&census.jobs).map(|(program, job)| {
        let subject = Subject::enter(program, meters)?;
        let iterations = subject.choose_iterations(job.span, 2)?;
        count_rounds(&subject, iterations, &counters, census.rounds)
    });
    let counts = counts.collect();
    counters
        .iter()
        .for_each(|counter| counter.set_enabled(false));
    Ok(counts)
}

fn count_rounds(
    subject: &Subject,
    iterations: [u64; 2],
    counters: &[&Counter],
    rounds: u32,
) -> Result<Counts, Fault> {
    let series = Series {
        iterations,
        ticks: Vec::new(),
    };
    let mut counts = Counts {
        events: vec![series.clone(); counters.len()],
        clock: series,
    };
    let run = |iterations| {
        // Allocated beforehand, so that every run has the same instructions around it.
        let mut readings = [(); 2].map(|()| vec![None; counters.len()]);
        let ticks = subject.run_between(iterations, |end| {
            for (reading, counter) in readings[end].iter_mut().zip(counters) {
                *reading = counter.read();
            }
        })?;
        let spans = readings[0].iter().zip(&readings[1]);
        let events: Option<Vec<u64>> = spans.map(|(&start, &end)| end?.since(start?)).collect();
        Ok::<_, Fault>(events.map(|events| (ticks, events)))
    };
    for _ in 0..rounds {
        if let (Some(short), Some(long)) = (run(iterations[0])?, run(iterations[1])?) {
            counts.clock.ticks.push([short.0, long.0]);
            for (index, series) in counts.events.iter_mut().enumerate() {
                series.ticks.push([short.1[index], long.1[index]]);
            }
        }
    }
    Ok(counts)
}

/// The samples of each of `runs` runs.
pub fn sample(
    program: &Program,
    runs: u32,
    memory: &mut Memory,
    meters: &Meters,
) -> Reply<Vec<Branches>> {
    let sampler = meters
        .branches
        .as_ref()
        .ok_or("no event samples branches")?;
    let loaded = memory.load(&[program]).map_err(|error| error.to_string())?;
    let iterations = (sampler.period.saturating_mul(PERIODS)).max(program.fewest_iterations);
    let run = |_| {
        let subject = Subject::enter(&loaded[0], meters)?;
        subject.run_between(iterations, |end| sampler.counter.set_enabled(end == 0))?;
        Ok(sampler.drain(&loaded[0].code))
    };
    Ok((0..runs).map(run).collect())
}
