//! Sums YAML profiles of one build.

use super::{Block, Function, Header, Profile};
use crate::error::{Error, mismatch, quote};
use crate::profile::{Kind, add_counts, coalesce};

impl Profile {
    /// The sum of two profiles of one build, in canonical order.
    pub fn merge(mut self, other: Profile) -> Result<Profile, Error> {
        merge_headers(&mut self.header, other.header)?;
        self.functions.extend(other.functions);
        self.normalized()
    }

    /// Sorts everything, and sums what is listed twice.
    pub fn normalized(mut self) -> Result<Profile, Error> {
        // Stable, so that a message tells the earlier profile from the later one.
        self.functions.sort_by(|a, b| a.name.cmp(&b.name));
        let mut merged: Vec<Function> = Vec::new();
        for function in self.functions {
            match merged.last_mut().filter(|sum| sum.name == function.name) {
                Some(sum) => add_function(sum, function)?,
                None => merged.push(function),
            }
        }
        merged.iter_mut().try_for_each(Function::normalize)?;
        merged.sort_by_key(|function| function.id);
        // Calls name their targets by id.
        if let Some([a, b]) = merged.array_windows().find(|[a, b]| a.id == b.id) {
            let (first, second) = (quote(a.name.as_bytes()), quote(b.name.as_bytes()));
            return Err(Error::Incompatible(format!(
                "{first} and {second} both have fid {}: the profiles are of different builds",
                a.id
            )));
        }
        self.functions = merged;
        Ok(self)
    }
}

fn merge_headers(sum: &mut Header, other: Header) -> Result<(), Error> {
    sum.kind = Kind::merge(sum.kind, other.kind)?;
    if let (Some(ours), Some(theirs)) = (&sum.build_id, &other.build_id)
        && !ours.eq_ignore_ascii_case(theirs)
    {
        return Err(mismatch(
            "the build id",
            &quote(ours.as_bytes()),
            &quote(theirs.as_bytes()),
        ));
    }
    let flags = [
        (
            "dfs-order",
            ["false", "true"],
            sum.depth_first,
            other.depth_first,
        ),
        (
            "hash-func",
            ["xxh3", "std-hash"],
            sum.std_hash,
            other.std_hash,
        ),
    ];
    if let Some((what, names, ours, theirs)) = flags.into_iter().find(|flag| flag.2 != flag.3) {
        return Err(mismatch(
            what,
            names[usize::from(ours)],
            names[usize::from(theirs)],
        ));
    }
    sum.build_id = sum.build_id.take().max(other.build_id);
    sum.binary_name = std::mem::take(&mut sum.binary_name).max(other.binary_name);
    sum.has_memory_events |= other.has_memory_events;
    sum.had_probes |= other.had_probes;
    sum.origins.extend(other.origins);
    sum.events.extend(other.events);
    Ok(())
}

fn add_function(sum: &mut Function, other: Function) -> Result<(), Error> {
    let shape = |f: &Function| (f.id, f.hash, f.block_count);
    if shape(sum) != shape(&other) {
        let describe = |f: &Function| {
            format!(
                "fid {} with hash {:#x} and {} blocks",
                f.id, f.hash, f.block_count
            )
        };
        return Err(mismatch(
            &quote(sum.name.as_bytes()),
            &describe(sum),
            &describe(&other),
        ));
    }
    sum.entries = add_counts(sum.entries, other.entries);
    sum.external_entries = add_counts(sum.external_entries, other.external_entries);
    sum.blocks.extend(other.blocks);
    Ok(())
}

impl Function {
    /// Sorts its blocks, calls and successors, and sums what is listed twice.
    pub fn normalize(&mut self) -> Result<(), Error> {
        let mut differing = None;
        let add = |sum: &mut Block, other: &mut Block| {
            // Profiles translated through BAT do not count instructions.
            let sizes = [sum.instructions, other.instructions];
            if sum.hash != other.hash || (sizes[0] != sizes[1] && !sizes.contains(&0)) {
                differing = Some(sum.index);
            }
            sum.instructions = sizes[0].max(sizes[1]);
            sum.entries = add_counts(sum.entries, other.entries);
            sum.samples = add_counts(sum.samples, other.samples);
            sum.calls.append(&mut other.calls);
            sum.successors.append(&mut other.successors);
        };
        coalesce(&mut self.blocks, |block| block.index, add);
        for block in &mut self.blocks {
            coalesce(
                &mut block.calls,
                |c| (c.offset, c.callee, c.entry),
                |sum, c| sum.counts += c.counts,
            );
            coalesce(
                &mut block.successors,
                |s| s.index,
                |sum, s| sum.counts += s.counts,
            );
        }
        differing.map_or(Ok(()), |index| {
            Err(Error::Incompatible(format!(
                "block {index} of {} holds other instructions here than elsewhere",
                quote(self.name.as_bytes())
            )))
        })
    }
}
