//! Random mixes of independent instructions, which test a port map on code that did not make it.

use anyhow::{Context, Result, ensure};
use exegete_cost::pressure::{self, Demand};
use exegete_isa::Isa;
use exegete_measure::plan::Ingredient;
use exegete_measure::{Planner, Session};
use exegete_results::{Results, Row, Status};

use crate::sweep;

const MIXES: usize = 1000;
const INSTRUCTIONS: usize = 5;
const TARGET_PERCENT: f64 = 5.0;

/// The rows of a mix's instructions, and the measured cycles of one of each.
pub struct Mix<'a> {
    pub rows: Vec<&'a Row>,
    pub cycles: f64,
}

/// Times mixes drawn evenly from all `ok` forms that can do without any dependency.
pub fn measure(results: &Results) -> Result<Vec<Mix<'_>>> {
    let isa = Isa::x86_64();
    let planner = Planner::named(isa, &results.host.features)?;
    let ingredient = |row: &Row| {
        planner
            .ingredient(isa.opcode_named(&row.opcode)?, &row.operands)
            .filter(Ingredient::is_plain)
    };
    let ok = results.rows.iter().filter(|row| row.status == Status::Ok);
    let pool: Vec<(&Row, Ingredient)> =
        ok.filter_map(|row| Some((row, ingredient(row)?))).collect();
    ensure!(
        pool.len() >= INSTRUCTIONS,
        "the results have too few forms to mix"
    );

    let mut random = fastrand::Rng::with_seed(2027);
    let draws = std::iter::repeat_with(|| {
        (0..INSTRUCTIONS)
            .map(|_| &pool[random.usize(..pool.len())])
            .collect::<Vec<_>>()
    });
    let can_mix = |draw: &Vec<&(&Row, Ingredient)>| {
        draw.iter()
            .all(|a| draw.iter().all(|b| a.1.gets_along_with(&b.1)))
    };
    // A few will not settle.
    let draws: Vec<_> = draws.filter(can_mix).take(MIXES + MIXES / 10).collect();
    let parts: Vec<Vec<Ingredient>> = draws
        .iter()
        .map(|draw| draw.iter().map(|(_, part)| part.clone()).collect())
        .collect();
    let cycles = Session::new(&planner, vec![Box::new(sweep::sandbox()?)])?
        .on(&results.host)
        .time_mixes(&parts)?;
    let mix = |(draw, cycles): (&Vec<&(_, _)>, Option<f64>)| {
        Some(Mix {
            rows: draw.iter().map(|(row, _)| *row).collect(),
            cycles: cycles?,
        })
    };
    Ok(draws
        .iter()
        .zip(cycles)
        .filter_map(mix)
        .take(MIXES)
        .collect())
}

pub fn judge(results: &Results) -> Result<bool> {
    let width = results
        .core
        .as_ref()
        .context("the results have no ports")?
        .dispatch_width;
    let mixes = measure(results)?;
    let mut errors: Vec<(f64, f64, &Mix)> =
        (mixes.iter().map(|mix| (predict(&mix.rows, width), mix)))
            .map(|(predicted, mix)| {
                (
                    100.0 * (predicted - mix.cycles).abs() / mix.cycles,
                    predicted,
                    mix,
                )
            })
            .collect();
    errors.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (_, predicted, mix) in errors.iter().take(5) {
        let opcodes: Vec<&str> = mix.rows.iter().map(|row| row.opcode.as_str()).collect();
        println!(
            "  predicted {predicted:.2}, measured {:.2}: {}",
            mix.cycles,
            opcodes.join(" ")
        );
    }
    let mean = errors.iter().map(|error| error.0).sum::<f64>() / errors.len() as f64;
    let is_met = mean <= TARGET_PERCENT && errors.len() == MIXES;
    let percentile = |share: usize| {
        errors
            .get(errors.len() * (100 - share) / 100)
            .map_or(f64::NAN, |error| error.0)
    };
    println!(
        "the port map's error on {} mixes: mean {mean:.2}%, median {:.2}%, 90th percentile {:.2}% (target {TARGET_PERCENT}%: {})",
        errors.len(),
        percentile(50),
        percentile(90),
        if is_met { "met" } else { "MISSED" },
    );
    Ok(is_met)
}

/// The greatest of three bounds: the busiest port, dispatch, and the slowest instruction alone.
fn predict(rows: &[&Row], width: f64) -> f64 {
    let uses = rows.iter().flat_map(|row| row.ports.iter().flatten());
    let demands: Vec<Demand> = uses
        .map(|used| Demand {
            units: used.ports.0.into(),
            cycles: used.cycles,
        })
        .collect();
    let uops: f64 = rows
        .iter()
        .filter_map(|row| Some(row.uops.as_ref()?.value))
        .sum();
    let alone = rows
        .iter()
        .filter_map(|row| Some(row.rthroughput.as_ref()?.value));
    pressure::ideal(&demands)
        .into_iter()
        .chain(alone)
        .fold(uops / width, f64::max)
}
