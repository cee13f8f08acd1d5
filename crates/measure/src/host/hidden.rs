//! Finds features that a hypervisor hides from CPUID, and that the core runs all the same.

use exegete_isa::x86::Space;
use exegete_isa::{Feature, FeatureSet, Opcode};
use exegete_sandbox::{Batch, Executor, Job};

use crate::{Error, Planner};

/// Legacy extensions whose encodings are illegal on a CPU that lacks them. Others may run as a NOP
/// or as an older instruction, so running proves nothing.
const TELLING: [&str; 10] = [
    "adx",
    "clzero",
    "gfni",
    "movbe",
    "movdir64b",
    "movdiri",
    "mwaitx",
    "rdpru",
    "sha",
    "sse4a",
];

/// The features that `opcodes` need beyond those of `planner`, and that an instruction of each
/// shows the core to have.
pub fn hidden_features(
    planner: &Planner,
    opcodes: &[Opcode<'static>],
    executor: &mut dyn Executor,
) -> Result<Vec<Feature<'static>>, Error> {
    let known = planner.features();
    let mut witnesses: Vec<(Feature, Opcode)> = Vec::new();
    for &opcode in opcodes {
        let mut missing = opcode
            .features()
            .filter(|feature| !known.contains(feature.id()));
        let (Some(feature), None) = (missing.next(), missing.next()) else {
            continue;
        };
        let is_telling = TELLING.contains(&feature.name())
            || opcode
                .x86()
                .is_some_and(|encoding| encoding.space() != Space::Legacy);
        if is_telling
            && opcode.is_encodable()
            && !witnesses.iter().any(|&(other, _)| other == feature)
        {
            witnesses.push((feature, opcode));
        }
    }
    if witnesses.is_empty() {
        return Ok(Vec::new());
    }
    let hoped: FeatureSet = known
        .iter()
        .chain(witnesses.iter().map(|(feature, _)| feature.id()))
        .collect();
    let hopeful = Planner::new(planner.isa(), hoped)?;
    let (mut features, mut jobs) = (Vec::new(), Vec::new());
    for (feature, opcode) in witnesses {
        if let Some(experiment) = hopeful
            .plan(opcode)
            .ok()
            .and_then(|plan| plan.experiments.into_iter().next())
        {
            features.push(feature);
            jobs.push(Job {
                program: hopeful.trial(&experiment.snippet)?.program,
                span: 0,
            });
        }
    }
    let outcomes = executor.run(&Batch {
        yardsticks: Vec::new(),
        jobs,
        rounds: 1,
    })?;
    Ok(features
        .into_iter()
        .zip(outcomes)
        .filter_map(|(feature, outcome)| outcome.is_ok().then_some(feature))
        .collect())
}
