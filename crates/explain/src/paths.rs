//! Latencies from the paths of a row.

use exegete_results::{Figure, Path, PathKind, Row};

use crate::traits::Traits;
use crate::wiring::{File, Use, Wire};

/// The figure for the kindest data, since every bound is a least time.
pub(crate) fn least(figure: &Figure) -> f64 {
    figure.least.unwrap_or(figure.value)
}

/// A latency is a whole number of cycles, but for noise.
fn whole(cycles: f64) -> f64 {
    if (cycles - cycles.round()).abs() < 0.12 {
        cycles.round()
    } else {
        cycles
    }
}

/// The cycles of a path that ends at `to`, without the helper that made it a round trip.
fn one_way(traits: &Traits, path: &Path, from: Option<&Wire>, to: Option<&Wire>) -> f64 {
    let cycles = least(&path.cycles);
    let has_mask = from
        .into_iter()
        .chain(to)
        .any(|wire| wire.file == File::Mask);
    match traits.crossing {
        _ if !path.cycles.upper_bound => whole(cycles),
        Some(crossing) if !has_mask && cycles > crossing => whole(cycles) - crossing,
        _ => cycles / 2.0,
    }
}

/// The cycles from an input to an output. `None` stands for the value in memory.
pub(crate) fn latency(traits: &Traits, row: &Row, from: Option<&Wire>, to: Option<&Wire>) -> f64 {
    let longest = |wanted: &dyn Fn(&Path) -> bool| {
        let paths = row
            .paths
            .iter()
            .filter(|path| path.kind != PathKind::Memory && wanted(path));
        paths
            .map(|path| one_way(traits, path, from, to))
            .reduce(f64::max)
    };
    let is_to = |path: &Path| to.is_some_and(|to| to.name == path.to);
    let computing = || {
        longest(&|path| path.kind == PathKind::Register && is_to(path))
            .or_else(|| longest(&|path| path.kind != PathKind::Address))
    };
    match from {
        Some(from) if from.usage == Use::Merge => 1.0,
        Some(from) => longest(&|path| path.from == from.name && is_to(path))
            .or_else(|| longest(&|path| path.from == from.name))
            .or_else(|| {
                if from.usage == Use::Address {
                    Some(traits.load)
                } else {
                    computing()
                }
            })
            .unwrap_or(if to.is_some() { 1.0 } else { 0.0 }),
        // What is done with a loaded value takes as long as with one from a register.
        None => {
            let cycles = computing().unwrap_or_else(|| {
                match longest(&|path| path.kind == PathKind::Address) {
                    Some(_) if to.is_some_and(|to| to.file != File::Integer) => 0.0,
                    Some(cycles) => (cycles - traits.load).max(0.0),
                    None if to.is_none() => row
                        .longest(PathKind::Memory)
                        .map_or(0.0, |path| whole(path.cycles.value)),
                    None => 0.0,
                }
            });
            // No part of an update takes longer than the whole, whatever limits its other chains.
            let whole_update = row
                .longest(PathKind::Memory)
                .filter(|path| to.is_none() && path.from == "memory");
            whole_update.map_or(cycles, |path| {
                cycles.min(
                    (path.cycles.value - traits.forward_update())
                        .floor()
                        .max(1.0),
                )
            })
        }
    }
}
