//! YAML for functions that BOLT rewrote. Their input's blocks and hashes are in the BAT note.

use std::collections::BTreeMap;

use exegete_fdata::{Location, Profile, yaml};

use crate::attach::{Attached, Candidates};
use crate::binary::{Bat, BatFunction, FunctionId};
use crate::hits::bump;

struct Rewritten<'a> {
    input: &'a BatFunction,
    function: yaml::Function,
}

impl Rewritten<'_> {
    /// A new entry for the block that holds `offset`, and that block's own offset. Repeats are summed later.
    fn block(&mut self, offset: u32) -> Option<(&mut yaml::Block, u32)> {
        let (&start, &(index, hash)) = self.input.blocks.range(..=offset).next_back()?;
        self.function.blocks.push(yaml::Block {
            index,
            hash,
            ..yaml::Block::default()
        });
        Some((self.function.blocks.last_mut()?, start))
    }
}

pub(super) fn functions(attached: &Attached, bat: &Bat, profile: &Profile) -> Vec<yaml::Function> {
    let binary = attached.binary;
    let places = Candidates::find(binary, profile.names().map(|(_, name)| name)).choose(|_, _| 1.0);
    let place = |location: Location| {
        let (id, _) = places[location.name.index()].filter(|_| location.is_symbol)?;
        Some((id, u32::try_from(location.offset).ok()?))
    };
    let mut functions: BTreeMap<FunctionId, Rewritten> = BTreeMap::new();
    for &id in attached.functions.keys() {
        if let Some((_, input)) = bat.fragment(binary.function(id).address) {
            let function = yaml::Function {
                name: String::from_utf8_lossy(&binary.name_with_file(id)).into_owned(),
                id: binary.function(id).number,
                hash: input.hash,
                block_count: input.block_count,
                ..yaml::Function::default()
            };
            functions.insert(id, Rewritten { input, function });
        }
    }
    for sample in profile.samples() {
        if let Some((block, _)) =
            place(sample.at).and_then(|(id, offset)| functions.get_mut(&id)?.block(offset))
        {
            block.samples = sample.count;
        }
    }
    for branch in profile.branches() {
        let (from, to, counts) = (place(branch.from), place(branch.to), branch.counts);
        let inner = to.filter(|to| to.1 != 0 && from.is_some_and(|from| from.0 == to.0));
        let next = inner.and_then(|(id, offset)| {
            Some(
                functions
                    .get(&id)?
                    .input
                    .blocks
                    .range(..=offset)
                    .next_back()?
                    .1
                    .0,
            )
        });
        if let Some((id, offset)) = from
            && let Some((block, start)) = functions
                .get_mut(&id)
                .and_then(|function| function.block(offset))
        {
            let (callee, entry) = to.map_or((0, 0), |to| super::entry_of(attached, to));
            match next {
                Some(index) => block.successors.push(yaml::Successor { index, counts }),
                None => block.calls.push(yaml::Call {
                    offset: offset - start,
                    callee,
                    entry,
                    counts,
                }),
            }
        }
        let entered = to
            .filter(|_| inner.is_none())
            .and_then(|(id, offset)| Some((functions.get_mut(&id)?, offset)));
        if let Some((rewritten, offset)) =
            entered.filter(|(rewritten, offset)| rewritten.input.blocks.contains_key(offset))
        {
            let calls = if offset == 0 { counts.taken } else { 0 };
            bump(&mut rewritten.function.entries, calls);
            bump(
                &mut rewritten.function.external_entries,
                if from.is_none() { calls } else { 0 },
            );
            if let Some((block, _)) = rewritten.block(offset) {
                block.entries = counts.taken;
            }
        }
    }
    functions
        .into_values()
        .map(|rewritten| rewritten.function)
        .collect()
}
