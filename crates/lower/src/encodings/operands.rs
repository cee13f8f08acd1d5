//! An instruction's operand lists, their sub-operands, and the ties between them.

use std::rc::Rc;

use exegete_tablegen::{Dag, DagArg, Record, Result, Value};
use rustc_hash::FxHashMap;

use super::{or_default, report};

/// The most operands, with their sub-operands, that an instruction has.
const MAX_OPERANDS: usize = 1024;

const OPERAND_CLASSES: [&str; 6] = [
    "RegisterOperand",
    "Operand",
    "RegisterClass",
    "RegisterClassLike",
    "PointerLikeRegClass",
    "unknown_class",
];

/// An operand and one of its sub-operands, as indices.
pub(super) type Position = (usize, usize);

/// An operand as its instruction declares it.
pub(super) struct Declared<'a> {
    pub name: &'a str,
    pub kind: Record<'a>,
    /// Its `MIOperandInfo`, unless that is empty.
    pub parts: Option<Dag<'a>>,
    /// The names that the instruction gives those parts: none, or one each.
    pub part_names: Vec<&'a str>,
}

impl<'a> Declared<'a> {
    /// The types of its sub-operands. An operand with none is its own.
    pub fn part_kinds(&self) -> Result<Vec<Record<'a>>> {
        let Some(parts) = self.parts else {
            return Ok(vec![self.kind]);
        };
        let kinds: Option<_> = parts.args().map(|part| part.value.as_def()).collect();
        kinds.ok_or_else(|| {
            let message = format!("a sub-operand of `{}` is not an operand type", self.kind);
            report::field_error(self.kind, "MIOperandInfo", message)
        })
    }
}

pub(super) struct OperandList<'a> {
    pub operands: Vec<Declared<'a>>,
    pub ties: Vec<[Position; 2]>,
    /// The number of sub-operands in all.
    count: usize,
}

/// The lists read so far. Whole families of instructions share one.
#[derive(Default)]
pub(super) struct OperandLists<'a>(FxHashMap<[Option<Value<'a>>; 3], Rc<OperandList<'a>>>);

impl<'a> OperandLists<'a> {
    pub fn of(&mut self, instruction: Record<'a>) -> Result<Rc<OperandList<'a>>> {
        let key = ["OutOperandList", "InOperandList", "Constraints"]
            .map(|field| instruction.value(field));
        if let Some(known) = self.0.get(&key) {
            return Ok(known.clone());
        }
        let list = Rc::new(OperandList::read(instruction)?);
        self.0.insert(key, list.clone());
        Ok(list)
    }
}

impl<'a> OperandList<'a> {
    fn read(instruction: Record<'a>) -> Result<Self> {
        let mut list = Self {
            operands: Vec::new(),
            ties: Vec::new(),
            count: 0,
        };
        let mut outputs = 0;
        for (field, operator) in [("OutOperandList", "outs"), ("InOperandList", "ins")] {
            outputs = list.operands.len();
            let error = |cause| {
                report::field_error(instruction, field, format!("in `{instruction}`, {cause}"))
            };
            let dag = instruction.dag(field)?;
            if dag.operator().as_def().map(Record::name) != Some(operator) {
                return Err(error(format!("`{field}` must start with `{operator}`")));
            }
            for argument in dag.args() {
                list.declare(argument).map_err(error)?;
            }
        }
        let constraints: &str = or_default(instruction, "Constraints")?;
        for constraint in constraints
            .split(',')
            .map(str::trim)
            .filter(|text| !text.is_empty())
        {
            list.constrain(constraint, outputs).map_err(|cause| {
                let message = format!("in `{instruction}`, the constraint `{constraint}` {cause}");
                report::field_error(instruction, "Constraints", message)
            })?;
        }
        Ok(list)
    }

    fn declare(&mut self, argument: DagArg<'a>) -> Result<(), String> {
        let number = self.operands.len();
        let names = argument.value.as_dag();
        let kind = names.map_or(argument.value, Dag::operator).as_def();
        let kind = kind.ok_or_else(|| format!("operand {number} has no type"))?;
        if kind.name() == "variable_ops" {
            return Ok(());
        }
        if !OPERAND_CLASSES.iter().any(|class| kind.is_a(class)) {
            return Err(format!(
                "`{kind}` is not an operand type: derive it from `Operand` or `RegisterClass`"
            ));
        }
        let name = argument
            .name
            .ok_or_else(|| format!("operand {number} has no name"))?;
        let parts = kind.value("MIOperandInfo").and_then(Value::as_dag);
        let parts = parts.filter(|parts| !parts.is_empty());
        self.count += parts.map_or(1, Dag::len);
        if self.count > MAX_OPERANDS {
            return Err(format!("the operands exceed the limit of {MAX_OPERANDS}"));
        }
        let mut part_names = Vec::new();
        if let Some(names) = names {
            let (given, needed) = (names.len(), parts.map_or(0, Dag::len));
            if given != needed {
                return Err(format!(
                    "`${name}` names {given} sub-operands, but `{kind}` has {needed}"
                ));
            }
            for part in names.args() {
                let part_name = part.name.filter(|_| part.value == Value::Unset);
                let cause = || format!("each sub-operand of `${name}` must be a bare `$name`");
                part_names.push(part_name.ok_or_else(cause)?);
            }
        }
        let mut fresh = part_names.iter().enumerate();
        let repeated = fresh
            .find(|&(at, part)| {
                *part == name || part_names[..at].contains(part) || self.named(part).is_some()
            })
            .map(|(_, part)| *part)
            .or_else(|| self.named(name).map(|_| name));
        if let Some(repeated) = repeated {
            return Err(format!("two operands are named `${repeated}`"));
        }
        self.operands.push(Declared {
            name,
            kind,
            parts,
            part_names,
        });
        Ok(())
    }

    fn constrain(&mut self, constraint: &str, outputs: usize) -> Result<(), String> {
        if let Some(operand) = constraint.strip_prefix("@earlyclobber") {
            return self.find(operand.trim()).map(drop);
        }
        let sides = constraint.split_once('=');
        let (left, right) = sides.ok_or("is neither `$a = $b` nor `@earlyclobber $a`")?;
        let mut tie = [self.find(left.trim())?, self.find(right.trim())?];
        tie.sort_unstable();
        if tie[0].0 >= outputs || tie[1].0 < outputs {
            return Err("must tie an output to an input".to_owned());
        }
        if self.ties.iter().flatten().any(|tied| tie.contains(tied)) {
            return Err("ties an operand that is already tied".to_owned());
        }
        self.ties.push(tie);
        Ok(())
    }

    fn named(&self, name: &str) -> Option<Position> {
        self.operands
            .iter()
            .enumerate()
            .find_map(|(index, operand)| {
                let part = operand.part_names.iter().position(|&part| part == name);
                Some((index, part.or((operand.name == name).then_some(0))?))
            })
    }

    /// The operand that `$name` or `$name.part` refers to.
    pub fn find(&self, reference: &str) -> Result<Position, String> {
        let found = reference.strip_prefix('$').and_then(|path| {
            let Some((name, part)) = path.split_once('.') else {
                return self.named(path);
            };
            let (index, _) = self.named(name)?;
            let mut parts = self.operands[index].parts?.args();
            Some((
                index,
                parts.position(|argument| argument.name == Some(part))?,
            ))
        });
        found.ok_or_else(|| format!("refers to `{reference}`, which is not an operand"))
    }

    /// The name of the operand that is tied to the one called `name`.
    pub fn partner(&self, name: &str) -> Option<&'a str> {
        let name_at = |(index, part): Position| {
            let operand = &self.operands[index];
            operand
                .part_names
                .get(part)
                .copied()
                .unwrap_or(operand.name)
        };
        // An operand with unnamed parts can be in several ties. As in LLVM, the last input's counts.
        let ties = self
            .ties
            .iter()
            .filter(|tie| tie.map(name_at).contains(&name));
        let [output, input] = ties.max_by_key(|tie| tie[1])?.map(name_at);
        Some(if output == name { input } else { output })
    }
}
