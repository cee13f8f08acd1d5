//! Decides which encoding a word is when it matches several.
//!
//! Targets rely on the choices that llvm-tblgen makes, so the order agrees with it wherever it has one.
//! An encoding that fixes all the bits of another, and more, precedes it. Otherwise the group is split by
//! one field, and the encodings that fix that field precede those that do not.

use crate::{Encoding, EncodingId, InstructionSet, Table, Word};

/// Two encodings that match the same word, with nothing to choose between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conflict {
    /// The two, in the order of their opcodes.
    pub encodings: [EncodingId; 2],
    /// A word that matches both.
    pub word: Word,
}

/// The encodings of `table`, each before those that it takes precedence over.
pub fn rank(set: &InstructionSet, table: &Table, conflicts: &mut Vec<Conflict>) -> Vec<EncodingId> {
    let mut ids = table.encodings.clone();
    ids.sort_by_key(|&id| set.encoding(id).width);
    Ranker { set, conflicts }.order(&mut ids, Word::ZERO);
    ids
}

struct Ranker<'a> {
    set: &'a InstructionSet<'a>,
    conflicts: &'a mut Vec<Conflict>,
}

impl Ranker<'_> {
    /// Orders a group that agrees on the `settled` bits. Sorting is stable, so its shortest stays first.
    fn order(&mut self, mut group: &mut [EncodingId], settled: Word) {
        let set = self.set;
        while group.len() > 1 {
            let Some(field) = self.field(group, settled) else {
                return self.order_by_specificity(group);
            };
            let key = |&id: &EncodingId| {
                let encoding = set.encoding(id);
                let free = !encoding.mask.contains(field);
                (
                    free,
                    if free {
                        Word::ZERO
                    } else {
                        encoding.value & field
                    },
                )
            };
            group.sort_by_cached_key(key);
            let fixed = group.partition_point(|id| !key(id).0);
            let (fixed, free) = group.split_at_mut(fixed);
            for part in fixed.chunk_by_mut(|a, b| key(a) == key(b)) {
                self.order(part, settled | field);
            }
            group = free;
        }
    }

    fn field(&self, group: &[EncodingId], settled: Word) -> Option<Word> {
        let encodings = || group.iter().map(|&id| self.set.encoding(id));
        let open = Word::ones(0..encodings().next()?.width) & !settled;
        let (all, some) = encodings().fold((open, Word::ZERO), |(all, some), encoding| {
            (all & encoding.mask, some | encoding.mask & open)
        });
        if !all.is_zero() {
            return Some(all);
        }
        let mut best = (0, None);
        for field in some.runs().map(Word::ones) {
            let fixing = encodings().filter(|encoding| encoding.mask.contains(field));
            let mut values: Vec<_> = fixing.map(|encoding| encoding.value & field).collect();
            values.sort_unstable();
            values.dedup();
            if values.len() > best.0 {
                best = (values.len(), Some(field));
            }
        }
        // ARM's Thumb-2 descriptions need this exception for groups of three.
        let first_run = |encoding: &Encoding| (encoding.mask & open).runs().next().map(Word::ones);
        let of_three = || encodings().find_map(first_run).filter(|_| group.len() == 3);
        best.1.or_else(of_three)
    }

    /// The last resort: no field splits the group. Each encoding is blamed at most once.
    fn order_by_specificity(&mut self, group: &mut [EncodingId]) {
        let set = self.set;
        group.sort_by_key(|&id| std::cmp::Reverse(set.encoding(id).mask.count()));
        for (index, &id) in group.iter().enumerate() {
            let later = set.encoding(id);
            let rival = group[..index].iter().find(|&&other| {
                let earlier = set.encoding(other);
                let special_case = earlier.width == later.width
                    && earlier.mask != later.mask
                    && earlier.mask.contains(later.mask);
                earlier.overlaps(later) && !special_case
            });
            if let Some(&rival) = rival {
                let earlier = set.encoding(rival);
                self.conflicts.push(Conflict {
                    encodings: [rival.min(id), rival.max(id)],
                    word: earlier.value & !later.mask
                        | later.value & !earlier.mask
                        | earlier.value & earlier.mask,
                });
            }
        }
    }
}
