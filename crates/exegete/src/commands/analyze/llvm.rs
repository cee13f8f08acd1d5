//! `exegete llvm-exegesis --mode=analysis`.

use std::path::Path;

use anyhow::{Context, Result, bail};
use exegete_analysis::Metric;
use exegete_analysis::benchmarks::{Clusters, Point, Settings};
use exegete_isa::{Arch, Flags as OpcodeFlags, Isa};
use exegete_results::Snippet;
use exegete_results::yaml::{self, Benchmark, Mode};
use rayon::prelude::*;

use super::clusters::write_clusters;
use super::report::Report;
use super::{ClusteringName, skipped_note};
use crate::commands::model::descriptions::Descriptions;
use crate::failure::{Usage, tell, warn};
use crate::input;
use crate::output::{Output, ensure_apart};
use crate::parallel;
use crate::stopwatch::Stopwatch;
use crate::target::TargetOptions;

/// The flags of the analysis mode.
#[derive(clap::Args)]
#[command(next_help_heading = "Analysis options")]
pub struct Flags {
    /// The clustering algorithm
    #[arg(long, value_enum, default_value_t, value_name = "NAME")]
    analysis_clustering: ClusteringName,
    /// Points this close are neighbours
    #[arg(long, default_value_t = 0.1, value_name = "NUMBER", value_parser = distance)]
    analysis_clustering_epsilon: f64,
    /// A cluster this close to the model agrees with it
    #[arg(long, default_value_t = 0.1, value_name = "NUMBER", value_parser = distance)]
    analysis_inconsistency_epsilon: f64,
    /// The least number of points in a cluster (dbscan only)
    #[arg(long, default_value_t = 3, value_name = "N")]
    analysis_numpoints: usize,
    /// Write the clusters to FILE, as CSV
    #[arg(
        long,
        default_value = "",
        hide_default_value = true,
        value_name = "FILE"
    )]
    analysis_clusters_output_file: std::ffi::OsString,
    /// Write the report to FILE, as HTML
    #[arg(
        long,
        default_value = "",
        hide_default_value = true,
        value_name = "FILE"
    )]
    analysis_inconsistencies_output_file: std::ffi::OsString,
    /// Report only the opcodes whose repeated measurements differ, which are otherwise left out
    #[arg(long, value_name = "BOOL", num_args = ..=1, require_equals = true, default_value_t = false, default_missing_value = "true", value_parser = clap::builder::BoolishValueParser::new())]
    analysis_display_unstable_clusters: bool,
    /// Use the model of --mtriple and --mcpu, whatever CPU was measured
    #[arg(long, value_name = "BOOL", num_args = ..=1, require_equals = true, default_value_t = false, default_missing_value = "true", value_parser = clap::builder::BoolishValueParser::new())]
    analysis_override_benchmark_triple_and_cpu: bool,
    /// Which benchmarks to keep
    #[arg(long, value_enum, default_value_t, value_name = "WHICH")]
    analysis_filter: Filter,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Filter {
    #[default]
    All,
    /// Those that do not touch memory
    RegOnly,
    /// Those that do
    MemOnly,
}

fn distance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|&number: &f64| number >= 0.0)
        .ok_or("it must be a number, and not negative")
}

/// `triple` and `cpu` are `--mtriple` and `--mcpu`, where they were given.
pub fn run(
    flags: &Flags,
    benchmarks_file: &Path,
    triple: Option<&str>,
    cpu: Option<&str>,
    stopwatch: &mut Stopwatch,
) -> Result<()> {
    let paths = [
        &flags.analysis_clusters_output_file,
        &flags.analysis_inconsistencies_output_file,
    ]
    .map(|name| (!name.is_empty()).then_some(Path::new(name)));
    ensure_apart(paths.into_iter().flatten(), [benchmarks_file])?;
    let (csv, html) = (Output::open_if(paths[0])?, Output::open_if(paths[1])?);
    if csv.is_none() && html.is_none() {
        return Err(Usage("--mode=analysis needs --analysis-clusters-output-file or --analysis-inconsistencies-output-file".to_owned()).into());
    }
    let name = input::name(benchmarks_file);
    parallel::start();
    let benchmarks = yaml::read(&input::text(benchmarks_file)?).context(name.clone())?;
    stopwatch.lap("read");
    let target = target(flags, &benchmarks, &name, triple, cpu)?;
    let descriptions = Descriptions::load(&target)?;
    let (isa, scheduler) = (descriptions.isa, descriptions.chosen_scheduler(&target)?);
    tell(format_args!(
        "Parsed {} benchmark points; using CPU {}",
        benchmarks.len(),
        scheduler.cpu.name()
    ));

    let (kept, unknown) = select(isa, &benchmarks, flags.analysis_filter);
    let notes = Vec::from_iter(skipped_note(&unknown));
    notes.iter().for_each(warn);
    if !benchmarks.iter().any(has_figures) {
        warn(format_args!(
            "{name} has no figures: each benchmark failed, or stopped before the measure phase"
        ));
    }
    let settings = settings(flags, &kept).context(name)?;
    let points: Vec<Point> = kept
        .par_iter()
        .filter_map(|benchmark| point(isa, benchmark))
        .collect();
    let clusters = Clusters::new(&scheduler, &points, &settings);
    stopwatch.lap("analyse");
    if let Some(csv) = csv {
        write_clusters(csv, isa, &clusters, &points, &settings)?;
    }
    if let Some(html) = html {
        let findings = clusters.findings(flags.analysis_display_unstable_clusters);
        let report = Report {
            cpu: scheduler.cpu,
            llvm: isa.llvm_version(),
            brand: "",
            notes: &notes,
            checks: &clusters.checks,
            findings: &findings,
            ports: Vec::new(),
        };
        report.write_html(html)?;
    }
    stopwatch.lap("write");
    Ok(())
}

/// The CPU whose model judges the `benchmarks` of the file `name`.
fn target(
    flags: &Flags,
    benchmarks: &[Benchmark],
    name: &str,
    triple: Option<&str>,
    cpu: Option<&str>,
) -> Result<TargetOptions> {
    let first = benchmarks
        .first()
        .with_context(|| format!("{name} has no benchmarks to analyze"))?;
    let machine = |benchmark: &Benchmark| {
        format!(
            "{} ({})",
            benchmark.cpu_name.escape_debug(),
            benchmark.llvm_triple.escape_debug()
        )
    };
    if let Some(other) = benchmarks.iter().find(|other| {
        other.cpu_name != first.cpu_name
            || arch_name(&other.llvm_triple) != arch_name(&first.llvm_triple)
    }) {
        bail!(
            "{name} has benchmarks from several CPUs: {}, and at line {} {}",
            machine(first),
            other.line,
            machine(other)
        );
    }
    let overrides = flags.analysis_override_benchmark_triple_and_cpu;
    let chosen_triple = triple.filter(|_| overrides).unwrap_or(&first.llvm_triple);
    let chosen_cpu = if overrides {
        cpu.unwrap_or("native")
    } else {
        &first.cpu_name
    };
    if !overrides
        && (cpu.is_some_and(|cpu| !cpu.eq_ignore_ascii_case(chosen_cpu))
            || triple.is_some_and(|triple| arch_name(triple) != arch_name(chosen_triple)))
    {
        warn(format_args!(
            "{name} is from {}, whose model is used\n  help: --analysis-override-benchmark-triple-and-cpu uses that of --mtriple and --mcpu",
            machine(first)
        ));
    }
    let arch = Arch::from_name(arch_name(chosen_triple)).with_context(|| {
        format!(
            "exegete has no models for the triple `{}`",
            chosen_triple.escape_debug()
        )
    })?;
    Ok(TargetOptions {
        target: Some(arch),
        cpu: Some(chosen_cpu.to_owned()),
        ..TargetOptions::default()
    })
}

fn arch_name(triple: &str) -> &str {
    triple.split('-').next().unwrap_or(triple)
}

fn has_figures(benchmark: &Benchmark) -> bool {
    benchmark.error.is_empty()
        && !benchmark.measurements.is_empty()
        && !benchmark.instructions.is_empty()
}

/// The benchmarks to analyse, and the opcodes that `isa` lacks.
fn select<'a>(
    isa: &Isa,
    benchmarks: &'a [Benchmark],
    filter: Filter,
) -> (Vec<&'a Benchmark>, Vec<&'a str>) {
    let (mut kept, mut unknown) = (Vec::new(), Vec::new());
    for benchmark in benchmarks.iter().filter(|benchmark| has_figures(benchmark)) {
        let mut opcodes = benchmark
            .instructions
            .iter()
            .filter_map(|instruction| isa.opcode_named(&instruction.opcode));
        if isa
            .opcode_named(&benchmark.instructions[0].opcode)
            .is_none()
        {
            unknown.push(benchmark.instructions[0].opcode.as_str());
        } else if filter == Filter::All
            || opcodes.any(|opcode| opcode.is(OpcodeFlags::MAY_LOAD | OpcodeFlags::MAY_STORE))
                == (filter == Filter::MemOnly)
        {
            kept.push(benchmark);
        }
    }
    unknown.sort_unstable();
    unknown.dedup();
    (kept, unknown)
}

fn settings<'a>(flags: &Flags, benchmarks: &[&'a Benchmark]) -> Result<Settings<'a>> {
    let keys = |benchmark: &'a Benchmark| {
        benchmark
            .measurements
            .iter()
            .map(|measurement| measurement.key.as_str())
    };
    if let Some(other) = benchmarks
        .iter()
        .find(|other| !keys(other).eq(keys(benchmarks[0])))
    {
        let (line, first) = (other.line, benchmarks[0].line);
        bail!(
            "the benchmarks at lines {first} and {line} measure different things\n  help: analyze one mode at a time, or use `exegete analyze`"
        );
    }
    Ok(Settings {
        metric: match benchmarks.first().map(|first| first.mode) {
            Some(Mode::Uops) => Metric::Uops,
            Some(Mode::InverseThroughput) => Metric::Rthroughput,
            _ => Metric::Latency,
        },
        keys: benchmarks
            .iter()
            .take(1)
            .flat_map(|first| keys(first))
            .collect(),
        clustering: flags.analysis_clustering.into(),
        least_points: flags.analysis_numpoints,
        clustering_epsilon: flags.analysis_clustering_epsilon,
        inconsistency_epsilon: flags.analysis_inconsistency_epsilon,
    })
}

fn point<'a>(isa: &Isa, benchmark: &'a Benchmark) -> Option<Point<'a>> {
    let key = benchmark.instructions.first()?;
    Some(Point {
        opcode: &key.opcode,
        instance: exegete_analysis::instance(isa.opcode_named(&key.opcode)?, &key.operands),
        config: &benchmark.config,
        values: benchmark
            .measurements
            .iter()
            .map(|measurement| measurement.value)
            .collect(),
        snippet: Snippet {
            why: benchmark.info.clone(),
            code: Vec::from_iter(benchmark.instructions.iter().map(ToString::to_string)).join("\n"),
        },
        assembled: &benchmark.assembled_snippet,
    })
}
