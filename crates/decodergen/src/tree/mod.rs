//! The decision tree: switches on fields of the word, which lead to short lists of candidates.
//!
//! A switch only narrows the search. An encoding that leaves its field free appears under every case, and a
//! candidate is always checked against its whole mask. So any choice of fields decodes alike, and equal
//! subtrees are shared.

mod choose;

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::{EncodingId, InstructionSet, Word};

/// Tables keep a field's position in a byte. Higher bits are tested only at the leaves.
const SWITCHED_BITS: u32 = 256;

/// An index into [`Tree::nodes`].
pub type NodeId = u32;

/// Up to two fields of the word, which together index a switch's cases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    /// The low bits of the index. Never empty.
    pub low: Range<u32>,
    /// The high bits of the index. It lies above `low`, in the same 64 bits of the word.
    pub high: Range<u32>,
}

impl Selector {
    /// The case that `word` takes.
    pub fn index(&self, word: &Word) -> usize {
        let field = |range: &Range<u32>| word.field(range.start, range.len() as u32) as usize;
        field(&self.low) | field(&self.high) << self.low.len()
    }

    /// The cases that words with `value` in the bits of `mask` take.
    pub(crate) fn cases_of(&self, mask: Word, value: Word) -> impl Iterator<Item = usize> {
        let (fixed, free) = (self.index(&(value & mask)), self.index(&!mask));
        let next = move |&subset: &usize| Some(subset.checked_sub(1)? & free);
        std::iter::successors(Some(free), next).map(move |subset| fixed | subset)
    }

    pub(crate) fn cases(&self) -> usize {
        1 << (self.low.len() + self.high.len())
    }
}

/// One step of decoding.
#[derive(Clone, Debug)]
pub enum Node {
    /// Goes on at the case that the word selects.
    Switch(Selector, Vec<NodeId>),
    /// Tries these in order. Each is a position in [`Tree::ranked`].
    Candidates(Vec<u32>),
}

/// A decision tree.
#[derive(Clone, Debug)]
pub struct Tree {
    /// Its encodings, in order of precedence.
    pub ranked: Vec<EncodingId>,
    /// Its nodes, each after its children. Node 0 has no candidates.
    pub nodes: Vec<Node>,
    /// Where decoding starts.
    pub root: NodeId,
}

impl Tree {
    /// Builds the tree of `ranked`, encodings in order of precedence.
    pub fn build(set: &InstructionSet, ranked: Vec<EncodingId>) -> Self {
        let encodings = || ranked.iter().map(|&id| set.encoding(id));
        // Where bits are fetched on demand, a switch may read only those that every instruction has.
        let shortest = encodings().map(|encoding| encoding.width).min();
        let readable = match shortest {
            Some(width) if set.variable_length => Word::ones(0..width),
            _ => !Word::ZERO,
        } & Word::ones(0..SWITCHED_BITS);
        let patterns = encodings().map(|encoding| Pattern {
            mask: encoding.mask & readable,
            value: encoding.value & encoding.mask,
            // Programs consist mostly of what every processor has, and of what was given a short form.
            is_common: encoding.predicate.is_none() || encoding.width <= 16,
        });
        let mut builder = Builder {
            patterns: patterns.collect(),
            nodes: vec![Node::Candidates(Vec::new())],
            single: vec![0; ranked.len()],
            shared: FxHashMap::default(),
            budget: 256 * ranked.len() + (1 << 14),
        };
        let all: Vec<_> = (0..ranked.len() as u32).collect();
        let root = builder.node(&all, Word::ZERO);
        let nodes = builder.nodes;
        Self {
            ranked,
            nodes,
            root,
        }
    }

    /// The encodings that `word` may match, in order. `visit` sees each switch on the way.
    pub fn candidates(
        &self,
        word: Word,
        mut visit: impl FnMut(&Selector),
    ) -> impl Iterator<Item = EncodingId> {
        let mut at = self.root;
        loop {
            match &self.nodes[at as usize] {
                Node::Switch(selector, cases) => {
                    visit(selector);
                    at = cases[selector.index(&word)];
                }
                Node::Candidates(list) => {
                    return list.iter().map(|&rank| self.ranked[rank as usize]);
                }
            }
        }
    }
}

struct Pattern {
    mask: Word,
    value: Word,
    is_common: bool,
}

struct Builder {
    patterns: Vec<Pattern>,
    nodes: Vec<Node>,
    /// The node that holds only this candidate, or 0.
    single: Vec<NodeId>,
    shared: FxHashMap<(Vec<u32>, Word), NodeId>,
    /// Cases and copies of candidates still allowed. Overlaps could otherwise make a tree exponential.
    budget: usize,
}

impl Builder {
    fn node(&mut self, list: &[u32], tested: Word) -> NodeId {
        if list.is_empty() {
            return 0;
        }
        if let &[only] = list {
            if self.single[only as usize] == 0 {
                self.single[only as usize] = self.push(Node::Candidates(vec![only]));
            }
            return self.single[only as usize];
        }
        let masks = list.iter().map(|&rank| self.patterns[rank as usize].mask);
        let open = masks.fold(Word::ZERO, |all, mask| all | mask) & !tested;
        let key = (list.to_vec(), open);
        if let Some(&id) = self.shared.get(&key) {
            return id;
        }
        let selector = (self.budget > 0)
            .then(|| choose::selector(&self.patterns, list, open))
            .flatten();
        let node = match selector {
            Some(selector) => self.switch(list, selector, tested),
            None => Node::Candidates(list.to_vec()),
        };
        let id = self.push(node);
        self.shared.insert(key, id);
        id
    }

    fn switch(&mut self, list: &[u32], selector: Selector, tested: Word) -> Node {
        let mut placed = Vec::with_capacity(list.len());
        for &rank in list {
            let pattern = &self.patterns[rank as usize];
            let cases = selector.cases_of(pattern.mask, pattern.value);
            placed.extend(cases.map(|case| (case as u32, rank)));
        }
        placed.sort_unstable();
        self.budget = self.budget.saturating_sub(placed.len() + selector.cases());
        let tested = tested | Word::ones(selector.low.clone()) | Word::ones(selector.high.clone());
        let mut cases = vec![0; selector.cases()];
        let mut list = Vec::new();
        for case in placed.chunk_by(|a, b| a.0 == b.0) {
            list.clear();
            list.extend(case.iter().map(|&(_, rank)| rank));
            cases[case[0].0 as usize] = self.node(&list, tested);
        }
        Node::Switch(selector, cases)
    }

    fn push(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        self.nodes.len() as NodeId - 1
    }
}
