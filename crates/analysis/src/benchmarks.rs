//! llvm-exegesis's analysis: clusters over all points, each judged by its centre.

use exegete_cost::pressure::{self, members};
use exegete_cost::{Instance, Machine, Resolved, Scheduler};
use exegete_results::Snippet;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use crate::dbscan::{self, squared_distance};
use crate::ports::counted_resource;
use crate::{Check, Clustering, Finding, Kind, Metric, Quantity, Verdict, finding};

const UOPS_KEY: &str = "NumMicroOps";

/// One record that has figures.
pub struct Point<'a> {
    pub opcode: &'a str,
    pub instance: Instance<'a>,
    pub config: &'a str,
    /// One for each of [`Settings::keys`].
    pub values: Vec<f64>,
    pub snippet: Snippet,
    /// All the code that ran, with its set-up.
    pub assembled: &'a [u8],
}

pub struct Settings<'a> {
    /// What was measured. The uops mode, with its counters, is [`Metric::Uops`].
    pub metric: Metric,
    pub keys: Vec<&'a str>,
    pub clustering: Clustering,
    /// The least points around the core of a cluster.
    pub least_points: usize,
    /// Points this close are neighbours.
    pub clustering_epsilon: f64,
    /// A cluster this close to the model agrees with it.
    pub inconsistency_epsilon: f64,
}

pub struct Cluster {
    pub points: Vec<usize>,
    /// Its points are repeats of one experiment, and differ.
    pub is_unstable: bool,
}

/// Points clustered and judged.
pub struct Clusters<'a> {
    /// In the order of their numbers. Points in none are noise.
    pub clusters: Vec<Cluster>,
    /// One for each point, with the verdict on its cluster.
    pub checks: Vec<Check<'a>>,
    classes: IndexSet<Option<Resolved<'a>>, FxBuildHasher>,
    /// The points by class and cluster.
    cells: IndexMap<(usize, Option<usize>), Vec<usize>, FxBuildHasher>,
}

impl<'a> Clusters<'a> {
    pub fn new(scheduler: &Scheduler<'a>, points: &'a [Point<'a>], settings: &Settings) -> Self {
        let mut classes = IndexSet::<_, FxBuildHasher>::default();
        let class_of: Vec<usize> = points
            .iter()
            .map(|point| {
                classes
                    .insert_full(scheduler.resolve(&point.instance).ok())
                    .0
            })
            .collect();
        let clusters = match settings.clustering {
            Clustering::Dbscan => by_density(points, settings),
            Clustering::Naive => by_opcode(points, &class_of, settings),
        };
        let mut cluster_of = vec![None; points.len()];
        for (number, cluster) in clusters.iter().enumerate() {
            cluster
                .points
                .iter()
                .for_each(|&point| cluster_of[point] = Some(number));
        }
        let mut cells = IndexMap::<_, Vec<usize>, FxBuildHasher>::default();
        for (point, cell) in class_of.into_iter().zip(cluster_of).enumerate() {
            cells.entry(cell).or_default().push(point);
        }
        let mut checks = Vec::with_capacity(points.len());
        for (&(class, cluster), inside) in &cells {
            let class = classes[class].as_ref();
            let centre = centre(points, inside);
            let model = class.map(|class| predict(&scheduler.machine, class, settings, &centre));
            let verdict = match (&model, cluster) {
                (None, _) | (_, None) => Verdict::Unknown,
                (Some(model), _)
                    if squared_distance(model, &centre)
                        <= settings.inconsistency_epsilon.powi(2) =>
                {
                    Verdict::Agrees
                }
                _ => Verdict::Disagrees,
            };
            let metric = model.as_ref().map_or(settings.metric, |model| {
                differing_metric(settings, model, &centre)
            });
            checks.extend(inside.iter().map(|&source| {
                Check {
                    opcode: points[source].opcode,
                    asm: "",
                    class: class.map_or(String::new(), |class| class.name.clone()),
                    metric,
                    measured: quantity(settings, metric, &points[source].values),
                    model: model
                        .as_ref()
                        .map(|model| quantity(settings, metric, model)),
                    verdict,
                    tolerance: settings.inconsistency_epsilon,
                    note: cluster.map_or(String::new(), |number| format!("cluster {number}")),
                    path: None,
                    lacks_advance: false,
                    snippet: Some(&points[source].snippet),
                    source,
                }
            }));
        }
        checks.sort_by_key(|check| check.source);
        Self {
            clusters,
            checks,
            classes,
            cells,
        }
    }

    /// The stable clusters that disagree, or else the `unstable` ones; and the noise.
    pub fn findings(&self, unstable: bool) -> Vec<Finding<'_>> {
        let mut sizes = vec![0; self.classes.len()];
        for (&(class, _), inside) in self
            .cells
            .iter()
            .filter(|((_, cluster), _)| cluster.is_some())
        {
            sizes[class] += inside.len();
        }
        let findings = self.cells.iter().filter_map(|(&(class, cluster), inside)| {
            let is_wrong = self.checks[inside[0]].verdict == Verdict::Disagrees;
            let kind = match cluster.map(|cluster| self.clusters[cluster].is_unstable) {
                None => Kind::Noise,
                Some(is_unstable) if !is_wrong || is_unstable != unstable => return None,
                Some(true) => Kind::Unstable,
                Some(false) if inside.len() == sizes[class] => Kind::WholeClass,
                Some(false) => Kind::MixedClass,
            };
            let members = inside.iter().map(|&point| &self.checks[point]).collect();
            Some(Finding::new(
                kind,
                members,
                sizes[class].max(inside.len()),
                self.classes[class].as_ref(),
            ))
        });
        let mut findings: Vec<_> = findings.collect();
        finding::rank(&mut findings);
        findings
    }
}

/// DBSCAN, after which the repeats of an experiment that fell into several clusters get their own.
fn by_density(points: &[Point], settings: &Settings) -> Vec<Cluster> {
    let values: Vec<_> = points.iter().map(|point| point.values.clone()).collect();
    let dense = dbscan::clusters(&values, settings.clustering_epsilon, settings.least_points);
    let experiment = |point: usize| (points[point].instance.opcode, points[point].config);
    let mut repeats = IndexMap::<_, (usize, bool, Vec<usize>), FxBuildHasher>::default();
    for (number, cluster) in dense.iter().enumerate() {
        for &point in cluster {
            let (first, is_split, all) =
                repeats
                    .entry(experiment(point))
                    .or_insert((number, false, Vec::new()));
            *is_split |= *first != number;
            all.push(point);
        }
    }
    repeats.retain(|_, &mut (_, is_split, _)| is_split);
    repeats.sort_keys();
    let stable = dense.into_iter().map(|mut points| {
        points.retain(|&point| !repeats.contains_key(&experiment(point)));
        Cluster {
            points,
            is_unstable: false,
        }
    });
    let mut clusters: Vec<Cluster> = stable.collect();
    clusters.extend(repeats.into_values().map(|(.., points)| Cluster {
        points,
        is_unstable: true,
    }));
    clusters
}

fn by_opcode(points: &[Point], class_of: &[usize], settings: &Settings) -> Vec<Cluster> {
    let mut groups = IndexMap::<_, Vec<usize>, FxBuildHasher>::default();
    for (index, (point, class)) in points.iter().zip(class_of).enumerate() {
        groups
            .entry((point.instance.opcode, class))
            .or_default()
            .push(index);
    }
    groups.sort_by(|(a, _), _, (b, _), _| a.cmp(b));
    let cluster = |inside: Vec<usize>| {
        let centre = centre(points, &inside);
        let is_far = |&point: &usize| {
            squared_distance(&points[point].values, &centre)
                > settings.clustering_epsilon.powi(2) / 4.0
        };
        Cluster {
            is_unstable: inside.iter().any(is_far),
            points: inside,
        }
    };
    groups.into_values().map(cluster).collect()
}

fn centre(points: &[Point], inside: &[usize]) -> Vec<f64> {
    let mean = |axis| {
        inside
            .iter()
            .map(|&point| points[point].values.get(axis).unwrap_or(&0.0))
            .sum::<f64>()
            / inside.len() as f64
    };
    (0..points[inside[0]].values.len()).map(mean).collect()
}

/// The model's value for each key. A counter that names no resource keeps its `measured` value.
fn predict(machine: &Machine, class: &Resolved, settings: &Settings, measured: &[f64]) -> Vec<f64> {
    let cost = class.cost();
    let loads = if settings.metric == Metric::Uops {
        pressure::ideal(&machine.demands(&cost.holds))
    } else {
        Vec::new()
    };
    let value = |(&key, &measured): (&&str, &f64)| match settings.metric {
        Metric::Latency => cost.latency().into(),
        Metric::Rthroughput => machine.rthroughput(&cost),
        _ if key == UOPS_KEY => cost.uops.into(),
        _ => counted_resource(machine, key).map_or(measured, |resource| {
            members(machine.units(resource))
                .filter_map(|unit| loads.get(unit))
                .sum::<f64>()
                + 0.0
        }),
    };
    settings.keys.iter().zip(measured).map(value).collect()
}

/// In the uops mode: µops, unless the ports are further off.
fn differing_metric(settings: &Settings, model: &[f64], measured: &[f64]) -> Metric {
    let errors = settings.keys.iter().zip(model.iter().zip(measured));
    let balance: f64 = errors
        .map(|(&key, (a, b))| (a - b).powi(2) * if key == UOPS_KEY { -1.0 } else { 1.0 })
        .sum();
    let is_ports = balance > 0.0 || !settings.keys.contains(&UOPS_KEY);
    if settings.metric == Metric::Uops && is_ports {
        Metric::Ports
    } else {
        settings.metric
    }
}

fn quantity(settings: &Settings, metric: Metric, values: &[f64]) -> Quantity {
    let mut keyed = settings.keys.iter().zip(values);
    if metric != Metric::Ports {
        return keyed
            .find(|&(&key, _)| metric != Metric::Uops || key == UOPS_KEY)
            .map_or(0.0, |(_, &value)| value)
            .into();
    }
    let ports = keyed.filter(|&(&key, &value)| key != UOPS_KEY && value >= 0.05);
    let terms: Vec<String> = ports
        .clone()
        .map(|(key, value)| format!("{value:.2}*{key}"))
        .collect();
    Quantity {
        number: ports.map(|(_, value)| value).sum(),
        text: Some(terms.join("+")),
    }
}
