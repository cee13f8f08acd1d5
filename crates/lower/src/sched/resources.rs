//! The processor resources of one model.

use exegete_model::sched::ResourceWords;
use exegete_tablegen::{Record, Result};
use rustc_hash::FxHashMap;

use super::Lowering;

pub(super) struct Resources<'a> {
    /// In LLVM's order.
    records: Vec<Record<'a>>,
    /// By the `ProcResourceKind` that writes name.
    indices: FxHashMap<Record<'a>, u32>,
}

impl<'a> Resources<'a> {
    pub fn new(target: &mut Lowering<'a>, model: Record<'a>) -> Result<Self> {
        let mut records = target.of_model("ProcResourceUnits", Some(model));
        records.extend(target.of_model("ProcResGroup", Some(model)));
        // A write may also name a resource that was defined outside its model.
        for write in target.of_model("ProcWriteResources", Some(model)) {
            for kind in write.defs("ProcResources")? {
                if !records.contains(&kind) && (is_group(kind) || kind.is_a("ProcResourceUnits")) {
                    records.push(kind);
                }
            }
        }
        records.sort_by_cached_key(|record| natural_key(record.name()));
        let mut indices = FxHashMap::default();
        for (index, &record) in records.iter().enumerate() {
            let kind = if is_group(record) {
                record
            } else {
                record.def("Kind")?
            };
            indices.insert(kind, index as u32);
        }
        Ok(Self { records, indices })
    }

    pub fn index(&self, kind: Record<'a>) -> Option<u32> {
        self.indices.get(&kind).copied()
    }

    pub fn write(&self, target: &mut Lowering<'a>) -> Result<u32> {
        let mut list = Vec::new();
        for &record in &self.records {
            let index = |other: Record<'a>| {
                let foreign = || record.error(format!("{other} is not a resource of this model"));
                self.index(other).ok_or_else(foreign)
            };
            let mut words = ResourceWords {
                name: target.pool.text(record.name()),
                part_of: u32::MAX,
                buffer_size: record.get::<i32>("BufferSize")?.cast_unsigned(),
                place: target.place(record),
                ..ResourceWords::default()
            };
            if is_group(record) {
                let mut members = Vec::new();
                for member in record.defs("Resources")? {
                    words.units += u32::from(member.get::<u16>("NumUnits")?);
                    members.push(index(member)?);
                }
                words.members = target.pool.list(&members);
            } else {
                words.units = record.get::<u16>("NumUnits")?.into();
                if let Some(whole) = record.get("Super")? {
                    words.part_of = index(whole)?;
                }
            }
            list.push(words.write(&mut target.pool));
        }
        Ok(target.pool.list(&list))
    }
}

fn is_group(record: Record) -> bool {
    record.is_a("ProcResGroup")
}

/// Orders names as LLVM orders records: a run of digits counts as its number.
fn natural_key(name: &str) -> Vec<u8> {
    let runs = name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let mut key = Vec::new();
    for run in runs {
        if run[0].is_ascii_digit() {
            key.extend([b'0', run.len() as u8]);
        }
        key.extend(run);
    }
    key
}
