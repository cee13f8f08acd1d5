//! Chooses the encodings that the quick path tries: one for each key, and one more by another field.

use std::cmp::Reverse;

use exegete_model::decode_table::Key;
use exegete_model::decode_table::layout::{Leaf, RETRY_BITS};
use exegete_model::reach::ReachPool;
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use zerocopy::little_endian::U16;

use super::formula::subsets;
use super::{QuickOperands, Result, index};
use crate::{Encoding, InstructionSet, Predicate};

/// An encoding, in order of precedence.
pub(super) struct Ranked<'s> {
    pub encoding: &'s Encoding<'s>,
    /// `None` if the quick path cannot read its operands.
    pub quick: Option<&'s (Leaf, QuickOperands)>,
    /// Whether it is in the default decoder namespace.
    pub is_standard: bool,
}

/// An encoding that some words of a key match.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Member {
    rank: usize,
    /// Whether the quick path can read its operands from all of those words.
    is_quick: bool,
}

fn unmatchable() -> Leaf {
    Leaf {
        value: 1.into(),
        ..Leaf::default()
    }
}

/// The sections of the quick path.
pub(super) struct Shortcuts<'s> {
    set: &'s InstructionSet<'s>,
    ranked: Vec<Ranked<'s>>,
    pub leaves: ReachPool<Leaf>,
    pub retries: ReachPool<U16>,
    /// Predicates that follow those of the instruction set.
    pub predicates: IndexSet<Predicate<'s>>,
}

impl<'s> Shortcuts<'s> {
    pub fn new(set: &'s InstructionSet<'s>, ranked: Vec<Ranked<'s>>) -> Self {
        // Index 0 of both leads to a leaf that matches no word.
        let (mut leaves, mut retries) = (ReachPool::default(), ReachPool::default());
        leaves.place(&[unmatchable()]);
        retries.place(&[U16::ZERO; 1 << RETRY_BITS]);
        Self {
            set,
            ranked,
            leaves,
            retries,
            predicates: IndexSet::new(),
        }
    }

    /// The leaf for each value of `key`.
    pub fn of(&mut self, key: Key) -> Result<Vec<U16>> {
        let mut lists = vec![Vec::new(); key.count()];
        for (
            rank,
            Ranked {
                encoding, quick, ..
            },
        ) in self.ranked.iter().enumerate()
        {
            if encoding.width != key.width {
                continue;
            }
            let (mask, value) = (encoding.mask.0[0] as u32, encoding.value.0[0] as u32);
            let is_quick =
                |known, word| quick.is_some_and(|(_, operands)| !operands.may_refuse(known, word));
            let is_always_quick = is_quick(mask, value);
            for bits in subsets(key.bits() & !mask) {
                let word = value & mask | bits;
                let is_quick = is_always_quick || is_quick(mask | key.bits(), word);
                lists[key.of(word)].push(Member { rank, is_quick });
            }
        }
        let mut known = FxHashMap::default();
        for list in &lists {
            if !known.contains_key(list) {
                known.insert(list, self.first_try(list)?);
            }
        }
        Ok(lists.iter().map(|list| known[list]).collect())
    }

    fn first_try(&mut self, list: &[Member]) -> Result<U16> {
        let mut leaf = self.leaf(list).unwrap_or_else(unmatchable);
        if list.len() > 1 {
            let reach = |&shift: &u32| {
                let chosen: IndexSet<_> = self
                    .split(list, shift)
                    .filter_map(|part| self.best(&part))
                    .collect();
                chosen
                    .iter()
                    .map(|&rank| u64::MAX >> (32 + self.ranked[rank].encoding.mask.count() / 2))
                    .sum::<u64>()
            };
            let shift = (0..=u32::BITS - RETRY_BITS).max_by_key(reach).unwrap_or(0);
            let parts: Vec<_> = self.split(list, shift).collect();
            let row = parts.iter().map(|part| {
                self.leaf(part)
                    .map_or(Ok(U16::ZERO), |leaf| self.place(leaf))
            });
            let row = row.collect::<Result<Vec<_>>>()?;
            leaf.retries = index(self.retries.place(&row), "encodings")?;
            leaf.retry_shift = shift as u8;
        }
        self.place(leaf)
    }

    fn place(&mut self, leaf: Leaf) -> Result<U16> {
        index(self.leaves.place(&[leaf]), "encodings")
    }

    /// What is left of `list` for each value of the field at `shift`.
    fn split(&self, list: &[Member], shift: u32) -> impl Iterator<Item = Vec<Member>> {
        (0..1 << RETRY_BITS).map(move |field| {
            let fits = |member: &Member| {
                let encoding = self.ranked[member.rank].encoding;
                (encoding.value.field(shift, RETRY_BITS) ^ field)
                    & encoding.mask.field(shift, RETRY_BITS)
                    == 0
            };
            list.iter().copied().filter(fits).collect()
        })
    }

    /// The encodings of `list` that take words from the one with this rank.
    fn rivals(&self, list: &[Member], rank: usize) -> impl Iterator<Item = &Ranked<'s>> {
        let earlier = list.iter().take_while(move |other| other.rank < rank);
        earlier
            .map(|other| &self.ranked[other.rank])
            .filter(move |other| other.encoding.overlaps(self.ranked[rank].encoding))
    }

    /// The likeliest encoding of `list` whose words are all its own, at least while other
    /// namespaces are disabled. Instruction sets give the most room to what programs use most.
    fn best(&self, list: &[Member]) -> Option<usize> {
        let is_foreign = |other: &Ranked| !other.is_standard && other.encoding.predicate.is_some();
        let clear = list
            .iter()
            .filter(|member| member.is_quick && self.rivals(list, member.rank).all(is_foreign));
        clear.map(|member| member.rank).min_by_key(|&rank| {
            let Ranked {
                encoding,
                is_standard,
                ..
            } = self.ranked[rank];
            (
                Reverse(is_standard),
                encoding.predicate.is_some(),
                encoding.mask.count(),
            )
        })
    }

    /// The leaf of the best encoding, enabled only while its rivals are not.
    fn leaf(&mut self, list: &[Member]) -> Option<Leaf> {
        let rank = self.best(list)?;
        let Ranked {
            encoding, quick, ..
        } = self.ranked[rank];
        let leaf = quick?.0;
        let predicate =
            |encoding: &Encoding| encoding.predicate.map(|id| self.set.predicate(id).clone());
        let rivals = self
            .rivals(list, rank)
            .filter_map(|rival| predicate(rival.encoding))
            .map(|rival| Predicate::Not(rival.into()));
        let mut terms: IndexSet<_> = rivals.collect();
        if terms.is_empty() {
            return Some(leaf);
        }
        terms.extend(predicate(encoding));
        let position = self
            .predicates
            .insert_full(Predicate::All(terms.into_iter().collect()))
            .0;
        Some(Leaf {
            predicate: ((1 + self.set.predicates.len() + position) as u16).into(),
            ..leaf
        })
    }
}
