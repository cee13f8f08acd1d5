//! Writes the code that reads the operands of a word once it has matched.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::emit::put;
use crate::{Encoding, Field, Hook, InstructionSet, Word};

const PARAMETERS: &str = "[[maybe_unused]] InsnType &insn, [[maybe_unused]] llvm::MCInst &MI,\n    \
    [[maybe_unused]] uint64_t Address, [[maybe_unused]] const llvm::MCDisassembler *Decoder,\n    \
    [[maybe_unused]] const llvm::FeatureBitset &Features, [[maybe_unused]] bool &Declined";
const ARGUMENTS: &str = "insn, MI, Address, Decoder, Features, Declined";
pub const LOCALS: &str = "  Status S = Accepted;\n  [[maybe_unused]] RawOperand<InsnType> Raw;\n";

/// What decoding does once a word has matched. Many encodings share one.
#[derive(PartialEq, Eq, Hash)]
pub struct Action<'a> {
    /// The soft-fail bits and their values.
    soft: Option<Box<(Word, Word)>>,
    hook: Option<Hook>,
    operands: Vec<(Option<Hook>, Option<&'a Field>)>,
}

impl<'a> Action<'a> {
    pub fn of(encoding: &'a Encoding) -> Self {
        let soft = Some(encoding.soft_mask).filter(|mask| !mask.is_zero());
        let operands = encoding.operands.iter().filter(|_| encoding.hook.is_none());
        Self {
            soft: soft.map(|mask| Box::new((mask, encoding.value & mask))),
            hook: encoding.hook,
            operands: operands
                .map(|operand| (operand.hook, operand.field.as_ref()))
                .collect(),
        }
    }
}

/// Each action with the numbers of the predicates that guard it, 0 for none.
///
/// A pair is one case of the generated switch: a second switch, on the predicate, would be mispredicted too.
#[derive(Default)]
pub struct Cases<'a> {
    actions: IndexMap<Action<'a>, Vec<(u32, u32)>, FxBuildHasher>,
    count: u32,
}

impl<'a> Cases<'a> {
    pub fn number(&mut self, encoding: &'a Encoding) -> u32 {
        let guards = self.actions.entry(Action::of(encoding)).or_default();
        let predicate = encoding.predicate_number();
        if let Some(&(case, _)) = guards.iter().find(|guard| guard.1 == predicate) {
            return case;
        }
        guards.push((self.count, predicate));
        self.count += 1;
        self.count - 1
    }
}

/// Writes `runAction`, which calls the function of the word's width.
pub fn dispatch(out: &mut String, groups: &BTreeMap<u32, Cases>, specialize: bool) {
    put!(
        out,
        "template <typename InsnType>\nLLVM_ATTRIBUTE_ALWAYS_INLINE Status runAction([[maybe_unused]] unsigned Action, {PARAMETERS}) {{\n"
    );
    for width in groups.keys() {
        if specialize {
            put!(
                out,
                "  if constexpr (InsnBitWidth<InsnType> == {width})\n  "
            );
        }
        put!(out, "  return runAction{width}(Action, {ARGUMENTS});\n");
    }
    if specialize || groups.is_empty() {
        out.push_str("  llvm_unreachable(\"no table has the InsnBitWidth of this type\");\n");
    }
    out.push_str("}\n\n");
}

pub fn function(
    out: &mut String,
    set: &InstructionSet,
    width: u32,
    cases: &Cases,
    function_table: bool,
) {
    if function_table {
        for (number, action) in cases.actions.keys().enumerate() {
            put!(
                out,
                "template <typename InsnType>\nLLVM_ATTRIBUTE_NOINLINE Status action{width}_{number}({PARAMETERS}) {{\n{LOCALS}"
            );
            statements(out, set, action, "  ");
            out.push_str("}\n\n");
        }
    }
    let locals = if function_table { "" } else { LOCALS };
    put!(
        out,
        "template <typename InsnType>\nStatus runAction{width}(unsigned Action, {PARAMETERS}) {{\n{locals}  switch (Action) {{\n"
    );
    for (number, (action, guards)) in cases.actions.iter().enumerate() {
        for (position, &(case, predicate)) in (1..).zip(guards) {
            put!(out, "  case {case}:\n");
            if predicate != 0 {
                put!(
                    out,
                    "    if (!predicate{predicate}(Features)) return declineWord(Declined);\n"
                );
            }
            if position < guards.len() {
                put!(out, "    goto Action{number};\n");
            } else if position > 1 {
                put!(out, "  Action{number}:\n");
            }
        }
        if function_table {
            put!(out, "    return action{width}_{number}({ARGUMENTS});\n");
        } else {
            statements(out, set, action, "    ");
        }
    }
    out.push_str("  }\n  llvm_unreachable(\"no such action\");\n}\n\n");
}

pub fn statements(out: &mut String, set: &InstructionSet, action: &Action, indent: &str) {
    if let Some((mask, value)) = action.soft.as_deref() {
        for start in (0..crate::MAX_BITS).step_by(64) {
            let (mask, value) = (mask.field(start, 64), value.field(start, 64));
            if let Some(top) = mask.checked_ilog2() {
                let bits = format!("wordBits(insn, {start}, {})", top + 1);
                put!(
                    out,
                    "{indent}if (({bits} & {mask:#x}U) != {value:#x}U) S = Doubtful;\n"
                );
            }
        }
    }
    let call = |out: &mut String, hook: Hook, arguments: &str, may_decline: bool| {
        let failure = if may_decline {
            "declineWord(Declined)"
        } else {
            "Rejected"
        };
        put!(
            out,
            "{indent}if (!mergeStatus(S, {}(MI, {arguments}))) return {failure};\n",
            set.hook(hook.id)
        );
    };
    if let Some(hook) = action.hook {
        call(out, hook, "insn, Address, Decoder", hook.may_decline);
    }
    for &(hook, field) in &action.operands {
        if let Some(field) = field {
            put!(out, "{indent}Raw = ");
            raw_value(out, field);
        }
        match (hook, field) {
            (Some(hook), Some(_)) => call(out, hook, "Raw, Address, Decoder", hook.may_decline),
            (Some(hook), None) => call(out, hook, "Decoder", false),
            (None, Some(_)) => put!(
                out,
                "{indent}MI.addOperand(llvm::MCOperand::createImm(Raw));\n"
            ),
            (None, None) => {}
        }
    }
    put!(out, "{indent}return S;\n");
}

fn raw_value(out: &mut String, field: &Field) {
    let mut separator = "";
    if field.constant != 0 || field.pieces.is_empty() {
        put!(out, "{:#x}", field.constant);
        separator = " | ";
    }
    for piece in &field.pieces {
        put!(
            out,
            "{separator}wordBits(insn, {}, {})",
            piece.start,
            piece.width
        );
        if piece.offset != 0 {
            put!(out, " << {}", piece.offset);
        }
        separator = " | ";
    }
    out.push_str(";\n");
}
