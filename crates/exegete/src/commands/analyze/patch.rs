//! Writes the fix, once it has been checked.

use std::io::Write;

use anyhow::{Context, Result};
use exegete_analysis::{Analysis, Metric, Tally, fix};
use exegete_results::Results;

use crate::commands::model::descriptions::Descriptions;
use crate::output::Output;
use crate::table::{self, Cell};
use crate::target::TargetOptions;

/// Returns the lines that tell what the patch does.
pub fn write(
    mut out: Output,
    analysis: &Analysis,
    results: &Results,
    descriptions: &Descriptions,
    target: &TargetOptions,
) -> Result<Vec<String>> {
    let (tree, records) = target
        .llvm_src
        .as_deref()
        .zip(descriptions.records.as_ref())
        .context("--patch needs --llvm-src")?;
    anyhow::ensure!(
        !results.host.emulated,
        "these results come from an emulator and say nothing of any CPU, so no patch is written"
    );
    let patch = fix::propose(analysis, results.core.as_ref(), records)?;
    if patch.diff.is_empty() {
        out.commit()?;
        return Ok(vec![
            "No settled figure calls for a change, so the patch is empty.".to_owned(),
        ]);
    }
    let patched = exegete_lower::load_target(tree, target.arch(), patch.files)
        .map_err(fix::FixError::from)?;
    let schedule = fix::verify(analysis.scheduler, &patched)?;
    let after = fix::tallies(analysis, &schedule, &results.rows)
        .context("the patched tree lacks the CPU")?;
    out.write_all(patch.diff.as_bytes())?;
    out.commit()?;

    let counts = Metric::ALL
        .into_iter()
        .zip(after)
        .filter(|(_, after)| after.total() > 0)
        .map(|(metric, after)| {
            let [before, after] = [Tally::of(&analysis.checks, metric), after]
                .map(|tally| Cell::Figure(tally.disagrees.to_string()));
            [Cell::text(metric.name()), before, after]
        });
    let mut table = Vec::new();
    table::write_aligned(&mut table, &["disagreements", "before", "after"], counts)?;
    let mut lines = vec![
        "The patch was checked by lowering the patched tree. No other CPU's model changes."
            .to_owned(),
    ];
    lines.extend(patch.changes.iter().map(|change| format!("  - {change}")));
    if analysis
        .ports
        .legend(&analysis.scheduler.machine)
        .is_empty()
    {
        lines.push("  - the results have no port map, so the units stay as they are".to_owned());
    }
    lines.push(format!("\n{}", String::from_utf8_lossy(&table)));
    Ok(lines)
}
