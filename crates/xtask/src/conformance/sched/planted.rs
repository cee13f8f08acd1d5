//! Results made from each model give no finding; with errors planted in them, exactly those.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, ensure};
use exegete_analysis::{Analysis, Clustering, Kind, Metric, modelled};
use exegete_cost::Scheduler;
use exegete_isa::{Arch, Isa};
use exegete_results::{Figure, Ports, Row};
use fastrand::Rng;
use rayon::prelude::*;

use crate::llvm::Llvm;

type Errors = BTreeSet<(String, Metric)>;

pub fn run(_: &Llvm, _full: bool) -> Result<()> {
    let schedule = super::schedule(Arch::X86_64)?;
    let mut models = HashSet::new();
    let cpus = schedule
        .cpus()
        .iter()
        .filter(|cpu| !cpu.model().classes().is_empty() && models.insert(cpu.model()));
    let outcomes = cpus
        .collect::<Vec<_>>()
        .into_par_iter()
        .map(|cpu| check(&Scheduler::new(schedule, cpu)));
    let outcomes = outcomes.collect::<Result<Vec<_>>>()?;
    let (rows, errors) = outcomes
        .iter()
        .fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    println!(
        "planted: {rows} rows made from {} models give no finding; with noise and repeats, all {errors} planted errors are found and nothing else",
        outcomes.len()
    );
    Ok(())
}

fn check(scheduler: &Scheduler) -> Result<(usize, usize)> {
    let (isa, cpu, random) = (Isa::x86_64(), scheduler.cpu.name(), &mut Rng::with_seed(7));
    let mut rows = modelled::sweep(isa, scheduler);
    renumber_ports(&mut rows, random);
    let found = |rows: &[Row], kinds: &[Kind]| -> Errors {
        let analysis = Analysis::new(isa, scheduler, rows);
        let findings = analysis.findings(Clustering::Dbscan);
        let members = findings
            .iter()
            .filter(|finding| kinds.contains(&finding.kind))
            .flat_map(|finding| &finding.members);
        members
            .map(|check| (check.opcode.to_owned(), check.metric))
            .collect()
    };
    let clean = found(&rows, &[Kind::WholeClass, Kind::MixedClass, Kind::Unstable]);
    ensure!(
        clean.is_empty(),
        "{cpu}: its own model gives {} findings, such as {:?}",
        clean.len(),
        clean.first()
    );

    let (count, mut planted, mut unstable) = (rows.len(), Errors::new(), Errors::new());
    for index in 0..count {
        let mut row = rows[index].clone();
        match random.usize(..100) {
            kind @ ..4 => {
                plant(&mut row, Metric::ALL[kind]);
                planted.insert((row.opcode.clone(), Metric::ALL[kind]));
                rows[index] = row;
            }
            4 => {
                plant(&mut row, Metric::Latency);
                unstable.insert((row.opcode.clone(), Metric::Latency));
                rows.push(row);
            }
            5..15 => rows.extend([row.clone(), row]),
            _ => {}
        }
    }
    add_noise(&mut rows, random);
    for (expected, kinds) in [
        (&planted, &[Kind::WholeClass, Kind::MixedClass][..]),
        (&unstable, &[Kind::Unstable]),
    ] {
        let found = found(&rows, kinds);
        let wrong: Vec<_> = found
            .symmetric_difference(expected)
            .map(|error| (error, found.contains(error)))
            .collect();
        ensure!(
            wrong.is_empty(),
            "{cpu}: {} {kinds:?} missed or invented, such as {:?}",
            wrong.len(),
            &wrong[..wrong.len().min(3)]
        );
    }
    Ok((count, planted.len()))
}

/// Measured port numbers are arbitrary.
pub fn renumber_ports(rows: &mut [Row], random: &mut Rng) {
    let mut numbers: Vec<usize> = (0..64).collect();
    random.shuffle(&mut numbers);
    for used in rows
        .iter_mut()
        .flat_map(|row| row.ports.iter_mut().flatten())
    {
        used.ports = Ports(
            used.ports
                .numbers()
                .fold(0, |set, port| set | 1 << numbers[usize::from(port)]),
        );
    }
}

/// Up to 1.5% either way.
pub fn add_noise(rows: &mut [Row], random: &mut Rng) {
    for row in rows {
        let latencies = row.paths.iter_mut().map(|path| &mut path.cycles);
        for figure in latencies.chain(&mut row.rthroughput).chain(&mut row.uops) {
            figure.value *= 0.985 + 0.03 * random.f64();
            figure.spread = 0.005 * figure.value;
        }
    }
}

pub fn plant(row: &mut Row, metric: Metric) {
    let issue_cycles = row.uops.as_ref().map_or(0.0, |uops| uops.value / 2.0);
    let raise = |figure: Option<&mut Figure>, least: f64, step: f64| {
        figure
            .into_iter()
            .for_each(|figure| figure.value = figure.value.max(least) * 1.2 + step);
    };
    match metric {
        Metric::Latency => raise(row.paths.first_mut().map(|path| &mut path.cycles), 0.0, 1.0),
        // The model also allows the time that the µops take to issue.
        Metric::Rthroughput => raise(row.rthroughput.as_mut(), issue_cycles, 0.1),
        Metric::Uops => raise(row.uops.as_mut(), 0.0, 1.0),
        Metric::Ports => {
            let used = row.ports.get_or_insert_default();
            used.iter_mut().for_each(|used| used.cycles *= 2.0);
            if used.is_empty() {
                used.push(exegete_results::PortUse {
                    ports: Ports(1),
                    cycles: 1.0,
                    ..Default::default()
                });
            }
        }
    }
}
