//! Chooses the encodings that the quick path tries: one for each key, and one more by another field.

use std::cmp::Reverse;

use exegete_model::container::Pool;
use exegete_model::decode_table::Key;
use exegete_model::decode_table::layout::{Leaf, NONE, RETRY_BITS};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use zerocopy::little_endian::U16;

use super::{Result, index};
use crate::{Encoding, InstructionSet, Predicate};

/// An encoding, in order of precedence.
pub(super) struct Ranked<'s> {
    pub encoding: &'s Encoding<'s>,
    /// `None` if the quick path cannot read its operands.
    pub leaf: Option<Leaf>,
    /// Whether it is in the default decoder namespace.
    pub is_standard: bool,
}

/// The sections of the quick path.
pub(super) struct Shortcuts<'s> {
    set: &'s InstructionSet<'s>,
    ranked: Vec<Ranked<'s>>,
    pub leaves: Pool<Leaf>,
    pub retries: Pool<U16>,
    /// Predicates that follow those of the instruction set.
    pub predicates: IndexSet<Predicate<'s>>,
}

impl<'s> Shortcuts<'s> {
    pub fn new(set: &'s InstructionSet<'s>, ranked: Vec<Ranked<'s>>) -> Self {
        let mut retries = Pool::default();
        retries.place(&[U16::new(NONE); 1 << RETRY_BITS]);
        Self {
            set,
            ranked,
            leaves: Pool::default(),
            retries,
            predicates: IndexSet::new(),
        }
    }

    /// The leaf for each value of `key`.
    pub fn of(&mut self, key: Key) -> Result<Vec<U16>> {
        let mut lists = vec![Vec::new(); key.count()];
        for (rank, Ranked { encoding, .. }) in self.ranked.iter().enumerate() {
            let free = key.of(!encoding.mask.0[0] as u32);
            let fixed = key.of(encoding.value.0[0] as u32) & !free;
            let subsets =
                std::iter::successors(Some(free), |subset| Some(subset.checked_sub(1)? & free));
            subsets
                .filter(|_| encoding.width == key.width)
                .for_each(|subset| lists[fixed | subset].push(rank));
        }
        let mut known = FxHashMap::default();
        for list in &lists {
            if !known.contains_key(list) {
                known.insert(list, self.first_try(list)?);
            }
        }
        Ok(lists.iter().map(|list| known[list]).collect())
    }

    fn first_try(&mut self, list: &[usize]) -> Result<U16> {
        let unmatchable = Leaf {
            value: 1.into(),
            ..Leaf::default()
        };
        let mut leaf = self.leaf(list).unwrap_or(unmatchable);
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
                    .map_or(Ok(NONE.into()), |leaf| self.place(leaf))
            });
            let row = row.collect::<Result<Vec<_>>>()?;
            leaf.retries = index(self.retries.place(&row) >> RETRY_BITS, "encodings")?;
            leaf.retry_shift = shift as u8;
        }
        self.place(leaf)
    }

    fn place(&mut self, leaf: Leaf) -> Result<U16> {
        index(self.leaves.place(&[leaf]), "encodings")
    }

    /// What is left of `list` for each value of the field at `shift`.
    fn split(&self, list: &[usize], shift: u32) -> impl Iterator<Item = Vec<usize>> {
        (0..1 << RETRY_BITS).map(move |field| {
            let fits = |&rank: &usize| {
                let encoding = self.ranked[rank].encoding;
                (encoding.value.field(shift, RETRY_BITS) ^ field)
                    & encoding.mask.field(shift, RETRY_BITS)
                    == 0
            };
            list.iter().copied().filter(fits).collect()
        })
    }

    /// The encodings of `list` that take words from the one with this rank.
    fn rivals(&self, list: &[usize], rank: usize) -> impl Iterator<Item = &'s Encoding<'s>> {
        let earlier = list
            .iter()
            .take_while(move |&&other| other < rank)
            .map(|&other| self.ranked[other].encoding);
        earlier.filter(move |other| other.overlaps(self.ranked[rank].encoding))
    }

    /// The likeliest encoding of `list` whose words are all its own, at least while other
    /// namespaces are disabled. Instruction sets give the most room to what programs use most.
    fn best(&self, list: &[usize]) -> Option<usize> {
        let is_clear = |&rank: &usize| {
            let is_foreign = |&other: &usize| {
                !self.ranked[other].is_standard && self.ranked[other].encoding.predicate.is_some()
            };
            let mut staying = list
                .iter()
                .take_while(|&&other| other < rank)
                .filter(|other| !is_foreign(other));
            self.ranked[rank].leaf.is_some()
                && !staying.any(|&other| {
                    self.ranked[other]
                        .encoding
                        .overlaps(self.ranked[rank].encoding)
                })
        };
        list.iter().copied().filter(is_clear).min_by_key(|&rank| {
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
    fn leaf(&mut self, list: &[usize]) -> Option<Leaf> {
        let rank = self.best(list)?;
        let Ranked { encoding, leaf, .. } = self.ranked[rank];
        let predicate =
            |encoding: &Encoding| encoding.predicate.map(|id| self.set.predicate(id).clone());
        let rivals = self
            .rivals(list, rank)
            .filter_map(predicate)
            .map(|rival| Predicate::Not(rival.into()));
        let mut terms: IndexSet<_> = rivals.collect();
        if terms.is_empty() {
            return leaf;
        }
        terms.extend(predicate(encoding));
        let position = self
            .predicates
            .insert_full(Predicate::All(terms.into_iter().collect()))
            .0;
        Some(Leaf {
            predicate: ((1 + self.set.predicates.len() + position) as u16).into(),
            ..leaf?
        })
    }
}
