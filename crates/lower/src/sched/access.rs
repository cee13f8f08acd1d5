//! What the writes and reads of a target mean in one model.

use std::sync::Arc;

use exegete_model::sched::{
    AccessKind, AccessWords, AdvanceWords, CaseWords, DefinitionWords, UseWords,
};
use exegete_tablegen::{Location, Record, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use super::resources::Resources;
use super::{Lowering, owner, statement};

const MAX_NESTING: usize = 64;
const MAX_REPEAT: usize = 1024;

pub(super) struct ModelLowering<'t, 'a> {
    pub target: &'t mut Lowering<'a>,
    pub record: Record<'a>,
    pub resources: Resources<'a>,
    aliases: FxHashMap<Record<'a>, Record<'a>>,
    /// The `WriteRes` of each write, and the `ReadAdvance` of each read.
    meanings: FxHashMap<Record<'a>, Record<'a>>,
    lowered: FxHashMap<Record<'a>, u32>,
    depth: usize,
}

impl<'t, 'a> ModelLowering<'t, 'a> {
    pub fn new(target: &'t mut Lowering<'a>, record: Record<'a>) -> Result<Self> {
        let mut aliases = FxHashMap::default();
        for model in [None, Some(record)] {
            for alias in target.of_model("SchedAlias", model) {
                let to = alias.def("AliasRW")?;
                if model.is_some() || owner(to).is_none_or(|model| model == record) {
                    aliases.insert(alias.def("MatchRW")?, to);
                }
            }
        }
        let mut meanings = FxHashMap::default();
        for (class, field) in [("WriteRes", "WriteType"), ("ReadAdvance", "ReadType")] {
            for meaning in target.of_model(class, Some(record)) {
                let access = meaning.def(field)?;
                if let Some(first) = meanings.insert(access, meaning) {
                    let error = meaning.error(format!("{record} defines {access} twice"));
                    return Err(error.label(first.location(), "the other definition"));
                }
            }
        }
        Ok(Self {
            resources: Resources::new(target, record)?,
            target,
            record,
            aliases,
            meanings,
            lowered: FxHashMap::default(),
            depth: 0,
        })
    }

    /// This model's records of `class`.
    pub fn own(&mut self, class: &'static str) -> Vec<Record<'a>> {
        self.target.of_model(class, Some(self.record))
    }

    pub fn accesses(&mut self, records: &[Record<'a>]) -> Result<u32> {
        let accesses = records.iter().map(|&record| self.access(record));
        let accesses = accesses.collect::<Result<Vec<_>>>()?;
        Ok(self.target.pool.list(&accesses))
    }

    pub fn definitions(&mut self) -> u32 {
        let records = self.own("ProcWriteResources");
        let places: Vec<Location> = records.iter().map(|&record| statement(record)).collect();
        let is_supported = |(record, _): &(&Record, _)| !record.bit("Unsupported").unwrap_or(true);
        let key = |place: &Location| (Arc::as_ptr(place.file()), place.range().start);
        let wanted: FxHashSet<_> = records
            .iter()
            .zip(&places)
            .filter(is_supported)
            .map(|(_, place)| key(place))
            .collect();
        let records = records
            .iter()
            .zip(&places)
            .filter(|(_, place)| wanted.contains(&key(place)))
            .map(|(&record, _)| record);
        // As in LLVM, a faulty definition is an error only once an instruction uses it.
        let definitions: Vec<u32> = records
            .filter_map(|record| self.definition(record).ok())
            .collect();
        self.target.pool.list(&definitions)
    }

    fn access(&mut self, record: Record<'a>) -> Result<u32> {
        if let Some(&address) = self.lowered.get(&record) {
            return Ok(address);
        }
        if self.depth == MAX_NESTING {
            let message = format!("{record} contains itself, or nests over {MAX_NESTING} deep");
            return Err(record.error(message));
        }
        self.depth += 1;
        let mut words = AccessWords {
            name: self.target.name(record),
            ..AccessWords::default()
        };
        words.kind = self.describe(record, &mut words)? as u32;
        self.depth -= 1;
        let address = words.write(&mut self.target.pool);
        self.lowered.insert(record, address);
        Ok(address)
    }

    fn describe(&mut self, record: Record<'a>, words: &mut AccessWords) -> Result<AccessKind> {
        if let Some(&alias) = self.aliases.get(&record) {
            words.parts = self.accesses(&[alias])?;
            return Ok(AccessKind::Sequence);
        }
        if record.is_a("WriteSequence") {
            let repeat: usize = record.get("Repeat")?;
            if repeat > MAX_REPEAT {
                return Err(record.error(format!("{record} repeats over {MAX_REPEAT} times")));
            }
            words.parts = self.accesses(&record.defs("Writes")?.repeat(repeat))?;
            return Ok(AccessKind::Sequence);
        }
        if record.is_a("SchedVariant") {
            words.cases = self.cases(record)?;
            words.place = self.target.place(record);
            let is_variadic = record.bit("Variadic")?;
            return Ok(if is_variadic {
                AccessKind::Variadic
            } else {
                AccessKind::Variant
            });
        }
        let defines_itself = record.is_a("SchedWriteRes") || record.is_a("SchedReadAdvance");
        let meaning = self.meanings.get(&record).copied();
        match defines_itself.then_some(record).or(meaning) {
            Some(meaning) if meaning.bit("Unsupported")? => Ok(AccessKind::Unsupported),
            Some(meaning) if record.is_a("SchedWrite") => {
                words.definition = self.definition(meaning)?;
                Ok(AccessKind::Write)
            }
            Some(meaning) => {
                words.advances = self.advances(meaning)?;
                Ok(AccessKind::Read)
            }
            None if record.is_a("SchedWrite") => Ok(AccessKind::Unsupported),
            None => Ok(AccessKind::Read),
        }
    }

    fn cases(&mut self, variant: Record<'a>) -> Result<u32> {
        let mut cases = Vec::new();
        for case in variant.defs("Variants")? {
            let words = CaseWords {
                predicate: self.target.predicate(case.def("Predicate")?)?,
                selected: self.accesses(&case.defs("Selected")?)?,
            };
            cases.push(words.write(&mut self.target.pool));
        }
        Ok(self.target.pool.list(&cases))
    }

    fn advances(&mut self, record: Record<'a>) -> Result<u32> {
        let cycles: i32 = record.get("Cycles")?;
        let tunings: Vec<i32> = record.get("CycleTunables")?;
        let mut writes: Vec<&str> = record
            .defs("ValidWrites")?
            .iter()
            .map(|w| w.name())
            .collect();
        if writes.is_empty() && cycles != 0 {
            writes.push("");
        }
        let pool = &mut self.target.pool;
        let advances = writes.iter().enumerate().map(|(index, write)| {
            let cycles = cycles.saturating_add(tunings.get(index).copied().unwrap_or(0));
            let words = AdvanceWords {
                cycles: cycles.cast_unsigned(),
                write: pool.text(write),
            };
            words.write(pool)
        });
        let advances: Vec<u32> = advances.collect();
        Ok(pool.list(&advances))
    }

    fn definition(&mut self, record: Record<'a>) -> Result<u32> {
        let kinds = record.defs("ProcResources")?;
        let cycles = |field, default| {
            let list: Vec<u32> = record.get(field)?;
            match list.len() {
                0 => Ok(vec![default; kinds.len()]),
                length if length == kinds.len() => Ok(list),
                _ => Err(record.error(format!("{field} needs one number for each resource"))),
            }
        };
        let (acquires, releases) = (cycles("AcquireAtCycles", 0)?, cycles("ReleaseAtCycles", 1)?);
        let mut uses = Vec::new();
        for ((&kind, acquire), release) in kinds.iter().zip(acquires).zip(releases) {
            // Models share unused definitions with others whose resources they lack.
            let Some(resource) = self.resources.index(kind) else {
                continue;
            };
            uses.push(
                UseWords {
                    resource,
                    acquire,
                    release,
                }
                .write(&mut self.target.pool),
            );
        }
        let declares_write = record.is_a("SchedWrite");
        let write = if declares_write {
            record
        } else {
            record.def("WriteType")?
        };
        let issues_alone = record.bit("SingleIssue")?;
        let words = DefinitionWords {
            name: self.target.name(write),
            latency: record.get::<i32>("Latency")?.cast_unsigned(),
            uops: record.get("NumMicroOps")?,
            uses: self.target.pool.list(&uses),
            declares_write: declares_write.into(),
            is_unsupported: record.bit("Unsupported")?.into(),
            begins_group: (issues_alone || record.bit("BeginGroup")?).into(),
            ends_group: (issues_alone || record.bit("EndGroup")?).into(),
            retires_out_of_order: record.bit("RetireOOO")?.into(),
            place: self.target.place(record),
        };
        Ok(words.write(&mut self.target.pool))
    }
}
