use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use exegete_fdata::Kind;
use exegete_profile::{Attached, Density, Fit, FunctionId, Loaded};
use serde::Serialize;

use super::heat_map;
use super::samples::{Sources, percent};
use crate::failure::warn;
use crate::input;
use crate::output::{Format, Output, OutputOptions, ensure_apart};
use crate::stopwatch::Stopwatch;
use crate::table::{self, Cell};

const COLUMNS: [&str; 7] = [
    "share", "weight", "calls", "address", "size", "note", "function",
];
/// How many reasons, and how many functions that no longer fit, the summary lists.
const LISTED: usize = 8;

/// Show a profile's hot functions, and how good the profile is
#[derive(clap::Args)]
#[command(after_help = "Example:\n  exegete profile report server perf.data --html heat.html")]
pub struct Options {
    #[command(flatten)]
    sources: Sources,
    /// List the N hottest functions [default: 20 in a table, else all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Write a page with a heat map of the code to FILE as well
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    output: OutputOptions,
}

#[derive(Serialize)]
pub struct Report {
    pub binary: String,
    pub build_id: Option<String>,
    pub kind: &'static str,
    /// What a function's weight counts.
    pub unit: &'static str,
    pub events: Vec<String>,
    /// For recordings and pre-aggregated text.
    pub samples: Option<Breakdown>,
    /// Samples that the kernel dropped.
    pub lost: u64,
    /// For stored profiles.
    pub fit: Option<Breakdown>,
    pub density: Option<f64>,
    pub warnings: Vec<String>,
    pub functions: Vec<Row>,
}

/// How much of something is of use, and why the rest is not.
#[derive(Serialize)]
pub struct Breakdown {
    pub total: u64,
    pub used: u64,
    pub unused: Vec<Reason>,
}

#[derive(Serialize)]
pub struct Reason {
    pub count: u64,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Row {
    #[serde(skip)]
    pub id: FunctionId,
    /// BOLT's name.
    pub name: String,
    pub demangled: String,
    pub address: u64,
    pub size: u32,
    pub share: f64,
    pub weight: u64,
    pub calls: Option<u64>,
    pub memory_events: u64,
    pub stale: bool,
}

pub fn run(options: Options, stopwatch: &mut Stopwatch) -> Result<()> {
    let sources = &options.sources;
    ensure_apart(
        options.output.output.iter().chain(&options.html),
        sources.paths(),
    )?;
    let mut output = options.output.open()?;
    let page = Output::open_if(options.html.as_deref())?;
    let file = input::bytes(&sources.binary)?;
    let binary = sources.parse(&file)?;
    stopwatch.lap("read the binary");
    let mut loaded = sources.load(&binary, &sources.options())?;
    stopwatch.lap("count");
    let attached = loaded.attach();
    if loaded.has_stored {
        sources.ensure_some_fit(&attached.fit)?;
    }
    let mut report = Report::new(sources, &loaded, &attached);
    report.warnings[loaded.warnings.len()..]
        .iter()
        .for_each(warn);
    stopwatch.lap("attach");
    if let Some(page) = page {
        heat_map::write(&report, &attached, page)?;
    }
    let format = options.output.format();
    report
        .functions
        .truncate(options.top.unwrap_or(if format == Format::Table {
            20
        } else {
            usize::MAX
        }));
    match format {
        Format::Table => report.write_table(&mut output)?,
        Format::Csv => {
            let rows = report
                .functions
                .iter()
                .map(|row| row.cells().into_iter().chain([Cell::text(&row.name)]));
            table::write_csv(
                &mut output,
                &[&COLUMNS[..], &["name"]].concat(),
                rows.map(Vec::from_iter),
            )?;
        }
        Format::Json => {
            serde_json::to_writer_pretty(&mut output, &report)?;
            writeln!(output)?;
        }
    }
    output.commit()
}

impl Report {
    fn new(sources: &Sources, loaded: &Loaded, attached: &Attached) -> Self {
        let hot = attached.hot_functions();
        let total = hot
            .iter()
            .fold(0u64, |sum, function| sum.saturating_add(function.1));
        let density = attached.density().map(|density| density.0);
        let mut warnings: Vec<String> = loaded.warnings.iter().map(ToString::to_string).collect();
        warnings.extend(
            density
                .filter(|&density| density < Density::ENOUGH)
                .map(|density| {
                    let more = (Density::ENOUGH / density).ceil();
                    format!(
                        "too few samples for BOLT to do its best: record about {more} times as many"
                    )
                }),
        );
        let usage = &loaded.usage;
        let reasons = usage.reasons().into_iter().map(|(reason, count)| Reason {
            count,
            reason: reason.to_string(),
        });
        let row = |(id, weight)| {
            let (function, counts) = (attached.binary.function(id), &attached.functions[&id]);
            Row {
                id,
                name: String::from_utf8_lossy(&attached.binary.name(id)).into_owned(),
                demangled: demangle(attached.binary.symbol_name(id)),
                address: function.address,
                size: function.size,
                share: percent(weight, total),
                weight,
                calls: (attached.kind == Some(Kind::Branches)).then_some(counts.entries),
                memory_events: counts
                    .accesses
                    .iter()
                    .fold(0, |sum, access| access.count.saturating_add(sum)),
                stale: counts.is_stale && loaded.has_stored,
            }
        };
        Self {
            binary: sources.binary.display().to_string(),
            build_id: attached.binary.build_id(),
            kind: attached.kind.map_or("memory events", Kind::describe),
            unit: if attached.kind == Some(Kind::Branches) {
                "instructions"
            } else {
                "samples"
            },
            events: loaded
                .profile()
                .header
                .events
                .iter()
                .map(|event| event.trim_end_matches(':').to_owned())
                .collect(),
            samples: (usage.total() > 0).then(|| Breakdown {
                total: usage.total(),
                used: usage.used,
                unused: reasons.collect(),
            }),
            lost: usage.lost,
            fit: loaded.has_stored.then(|| Breakdown::of_fit(&attached.fit)),
            density,
            warnings,
            functions: hot.into_iter().map(row).collect(),
        }
    }

    pub fn description(&self) -> String {
        match &self.events[..] {
            [] => self.kind.to_owned(),
            events => format!("{} of {}", self.kind, events.join(", ")),
        }
    }

    fn write_table(&self, out: &mut impl Write) -> io::Result<()> {
        let mut line = |text: String| writeln!(out, "{}", text.replace(char::is_control, " "));
        line(format!(
            "{}: {}, weighed in {}",
            self.binary,
            self.description(),
            self.unit
        ))?;
        for (breakdown, what) in [
            (&self.samples, "samples are used"),
            (&self.fit, "counts still fit the binary"),
        ] {
            let Some(Breakdown { total, used, .. }) = *breakdown else {
                continue;
            };
            line(format!(
                "{used} of {total} {what} ({:.1}%)",
                percent(used, total)
            ))?;
            for Reason { count, reason } in breakdown.iter().flat_map(Breakdown::listed) {
                line(format!(
                    "{count:>12} {:>5.1}%  {reason}",
                    percent(count, total)
                ))?;
            }
        }
        if self.lost > 0 {
            line(format!("{} more were lost by the kernel", self.lost))?;
        }
        if let Some(density) = self.density {
            line(format!(
                "density {density:.2}; BOLT asks for {}",
                Density::ENOUGH
            ))?;
        }
        line(String::new())?;
        table::write_aligned(out, &COLUMNS, self.functions.iter().map(Row::cells))
    }
}

impl Breakdown {
    fn of_fit(fit: &Fit) -> Self {
        let stale = fit.stale.iter().map(|function| (function, "has changed"));
        let functions = stale.chain(
            fit.missing
                .iter()
                .map(|function| (function, "is not in the binary")),
        );
        let reason = |((name, &count), what): ((&Vec<u8>, &u64), &str)| Reason {
            count,
            reason: format!("in {}, which {what}", demangle(name)),
        };
        let mut unused: Vec<Reason> = functions.map(reason).collect();
        unused.sort_by_key(|reason| std::cmp::Reverse(reason.count));
        Self {
            total: fit.total(),
            used: fit.fitting,
            unused,
        }
    }

    pub fn share(&self) -> f64 {
        percent(self.used, self.total)
    }

    /// The commonest reasons, and one entry for all others.
    pub fn listed(&self) -> Vec<Reason> {
        let (first, rest) = self.unused.split_at(self.unused.len().min(LISTED));
        let count = rest
            .iter()
            .fold(0, |sum, reason| reason.count.saturating_add(sum));
        let others = (count > 0).then(|| Reason {
            count,
            reason: format!("in {} other places", rest.len()),
        });
        first
            .iter()
            .map(|first| Reason {
                count: first.count,
                reason: first.reason.clone(),
            })
            .chain(others)
            .collect()
    }
}

impl Row {
    fn cells(&self) -> [Cell<'_>; 7] {
        [
            Cell::figure(Some(self.share), 2),
            Cell::Figure(self.weight.to_string()),
            Cell::Figure(
                self.calls
                    .map(|calls| calls.to_string())
                    .unwrap_or_default(),
            ),
            Cell::Figure(format!("{:#x}", self.address)),
            Cell::Figure(self.size.to_string()),
            Cell::text(if self.stale { "stale" } else { "" }),
            Cell::text(&self.demangled),
        ]
    }
}

pub fn demangle(name: &[u8]) -> String {
    let text = String::from_utf8_lossy(name);
    if let Ok(rust) = rustc_demangle::try_demangle(&text) {
        return format!("{rust:#}");
    }
    let cpp = cpp_demangle::Symbol::new(name)
        .ok()
        .filter(|_| name.starts_with(b"_Z"));
    cpp.and_then(|symbol| symbol.demangle(&Default::default()).ok())
        .unwrap_or(text.into_owned())
}
