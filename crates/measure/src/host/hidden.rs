//! Finds features that a hypervisor hides from CPUID, and that the core runs all the same.

use exegete_isa::x86::Space;
use exegete_isa::{Feature, Opcode};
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
    // A witness is set up with instructions of the features that its own implies.
    let mut hoped = known;
    for &(feature, _) in &witnesses {
        hoped.enable(feature);
    }
    let hopeful = Planner::new(planner.isa(), hoped)?;
    let (mut features, mut jobs) = (Vec::new(), Vec::new());
    for (feature, opcode) in witnesses {
        let plan = hopeful.plan(opcode).ok();
        let trial = plan.and_then(|plan| hopeful.trial(&plan.experiments.first()?.snippet).ok());
        if let Some(trial) = trial {
            features.push(feature);
            jobs.push(Job {
                program: trial.program,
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
