//! Cycles from the core's record of the last branches, which has a cycle count for each.

use exegete_sandbox::{Branches, Fault};

use crate::Error;
use crate::lab::Trial;
use crate::session::Bench;

impl Bench<'_> {
    /// The cycles of a copy in each sampled iteration, from the steadiest of `runs` runs.
    pub(crate) fn sample_branches(
        &mut self,
        trial: &Trial,
        runs: u32,
    ) -> Result<Result<Vec<f64>, Fault>, Error> {
        let runs: Result<Vec<_>, _> = self
            .executor
            .sample(&trial.program, runs)?
            .into_iter()
            .collect();
        Ok(runs.map(|runs| {
            let runs = runs
                .iter()
                .map(|samples| iterations(samples))
                .filter(|run| !run.is_empty());
            let steadiest = runs.min_by(|a, b| variance(a).total_cmp(&variance(b)));
            let copies = f64::from(trial.copies);
            steadiest
                .into_iter()
                .flatten()
                .map(|cycles| cycles / copies)
                .collect()
        }))
    }
}

/// The cycles from each taking of the loop's branch to the next.
fn iterations(samples: &[Branches]) -> Vec<f64> {
    let backwards = samples
        .iter()
        .flatten()
        .filter(|branch| branch.to <= branch.from);
    let closing = backwards.map(|branch| branch.from).max();
    let mut found = Vec::new();
    for sample in samples {
        let ends: Vec<usize> = (0..sample.len())
            .filter(|&index| Some(sample[index].from) == closing)
            .collect();
        for pair in ends.windows(2) {
            let counts = sample[pair[0]..pair[1]].iter().map(|branch| branch.cycles);
            // The count stops at its greatest value, and is 0 on a core that keeps none.
            if counts.clone().all(|cycles| cycles != u16::MAX) {
                found.extend(
                    Some(counts.map(f64::from).sum::<f64>()).filter(|&cycles| cycles > 0.0),
                );
            }
        }
    }
    found
}

fn variance(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values
        .iter()
        .map(|value| (value - mean).powi(2))
        .sum::<f64>()
        / values.len() as f64
}

#[cfg(test)]
mod tests {
    use exegete_sandbox::Branch;

    use super::*;

    #[test]
    fn an_iteration_spans_its_inner_branches_and_needs_both_ends() {
        let closing = |cycles| Branch {
            from: 900,
            to: 64,
            cycles,
        };
        let inner = |cycles| Branch {
            from: 100,
            to: 120,
            cycles,
        };
        let sample = vec![
            inner(1),
            closing(30),
            inner(7),
            closing(u16::MAX),
            inner(2),
            closing(99),
        ];
        assert_eq!(iterations(&[sample, vec![closing(0); 3]]), [37.0]);
    }
}
