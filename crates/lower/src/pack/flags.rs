//! What instructions do: the flags that they state, and those that their patterns imply.

use exegete_model::Flags;
use exegete_tablegen::{Dag, Record, Records, Result, Value};
use rustc_hash::FxHashMap;

const STATED: [(&str, Flags); 15] = [
    ("isPseudo", Flags::PSEUDO),
    ("isCodeGenOnly", Flags::CODEGEN_ONLY),
    ("isAsmParserOnly", Flags::ASM_PARSER_ONLY),
    ("isBranch", Flags::BRANCH),
    ("isCall", Flags::CALL),
    ("isReturn", Flags::RETURN),
    ("isIndirectBranch", Flags::INDIRECT_BRANCH),
    ("isTerminator", Flags::TERMINATOR),
    ("isBarrier", Flags::BARRIER),
    ("isMoveReg", Flags::MOVE_REG),
    ("isMoveImm", Flags::MOVE_IMM),
    ("isCompare", Flags::COMPARE),
    ("isTrap", Flags::TRAP),
    ("isCommutable", Flags::COMMUTABLE),
    ("mayRaiseFPException", Flags::MAY_RAISE_FP_EXCEPTION),
];

/// The flags that may be left unset: the field, and the property of a pattern's node.
const INFERRED: [(&str, &str, Flags); 3] = [
    ("mayLoad", "SDNPMayLoad", Flags::MAY_LOAD),
    ("mayStore", "SDNPMayStore", Flags::MAY_STORE),
    ("hasSideEffects", "SDNPSideEffect", Flags::SIDE_EFFECTS),
];

/// Finds the flags of instructions. An unset flag comes from the instruction's first pattern:
/// its own, or else the first `Pat` that yields it alone.
pub struct Inference<'a> {
    /// What each operator does; `None` if it matches nothing, as `null_frag` does.
    operators: FxHashMap<Record<'a>, Option<Flags>>,
    selected_by: FxHashMap<Record<'a>, Flags>,
}

impl<'a> Inference<'a> {
    pub fn new(records: &'a Records) -> Result<Self> {
        let mut this = Self {
            operators: FxHashMap::default(),
            selected_by: FxHashMap::default(),
        };
        for pattern in records.derived_from("Pattern") {
            let mut instructions = Vec::new();
            for result in pattern.get::<Vec<Dag<'_>>>("ResultInstrs")? {
                find_instructions(result, &mut instructions);
            }
            if let [instruction] = instructions[..]
                && !this.selected_by.contains_key(&instruction)
                && let Some(effects) = this.effects(pattern.get("PatternToMatch")?)
            {
                this.selected_by.insert(instruction, effects);
            }
        }
        Ok(this)
    }

    pub fn flags(&mut self, instruction: Record<'a>) -> Result<Flags> {
        let mut flags = Flags::empty();
        for (field, flag) in STATED {
            flags.set(flag, instruction.bit(field)?);
        }
        let own = instruction
            .get::<Option<Vec<Value<'_>>>>("Pattern")?
            .unwrap_or_default();
        let own = own
            .first()
            .filter(|_| own.iter().all(|&tree| self.effects(tree).is_some()));
        let effects = own.and_then(|&tree| self.effects(tree));
        // With no pattern to go by, LLVM assumes side effects, and no access to memory.
        let effects = effects
            .or(self.selected_by.get(&instruction).copied())
            .unwrap_or(Flags::SIDE_EFFECTS);
        for (field, _, flag) in INFERRED {
            flags.set(
                flag,
                instruction
                    .get::<Option<bool>>(field)?
                    .unwrap_or(effects.contains(flag)),
            );
        }
        Ok(flags)
    }

    /// What a pattern does, if it can match.
    fn effects(&mut self, pattern: Value<'a>) -> Option<Flags> {
        match pattern {
            Value::Def(record) => self.operator(record),
            Value::Dag(dag) => {
                let own = self.effects(dag.operator())?;
                dag.args()
                    .try_fold(own, |flags, arg| Some(flags | self.effects(arg.value)?))
            }
            _ => Some(Flags::empty()),
        }
    }

    fn operator(&mut self, record: Record<'a>) -> Option<Flags> {
        if let Some(&known) = self.operators.get(&record) {
            return known;
        }
        let effects = if record.name() == "null_frag" {
            None
        } else if record.is_a("PatFrags") {
            let alternatives = record.list("Fragments").ok()?;
            alternatives
                .iter()
                .find_map(|alternative| self.effects(alternative))
        } else {
            let stated = INFERRED
                .iter()
                .filter(|(_, property, _)| lists(record, "Properties", property));
            Some(stated.map(|&(_, _, flag)| flag).collect::<Flags>() | intrinsic_effects(record))
        };
        self.operators.insert(record, effects);
        effects
    }
}

/// Whether the record has a list `field` that holds the def `name`.
fn lists(record: Record<'_>, field: &str, name: &str) -> bool {
    let list = record.value(field).and_then(Value::as_list);
    list.is_some_and(|list| {
        list.iter()
            .any(|item| item.as_def().is_some_and(|def| def.name() == name))
    })
}

fn intrinsic_effects(record: Record<'_>) -> Flags {
    let mut flags = Flags::empty();
    if record.is_a("Intrinsic") {
        let has = |name| lists(record, "IntrProperties", name);
        let limits = [
            "IntrArgMemOnly",
            "IntrInaccessibleMemOnly",
            "IntrInaccessibleMemOrArgMemOnly",
        ];
        let properties = record.defs("IntrProperties").unwrap_or_default();
        let is_limited = limits.into_iter().any(has)
            || properties
                .iter()
                .any(|property| property.is_a("IntrRead") || property.is_a("IntrWrite"));
        flags.set(Flags::MAY_LOAD, !has("IntrNoMem") && !has("IntrWriteMem"));
        flags.set(Flags::MAY_STORE, !has("IntrNoMem") && !has("IntrReadMem"));
        let may_do_anything = flags.contains(Flags::MAY_LOAD | Flags::MAY_STORE) && !is_limited;
        flags.set(
            Flags::SIDE_EFFECTS,
            may_do_anything || has("IntrHasSideEffects"),
        );
    }
    flags
}

/// Adds the instructions in the result of a pattern.
fn find_instructions<'a>(result: Dag<'a>, found: &mut Vec<Record<'a>>) {
    if let Some(operator) = result.operator().as_def() {
        if operator.is_a("Instruction") {
            found.push(operator);
        } else if let Some(fragment) = operator
            .value("Fragments")
            .and_then(|list| list.as_list()?.get(0)?.as_dag())
        {
            find_instructions(fragment, found);
        }
    }
    for inner in result.args().filter_map(|arg| arg.value.as_dag()) {
        find_instructions(inner, found);
    }
}
