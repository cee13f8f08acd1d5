//! Finds encodings that no word can decode to.

use rustc_hash::FxHashMap;

use crate::tree::{Node, Tree};
use crate::{Encoding, EncodingId, InstructionSet, Predicate, Word};

/// Covering is hard in general. An encoding that takes more steps than this is assumed to be reachable.
const STEPS: u32 = 100_000;

/// An encoding whose every word goes to others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreachable {
    /// The encoding.
    pub encoding: EncodingId,
    /// The encodings that take its words.
    pub hidden_by: Vec<EncodingId>,
}

pub(crate) fn find(set: &InstructionSet, tree: &Tree) -> Vec<Unreachable> {
    let encoding = |rank: u32| set.encoding(tree.ranked[rank as usize]);
    // Encodings that overlap share a list of candidates.
    let mut rivals = FxHashMap::<u32, Vec<u32>>::default();
    for node in &tree.nodes {
        let Node::Candidates(list) = node else {
            continue;
        };
        for (index, &later) in list.iter().enumerate() {
            for &earlier in &list[..index] {
                if always_wins(set, encoding(earlier), encoding(later)) {
                    rivals.entry(later).or_default().push(earlier);
                }
            }
        }
    }
    let mut found = Vec::new();
    for (rank, mut earlier) in rivals {
        earlier.sort_unstable();
        earlier.dedup();
        let covers: Vec<_> = earlier.iter().map(|&rank| encoding(rank)).collect();
        if covered(encoding(rank).mask, &covers, &mut { STEPS }) {
            found.push(Unreachable {
                encoding: tree.ranked[rank as usize],
                hidden_by: earlier
                    .iter()
                    .map(|&rank| tree.ranked[rank as usize])
                    .collect(),
            });
        }
    }
    found.sort_by_key(|unreachable| unreachable.encoding);
    found
}

/// Whether `earlier` keeps the words that it shares with `later`, on every processor that has `later`.
fn always_wins(set: &InstructionSet, earlier: &Encoding, later: &Encoding) -> bool {
    let terms = |encoding: &Encoding| match encoding.predicate.map(|id| set.predicate(id)) {
        None => &[][..],
        Some(Predicate::All(terms)) => terms,
        Some(term) => std::slice::from_ref(term),
    };
    earlier.overlaps(later)
        // A hook that sees the whole word may choose another opcode, as several of ARM's and XCore's do.
        && earlier.hook.is_none()
        && !earlier.may_decline()
        && terms(earlier)
            .iter()
            .all(|term| terms(later).contains(term))
}

/// Whether `covers`, which agree with a pattern on its `fixed` bits, match all of its words between them.
fn covered(fixed: Word, covers: &[&Encoding], steps: &mut u32) -> bool {
    let extra = |cover: &Encoding| cover.mask & !fixed;
    let share: f64 = covers
        .iter()
        .map(|cover| 0.5f64.powi(extra(cover).count() as i32))
        .sum();
    *steps = steps.saturating_sub(covers.len() as u32);
    let widest = covers
        .iter()
        .map(|cover| extra(cover))
        .min_by_key(|bits| bits.count());
    let Some(widest) = widest.filter(|_| share > 0.999 && *steps > 0) else {
        return false;
    };
    let Some(bit) = widest.lowest() else {
        return true;
    };
    [0, 1].into_iter().all(|value| {
        let agrees = |c: &&Encoding| c.mask.field(bit, 1) == 0 || c.value.field(bit, 1) == value;
        let half: Vec<_> = covers.iter().copied().filter(agrees).collect();
        covered(fixed | Word::ones(bit..bit + 1), &half, steps)
    })
}
