//! Encodings whose `Inst` is a dag of `ascend`, `descend`, `operand` and `slice`.

use exegete_decodergen::{Encoding, Field, Hook, MAX_BITS, Operand, Piece};
use exegete_tablegen::{Bit, Dag, Record, Result, Value};

use super::report::field_error;
use super::{Reader, hooks};

const MAX_PARTS: usize = 16 * MAX_BITS as usize;

/// Bits of the word that belong to an operand.
struct Slice<'a> {
    operand: &'a str,
    piece: Piece,
    hook: Option<&'a str>,
}

impl<'a> Reader<'a> {
    /// Fills in `encoding`. Its width stays 0 if `definition` gives no bits.
    pub(super) fn variable(
        &mut self,
        definition: Record<'a>,
        instruction: Record<'a>,
        inst: Dag<'a>,
        encoding: &mut Encoding<'a>,
    ) -> Result<()> {
        let error = |cause| {
            field_error(
                definition,
                "Inst",
                format!("the `Inst` of `{definition}` {cause}"),
            )
        };
        let slices = flatten(inst, encoding).map_err(error)?;
        if encoding.width == 0 {
            return Ok(());
        }
        let list = self.operand_lists.of(instruction)?;
        let mut parts = Vec::new();
        for declared in &list.operands {
            let mut operands = Vec::new();
            for (index, kind) in declared.part_kinds()?.into_iter().enumerate() {
                let own_name = || declared.parts?.arg(index)?.name;
                let name = declared.part_names.get(index).copied().or_else(own_name);
                let hook = self.hooks.of_type(kind)?;
                operands.push((
                    kind,
                    Operand {
                        name: name.unwrap_or(declared.name),
                        hook,
                        field: None,
                    },
                ));
            }
            parts.push(operands);
        }
        for slice in slices {
            let (index, part) = match list.find(slice.operand) {
                Ok(position) => position,
                Err(_) if encoding.hook.is_some() => continue,
                Err(cause) => return Err(error(cause)),
            };
            if let Some(name) = slice.hook {
                let (kind, operand) = &mut parts[index][part];
                let may_decline = hooks::may_decline(*kind);
                operand.hook = Some(Hook {
                    id: self.hooks.named(name),
                    may_decline,
                });
            }
            let ties = list.ties.iter().map(|tie| tie.map(|(index, _)| index));
            let holders = ties.into_iter().find(|tie| tie.contains(&index));
            for holder in holders.map_or(vec![index], Vec::from) {
                if let Some((_, operand)) = parts[holder].get_mut(part) {
                    operand
                        .field
                        .get_or_insert_with(Field::default)
                        .pieces
                        .push(slice.piece);
                }
            }
        }
        for (_, operand) in parts.into_iter().flatten() {
            if operand.hook.is_some() || operand.field.is_some() || encoding.hook.is_some() {
                self.push_operand(definition, operand, encoding);
            } else if !self.options.ignore_non_decodable_operands {
                let message = format!(
                    "the operand `${}` of `{definition}` has no bits, and is left out",
                    operand.name
                );
                self.warn(
                    definition,
                    "Inst",
                    message,
                    "place it in `Inst`, or give its type a `DecoderMethod`",
                );
            }
        }
        Ok(())
    }
}

/// Records the width and the fixed bits in `encoding`, and returns the slices of operands.
fn flatten<'a>(inst: Dag<'a>, encoding: &mut Encoding) -> Result<Vec<Slice<'a>>, String> {
    let mut slices = Vec::new();
    let mut pending = vec![Value::Dag(inst)];
    let mut parts = 0;
    while let Some(value) = pending.pop() {
        match value {
            Value::Bit(one) => push_bit(Bit::Known(one), encoding)?,
            Value::Bits(bits) => bits.iter().try_for_each(|bit| push_bit(bit, encoding))?,
            Value::Dag(dag) => {
                let arguments = dag.args().map(|argument| argument.value);
                match operator(dag) {
                    "ascend" => pending.extend(arguments.rev()),
                    "descend" => pending.extend(arguments),
                    _ => slices.push(slice(dag, encoding)?),
                }
                parts += dag.len();
                if parts > MAX_PARTS {
                    return Err(format!("exceeds the limit of {MAX_PARTS} parts"));
                }
            }
            _ => {
                return Err(
                    "has a part that is neither bits nor a dag; write numbers in binary".to_owned(),
                );
            }
        }
    }
    Ok(slices)
}

fn operator(dag: Dag<'_>) -> &str {
    dag.operator().as_def().map_or("?", Record::name)
}

/// Lengthens `encoding`, and returns where the new bits start.
fn grow(encoding: &mut Encoding, bits: u64) -> Result<u32, String> {
    let start = encoding.width;
    if bits > u64::from(MAX_BITS - start) {
        return Err(format!("exceeds the limit of {MAX_BITS} bits"));
    }
    encoding.width += bits as u32;
    Ok(start)
}

fn push_bit(bit: Bit, encoding: &mut Encoding) -> Result<(), String> {
    let position = grow(encoding, 1)?;
    match bit {
        Bit::Unset => return Err("has a `?` among its fixed bits".to_owned()),
        Bit::Known(one) => {
            encoding.mask.set(position);
            if one {
                encoding.value.set(position);
            }
        }
        Bit::Field { .. } | Bit::Unresolved(_) => {}
    }
    Ok(())
}

fn slice<'a>(dag: Dag<'a>, encoding: &mut Encoding) -> Result<Slice<'a>, String> {
    let argument = |index| dag.arg(index).map(|argument| argument.value);
    let number = |index| argument(index)?.to::<u32>().map(u64::from);
    let (bits, usage) = match operator(dag) {
        "operand" => (
            number(1).filter(|&width| width > 0).map(|width| (0, width)),
            "(operand \"$name\", WIDTH)",
        ),
        "slice" => {
            let ends = number(1).zip(number(2));
            (
                ends.map(|(a, b)| (a.min(b), a.abs_diff(b) + 1)),
                "(slice \"$name\", HIGH, LOW)",
            )
        }
        other => {
            return Err(format!(
                "has `{other}` where `ascend`, `descend`, `operand` or `slice` belongs"
            ));
        }
    };
    let name = argument(0).and_then(Value::as_str);
    let (operand, (offset, width)) = name
        .zip(bits)
        .ok_or_else(|| format!("has a malformed `{usage}`"))?;
    let directives = dag.args().filter_map(|argument| argument.value.as_dag());
    let hook = directives
        .rev()
        .find(|&directive| operator(directive) == "decoder")
        .map(|directive| {
            let name = directive
                .arg(0)
                .and_then(|argument| argument.value.as_str());
            name.ok_or("has a `decoder` with no function name")
        });
    let piece = Piece {
        start: grow(encoding, width)?,
        width: width as u32,
        offset: offset as u32,
    };
    Ok(Slice {
        operand,
        piece,
        hook: hook.transpose()?.filter(|name| !name.is_empty()),
    })
}
