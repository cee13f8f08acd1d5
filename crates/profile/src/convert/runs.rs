//! The straight runs between branches, and the fall-throughs that they pass.

use exegete_fdata::Counts;
use rustc_hash::FxHashMap;

use crate::binary::{Bat, FunctionId};
use crate::graph::{Decoded, Role};
use crate::hits::{Origin, Trace, bump, is_same_branch};

/// Gives a run with no end the mean length of those that follow the same branch.
pub(super) fn impute_ends(traces: &mut [(Trace, Counts)], decoded: &Decoded) {
    for group in traces.chunk_by_mut(is_same_branch) {
        let [(open @ Trace { end: None, .. }, _), known @ ..] = group else {
            continue;
        };
        let (mut bytes, mut runs) = (0u128, 0u128);
        for (trace, counts) in known.iter() {
            let length = trace
                .end
                .and_then(|end| u32::try_from(end.checked_sub(trace.start)?).ok());
            bytes += u128::from(length.unwrap_or(0)) * u128::from(counts.taken);
            runs += u128::from(counts.taken);
        }
        let goes_on = decoded
            .role_at(open.start)
            .is_some_and(|role| !role.always_leaves());
        let length = if bytes > 0 {
            (bytes / runs) as u64
        } else {
            goes_on.into()
        };
        open.end = Some(open.start.saturating_add(length));
    }
}

/// Finds out which branches are returns.
pub(super) fn mark_returns(traces: &mut [(Trace, Counts)], decoded: &Decoded) {
    let binary = decoded.binary;
    let mut sources = Vec::from_iter(traces.iter().filter_map(|(trace, _)| trace.source()));
    sources.sort_unstable();
    sources.dedup();
    let sources = Vec::from_iter(
        sources
            .into_iter()
            .filter_map(|address| Some((binary.locate(address)?.0, address))),
    );
    let sources = binary
        .code_stripes(&sources, |source| source.0)
        .flatten()
        .map(|source| source.1);
    let returns =
        Vec::from_iter(sources.filter(|&address| decoded.role_at(address) == Some(Role::Return)));
    for (trace, _) in traces {
        if let Origin::Branch(address) = trace.origin
            && returns.binary_search(&address).is_ok()
        {
            trace.origin = Origin::Return(address);
        }
    }
}

/// What the runs that start in one function show.
#[derive(Default)]
pub(super) struct Walked {
    /// By the offsets of each edge's two ends.
    pub edges: FxHashMap<(u32, u32), u64>,
    /// The runs that can be judged, and those of them that the code does not allow.
    pub all: u64,
    pub impossible: u64,
}

/// Follows `traces`, which all start in the function `id`.
pub(super) fn walk(
    decoded: &Decoded,
    bat: Option<&Bat>,
    id: FunctionId,
    traces: &[(Trace, Counts)],
) -> Walked {
    let function = decoded.binary.function(id);
    let fragment = bat.and_then(|bat| bat.fragment(function.address));
    let graph = decoded.graph(id).filter(|graph| graph.is_known_to_bolt);
    // Lists the edges that a run passes. Tells whether the code allows it, if that is known.
    let follow = |trace: &Trace, edges: &mut Vec<(u32, u32)>| {
        let (last, end) = decoded.binary.locate(trace.end?)?;
        if last != id {
            return Some(false);
        }
        let start = (trace.start - function.address) as u32;
        let is_return = matches!(trace.origin, Origin::Return(_));
        if let Some((fragment, _)) = fragment {
            // A return continues the block of its call.
            edges.extend(fragment.fall_throughs(start.checked_sub(is_return.into())?, end));
            return Some(true);
        }
        let is_from_outside = trace.origin != Origin::Internal
            && !trace.source().is_some_and(|at| function.contains(at));
        let walked = graph
            .as_ref()?
            .walk(start, end, is_from_outside.then_some(is_return), edges);
        Some(walked.is_some())
    };
    let (mut walked, mut passed) = (Walked::default(), Vec::new());
    for (trace, counts) in traces {
        passed.clear();
        match follow(trace, &mut passed) {
            None => continue,
            Some(false) => bump(&mut walked.impossible, counts.taken),
            Some(true) => passed
                .iter()
                .for_each(|&edge| bump(walked.edges.entry(edge).or_default(), counts.taken)),
        }
        bump(&mut walked.all, counts.taken);
    }
    walked
}
