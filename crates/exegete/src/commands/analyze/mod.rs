//! `exegete analyze`.

mod clusters;
mod inputs;
pub mod llvm;
mod patch;
mod plot;
mod printing;
mod report;

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use exegete_analysis::{Analysis, Clustering};

use self::report::Report;
use super::model::descriptions::{Descriptions, nearest_model_note};
use crate::failure::{tell, warn};
use crate::limits;
use crate::output::{Output, OutputOptions, ensure_apart};
use crate::stopwatch::Stopwatch;
use crate::target::TargetOptions;

/// Compare measurements with LLVM's scheduling model, and write the fix
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  exegete analyze\n  exegete analyze exegete-znver5.json --llvm-src ~/llvm-project --patch fix.diff"
)]
pub struct Options {
    /// Results of `measure`, or llvm-exegesis's YAML [default: measure this CPU first]
    #[arg(value_name = "RESULTS")]
    results: Vec<PathBuf>,
    /// Write the report to FILE [default: after measuring, a new file beside the results]
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write a fix for the model to FILE, as a diff that `patch -p1` applies in --llvm-src
    #[arg(long, value_name = "FILE", requires = "llvm_src")]
    patch: Option<PathBuf>,
    /// How many findings the table lists
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// How the instructions of a class are gathered into findings
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    clustering: ClusteringName,
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    target: TargetOptions,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum ClusteringName {
    /// Instructions with like figures form a cluster
    #[default]
    Dbscan,
    /// One cluster for each opcode
    Naive,
}

impl From<ClusteringName> for Clustering {
    fn from(name: ClusteringName) -> Self {
        match name {
            ClusteringName::Dbscan => Clustering::Dbscan,
            ClusteringName::Naive => Clustering::Naive,
        }
    }
}

pub fn run(mut options: Options, stopwatch: &mut Stopwatch) -> Result<()> {
    let outputs = [&options.output.output, &options.html, &options.patch];
    ensure_apart(outputs.into_iter().flatten(), &options.results)?;
    let mut out = options.output.open()?;
    let mut html = Output::open_if(options.html.as_deref())?;
    let patch = Output::open_if(options.patch.as_deref())?;
    let results = if options.results.is_empty() {
        let (results, saved) = inputs::measure(&options.target)?;
        if html.is_none() {
            options.html = Some(saved.with_extension("html"));
            html = Output::open_if(options.html.as_deref())?;
        }
        stopwatch.lap("measure");
        results
    } else {
        limits::grow_heaps_in_large_steps();
        let results = inputs::read(&options.results, &mut options.target)?;
        stopwatch.lap("read");
        results
    };

    // The process ends with this command, and freeing a sweep's rows takes a tenth of it.
    let results = ManuallyDrop::new(results);

    let descriptions = Descriptions::load(&options.target)?;
    let scheduler = inputs::scheduler(&descriptions, &results.host, &options.target)?;
    stopwatch.lap("load");
    let analysis = Analysis::new(descriptions.isa, &scheduler, &results.rows);
    let notes = nearest_model_note(&results.host)
        .into_iter()
        .chain(skipped_note(&analysis.unknown_opcodes));
    let notes: Vec<String> = notes.collect();
    notes.iter().for_each(warn);
    ensure!(
        !analysis.checks.is_empty(),
        "LLVM {} has none of the opcodes that were measured",
        descriptions.isa.llvm_version()
    );
    let findings = analysis.findings(options.clustering.into());
    stopwatch.lap("analyse");

    let report = Report {
        cpu: scheduler.cpu,
        llvm: descriptions.isa.llvm_version(),
        brand: &results.host.brand,
        notes: &notes,
        checks: &analysis.checks,
        findings: &findings,
        ports: analysis.ports.legend(&scheduler.machine),
    };
    // Files come first, so that a reader who closes the pipe early still gets them.
    if let Some(html) = html {
        report.write_html(html)?;
        stopwatch.lap("report");
    }
    let mut told = Vec::new();
    if let Some(patch) = patch {
        told = patch::write(patch, &analysis, &results, &descriptions, &options.target)?;
        stopwatch.lap("patch");
    }
    printing::write(&report, options.output.format(), options.top, &mut out)?;
    out.commit()?;
    for (what, path) in [("report", &options.html), ("patch", &options.patch)] {
        told.extend(
            path.iter()
                .map(|path| format!("The {what} is in {}", path.display())),
        );
    }
    if !told.is_empty() {
        tell(format_args!("\n{}", told.join("\n")));
    }
    stopwatch.lap("write");
    Ok(())
}

fn skipped_note(unknown: &[&str]) -> Option<String> {
    let names: Vec<String> = unknown
        .iter()
        .take(3)
        .map(|name| name.escape_debug().take(60).collect())
        .collect();
    let (count, more) = (
        unknown.len(),
        if unknown.len() > names.len() {
            ", ..."
        } else {
            ""
        },
    );
    let plural = if count == 1 { "" } else { "s" };
    (count > 0).then(|| {
        format!(
            "skipped {count} opcode{plural} that this LLVM lacks: {}{more}",
            names.join(", ")
        )
    })
}
