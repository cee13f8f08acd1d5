//! Writes code that decodes the likeliest encodings of a table without walking it.
//!
//! The jump to the code that reads the operands is mispredicted for most words. After a walk it waits for
//! seven loads, each of which needs the one before. Here it needs only the word.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::actions::{self, Action, LOCALS};
use crate::emit::put;
use crate::tree::{Node, Selector, Tree};
use crate::{Decoder, Encoding, InstructionSet, Table};

/// The most encodings of one table that get code of their own.
const ENCODINGS: usize = 128;
/// The most encodings that may have to be ruled out before one of those.
const RIVALS: usize = 12;
/// An encoding that needs a feature counts as if it fixed this many more bits.
const FEATURE_BITS: u32 = 8;

const PARAMETERS: &str = "const uint8_t *Table, llvm::MCInst &MI, InsnType insn, uint64_t Address,\n    \
    const llvm::MCDisassembler *Decoder, const llvm::FeatureBitset &Features";
const ARGUMENTS: &str = "Table, MI, insn, Address, Decoder, Features";

/// Writes a function for each main table, and `decodeWord`, which chooses between those and the walk.
pub fn functions(out: &mut String, decoder: &Decoder, specialize: bool) {
    let set = decoder.set();
    if set.variable_length {
        return;
    }
    let mut calls = String::new();
    for (table, tree) in decoder.tables().filter(|(table, _)| table.is_main()) {
        let Some(plan) = Plan::new(set, tree) else {
            continue;
        };
        plan.write(out, set, table);
        let (name, width) = (table.name(), table.width);
        let fits = match specialize {
            true => format!("InsnBitWidth<InsnType> == {width}"),
            false => format!("8 * sizeof(InsnType) >= {width}"),
        };
        put!(
            &mut calls,
            "  if constexpr (std::is_integral_v<InsnType> && {fits})\n    \
            if (Table == {name})\n      return decodeDirectly{width}({ARGUMENTS});\n"
        );
    }
    put!(
        out,
        "template <typename InsnType>\nLLVM_ATTRIBUTE_ALWAYS_INLINE Status decodeWord({PARAMETERS}) {{\n{calls}  \
        return mayHold(Table, insn) ? walkTable({ARGUMENTS}) : Rejected;\n}}\n\n"
    );
}

/// An encoding that the code tests for.
struct Step<'a> {
    encoding: &'a Encoding<'a>,
    /// If not, it only takes precedence over one that is, and its words are left to the walk.
    is_decoded: bool,
}

struct Plan<'a> {
    selector: Selector,
    /// In order of precedence.
    steps: Vec<Step<'a>>,
}

impl<'a> Plan<'a> {
    /// `None` if there is nothing to switch on.
    fn new(set: &'a InstructionSet<'a>, tree: &Tree) -> Option<Self> {
        let encoding = |rank: usize| set.encoding(tree.ranked[rank]);
        // The walk would call a hook that has declined a second time.
        let mut likely: Vec<_> = (0..tree.ranked.len()).collect();
        likely.retain(|&rank| !encoding(rank).may_decline());
        // Instruction sets give the most room to the instructions that programs use most.
        likely.sort_by_cached_key(|&rank| {
            encoding(rank).mask.count() + encoding(rank).predicate.map_or(0, |_| FEATURE_BITS)
        });
        let (mut decoded, mut tested) = (BTreeSet::new(), BTreeSet::new());
        for rank in likely.into_iter().take(ENCODINGS) {
            let rivals = (0..rank).filter(|&earlier| encoding(earlier).overlaps(encoding(rank)));
            let rivals: Vec<_> = rivals.take(RIVALS + 1).collect();
            if rivals.len() <= RIVALS {
                decoded.insert(rank);
                tested.extend(rivals.into_iter().chain([rank]));
            }
        }
        let own = Tree::build(set, decoded.iter().map(|&rank| tree.ranked[rank]).collect());
        let Node::Switch(selector, _) = &own.nodes[own.root as usize] else {
            return None;
        };
        let step = |rank| Step {
            encoding: encoding(rank),
            is_decoded: decoded.contains(&rank),
        };
        Some(Self {
            selector: selector.clone(),
            steps: tested.into_iter().map(step).collect(),
        })
    }

    /// Each distinct list of steps, with the cases that take it.
    fn arms(&self) -> IndexMap<Vec<usize>, Vec<usize>, FxBuildHasher> {
        let mut lists = vec![Vec::new(); self.selector.cases()];
        for (index, Step { encoding, .. }) in self.steps.iter().enumerate() {
            for case in self.selector.cases_of(encoding.mask, encoding.value) {
                lists[case].push(index);
            }
        }
        let mut arms = IndexMap::<_, Vec<_>, _>::default();
        for (case, mut list) in lists.into_iter().enumerate() {
            if let Some(last) = list.iter().rposition(|&step| self.steps[step].is_decoded) {
                list.truncate(last + 1);
                arms.entry(list).or_default().push(case);
            }
        }
        arms
    }

    fn write(&self, out: &mut String, set: &InstructionSet, table: &Table) {
        let (Selector { low, high }, width) = (&self.selector, table.width);
        put!(
            out,
            "template <typename InsnType>\nLLVM_ATTRIBUTE_NOINLINE Status decodeDirectly{width}({PARAMETERS}) {{\n{LOCALS}  \
            const uint64_t Bits = insn;\n  switch (wordBits(Bits, {}, {})",
            low.start,
            low.len()
        );
        if !high.is_empty() {
            let (start, length, shift) = (high.start, high.len(), low.len());
            put!(out, " | wordBits(Bits, {start}, {length}) << {shift}");
        }
        out.push_str(") {\n");
        let mut actions = IndexSet::<_, FxBuildHasher>::default();
        for (list, cases) in self.arms() {
            for line in cases.chunks(12) {
                out.push(' ');
                line.iter().for_each(|case| put!(out, " case {case}:"));
                out.push('\n');
            }
            for step in list.into_iter().map(|index| &self.steps[index]) {
                let encoding = step.encoding;
                out.push_str("    if (");
                if encoding.predicate.is_some() {
                    put!(
                        out,
                        "predicate{}(Features) && ",
                        encoding.predicate_number()
                    );
                }
                let [mask, value] = [encoding.mask, encoding.value & encoding.mask];
                put!(
                    out,
                    "(Bits & {}U) == {}U)",
                    mask.hex(width),
                    value.hex(width)
                );
                if step.is_decoded {
                    let (action, _) = actions.insert_full(Action::of(encoding));
                    let opcode = encoding.opcode;
                    put!(out, " {{ MI.setOpcode({opcode}); goto Action{action}; }}\n");
                } else {
                    out.push_str(" break;\n");
                }
            }
            out.push_str("    break;\n");
        }
        put!(out, "  }}\n  return walkTable({ARGUMENTS});\n");
        for (number, action) in actions.iter().enumerate() {
            put!(out, "Action{number}:\n  MI.clear();\n");
            actions::statements(out, set, action, "  ");
        }
        out.push_str("}\n\n");
    }
}
