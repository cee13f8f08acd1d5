//! Rewrites encodings so that each operand is flat: one dense field, and the number of its codec.

use std::collections::BTreeSet;

use exegete_decodergen::{Encoding, Field, Hook, HookId, Operand, Piece, QuickOperands, Word};
use exegete_model::bitfield::DISTINCT_FIELDS;
use exegete_tablegen::{Record, Result, Value};
use rustc_hash::FxHashMap;

use super::codecs::{Codecs, Coding, LISTED_BITS};
use super::conditions::Conditions;
use super::{Flat, Method, Target, quick};
use crate::encodings::Encodings;
use crate::pack::registers::Registers;
use crate::pack::too_large;

/// An operand as an instruction declares it, or a named part of one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Declared<'a> {
    pub kind: Record<'a>,
    /// The name of its own hook, or nothing.
    pub hook: String,
    /// The name of the hook that decodes its whole instruction, or nothing.
    pub whole_hook: String,
    pub field: Option<Field>,
}

impl Declared<'_> {
    pub fn method(&self) -> Method<'_> {
        Method::parse(&self.hook)
    }
}

/// What is known of each opcode and encoding afterwards.
pub struct Flattened {
    /// By opcode; `None` if it has no encoding in this pack.
    pub operands: Vec<Option<Vec<Flat>>>,
    /// By opcode.
    pub quick: FxHashMap<u32, QuickOperands>,
}

/// One flat operand, ready for the tables.
struct Coded {
    field: Field,
    codec: u16,
    flat: Flat,
    zero_bits: Word,
    quick: Option<QuickOperands>,
}

pub fn flatten<'a, T: Target<'a>>(
    target: &T,
    encodings: &mut Encodings<'a>,
    registers: &Registers<'a>,
    codecs: &mut Codecs,
    conditions: &mut Conditions<'a, '_>,
) -> Result<Flattened> {
    let set = &mut encodings.set;
    let mut result = Flattened {
        operands: vec![None; set.opcode_count as usize],
        quick: FxHashMap::default(),
    };
    let mut known: FxHashMap<Declared<'a>, Vec<Coded>> = FxHashMap::default();
    for (encoding, &record) in set.encodings.iter_mut().zip(&encodings.definitions) {
        let Some(predicate) = conditions.renumber(encoding.predicate) else {
            encoding.predicate = None;
            continue;
        };
        encoding.predicate = predicate;
        let name = |hook: Option<Hook>| hook.map_or("", |hook| &set.hooks[hook.id.0 as usize]);
        let (whole, whole_hook) = (encoding.hook, name(encoding.hook));
        let no_codec = |what: &str| {
            record.error(format!(
                "there is no codec for `{what}`, which `{record}` needs"
            ))
        };
        let is_distinct = whole.is_some()
            && target
                .whole_hook(whole_hook, encoding)
                .ok_or_else(|| no_codec(whole_hook))?;
        set_spare_bits(record, encoding)?;

        let (mut operands, mut flats) = (Vec::new(), Vec::new());
        let is_common = T::is_common(record.string("DecoderNamespace")?);
        let mut quick =
            (is_common && !is_distinct && encoding.width <= u32::BITS).then(QuickOperands::default);
        for (operand, kind) in encoding.operands.iter().zip(kinds(record)?) {
            let declared = Declared {
                kind,
                hook: name(operand.hook).to_owned(),
                whole_hook: whole_hook.to_owned(),
                field: operand.field.clone(),
            };
            if !known.contains_key(&declared) {
                let what = operand.hook.map_or(kind.name(), |_| &declared.hook);
                let codings = target.codings(&declared)?.ok_or_else(|| no_codec(what))?;
                let coded = codings.iter().map(|coding| {
                    code(&declared, coding, registers, codecs, conditions)?
                        .ok_or_else(|| no_codec(what))
                });
                known.insert(declared.clone(), coded.collect::<Result<_>>()?);
            }
            let may_decline = whole.or(operand.hook).is_some_and(|hook| hook.may_decline);
            for coded in &known[&declared] {
                let hook = Hook {
                    id: HookId(coded.codec.into()),
                    may_decline,
                };
                operands.push(Operand {
                    name: operand.name,
                    hook: Some(hook),
                    field: Some(coded.field.clone()),
                });
                encoding.soft_mask = encoding.soft_mask | coded.zero_bits;
                flats.push(coded.flat.clone());
                quick = quick.zip(coded.quick.clone()).map(|(mut all, own)| {
                    all.operands.extend(own.operands);
                    all.guards.extend(own.guards);
                    all
                });
            }
        }
        encoding.operands = operands;
        encoding.hook = whole.filter(|_| is_distinct).map(|hook| Hook {
            id: HookId(DISTINCT_FIELDS.into()),
            ..hook
        });
        result.operands[encoding.opcode as usize] = Some(flats);
        result
            .quick
            .extend(quick.map(|quick| (encoding.opcode, quick)));
    }
    set.hooks = (0..=known
        .values()
        .flatten()
        .map(|coded| coded.codec)
        .max()
        .unwrap_or(0))
        .map(|n| n.to_string())
        .collect();
    for table in &mut set.tables {
        table
            .encodings
            .retain(|&id| result.operands[set.encodings[id as usize].opcode as usize].is_some());
    }
    set.tables.retain(|table| !table.encodings.is_empty());
    Ok(result)
}

/// The types of an instruction's operands, with those of the parts where it names them.
fn kinds(instruction: Record<'_>) -> Result<Vec<Record<'_>>> {
    let mut kinds = Vec::new();
    for list in ["OutOperandList", "InOperandList"] {
        for argument in instruction.dag(list)?.args() {
            match argument.value {
                Value::Dag(parts) => {
                    kinds.extend(parts.operator().as_def().map_or(Vec::new(), part_kinds))
                }
                value => kinds.extend(value.as_def().filter(|kind| kind.name() != "variable_ops")),
            }
        }
    }
    Ok(kinds)
}

/// The types of the flat operands of an operand type.
pub fn part_kinds(kind: Record<'_>) -> Vec<Record<'_>> {
    let parts = kind
        .value("MIOperandInfo")
        .and_then(Value::as_dag)
        .filter(|parts| !parts.is_empty());
    parts.map_or(vec![kind], |parts| {
        parts
            .args()
            .filter_map(|part| part.value.as_def())
            .collect()
    })
}

/// Gives the bits that decoding ignores the values that a `PostEncoderMethod` writes.
fn set_spare_bits(record: Record<'_>, encoding: &mut Encoding<'_>) -> Result<()> {
    match Method::parse(record.string("PostEncoderMethod")?).name {
        "" | "fixMOVZ" | "fixOneOperandFPComparison" => {}
        "fixLoadStoreExclusive" | "fixMulHigh" => {
            let fields = encoding
                .operands
                .iter()
                .filter_map(|operand| operand.field.as_ref());
            let used = fields.fold(encoding.mask, |used, field| used | field.mask());
            let spare = Word::ones(0..encoding.width) & !used;
            encoding.soft_mask = encoding.soft_mask | spare;
            encoding.value = encoding.value | spare;
        }
        other => {
            return Err(record.error(format!(
                "there is no codec for `{other}`, which `{record}` needs"
            )));
        }
    }
    Ok(())
}

fn code<'a>(
    declared: &Declared<'a>,
    coding: &Coding<'a>,
    registers: &Registers<'a>,
    codecs: &mut Codecs,
    conditions: &mut Conditions<'a, '_>,
) -> Result<Option<Coded>> {
    let original = declared.field.clone().unwrap_or_default();
    let (field, offsets) = dense(&original, coding.bits);
    let bits = offsets.len() as u32;
    let value = |dense: u64| {
        let spread = offsets
            .iter()
            .enumerate()
            .map(|(bit, offset)| (dense >> bit & 1) << offset);
        (coding.value)(spread.fold(original.constant & coding.bits, |raw, bit| raw | bit))
    };
    let Some(codec) = codecs
        .add(coding, bits, value, conditions)
        .map_err(too_large)?
    else {
        return Ok(None);
    };
    let mut domain = BTreeSet::new();
    if bits <= LISTED_BITS {
        domain.extend((0..1 << bits).filter_map(value));
    }
    // A few of LLVM's hooks yield the whole vector register where the class has its low half.
    if let Some(class) = registers.class_of(declared.kind) {
        let members = registers.classes[usize::from(class)].members.iter();
        let is_part = |&&member: &&u16| {
            registers.all[usize::from(member)]
                .supers
                .iter()
                .any(|&whole| domain.contains(&whole.into()))
        };
        let parts: Vec<_> = members
            .filter(is_part)
            .map(|&member| i64::from(member))
            .collect();
        domain.extend(parts);
    }
    let is_plain = coding.gates.is_empty() || coding.gates_are_usual;
    Ok(Some(Coded {
        quick: is_plain
            .then(|| quick::operand(&field, coding.is_register, value))
            .flatten(),
        flat: Flat {
            is_register: coding.is_register,
            domain: domain.into_iter().collect(),
        },
        zero_bits: quick::zero_bits(&field, value),
        field,
        codec,
    }))
}

/// The field that holds the `wanted` bits of `field` with no gap, and where each bit came from.
fn dense(field: &Field, wanted: u64) -> (Field, Vec<u32>) {
    let bits = field
        .pieces
        .iter()
        .flat_map(|piece| (0..piece.width).map(|bit| (piece.offset + bit, piece.start + bit)));
    let bits: BTreeSet<_> = bits
        .filter(|(offset, _)| wanted >> offset & 1 != 0)
        .collect();
    let (mut pieces, mut offsets) = (Vec::<Piece>::new(), Vec::new());
    for (offset, start) in bits {
        if offsets.last() != Some(&offset) {
            offsets.push(offset);
        }
        let offset = offsets.len() as u32 - 1;
        match pieces.last_mut() {
            Some(last)
                if (last.start + last.width, last.offset + last.width) == (start, offset) =>
            {
                last.width += 1
            }
            _ => pieces.push(Piece {
                start,
                width: 1,
                offset,
            }),
        }
    }
    (
        Field {
            constant: 0,
            pieces,
        },
        offsets,
    )
}
