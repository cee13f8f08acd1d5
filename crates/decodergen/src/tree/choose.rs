//! Chooses the fields that split a list of encodings best.
//!
//! Bits are added one at a time. The next is the one that separates the most pairs of encodings that still
//! share a case, for each bit by which it widens the two fields.

use super::{Pattern, Selector};
use crate::Word;

/// So few rare encodings are tried in turn: a list of them takes half the room of a switch.
const RARE_LIST: usize = 3;
const WIDEST_INDEX: u32 = 11;

/// An encoding, within the 64 bits under study.
#[derive(Clone, Copy)]
struct Item {
    zeros: u64,
    ones: u64,
    /// Its importance. It is halved each time that it is copied into two cases.
    weight: f32,
}

/// The fields to switch on, among the `open` bits. `None` if no switch helps.
pub(super) fn selector(patterns: &[Pattern], list: &[u32], open: Word) -> Option<Selector> {
    let patterns = || list.iter().map(|&rank| &patterns[rank as usize]);
    let (zeros, ones) = patterns().fold((Word::ZERO, Word::ZERO), |(zeros, ones), pattern| {
        (
            zeros | pattern.mask & !pattern.value,
            ones | pattern.mask & pattern.value,
        )
    });
    let contested = zeros & ones & open;
    let limb = (0..open.0.len())
        .rev()
        .max_by_key(|&limb| contested.0[limb].count_ones())?;
    let items = patterns().map(|pattern| Item {
        zeros: pattern.mask.0[limb] & !pattern.value.0[limb] & open.0[limb],
        ones: pattern.mask.0[limb] & pattern.value.0[limb] & open.0[limb],
        // Instruction sets also give the most room to the instructions that programs use most.
        weight: if pattern.is_common { 8.0 } else { 1.0 }
            / (1u32 << (pattern.mask.count().min(32) / 3)) as f32,
    });
    let common = patterns().filter(|pattern| pattern.is_common).count();
    if common == 0 && list.len() <= RARE_LIST {
        return None;
    }
    // A few cases for each encoding, and more for the common ones.
    let widest = (2 * list.len() + 8 * common).ilog2().min(WIDEST_INDEX);
    let mut cases = Cases {
        items: items.collect(),
        ends: vec![list.len()],
    };
    let mut chosen = 0u64;
    while cases.items.len() <= 2 * list.len() {
        let gains = cases.gains(common > 0);
        let mut best = (0.0, chosen);
        for bit in bits(open.0[limb] & !chosen).filter(|&bit| gains[bit] > 0.0) {
            let wider = cover(chosen | 1 << bit);
            let growth = wider.count_ones() - chosen.count_ones();
            let score = gains[bit] / growth as f32;
            if wider.count_ones() <= widest && score > best.0 {
                best = (score, wider);
            }
        }
        if best.1 == chosen {
            break;
        }
        for bit in bits(best.1 & !chosen) {
            cases = cases.split(1 << bit);
        }
        chosen = best.1;
    }
    let mut word = Word::ZERO;
    word.0[limb] = chosen;
    let mut runs = word.runs();
    let low = runs.next()?;
    let high = runs.next().unwrap_or(low.end..low.end);
    Some(Selector { low, high })
}

/// The cases that still hold more than one encoding, each in order of precedence.
struct Cases {
    items: Vec<Item>,
    ends: Vec<usize>,
}

impl Cases {
    fn iter(&self) -> impl Iterator<Item = &[Item]> {
        let starts = std::iter::once(&0).chain(&self.ends);
        starts
            .zip(&self.ends)
            .map(|(&start, &end)| &self.items[start..end])
    }

    fn gains(&self, split_special_cases: bool) -> [f32; 64] {
        let mut gains = [0.0; 64];
        let mut weights = [[0.0f32; 2]; 64];
        for case in self.iter() {
            let (zeros, ones, total) =
                case.iter().fold((0, 0, 0.0), |(zeros, ones, total), item| {
                    (zeros | item.zeros, ones | item.ones, total + item.weight)
                });
            let contested = zeros & ones;
            for item in case {
                for bit in bits((item.zeros | item.ones) & contested) {
                    weights[bit][(item.ones >> bit & 1) as usize] += item.weight;
                }
            }
            for bit in bits(contested) {
                let [zero, one] = std::mem::take(&mut weights[bit]);
                // The second factor discounts a bit that copies many encodings into both cases.
                gains[bit] += zero * one * ((zero + one) / total).powi(2);
            }
            if split_special_cases {
                // A special case comes first, and must be ruled out before the general one is first.
                for pair in case.windows(2) {
                    let fixed = |item: &Item| item.zeros | item.ones;
                    for bit in bits(fixed(&case[0]) & !fixed(&pair[1])) {
                        gains[bit] += pair[1].weight * pair[1].weight / 4.0;
                    }
                }
            }
        }
        gains
    }

    fn split(&self, bit: u64) -> Self {
        let mut items = Vec::with_capacity(self.items.len());
        let mut ends = Vec::with_capacity(2 * self.ends.len());
        for case in self.iter() {
            for one in [false, true] {
                let start = items.len();
                for &(mut item) in case {
                    if (if one { item.zeros } else { item.ones }) & bit == 0 {
                        if (item.zeros | item.ones) & bit == 0 {
                            item.weight /= 2.0;
                        }
                        items.push(item);
                    }
                }
                if items.len() > start + 1 {
                    ends.push(items.len());
                } else {
                    items.truncate(start);
                }
            }
        }
        Self { items, ends }
    }
}

fn bits(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        bit
    })
}

/// The smallest superset of `set`, which is not empty, that has at most two runs.
fn cover(set: u64) -> u64 {
    let span = u64::MAX << set.trailing_zeros() & u64::MAX >> set.leading_zeros();
    let (mut gaps, mut widest) = (span & !set, 0u64);
    while gaps != 0 {
        let gap = gaps & !gaps.wrapping_add(gaps & gaps.wrapping_neg());
        if gap.count_ones() > widest.count_ones() {
            widest = gap;
        }
        gaps &= !gap;
    }
    span & !widest
}
