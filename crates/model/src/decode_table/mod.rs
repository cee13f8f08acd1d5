//! The decision tree of a bit-field instruction set, read in place from a pack.
//!
//! [`DecodeTable::decode`] is the whole truth: it offers each encoding that a word matches to the
//! caller's hooks, in order of precedence. [`DecodeTable::quick`] is a short cut for the usual case. It
//! yields finished operands from look-up tables and takes no branch that depends on the instruction, as
//! one mispredicted branch costs as much as all the rest. It finds the encoding in one step, as the
//! processor can overlap only a few instructions' worth of dependent loads.

pub mod layout;
mod predicates;
mod view;

use zerocopy::little_endian::{I32, U16};

use crate::Head;
use crate::bitfield::Sections;
use crate::container::{Container, PackError};
use crate::reach::Reach;
use layout::{Candidate, Entry, Leaf, Node, Operand, Piece, Sum};
pub use predicates::Enabled;
pub use view::{EncodingView, OperandView};

/// What a hook makes of an encoding that the word matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict<T> {
    /// The word is this instruction.
    Accept(T),
    /// Try the next encoding: the failing hook has `hasCompleteDecoder = 0`.
    Decline,
    /// Give up on this decoder namespace, and go on with the tree's next one.
    Fail,
}

/// The bits of a word by which the quick path finds the encoding to try.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    /// The length in bits of the encodings that it serves.
    pub width: u32,
    /// The lowest bit and the length of each run of bits.
    pub runs: &'static [(u32, u32)],
}

impl Key {
    /// The number of its values. The shortcuts of each key follow those of the keys before it.
    #[inline(always)]
    pub fn count(self) -> usize {
        self.of(u32::MAX) + 1
    }

    /// The bits of a word that it reads.
    pub fn bits(self) -> u32 {
        let runs = self.runs.iter();
        runs.fold(0, |bits, &(start, length)| {
            bits | !(u32::MAX << length) << start
        })
    }

    /// Its value in `word`, with the first run highest.
    #[inline(always)]
    pub fn of(self, word: u32) -> usize {
        let append = |key: u32, &(start, length): &(u32, u32)| {
            key << length | word >> start & !(u32::MAX << length)
        };
        self.runs.iter().fold(0, append) as usize
    }
}

/// A table that `exegete_decodergen::pack_table` wrote.
#[derive(Clone, Copy, Debug)]
pub struct DecodeTable<'a> {
    shortcuts: Reach<'a, U16>,
    retries: Reach<'a, U16>,
    leaves: Reach<'a, Leaf>,
    lookups: Reach<'a, I32>,
    sums: Reach<'a, Sum>,
    nodes: &'a [Node],
    slots: &'a [U16],
    candidates: &'a [Candidate],
    entries: &'a [Entry],
    operands: &'a [Operand],
    pieces: &'a [Piece],
    predicates: &'a [U16],
}

impl<'a> DecodeTable<'a> {
    /// Views its sections in constant time.
    pub fn new(sections: Sections<Container<'a>>) -> Result<Self, PackError> {
        Ok(Self {
            shortcuts: sections.reach(layout::SHORTCUTS)?,
            retries: sections.reach(layout::RETRIES)?,
            leaves: sections.reach(layout::LEAVES)?,
            lookups: sections.reach(layout::LOOKUPS)?,
            sums: sections.reach(layout::SUMS)?,
            nodes: sections.section(layout::NODES)?,
            slots: sections.section(layout::SLOTS)?,
            candidates: sections.section(layout::CANDIDATES)?,
            entries: sections.section(layout::ENTRIES)?,
            operands: sections.section(layout::OPERANDS)?,
            pieces: sections.section(layout::PIECES)?,
            predicates: sections.section(layout::PREDICATES)?,
        })
    }

    /// The encoding to write `opcode` with.
    pub fn encoding_of(&self, opcode: u16) -> Option<EncodingView<'_>> {
        let index = self.entries.partition_point(|e| e.opcode.get() < opcode);
        let entry = self.entries.get(index)?;
        (entry.opcode.get() == opcode).then(|| self.view(entry))
    }

    /// Offers `hooks` each enabled encoding that `word` matches, until one is accepted.
    ///
    /// Bits beyond an encoding's size are ignored, so `word` may hold the bytes that follow it.
    #[inline]
    pub fn decode<T>(
        &self,
        word: u64,
        enabled: &Enabled,
        mut hooks: impl FnMut(EncodingView<'_>) -> Verdict<T>,
    ) -> Option<T> {
        let first = self.walk(word)?;
        let mut failed = None;
        for candidate in self.candidates.get(first..)? {
            // The list ends with an index that no entry has.
            let entry = self.entries.get(usize::from(candidate.entry.get()))?;
            if (word ^ entry.value.get()) & entry.mask.get() != 0
                || !enabled.contains(entry.predicate.get())
                || failed == Some(candidate.namespace)
            {
                continue;
            }
            match hooks(self.view(entry)) {
                Verdict::Accept(result) => return Some(result),
                Verdict::Decline => {}
                Verdict::Fail => failed = Some(candidate.namespace),
            }
        }
        None
    }

    /// Decodes `word` from look-up tables alone, and hands each operand's index and value to `put`.
    /// `shortcut` is the value of the word's [`Key`], plus the counts of the keys before that one.
    ///
    /// `None` means only that [`decode`](Self::decode) must decide. `put` may see indices past the
    /// operands, and an index twice: the later value counts.
    #[inline(always)]
    pub fn quick(
        &self,
        shortcut: usize,
        word: u32,
        enabled: &Enabled,
        mut put: impl FnMut(u8, i32),
    ) -> Option<Head> {
        let matches = |leaf: &&Leaf| {
            word & leaf.mask.get() == leaf.value.get() && enabled.contains(leaf.predicate.get())
        };
        let mut leaf = self.leaves.at(*self.shortcuts.at(shortcut));
        if !matches(&leaf) {
            let field =
                word.wrapping_shr(leaf.retry_shift.into()) as usize % (1 << layout::RETRY_BITS);
            let retry = self.retries.at(usize::from(leaf.retries) + field);
            leaf = Some(self.leaves.at(*retry)).filter(matches)?;
        }
        let form = &leaf.form;
        for (index, lane) in form.lanes.iter().enumerate() {
            let field = word.wrapping_shr(lane.shift.into()) & u32::from(lane.mask.get());
            let value = self
                .lookups
                .at(usize::from(lane.base) + field as usize)
                .get();
            put(index as u8, value);
            if index + 1 == layout::LANES {
                put(layout::LANES as u8, value);
            }
        }
        let terms = self.sums.at(form.sum).iter().zip(word.to_le_bytes());
        let total = terms.fold(0i32, |total, (terms, byte)| {
            total.wrapping_add(terms[usize::from(byte)].get())
        });
        put(form.sum_at, total);
        Some(leaf.head)
    }

    /// The first candidate for `word`.
    #[inline]
    fn walk(&self, word: u64) -> Option<usize> {
        let mut node = self.nodes.last()?;
        // Each switch uses up a bit: the bound only keeps a damaged table from looping.
        for _ in 0..=u64::BITS {
            if node.low_mask.get() == 0 {
                return Some(node.slots.get() as usize);
            }
            node = self
                .nodes
                .get(usize::from(self.slots.get(node.slot(word))?.get()))?;
        }
        None
    }

    #[inline]
    fn view(&self, entry: &'a Entry) -> EncodingView<'_> {
        EncodingView { table: self, entry }
    }
}

impl Node {
    #[inline(always)]
    fn slot(&self, word: u64) -> usize {
        let low = word.wrapping_shr(self.low_shift.into()) & u64::from(self.low_mask.get());
        let high = word.wrapping_shr(self.high_shift.into()) & u64::from(self.high_mask.get());
        self.slots.get() as usize + (low | high) as usize
    }
}
