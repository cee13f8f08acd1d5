//! The HTML report.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::Result;
use askama::Template;
use exegete_analysis::{Check, Finding, Metric, Quantity, Tally};
use exegete_model::sched::Cpu;
use exegete_results::Ports;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde_json::json;

use super::plot::Plot;
use crate::output::Output;

/// The findings' share of a page of 2 MB.
const DATA_BYTES: usize = 1_750_000;

/// How many lines of each snippet are shown: the first of these with which the findings fit.
const SNIPPET_LINES: [usize; 4] = [12, 4, 2, 1];

/// The outcome of an analysis, for any of the outputs.
pub struct Report<'a> {
    pub cpu: Cpu<'a>,
    pub llvm: &'a str,
    pub brand: &'a str,
    pub notes: &'a [String],
    pub checks: &'a [Check<'a>],
    pub findings: &'a [Finding<'a>],
    /// Each measured group, its name in the model, and the number of its users.
    pub ports: Vec<(Ports, String, usize)>,
}

#[derive(Template)]
#[template(path = "analysis.html")]
struct Page<'a> {
    cpu: &'a str,
    model: &'a str,
    subtitle: String,
    notes: &'a [String],
    panels: Vec<Panel>,
    kinds: Vec<&'static str>,
    ports: &'a [(Ports, String, usize)],
    /// JSON that holds no `<`.
    data: String,
}

struct Panel {
    title: &'static str,
    metric: &'static str,
    tally: Tally,
    plot: Plot,
}

impl Report<'_> {
    /// The metrics that were measured.
    pub fn tallies(&self) -> impl Iterator<Item = (Metric, Tally)> {
        let all = Metric::ALL.map(|metric| (metric, Tally::of(self.checks, metric)));
        all.into_iter().filter(|(_, tally)| tally.total() > 0)
    }

    pub fn write_html(&self, mut out: Output) -> Result<()> {
        let panels = self.tallies().map(|(metric, tally)| Panel {
            title: [
                "Latency",
                "Reciprocal throughput",
                "µops",
                "Cycles on ports",
            ][metric as usize],
            metric: metric.name(),
            tally,
            plot: Plot::new(self.checks, metric),
        });
        let mut data = String::new();
        for lines in SNIPPET_LINES {
            data = self.data(lines)?;
            if data.len() <= DATA_BYTES {
                break;
            }
        }
        let opcodes = BTreeSet::from_iter(self.checks.iter().map(|check| check.opcode)).len();
        let parts = [
            self.brand,
            &format!("LLVM {}", self.llvm),
            &format!("{} figures of {opcodes} opcodes", self.checks.len()),
        ];
        let page = Page {
            cpu: self.cpu.name(),
            model: self.cpu.model().name(),
            subtitle: Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" · "),
            notes: self.notes,
            panels: panels.collect(),
            kinds: BTreeSet::from_iter(self.findings.iter().map(|finding| finding.kind))
                .iter()
                .map(|kind| kind.name())
                .collect(),
            ports: &self.ports,
            data,
        };
        out.write_all(page.render()?.as_bytes())?;
        out.commit()
    }

    /// The findings as `analysis.js` reads them. Each text is stored once, and snippets word by word.
    fn data(&self, snippet_lines: usize) -> Result<String> {
        let mut texts = IndexSet::<String, FxBuildHasher>::default();
        let mut snippets = IndexSet::<Vec<usize>, FxBuildHasher>::default();
        let mut text = |text: &str| {
            (texts.get_index_of(text)).unwrap_or_else(|| texts.insert_full(text.to_owned()).0)
        };
        // Words of code come first, since they are the most often used and so gain by short numbers.
        let code = |finding: &Finding| {
            let code = finding
                .example
                .snippet
                .map_or(finding.example.asm, |snippet| &snippet.code);
            let mut lines = code.split_inclusive('\n');
            let words = lines
                .by_ref()
                .take(snippet_lines)
                .flat_map(|line| line.split_inclusive([' ', '\t']));
            let mut words: Vec<usize> = words.map(&mut text).collect();
            words.extend(lines.next().map(|_| text("…")));
            snippets.insert_full(words).0
        };
        let codes: Vec<usize> = self.findings.iter().map(code).collect();
        let rounded = |quantity: &Quantity| (quantity.number * 100.0).round() / 100.0;
        let label = |quantity: &Quantity| {
            quantity
                .text
                .as_ref()
                .map_or(String::new(), |_| quantity.to_string())
        };
        let unknown = Quantity {
            number: 0.0,
            text: Some("unknown".to_owned()),
        };
        let stored = self.findings.iter().zip(codes).map(|(finding, code)| {
            let check = finding.example;
            let model = check.model.as_ref().unwrap_or(&unknown);
            let mut opcodes: Vec<usize> = finding
                .members
                .iter()
                .map(|member| text(member.opcode))
                .collect();
            opcodes.dedup();
            let places: Vec<usize> = finding.places.iter().map(|place| text(place)).collect();
            let variant = if finding.was_variant {
                " The class is one case of a variant."
            } else {
                ""
            };
            let remarks = Some(check.remarks())
                .filter(|remarks| !remarks.is_empty())
                .map(|remarks| format!("({remarks})"));
            (
                text(finding.kind.name()),
                text(check.metric.name()),
                text(&check.class),
                rounded(&check.measured),
                rounded(model),
                text(&label(&check.measured)),
                text(&label(model)),
                finding.class_size,
                opcodes,
                places,
                text(check.opcode),
                text(&(remarks.unwrap_or_default() + variant)),
                text(check.snippet.map_or("", |snippet| &snippet.why)),
                code,
            )
        });
        let findings = serde_json::to_string(&stored.collect::<Vec<_>>())?;
        let flags = ["latency --paths", "throughput", "uops", "ports"];
        let commands = Metric::ALL.map(|metric| {
            (
                metric.name(),
                format!("exegete measure --what {} ", flags[metric as usize]),
            )
        });
        let [texts, snippets] = [
            serde_json::to_string(&Vec::from_iter(texts))?,
            serde_json::to_string(&Vec::from_iter(snippets))?,
        ];
        let commands = json!(BTreeMap::from(commands));
        // With no `<` in it, the JSON cannot end its element.
        Ok(format!(r#"{{"texts":{texts},"snippets":{snippets},"commands":{commands},"findings":{findings}}}"#).replace('<', "\\u003c"))
    }
}
