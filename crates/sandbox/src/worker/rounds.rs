//! Runs each job at two lengths, in rounds that alternate with the yardsticks.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::memory::{Loaded, Memory};
use super::perf::{Counter, Meters};
use super::space::{self, Entered};
use super::warming::Warming;
use super::{arch, signals};
use crate::batch::Reply;
use crate::{Batch, Cause, Fault, Outcome, Program, Series, Timing};

/// A job stops early once it has used this many spans for each of its rounds.
const SPANS_A_ROUND: u64 = 40;
const FEWEST_ROUNDS: u32 = 3;
const MOST_ITERATIONS: u64 = 1 << 24;
/// One run of the heater takes some microseconds.
const HEATING_ITERATIONS: u64 = 400;

pub fn run(
    batch: &Batch,
    mut heater: Option<(&Program, &mut Warming)>,
    memory: &mut Memory,
    meters: &Meters,
) -> Reply<Timing> {
    let jobs = || batch.yardsticks.iter().chain(&batch.jobs);
    let mut programs: Vec<_> = jobs().map(|job| &job.program).collect();
    programs.extend(heater.as_ref().map(|(program, _)| program));
    let loaded = memory.load(&programs).map_err(|error| error.to_string())?;
    let mut spans = loaded.iter().zip(jobs().map(|job| job.span));
    let yardsticks = (spans.by_ref().take(batch.yardsticks.len()))
        .map(|(program, span)| {
            let yardstick = Subject::enter(program, meters)?;
            let iterations = yardstick.choose_iterations(span, 4)?;
            Ok((yardstick, iterations))
        })
        .collect::<Result<Vec<_>, Fault>>()
        .map_err(|fault| format!("a yardstick failed: {}", fault.cause))?;
    Ok(spans
        .map(|(program, span)| {
            if let Some(((_, warming), heater)) = heater.as_mut().zip(loaded.last()) {
                let heater = Subject::enter(heater, meters)?;
                // A fault of the heater is no fault of the job.
                warming.keep(arch::clock, || _ = heater.run(HEATING_ITERATIONS));
            }
            time(
                &Subject::enter(program, meters)?,
                span,
                &yardsticks,
                batch.rounds,
            )
        })
        .collect())
}

fn time(subject: &Subject, span: u64, yardsticks: &[(Subject, [u64; 2])], rounds: u32) -> Outcome {
    let series = |iterations| Series {
        iterations,
        ticks: Vec::with_capacity(rounds as usize),
    };
    let mut timing = Timing {
        subject: series(subject.choose_iterations(span, 2)?),
        yardsticks: yardsticks
            .iter()
            .map(|&(_, iterations)| series(iterations))
            .collect(),
    };
    let budget = span.saturating_mul(SPANS_A_ROUND * u64::from(rounds));
    for round in 1..=rounds {
        let long = subject.sample(&mut timing.subject)?;
        for ((program, _), series) in yardsticks.iter().zip(&mut timing.yardsticks) {
            program.sample(series)?;
        }
        let is_slow = |ticks: u64| ticks.saturating_mul(round.into()) > budget;
        // All rounds are tested, so that one interruption does not cut the job short.
        if round >= FEWEST_ROUNDS
            && is_slow(long)
            && timing.subject.ticks.iter().all(|run| is_slow(run[1]))
        {
            break;
        }
    }
    Ok(timing)
}

/// A program that is ready to run.
pub struct Subject<'a> {
    loaded: &'a Loaded<'a>,
    space: Option<Entered<'a>>,
    clock: Option<&'a Counter>,
}

impl<'a> Subject<'a> {
    pub fn enter(loaded: &'a Loaded, meters: &'a Meters) -> Result<Self, Fault> {
        let enter = |space| Entered::new(space, &loaded.program.code);
        let space = loaded.program.space.as_deref().map(enter).transpose();
        Ok(Self {
            loaded,
            space: space.map_err(outside_the_code)?,
            clock: meters.clock.as_ref(),
        })
    }

    /// Adds a round to `series`, and returns the ticks of its long run.
    fn sample(&self, series: &mut Series) -> Result<u64, Fault> {
        let [short, long] = series.iterations;
        let ticks = [self.run(short)?, self.run(long)?];
        series.ticks.push(ticks);
        Ok(ticks[1])
    }

    /// Two lengths about `span` ticks apart. The short one is long enough to fill the pipeline.
    pub fn choose_iterations(&self, span: u64, tries: u32) -> Result<[u64; 2], Fault> {
        let fastest = |iterations| {
            (0..tries).try_fold(u64::MAX, |best, _| {
                Ok::<_, Fault>(best.min(self.run(iterations)?))
            })
        };
        // The first run fetches the code and the pages.
        self.run(1)?;
        let one = fastest(1)?;
        let mut iterations = 2;
        let mut extra = fastest(iterations)?.saturating_sub(one);
        while extra < span / 8 && iterations < MOST_ITERATIONS {
            iterations *= 4;
            extra = fastest(iterations)?.saturating_sub(one);
        }
        let more = span.saturating_mul(iterations - 1) / extra.max(1);
        let more = more
            .max(self.loaded.program.fewest_iterations)
            .clamp(1, MOST_ITERATIONS);
        let short = more.div_ceil(6);
        Ok([short, short + more])
    }

    fn run(&self, iterations: u64) -> Result<u64, Fault> {
        self.run_between(iterations, |_| {})
    }

    /// The ticks of one run, between `mark(0)` and `mark(1)`. A run that had to be given pages
    /// does not count, and is repeated.
    pub fn run_between(&self, iterations: u64, mut mark: impl FnMut(usize)) -> Result<u64, Fault> {
        let code = &self.loaded.code;
        loop {
            self.loaded.fill_memory();
            self.space.iter().for_each(Entered::fill);
            let pages = space::page_count();
            stir();
            mark(0);
            let start = self.clock.map(Counter::read);
            let ticks = signals::guarded(code, iterations);
            let end = self.clock.map(Counter::read);
            mark(1);
            let ticks = ticks?;
            if space::page_count() == pages {
                let counted = start.zip(end).map(|(start, end)| end?.since(start?));
                return counted
                    .unwrap_or(Some(ticks))
                    .ok_or(outside_the_code(Cause::ClockLost));
            }
        }
    }
}

/// Runs a few floating-point and integer operations, never the same number for long.
///
/// A core deals µops to its schedulers in turn, and some code is far slower from one place in that
/// turn. Rounds that are all alike could start every run there.
fn stir() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    let run = RUNS.fetch_add(1, Relaxed);
    let scrambled = run.wrapping_mul(run).wrapping_mul(0x9e37_79b9);
    (0..scrambled >> 29).for_each(|_| _ = black_box(black_box(1.0f64) * 3.0));
}

fn outside_the_code(cause: Cause) -> Fault {
    Fault {
        cause,
        offset: None,
    }
}

/// The greatest step that the clock shows, among the first it takes.
///
/// Some clocks advance in jumps, and add one to a reading that would repeat the last.
pub fn clock_step() -> u64 {
    let mut elapsed: Vec<u64> = (0..600)
        .map(|delay| {
            let start = arch::clock();
            (0..delay / 2).for_each(|count| _ = black_box(count));
            arch::clock().wrapping_sub(start)
        })
        .collect();
    elapsed.sort_unstable();
    elapsed.truncate(elapsed.len() / 2);
    elapsed
        .windows(2)
        .map(|pair| pair[1] - pair[0])
        .max()
        .unwrap_or(1)
        .max(1)
}
