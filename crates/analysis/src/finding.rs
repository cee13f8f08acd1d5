//! Disagreements clustered within their classes, and ranked.

use exegete_cost::Resolved;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::{Analysis, Check, Metric, Verdict, dbscan};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clustering {
    /// Instructions of one class with like figures share a finding.
    #[default]
    Dbscan,
    /// Each opcode has its own.
    Naive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// All the measured instructions of the class agree with each other, and not with the model.
    WholeClass,
    /// The class holds instructions that behave differently, and these are not as it says.
    MixedClass,
    /// The class makes an input wait for a load that it does not need.
    MissingAdvance,
    /// The figures would not settle, so nothing is claimed.
    Unstable,
    /// Too few figures are like these for a cluster, so nothing is claimed.
    Noise,
}

impl Kind {
    pub fn name(self) -> &'static str {
        [
            "whole class",
            "mixed class",
            "no advance",
            "unstable",
            "noise",
        ][self as usize]
    }

    pub fn is_disagreement(self) -> bool {
        self <= Kind::MissingAdvance
    }
}

/// Instructions of one class whose figure differs from the model's in the same way.
#[derive(Clone, Debug)]
pub struct Finding<'a> {
    pub kind: Kind,
    /// The check that stands for the others: the one with the median figure.
    pub example: &'a Check<'a>,
    pub members: Vec<&'a Check<'a>>,
    /// The instructions of the class that have a verdict on this figure.
    pub class_size: usize,
    pub was_variant: bool,
    /// The statements that set the model's figure, as `file:line`.
    pub places: Vec<String>,
    /// How much it matters, for sorting.
    pub weight: f64,
}

impl<'a> Finding<'a> {
    /// `members` is not empty.
    pub(crate) fn new(
        kind: Kind,
        members: Vec<&'a Check<'a>>,
        class_size: usize,
        class: Option<&Resolved>,
    ) -> Self {
        let mut by_figure = members.clone();
        by_figure.sort_by(|a, b| a.measured.number.total_cmp(&b.measured.number));
        let example = by_figure[(by_figure.len() - 1) / 2];
        let definitions = class.into_iter().flat_map(|class| class.definitions());
        let mut places: Vec<String> = definitions
            .map(|definition| definition.place().to_string())
            .collect();
        places.dedup();
        Self {
            weight: if kind.is_disagreement() {
                weight(example, members.len())
            } else {
                0.0
            },
            was_variant: class.is_some_and(Resolved::was_variant),
            kind,
            example,
            members,
            class_size,
            places,
        }
    }
}

/// Grows with the error's ratio and the number of opcodes, and shrinks for slow instructions,
/// which compilers keep out of hot code.
fn weight(check: &Check, opcodes: usize) -> f64 {
    let (measured, model) = (
        check.measured.number,
        check.model.as_ref().map_or(0.0, |model| model.number),
    );
    let (importance, floor) = match check.metric {
        // Only one input is affected.
        Metric::Latency if check.lacks_advance => (0.5, 0.5),
        Metric::Latency => (1.0, 0.5),
        Metric::Rthroughput => (0.8, 0.05),
        Metric::Uops => (0.4, 0.5),
        Metric::Ports => (0.3, 0.5),
    };
    let ratio = ((measured.max(0.0) + floor) / (model + floor)).log2().abs();
    let error = if check.metric == Metric::Ports {
        ratio.max(0.5)
    } else {
        ratio
    };
    importance * error.min(2.0) * (1.0 + opcodes as f64).log2() / (1.0 + measured.max(0.0) / 16.0)
}

pub(crate) fn rank(findings: &mut [Finding]) {
    findings.sort_by(|a, b| b.weight.total_cmp(&a.weight).then(a.kind.cmp(&b.kind)));
}

pub(crate) fn all<'a>(analysis: &'a Analysis, clustering: Clustering) -> Vec<Finding<'a>> {
    let forms = &analysis.forms;
    // Classes that differ only in their reads, or in the `InstRW` that names them, are one here.
    let mut groups = IndexMap::<_, (_, Vec<&Check>), FxBuildHasher>::default();
    for check in analysis
        .checks
        .iter()
        .filter(|check| check.verdict != Verdict::Unknown)
    {
        if let Some((class, _)) = forms.class_of(&forms.all[check.source]) {
            groups
                .entry((&class.writes, check.metric, check.lacks_advance))
                .or_insert((class, Vec::new()))
                .1
                .push(check);
        }
    }
    let mut findings = Vec::new();
    for ((_, metric, lacks_advance), (class, checks)) in groups {
        let having = |verdict| {
            Vec::from_iter(
                checks
                    .iter()
                    .copied()
                    .filter(|check| check.verdict == verdict),
            )
        };
        let (wrong, unstable) = (having(Verdict::Disagrees), having(Verdict::Unstable));
        let class_size = checks.len() - unstable.len();
        let clusters = if metric == Metric::Ports {
            by_text(&wrong)
        } else {
            by_figure(analysis, &wrong, metric)
        };
        let is_whole = clusters.len() == 1 && wrong.len() == class_size;
        let kind = match (lacks_advance, is_whole) {
            (true, _) => Kind::MissingAdvance,
            (false, true) => Kind::WholeClass,
            (false, false) => Kind::MixedClass,
        };
        let clusters = match clustering {
            Clustering::Dbscan => clusters,
            Clustering::Naive => wrong.iter().map(|&check| vec![check]).collect(),
        };
        findings.extend(
            clusters
                .into_iter()
                .map(|members| Finding::new(kind, members, class_size, Some(class))),
        );
        if !unstable.is_empty() {
            findings.push(Finding::new(
                Kind::Unstable,
                unstable,
                checks.len(),
                Some(class),
            ));
        }
    }
    rank(&mut findings);
    findings
}

fn by_figure<'a>(
    analysis: &Analysis,
    checks: &[&'a Check<'a>],
    metric: Metric,
) -> Vec<Vec<&'a Check<'a>>> {
    let point = |check: &&Check| {
        let reading = analysis.forms.all[check.source].readings[metric as usize].as_ref();
        vec![metric.in_tolerances(reading.map_or(0.0, |reading| reading.of_write()))]
    };
    let points: Vec<_> = checks.iter().map(point).collect();
    let clusters = dbscan::clusters(&points, 0.75, 1)
        .into_iter()
        .map(|mut cluster| {
            cluster.sort_unstable();
            cluster.into_iter().map(|index| checks[index]).collect()
        });
    clusters.collect()
}

/// Clusters port usages that are the same once their cycles are rounded.
fn by_text<'a>(checks: &[&'a Check<'a>]) -> Vec<Vec<&'a Check<'a>>> {
    let mut clusters = IndexMap::<_, Vec<_>, FxBuildHasher>::default();
    for &check in checks {
        let terms = check
            .measured
            .text
            .iter()
            .flat_map(|text| text.split('+'))
            .filter_map(|term| term.split_once('*'));
        let key: Vec<_> = terms
            .map(|(cycles, name)| {
                (
                    cycles.parse().map_or(0, |c: f64| (c * 2.0).round() as u32),
                    name,
                )
            })
            .collect();
        clusters.entry(key).or_default().push(check);
    }
    clusters.into_values().collect()
}
