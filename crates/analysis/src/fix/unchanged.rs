//! Checks that a patch leaves other CPUs' models as they were.

use std::hash::{DefaultHasher, Hash, Hasher};

use exegete_cost::{Cost, Machine};
use exegete_model::sched::{Access, Model, Predicate, Schedule};
use rustc_hash::{FxHashMap, FxHashSet};

/// A CPU other than `fixed` whose model differs between two packs in more than line numbers.
pub(super) fn first_changed<'a>(
    before: Schedule<'a>,
    after: Schedule,
    fixed: &str,
) -> Option<&'a str> {
    let mut compared = FxHashSet::default();
    let mut others = before.cpus().iter().filter(|cpu| cpu.name() != fixed);
    let changed = others.find(|cpu| {
        let Some(new) = after.cpu(cpu.name()).map(|cpu| cpu.model()) else {
            return true;
        };
        compared.insert((cpu.model(), new)) && digest(before, cpu.model()) != digest(after, new)
    });
    changed.map(|cpu| cpu.name())
}

fn digest(schedule: Schedule, model: Model) -> u64 {
    let state = &mut DefaultHasher::new();
    (
        model.name(),
        model.issue_width(),
        model.micro_op_buffer_size(),
        model.load_latency(),
        model.mispredict_penalty(),
    )
        .hash(state);
    Machine::of(model).resources().hash(state);
    for idiom in model.idioms().iter() {
        (idiom.kind() as u32, Vec::from_iter(idiom.opcodes().iter())).hash(state);
        hash_predicate(idiom.predicate(), state);
    }
    let mut digests = FxHashMap::default();
    for opcode in 0..schedule.opcode_groups().len() as u32 {
        let class = schedule.class(model, opcode).map(|class| {
            *digests.entry(class).or_insert_with(|| {
                let state = &mut DefaultHasher::new();
                class
                    .writes()
                    .iter()
                    .chain(class.reads().iter())
                    .for_each(|access| hash_access(access, state));
                state.finish()
            })
        });
        class.hash(state);
    }
    state.finish()
}

fn hash_access(access: Access, state: &mut DefaultHasher) {
    (
        access.kind() as u32,
        access.name(),
        access.definition().map(Cost::of),
    )
        .hash(state);
    access
        .advances()
        .iter()
        .for_each(|advance| (advance.cycles(), advance.write()).hash(state));
    access
        .parts()
        .iter()
        .for_each(|part| hash_access(part, state));
    for case in access.cases().iter() {
        hash_predicate(case.predicate(), state);
        case.selected()
            .iter()
            .for_each(|part| hash_access(part, state));
    }
}

fn hash_predicate(predicate: Predicate, state: &mut DefaultHasher) {
    (
        predicate.test() as u32,
        predicate.operand(),
        predicate.number(),
        predicate.name(),
        predicate.function(),
    )
        .hash(state);
    predicate
        .opcodes()
        .iter()
        .for_each(|opcode| opcode.hash(state));
    predicate
        .parts()
        .iter()
        .for_each(|part| hash_predicate(part, state));
}
