//! Places a YAML profile's counts at offsets, in the functions whose hashes still match.

use exegete_fdata::{Builder, Counts, Header, Kind, Location, Profile, yaml};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::attach::{Candidates, Fit};
use crate::binary::{Binary, FunctionId};
use crate::error::InputError;
use crate::graph::{Decoded, Graph, Role};
use crate::hits::bump;

/// The rest of `stored` is accounted for in `left_out`.
pub(crate) fn from_yaml(
    binary: &Binary,
    stored: &yaml::Profile,
    left_out: &mut Fit,
) -> Result<Profile, InputError> {
    if stored.header.depth_first || stored.header.std_hash {
        return Err(InputError::Format(
            "YAML with `dfs-order: true` or `hash-func: std-hash`, which can only be merged",
        ));
    }
    // Older versions of BOLT append the number of aliases, as in `f/1(*2)`.
    let names = stored
        .functions
        .iter()
        .map(|f| f.name.split("(*").next().unwrap_or("").as_bytes());
    let candidates = Candidates::find(binary, names);
    let decoded = Decoded::new(binary, candidates.functions());
    let mut functions: Vec<FunctionId> = candidates.functions().collect();
    functions.sort_unstable();
    functions.dedup();
    let shape = |id| {
        let hashes = decoded
            .graph(id)
            .map(|graph| decoded.hashes(id, &graph))
            .unwrap_or_default();
        (id, (hashes.function, hashes.blocks.len() as u32))
    };
    let shapes: FxHashMap<FunctionId, (u64, u32)> = functions.into_par_iter().map(shape).collect();
    let is_same = |stored: &yaml::Function, id| {
        stored.block_count == 0 || shapes[&id] == (stored.hash, stored.block_count)
    };
    let places = candidates.choose(|at, (id, _)| f64::from(is_same(&stored.functions[at], id)));

    let mut unfolder = Unfolder {
        binary,
        decoded: &decoded,
        builder: Builder::new(Header {
            kind: stored.header.kind,
            bolted: None,
            events: stored.header.events.clone(),
        }),
        ids: stored
            .functions
            .iter()
            .zip(&places)
            .filter_map(|(f, place)| Some((f.id, (*place)?.0)))
            .collect(),
        unexplained: FxHashMap::default(),
    };
    for (function, place) in stored.functions.iter().zip(places) {
        let dropped = match place {
            Some((id, _)) if is_same(function, id) => {
                unfolder.add(function, id);
                continue;
            }
            Some(_) => &mut left_out.stale,
            None => &mut left_out.missing,
        };
        let blocks = function.blocks.iter();
        let counts = blocks.flat_map(|b| {
            b.successors
                .iter()
                .map(|s| s.counts.taken)
                .chain(b.calls.iter().map(|c| c.counts.taken))
                .chain([b.samples])
        });
        bump(
            dropped.entry(function.name.clone().into()).or_default(),
            counts.fold(0, u64::saturating_add),
        );
    }
    Ok(unfolder.finish(stored.header.kind))
}

struct Unfolder<'a> {
    binary: &'a Binary<'a>,
    decoded: &'a Decoded<'a>,
    builder: Builder,
    /// By the profile's `fid`.
    ids: FxHashMap<u32, FunctionId>,
    /// The entries at each place, less the calls that lead there.
    unexplained: FxHashMap<Location, i128>,
}

impl Unfolder<'_> {
    fn location(&mut self, id: FunctionId, offset: u32) -> Location {
        self.builder.symbol(&self.binary.name(id), offset.into())
    }

    fn add(&mut self, function: &yaml::Function, id: FunctionId) {
        let start = self.location(id, 0);
        *self.unexplained.entry(start).or_default() += i128::from(function.entries);
        let Some(graph) = &self.decoded.graph(id) else {
            return;
        };
        let at = |offset: u32| Location {
            offset: offset.into(),
            ..start
        };
        for block in &function.blocks {
            let offset = graph.blocks[block.index as usize].offsets.start;
            if block.samples > 0 {
                self.builder.sample(at(offset), block.samples);
            }
            if offset > 0 {
                *self.unexplained.entry(at(offset)).or_default() += i128::from(block.entries);
            }
            for edge in block.successors.iter().filter(|edge| edge.counts.taken > 0) {
                let to = graph.blocks[edge.index as usize].offsets.start;
                let from = exit(
                    graph,
                    block.index as usize,
                    self.binary.function(id).address + u64::from(to),
                );
                self.branch(at(from), at(to), edge.counts, to == 0);
            }
            for call in &block.calls {
                let to = self.callee(call).unwrap_or_else(|| self.builder.unknown(0));
                self.branch(
                    at(offset.saturating_add(call.offset)),
                    to,
                    call.counts,
                    true,
                );
            }
        }
    }

    fn callee(&mut self, call: &yaml::Call) -> Option<Location> {
        let id = *self.ids.get(&call.callee)?;
        let entry = self.decoded.entries(id).nth(call.entry as usize);
        Some(self.location(id, entry.unwrap_or(0)))
    }

    fn branch(&mut self, from: Location, to: Location, counts: Counts, enters: bool) {
        self.builder.branch(from, to, counts);
        if enters {
            *self.unexplained.entry(to).or_default() -= i128::from(counts.taken);
        }
    }

    fn finish(mut self, kind: Option<Kind>) -> Profile {
        for (to, count) in self.unexplained {
            if count > 0 && kind == Some(Kind::Branches) {
                let from = self.builder.unknown(0);
                self.builder
                    .branch(from, to, Counts::taken(count.min(i64::MAX.into()) as u64));
            }
        }
        self.builder.finish()
    }
}

/// The offset of the instruction by which `block` leads to `target`.
fn exit(graph: &Graph, block: usize, target: u64) -> u32 {
    let mut exits = graph.instructions_of(block).iter().rev().take(2);
    let jump =
        exits.find(|i| matches!(i.role, Role::Jump | Role::ConditionalJump) && i.target == target);
    jump.unwrap_or(graph.last_of(block)).offset
}
