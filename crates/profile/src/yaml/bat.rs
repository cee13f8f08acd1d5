//! YAML for functions that BOLT rewrote. Their input's blocks and hashes are in the BAT note.

use std::collections::BTreeMap;

use exegete_fdata::{Branch, Location, yaml};

use crate::attach::Attacher;
use crate::binary::{Bat, BatFunction, FunctionId, Place};
use crate::hits::bump;

struct Rewritten<'a> {
    input: &'a BatFunction,
    function: yaml::Function,
}

impl Rewritten<'_> {
    /// A new entry for the block that holds `offset`, and that block's own offset. Repeats are summed later.
    fn block(&mut self, offset: u32) -> Option<(&mut yaml::Block, u32)> {
        let (start, index, hash) = self.input.block_at(offset)?;
        self.function.blocks.push(yaml::Block {
            index,
            hash,
            ..yaml::Block::default()
        });
        Some((self.function.blocks.last_mut()?, start))
    }

    /// Adds a branch from `offset` to `to`, which `is_inner` if it stays in the function.
    fn leave(
        &mut self,
        attacher: &Attacher,
        offset: u32,
        to: Option<Place>,
        is_inner: bool,
        branch: &Branch,
    ) {
        let next = to
            .filter(|_| is_inner)
            .and_then(|to| self.input.block_at(to.1));
        let (Some((block, start)), counts) = (self.block(offset), branch.counts) else {
            return;
        };
        match next {
            Some((_, index, _)) => block.successors.push(yaml::Successor { index, counts }),
            None => {
                let (callee, entry) = to.map_or((0, 0), |to| super::entry_of(attacher.decoded, to));
                block.calls.push(yaml::Call {
                    offset: offset - start,
                    callee,
                    entry,
                    counts,
                });
            }
        }
    }

    fn enter(&mut self, offset: u32, count: u64, is_external: bool) {
        if !self.input.blocks.contains_key(&offset) {
            return;
        }
        let calls = if offset == 0 { count } else { 0 };
        bump(&mut self.function.entries, calls);
        bump(
            &mut self.function.external_entries,
            if is_external { calls } else { 0 },
        );
        if let Some((block, _)) = self.block(offset) {
            block.entries = count;
        }
    }
}

pub(super) fn functions(attacher: &Attacher, bat: &Bat) -> BTreeMap<FunctionId, yaml::Function> {
    let (binary, profile) = (attacher.decoded.binary, attacher.profile);
    // The offsets are those of the input, so the functions at hand do not bound them.
    let place = |location: Location| {
        let (id, _) = attacher.places[location.name.index()].filter(|_| location.is_symbol)?;
        Some((id, u32::try_from(location.offset).ok()?))
    };
    let rewritten = |id| {
        let (_, input) = bat.fragment(binary.function(id).address)?;
        let function = yaml::Function {
            name: String::from_utf8_lossy(&binary.profile_name(id, true)).into_owned(),
            id: binary.function(id).number,
            hash: input.hash,
            block_count: input.block_count,
            ..yaml::Function::default()
        };
        Some((id, Rewritten { input, function }))
    };
    let mut functions = BTreeMap::from_iter(attacher.functions().into_iter().filter_map(rewritten));
    for sample in profile.samples() {
        if let Some((block, _)) =
            place(sample.at).and_then(|(id, offset)| functions.get_mut(&id)?.block(offset))
        {
            block.samples = sample.count;
        }
    }
    for branch in profile.branches() {
        let (from, to) = (place(branch.from), place(branch.to));
        let is_inner = from
            .zip(to)
            .is_some_and(|(from, to)| from.0 == to.0 && to.1 != 0);
        if let Some((id, offset)) = from
            && let Some(function) = functions.get_mut(&id)
        {
            function.leave(attacher, offset, to, is_inner, branch);
        }
        if let Some((id, offset)) = to.filter(|_| !is_inner)
            && let Some(function) = functions.get_mut(&id)
        {
            function.enter(offset, branch.counts.taken, from.is_none());
        }
    }
    functions
        .into_iter()
        .map(|(id, rewritten)| (id, rewritten.function))
        .collect()
}
