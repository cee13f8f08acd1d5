//! Reads a profile back onto a binary: counts on functions, blocks, edges and instructions.

mod edges;
mod hot;
mod loops;
mod names;

use std::collections::BTreeMap;

use exegete_fdata::{Branch, Counts, Kind, Location, Profile};

use self::edges::Effect;
pub use self::hot::{Density, HotBlock, HotLoop};
pub(crate) use self::names::Candidates;
use crate::binary::{Binary, FunctionId};
use crate::graph::{Graph, Graphs};
use crate::hits::bump;

pub struct Attached<'a> {
    pub binary: &'a Binary<'a>,
    /// `None` for a profile of memory events alone.
    pub kind: Option<Kind>,
    /// The functions that have counts.
    pub functions: BTreeMap<FunctionId, FunctionCounts>,
    pub graphs: Graphs<'a>,
    pub fit: Fit,
}

/// How much of a profile applies to a binary. The counts are of branches, samples and accesses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fit {
    pub fitting: u64,
    /// What is in each function that has changed, by the profile's name. BOLT drops all of it.
    pub stale: BTreeMap<Vec<u8>, u64>,
    /// What is in each function that the binary lacks.
    pub missing: BTreeMap<Vec<u8>, u64>,
}

impl Fit {
    pub fn total(&self) -> u64 {
        let others = self.stale.values().chain(self.missing.values());
        others.fold(self.fitting, |sum, &count| sum.saturating_add(count))
    }

    pub fn add(&mut self, other: &Fit) {
        bump(&mut self.fitting, other.fitting);
        for (sum, other) in [
            (&mut self.stale, &other.stale),
            (&mut self.missing, &other.missing),
        ] {
            other
                .iter()
                .for_each(|(name, &count)| bump(sum.entry(name.clone()).or_default(), count));
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct FunctionCounts {
    /// How often it was called.
    pub entries: u64,
    /// Those of the `entries` that came from outside the binary.
    pub external_entries: u64,
    /// One for each block of its graph, if it has one.
    pub blocks: Vec<BlockCounts>,
    pub calls: Vec<Call>,
    /// Basic samples, by offset.
    pub samples: Vec<(u32, u64)>,
    pub accesses: Vec<Access>,
    /// Whether some of its counts did not fit its code, and are left out.
    pub is_stale: bool,
}

#[derive(Clone, Debug, Default)]
pub struct BlockCounts {
    /// How often it ran, as far as the branches show.
    pub runs: u64,
    /// How often control came here from outside the function.
    pub entries: u64,
    pub samples: u64,
    /// One for each of the block's successors.
    pub edges: Vec<Counts>,
}

/// The instruction at `offset` left the function.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub offset: u32,
    /// The function and the offset into it, if they are in the binary.
    pub target: Option<(FunctionId, u32)>,
    pub counts: Counts,
}

/// The instruction at `offset` touched `data`, a place in the profile's terms.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub offset: u32,
    pub data: Location,
    pub count: u64,
}

/// A profile's entries that start in one of its functions.
#[derive(Clone, Copy, Default)]
struct Entries<'a> {
    branches: &'a [Branch],
    samples: &'a [exegete_fdata::Sample],
    accesses: &'a [exegete_fdata::Access],
}

/// A function of the binary, as a home for the entries of a name that is `base` bytes into it.
#[derive(Clone, Copy)]
struct Home<'a> {
    graph: Option<&'a Graph>,
    size: u32,
    base: u32,
    is_bolted: bool,
}

/// Of a function's entries: how many there are and how many fit, and the sum of their counts.
#[derive(Clone, Copy, Debug, Default)]
struct Score {
    entries: u64,
    fitting: u64,
    count: u64,
}

impl Home<'_> {
    fn offset(&self, location: Location) -> Option<u32> {
        let offset = u32::try_from(location.offset)
            .ok()?
            .checked_add(self.base)?;
        (offset < self.size).then_some(offset)
    }

    /// The offset of the instruction at `location`.
    fn instruction(&self, location: Location) -> Option<u32> {
        let offset = self.offset(location)?;
        // A sample can fall on the padding, and BAT places one only roughly within its block.
        let is_exact = |graph: &&Graph| !self.is_bolted && graph.block_at(offset).is_some();
        self.graph
            .filter(is_exact)
            .is_none_or(|graph| graph.instruction_at(offset).is_some())
            .then_some(offset)
    }

    fn score(&self, entries: Entries) -> Score {
        let branches = entries
            .branches
            .iter()
            .map(|b| (self.effect(b).is_some(), b.counts.taken));
        let samples = entries
            .samples
            .iter()
            .map(|s| (self.instruction(s.at).is_some(), s.count));
        let accesses = entries
            .accesses
            .iter()
            .map(|a| (self.instruction(a.at).is_some(), a.count));
        branches
            .chain(samples)
            .chain(accesses)
            .fold(Score::default(), |score, (fits, count)| Score {
                entries: score.entries + 1,
                fitting: score.fitting + u64::from(fits),
                count: score.count.saturating_add(count),
            })
    }
}

/// Each name's entries. The lists of a profile are sorted by where entries start.
fn by_name(profile: &Profile) -> Vec<Entries<'_>> {
    fn groups<T>(
        list: &[T],
        at: impl Fn(&T) -> Location + Copy,
    ) -> impl Iterator<Item = (usize, &[T])> {
        let key = move |entry: &T| (at(entry).name.index(), at(entry).is_symbol);
        let groups = list.chunk_by(move |a, b| key(a) == key(b));
        groups.filter_map(move |group| key(&group[0]).1.then_some((key(&group[0]).0, group)))
    }
    let mut entries = vec![Entries::default(); profile.names().len()];
    groups(profile.branches(), |b| b.from).for_each(|(name, group)| entries[name].branches = group);
    groups(profile.samples(), |s| s.at).for_each(|(name, group)| entries[name].samples = group);
    groups(profile.accesses(), |a| a.at).for_each(|(name, group)| entries[name].accesses = group);
    entries
}

pub fn attach<'a>(binary: &'a Binary<'a>, profile: &Profile) -> Attached<'a> {
    let entries = by_name(profile);
    let mut is_code: Vec<bool> = entries
        .iter()
        .map(|e| e.branches.len() + e.samples.len() + e.accesses.len() > 0)
        .collect();
    profile
        .branches()
        .iter()
        .for_each(|branch| is_code[branch.to.name.index()] |= branch.to.is_symbol);
    let names = profile
        .names()
        .map(|(name, text)| if is_code[name.index()] { text } else { &[] });
    let candidates = Candidates::find(binary, names);
    let graphs = Graphs::build(binary, candidates.functions());
    let home = |(id, base): (FunctionId, u32)| Home {
        graph: graphs.get(id),
        size: binary.function(id).padded_size,
        base,
        is_bolted: profile.header.bolted == Some(true),
    };
    let places = candidates.choose(|name, place| {
        let score = home(place).score(entries[name]);
        // What BAT names is not the code at hand, and its names are exact.
        if score.entries == 0 || (binary.has_bat() && home(place).is_bolted) {
            1.0
        } else {
            score.fitting as f64 / score.entries as f64
        }
    });

    let mut fit = Fit::default();
    let mut functions: BTreeMap<FunctionId, FunctionCounts> = BTreeMap::new();
    let resolve = |location: Location| {
        let place = places[location.name.index()].filter(|_| location.is_symbol)?;
        Some((place.0, home(place).offset(location)?))
    };
    for (name, text) in profile.names() {
        let entries = entries[name.index()];
        let Some(place) = places[name.index()] else {
            let count = Home {
                graph: None,
                size: 0,
                base: 0,
                is_bolted: false,
            }
            .score(entries)
            .count;
            fit.missing
                .extend((count > 0).then(|| (text.to_vec(), count)));
            continue;
        };
        let (home, score) = (home(place), home(place).score(entries));
        let counts = functions
            .entry(place.0)
            .or_insert_with(|| FunctionCounts::new(home.graph));
        counts.add(home, entries, resolve);
        if score.fitting == score.entries {
            bump(&mut fit.fitting, score.count);
        } else {
            counts.is_stale = true;
            fit.stale.insert(text.to_vec(), score.count);
        }
    }
    for branch in profile
        .branches()
        .iter()
        .filter(|branch| !edges::is_internal(branch))
    {
        if let Some((id, offset)) = resolve(branch.to) {
            functions
                .entry(id)
                .and_modify(|counts| counts.enter(graphs.get(id), offset, branch));
            bump(
                &mut fit.fitting,
                if branch.from.is_symbol {
                    0
                } else {
                    branch.counts.taken
                },
            );
        }
    }
    for (&id, counts) in &mut functions {
        graphs.get(id).inspect(|graph| counts.count_runs(graph));
    }
    Attached {
        binary,
        kind: profile.header.kind,
        functions,
        graphs,
        fit,
    }
}

impl FunctionCounts {
    fn new(graph: Option<&Graph>) -> Self {
        let blocks = graph.iter().flat_map(|graph| &graph.blocks);
        let counts = |block: &crate::Block| BlockCounts {
            edges: vec![Counts::default(); block.successors.len()],
            ..Default::default()
        };
        Self {
            blocks: blocks.map(counts).collect(),
            ..Self::default()
        }
    }

    fn add(
        &mut self,
        home: Home,
        entries: Entries,
        resolve: impl Fn(Location) -> Option<(FunctionId, u32)>,
    ) {
        for branch in entries.branches {
            let Some(Effect { edges, call }) = home.effect(branch) else {
                continue;
            };
            for (block, edge) in edges.into_iter().flatten() {
                self.blocks[block].edges[edge] += branch.counts;
            }
            self.calls.extend(call.map(|offset| Call {
                offset,
                target: resolve(branch.to),
                counts: branch.counts,
            }));
        }
        for (offset, count) in entries
            .samples
            .iter()
            .filter_map(|s| Some((home.instruction(s.at)?, s.count)))
        {
            self.samples.push((offset, count));
            if let Some(block) = home.graph.and_then(|graph| graph.block_at(offset)) {
                bump(&mut self.blocks[block].samples, count);
            }
        }
        let access = |a: &exegete_fdata::Access| {
            Some(Access {
                offset: home.instruction(a.at)?,
                data: a.data,
                count: a.count,
            })
        };
        self.accesses
            .extend(entries.accesses.iter().filter_map(access));
    }

    fn enter(&mut self, graph: Option<&Graph>, offset: u32, branch: &Branch) {
        let count = branch.counts.taken;
        if offset == 0 {
            bump(&mut self.entries, count);
            bump(
                &mut self.external_entries,
                if branch.from.is_symbol { 0 } else { count },
            );
        }
        let Some((index, block)) =
            graph.and_then(|graph| graph.block_at(offset).map(|at| (at, &graph.blocks[at])))
        else {
            return;
        };
        if block.offsets.start == offset && (block.is_entry || block.is_landing_pad) {
            bump(&mut self.blocks[index].entries, count);
        }
    }

    /// A stack starts and ends anywhere, so a block ran as often as its busier side says.
    fn count_runs(&mut self, graph: &Graph) {
        let mut inflow: Vec<u64> = self.blocks.iter().map(|block| block.entries).collect();
        for (block, counts) in graph.blocks.iter().zip(&mut self.blocks) {
            for (&next, edge) in block.successors.iter().zip(&counts.edges) {
                // A jump to the start counts as an entry already.
                bump(&mut inflow[next], if next == 0 { 0 } else { edge.taken });
                bump(&mut counts.runs, edge.taken);
            }
        }
        self.calls.sort_by_key(|call| call.offset);
        for site in self.calls.chunk_by(|a, b| a.offset == b.offset) {
            let calls = site
                .iter()
                .fold(0u64, |sum, call| sum.saturating_add(call.counts.taken));
            graph
                .block_at(site[0].offset)
                .inspect(|&block| inflow[block] = inflow[block].max(calls));
        }
        self.blocks
            .iter_mut()
            .zip(inflow)
            .for_each(|(block, inflow)| block.runs = block.runs.max(inflow));
    }
}
