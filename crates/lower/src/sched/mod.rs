//! Lowers any target's scheduling models to a scheduling pack.

mod access;
mod opcode_sets;
mod predicate;
mod resources;

use std::collections::BTreeSet;

use exegete_model::sched::{ClassWords, CpuWords, ModelWords, PlaceWords, Pool, ScheduleWords};
use exegete_tablegen::{Location, Record, Records, Result};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use access::ModelLowering;
use opcode_sets::Opcodes;

/// The scheduling pack of a target whose `instructions` are in the order of their opcodes.
pub fn lower<'a>(records: &'a Records, instructions: &[Record<'a>]) -> Result<Vec<u8>> {
    let mut target = Lowering {
        records,
        pool: Pool::default(),
        opcodes: Opcodes::new(instructions),
        by_class: FxHashMap::default(),
        predicates: FxHashMap::default(),
        tested_features: BTreeSet::new(),
    };
    let mut cpus = Vec::new();
    for cpu in records.derived_from("Processor") {
        cpus.push((cpu.string("Name")?, cpu, cpu.def("SchedModel")?));
    }
    cpus.sort_by_key(|&(name, ..)| name);

    let mut distinct = IndexSet::new();
    let mut own = Vec::new();
    for instruction in instructions {
        let list: Option<Vec<Record>> = instruction.get("SchedRW")?;
        let key = (list.unwrap_or_default(), instruction.def("Itinerary")?);
        own.push(distinct.insert_full(key).0);
    }

    // Opcodes that no model tells apart form a group, so a model stores a class for each group.
    let mut groups = vec![0; instructions.len()];
    let mut models = IndexMap::new();
    for &(_, _, model) in &cpus {
        if models.contains_key(&model) {
            continue;
        }
        let mut lowering = ModelLowering::new(&mut target, model)?;
        let classes = classes(&mut lowering, &own, &distinct)?;
        let mut refined = FxHashMap::default();
        for (group, &class) in groups.iter_mut().zip(&classes) {
            let next = refined.len() as u32;
            *group = *refined.entry((*group, class)).or_insert(next);
        }
        models.insert(model, (model_words(lowering)?, classes));
    }
    let group_count = groups.iter().max().map_or(0, |&last| last as usize + 1);
    let mut addresses = FxHashMap::default();
    for (model, (mut words, classes)) in models {
        if classes.iter().any(|&class| class != 0) {
            let mut by_group = vec![0; group_count];
            for (&group, class) in groups.iter().zip(classes) {
                by_group[group as usize] = class;
            }
            words.classes = target.pool.list(&by_group);
        }
        addresses.insert(model, words.write(&mut target.pool));
    }

    let cpus = cpus.into_iter().map(|(name, cpu, model)| {
        let words = CpuWords {
            name: target.pool.text(name),
            model: addresses[&model],
            features: target.features(cpu)?,
            place: target.place(cpu),
        };
        Ok(words.write(&mut target.pool))
    });
    let cpus = cpus.collect::<Result<Vec<_>>>()?;
    let root = ScheduleWords {
        cpus: target.pool.list(&cpus),
        opcode_groups: target.pool.list(&groups),
    };
    let root = root.write(&mut target.pool);
    Ok(target.pool.finish(root))
}

/// What all the models of a target share.
struct Lowering<'a> {
    records: &'a Records,
    pool: Pool,
    opcodes: Opcodes<'a>,
    by_class: FxHashMap<&'static str, Vec<(Option<Record<'a>>, Record<'a>)>>,
    predicates: FxHashMap<Record<'a>, u32>,
    tested_features: BTreeSet<&'a str>,
}

impl<'a> Lowering<'a> {
    /// The records of `class` that belong to `model`, or to no model if that is `None`.
    fn of_model(&mut self, class: &'static str, model: Option<Record<'a>>) -> Vec<Record<'a>> {
        let all = self.by_class.entry(class).or_insert_with(|| {
            let records = self.records.derived_from(class).into_iter();
            records.map(|record| (owner(record), record)).collect()
        });
        let owned = all.iter().filter(|&&(owner, _)| owner == model);
        owned.map(|&(_, record)| record).collect()
    }

    fn place(&mut self, record: Record) -> u32 {
        let location = statement(record);
        let words = PlaceWords {
            file: self.pool.text(&tree_path(location.path())),
            line: location.line() as u32,
        };
        words.write(&mut self.pool)
    }

    fn name(&mut self, record: Record) -> u32 {
        let name = if record.is_anonymous() {
            ""
        } else {
            record.name()
        };
        self.pool.text(name)
    }

    fn features(&mut self, cpu: Record<'a>) -> Result<u32> {
        let mut pending = [cpu.defs("Features")?, cpu.defs("TuneFeatures")?].concat();
        let mut present = FxHashSet::default();
        while let Some(feature) = pending.pop() {
            if present.insert(feature.name()) {
                pending.extend(feature.defs("Implies")?);
            }
        }
        let tested = self
            .tested_features
            .iter()
            .filter(|name| present.contains(*name));
        let names: Vec<u32> = tested.map(|name| self.pool.text(name)).collect();
        Ok(self.pool.list(&names))
    }
}

/// How a pack names a file: from the `llvm` folder of its tree, wherever that tree is.
pub fn tree_path(path: &std::path::Path) -> String {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    let is_root = |pair: &[_]| pair[0] == "llvm" && (pair[1] == "lib" || pair[1] == "include");
    let last = parts.len().saturating_sub(1);
    parts[parts.windows(2).rposition(is_root).unwrap_or(last)..].join("/")
}

/// The outermost statement that led to `record`.
fn statement(record: Record) -> Location {
    record
        .instantiations()
        .pop()
        .unwrap_or_else(|| record.location())
}

fn owner(record: Record) -> Option<Record> {
    record.value("SchedModel")?.as_def()
}

/// The address of each opcode's class in one model, or 0. `own` indexes `distinct` by opcode.
fn classes<'a>(
    model: &mut ModelLowering<'_, 'a>,
    own: &[usize],
    distinct: &IndexSet<(Vec<Record<'a>>, Record<'a>)>,
) -> Result<Vec<u32>> {
    let overrides = model.own("InstRW");
    if overrides.is_empty() && model.own("ProcWriteResources").is_empty() {
        return Ok(vec![0; own.len()]);
    }
    let mut by_itinerary = FxHashMap::default();
    for mapping in model.own("ItinRW") {
        for itinerary in mapping.defs("MatchedItinClasses")? {
            by_itinerary.insert(itinerary, mapping.defs("OperandReadWrites")?);
        }
    }
    let mut defaults = Vec::new();
    for (list, itinerary) in distinct {
        let mapped = by_itinerary.get(itinerary).filter(|_| list.is_empty());
        defaults.push(class(model, mapped.unwrap_or(list), 0)?);
    }
    let mut classes: Vec<u32> = own.iter().map(|&list| defaults[list]).collect();
    let mut claimed: Vec<Option<Record>> = vec![None; own.len()];
    let forbids_overlap = model.record.bit("FullInstRWOverlapCheck")?;
    for record in overrides {
        let place = model.target.place(record);
        let class = class(model, &record.defs("OperandReadWrites")?, place)?;
        for opcode in model.target.opcodes.matched_by(record)? {
            match claimed[opcode as usize] {
                Some(first) if forbids_overlap => {
                    let name = model.target.opcodes.name(opcode);
                    let error = record.error(format!("{name} has two InstRW in one model"));
                    return Err(error.label(first.location(), "the other one"));
                }
                Some(_) => {}
                None => {
                    (claimed[opcode as usize], classes[opcode as usize]) = (Some(record), class)
                }
            }
        }
    }
    Ok(classes)
}

fn class<'a>(model: &mut ModelLowering<'_, 'a>, list: &[Record<'a>], place: u32) -> Result<u32> {
    let (writes, reads): (Vec<_>, Vec<_>) = list.iter().partition(|rw| rw.is_a("SchedWrite"));
    if writes.is_empty() {
        return Ok(0);
    }
    let words = ClassWords {
        writes: model.accesses(&writes)?,
        reads: model.accesses(&reads)?,
        place,
    };
    Ok(words.write(&mut model.target.pool))
}

/// Everything of a model but its classes.
fn model_words(mut model: ModelLowering) -> Result<ModelWords> {
    let record = model.record;
    // The defaults are those of `MCSchedModel`.
    let setting = |name, default| {
        record
            .int(name)
            .map(|n| u32::try_from(n).unwrap_or(default))
    };
    Ok(ModelWords {
        name: model.target.pool.text(record.name()),
        issue_width: setting("IssueWidth", 1)?.max(1),
        micro_op_buffer_size: setting("MicroOpBufferSize", 0)?,
        load_latency: setting("LoadLatency", 4)?,
        mispredict_penalty: setting("MispredictPenalty", 10)?,
        resources: model.resources.write(model.target)?,
        classes: 0,
        definitions: model.definitions(),
        idioms: model.target.idioms(record)?,
        place: model.target.place(record),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn paths_start_at_the_trees_llvm_folder() {
        let path = |text: &str| super::tree_path(text.as_ref());
        assert_eq!(path("/a/llvm/lib/b/llvm/lib/T/X.td"), "llvm/lib/T/X.td");
        assert_eq!(path("s/llvm/include/llvm/T.td"), "llvm/include/llvm/T.td");
        assert_eq!(path("/tmp/toy.td"), "toy.td");
    }
}
