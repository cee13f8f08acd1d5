//! Reads the encodings of any bit-field target from its records, for the decoder generator.
//!
//! Fields that `Target.td` gives a default may be missing, so that a description can stand alone.

mod fixed;
mod hooks;
mod modes;
mod operands;
mod predicates;
mod report;
mod variable;

use std::collections::BTreeMap;

use exegete_decodergen::{Encoding, EncodingId, Hook, InstructionSet, Table};
use exegete_tablegen::{Diagnostic, FromValue, Record, Records, Result, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use hooks::Hooks;
pub use modes::Duplicates;
use modes::{DEFAULT_MODE, Modes};
use operands::OperandLists;
use predicates::Predicates;
pub(crate) use predicates::required;

/// The flags of `-gen-disassembler` that change which encodings and operands there are.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Which hardware modes get a copy of an encoding that is the same in all.
    pub duplicates: Duplicates,
    /// Leave out an operand that has no field, instead of failing.
    pub ignore_non_decodable_operands: bool,
    /// Leave out an operand whose bits are all fixed.
    pub ignore_fully_defined_operands: bool,
}

/// A target's encodings, and where they came from.
#[derive(Debug)]
pub struct Encodings<'a> {
    /// The generator's input.
    pub set: InstructionSet<'a>,
    /// The record that defines each encoding: its instruction, or an `InstructionEncoding`.
    pub definitions: Vec<Record<'a>>,
    /// What is legal, but probably a mistake.
    pub warnings: Vec<Diagnostic>,
}

/// Reads the encodings of all the target's instructions.
///
/// The error is the first one. [`Diagnostic::later`] has the others.
pub fn lower(records: &Records, options: Options) -> Result<Encodings<'_>> {
    let target = target(records)?;
    let opcodes = &crate::opcode_order(records)?;
    let modes = Modes::read(records)?;
    let reversed = match or_default::<Option<Record>>(target, "InstructionSet")? {
        Some(info) => or_default(info, "isLittleEndianEncoding")?,
        None => false,
    };
    let mut reader = Reader {
        options,
        reversed,
        hooks: Hooks::default(),
        operand_lists: OperandLists::default(),
        predicates: Predicates::default(),
        warnings: Vec::new(),
        warned: FxHashSet::default(),
        encodings: Vec::new(),
        definitions: Vec::new(),
        members: Vec::new(),
    };
    let (mut variable_length, mut errors) = (false, report::Errors::default());
    for (opcode, &instruction) in (0..).zip(opcodes) {
        variable_length |= matches!(instruction.value("Inst"), Some(Value::Dag(_)));
        let added = reader.instruction(instruction, opcode, &modes);
        errors.note(instruction, added);
    }
    let additional = records.derived_from("AdditionalEncoding");
    if !additional.is_empty() {
        let numbers: FxHashMap<_, _> = opcodes.iter().copied().zip(0..).collect();
        for definition in additional {
            let instruction = definition.def("AliasOf")?;
            if let (Some(&opcode), true) = (numbers.get(&instruction), is_decodable(instruction)?) {
                let added = reader.add(definition, instruction, opcode, |_| vec![DEFAULT_MODE]);
                errors.note(definition, added);
            }
        }
    }
    errors.into_result()?;
    let mode_hooks = modes.hooks(records, &mut reader.hooks)?;
    let set = InstructionSet {
        name: target.name(),
        tables: reader.tables(&modes, variable_length),
        encodings: reader.encodings,
        hooks: reader.hooks.into_names(),
        predicates: reader.predicates.into_list(),
        mode_hooks,
        opcode_count: opcodes.len() as u32,
        variable_length,
    };
    Ok(Encodings {
        set,
        definitions: reader.definitions,
        warnings: reader.warnings,
    })
}

/// The one `Target`, unless its instructions are not described as bit fields.
fn target(records: &Records) -> Result<Record<'_>> {
    match records.derived_from("Target")[..] {
        [] => Err(
            Diagnostic::error("there is no target to generate a decoder for")
                .help("define one record that derives from the class `Target`"),
        ),
        [target] if ["X86", "WebAssembly"].contains(&target.name()) => Err(target
            .error(format!(
                "generating a decoder for {target} is not supported"
            ))
            .note(
                "its encodings are not bit fields, and llvm-tblgen has a separate generator for it",
            )
            .help("use llvm-tblgen -gen-disassembler for this target")),
        [target] => Ok(target),
        [first, second, ..] => Err(second
            .error(format!("`{second}` is a second `Target`"))
            .label(first.location(), "the first")),
    }
}

fn is_decodable(instruction: Record) -> Result<bool> {
    let hidden = |flag| or_default::<bool>(instruction, flag);
    Ok(!hidden("isAsmParserOnly")? && !hidden("isCodeGenOnly")?)
}

/// A field, or its type's default if the record has none.
fn or_default<'a, T: FromValue<'a> + Default>(record: Record<'a>, name: &str) -> Result<T> {
    match record.value(name) {
        None => Ok(T::default()),
        Some(value) => value.to().map_or_else(|| record.get(name), Ok),
    }
}

struct Reader<'a> {
    options: Options,
    /// Whether `Inst` numbers its bits from the most significant, as PowerPC's does.
    reversed: bool,
    hooks: Hooks<'a>,
    operand_lists: OperandLists<'a>,
    predicates: Predicates<'a>,
    warnings: Vec<Diagnostic>,
    /// The places that have a warning, so that a mistake in a class gets only one.
    warned: FxHashSet<String>,
    encodings: Vec<Encoding<'a>>,
    definitions: Vec<Record<'a>>,
    /// Each encoding with its namespace, once for each of its modes.
    members: Vec<(&'a str, u32, EncodingId)>,
}

impl<'a> Reader<'a> {
    /// Adds the encodings that `instruction` has of its own.
    fn instruction(
        &mut self,
        instruction: Record<'a>,
        opcode: u32,
        modes: &Modes<'a>,
    ) -> Result<()> {
        let generic = or_default::<&str>(instruction, "Namespace")? == "TargetOpcode";
        if generic || or_default(instruction, "isPseudo")? || !is_decodable(instruction)? {
            return Ok(());
        }
        let Some(by_mode) = or_default::<Option<Record>>(instruction, "EncodingInfos")? else {
            let duplicates = self.options.duplicates;
            let sharing = |namespace: &str| modes.sharing(namespace, duplicates);
            return self.add(instruction, instruction, opcode, sharing);
        };
        for (mode, definition) in modes.choices(by_mode)? {
            self.add(definition, instruction, opcode, |_| vec![mode])?;
        }
        Ok(())
    }

    /// Adds the encoding that `definition` gives `instruction`, if it gives one.
    fn add(
        &mut self,
        definition: Record<'a>,
        instruction: Record<'a>,
        opcode: u32,
        modes: impl FnOnce(&str) -> Vec<u32>,
    ) -> Result<()> {
        let mut encoding = Encoding {
            name: instruction.name(),
            opcode,
            ..Encoding::default()
        };
        let method: &str = or_default(definition, "DecoderMethod")?;
        if !method.is_empty() {
            encoding.hook = Some(Hook {
                id: self.hooks.named(method),
                may_decline: hooks::may_decline(definition),
            });
        }
        match definition.value("Inst") {
            Some(Value::Bits(bits)) => self.fixed(definition, instruction, bits, &mut encoding)?,
            Some(Value::Dag(dag)) => self.variable(definition, instruction, dag, &mut encoding)?,
            _ => {}
        }
        if encoding.width == 0 {
            return Ok(());
        }
        encoding.predicate = self.predicates.of(definition)?;
        let namespace: &str = or_default(definition, "DecoderNamespace")?;
        if !namespace
            .bytes()
            .all(|c| c.is_ascii_alphanumeric() || c == b'_')
        {
            let message =
                format!("the decoder namespace {namespace:?} cannot be part of a table's name");
            return Err(report::field_error(definition, "DecoderNamespace", message)
                .help("use only letters, digits and `_`"));
        }
        let id = self.encodings.len() as EncodingId;
        let members = modes(namespace)
            .into_iter()
            .map(|mode| (namespace, mode, id));
        self.members.extend(members);
        self.encodings.push(encoding);
        self.definitions.push(definition);
        Ok(())
    }

    fn tables(&self, modes: &Modes<'a>, variable_length: bool) -> Vec<Table<'a>> {
        let longest = self.encodings.iter().map(|encoding| encoding.width).max();
        let mut tables = BTreeMap::<_, Vec<_>>::new();
        for &(namespace, mode, id) in &self.members {
            let own = self.encodings[id as usize].width;
            let width = longest.filter(|_| variable_length).unwrap_or(own);
            tables.entry((width, namespace, mode)).or_default().push(id);
        }
        let table = |((width, namespace, mode), encodings)| Table {
            namespace,
            mode: modes.name(mode),
            width,
            encodings,
        };
        tables.into_iter().map(table).collect()
    }
}
