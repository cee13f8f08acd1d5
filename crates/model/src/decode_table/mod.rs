//! The decision trees of a bit-field instruction set, read in place from a pack.
//!
//! [`DecodeTable::decode`] is the whole truth: it offers each encoding that a word matches to the
//! caller's hooks, in order of precedence. [`DecodeTable::quick`] is a short cut for the usual case. It
//! yields finished operands from look-up tables and takes no branch that depends on the instruction, as
//! one mispredicted branch costs as much as all the rest.

pub mod layout;
mod predicates;
mod view;

use zerocopy::FromBytes;
use zerocopy::little_endian::{I32, U16, U32};

use layout::{Candidate, Entry, Header, Leaf, Node, Operand, Piece, Sum};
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

/// The root of one decision tree.
#[derive(Clone, Copy, Debug)]
pub struct Tree(Node);

/// The result of [`DecodeTable::quick`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quick {
    /// LLVM's number of the instruction.
    pub opcode: u16,
    /// Its length in bytes.
    pub size: u8,
    /// The number of operands.
    pub count: u8,
    /// Bit `n` is set if operand `n` is a register.
    pub registers: u8,
}

/// A table that `exegete_decodergen::pack_table` wrote.
#[derive(Clone, Copy, Debug, Default)]
pub struct DecodeTable<'a> {
    roots: &'a [Node],
    seconds: &'a [Node],
    nodes: &'a [Node],
    leaves: &'a [Leaf],
    slots: &'a [U16],
    candidates: &'a [Candidate],
    entries: &'a [Entry],
    operands: &'a [Operand],
    pieces: &'a [Piece],
    predicates: &'a [U16],
    lookups: &'a [I32],
    sums: &'a [Sum],
}

impl<'a> DecodeTable<'a> {
    /// Views `bytes` in constant time. `None` if they are cut short.
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        fn take<'a, T: FromBytes + zerocopy::Immutable>(
            bytes: &mut &'a [u8],
            count: U32,
        ) -> Option<&'a [T]> {
            let (items, rest) =
                <[T]>::ref_from_prefix_with_elems(bytes, count.get() as usize).ok()?;
            *bytes = rest;
            Some(items)
        }
        let (header, mut rest) = Header::ref_from_prefix(bytes).ok()?;
        let rest = &mut rest;
        Some(Self {
            roots: take(rest, header.roots)?,
            seconds: take(rest, header.seconds)?,
            nodes: take(rest, header.nodes)?,
            leaves: take(rest, header.leaves)?,
            slots: take(rest, header.slots)?,
            candidates: take(rest, header.candidates)?,
            entries: take(rest, header.entries)?,
            operands: take(rest, header.operands)?,
            pieces: take(rest, header.pieces)?,
            predicates: take(rest, header.predicates)?,
            lookups: take(rest, header.lookups)?,
            sums: take(rest, header.sums)?,
        })
    }

    /// The trees are numbered in the order in which they were given to the generator.
    pub fn tree(&self, index: usize) -> Option<Tree> {
        self.roots.get(index).copied().map(Tree)
    }

    /// Every encoding, sorted by opcode. An opcode's own encoding precedes its additional ones.
    pub fn encodings(&self) -> impl ExactSizeIterator<Item = EncodingView<'_>> {
        self.entries.iter().map(|entry| self.view(entry))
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
        tree: &Tree,
        word: u64,
        enabled: &Enabled,
        mut hooks: impl FnMut(EncodingView<'_>) -> Verdict<T>,
    ) -> Option<T> {
        let first = self.nodes.get(self.walk(tree, word)?)?.candidates.get() as usize;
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
    ///
    /// `None` means only that [`decode`](Self::decode) must decide. `put` may see any index below
    /// [`layout::QUICK_OPERANDS`], whatever the result, and an index twice: the later value counts.
    #[inline(always)]
    pub fn quick(
        &self,
        tree: &Tree,
        word: u64,
        enabled: &Enabled,
        mut put: impl FnMut(usize, i32),
    ) -> Option<Quick> {
        // Most words need two steps at most, and a leaf steps to itself, so the second needs no test.
        let second = self.seconds.get(tree.0.slot(word))?;
        let mut leaf = self
            .leaves
            .get(usize::from(self.slots.get(second.slot(word))?.get()))?;
        let matches = |leaf: &Leaf| word as u32 & leaf.mask.get() == leaf.value.get();
        if !matches(leaf) {
            leaf = self
                .leaves
                .get(self.walk(tree, word)?)
                .filter(|leaf| matches(leaf))?;
        }
        if !enabled.contains(leaf.predicate.get()) {
            return None;
        }
        let form = &leaf.form;
        let word = word as u32;
        let mut refused = 0;
        for (index, lane) in form.lanes.iter().enumerate() {
            let field = word.wrapping_shr(lane.shift.into()) & u32::from(lane.mask.get());
            let at = lane.base.get() as usize + field as usize;
            let value = self.lookups.get(at)?.get();
            refused |= value;
            put(index, value);
        }
        let sum = self.sums.get(usize::from(form.sum.get()))?;
        let terms = sum.iter().zip(word.to_le_bytes());
        let total = terms.fold(0i32, |total, (terms, byte)| {
            total.wrapping_add(terms[usize::from(byte)].get())
        });
        put(usize::from(form.sum_at).min(layout::LANES), total);
        (refused >= 0 && total != form.refused_sum.get()).then_some(Quick {
            opcode: leaf.opcode.get(),
            size: leaf.size,
            count: form.count,
            registers: form.registers,
        })
    }

    /// The index of the leaf that `word` reaches.
    #[inline(never)]
    fn walk(&self, tree: &Tree, word: u64) -> Option<usize> {
        let mut node = self.seconds.get(tree.0.slot(word))?;
        // Each switch uses up a bit: the bound only keeps a damaged table from looping.
        for _ in 0..u64::BITS {
            let index = usize::from(self.slots.get(node.slot(word))?.get());
            node = self.nodes.get(index)?;
            if node.low_mask.get() == 0 {
                return Some(index);
            }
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
