//! Encodings whose `Inst` is a `bits` value.

use exegete_decodergen::{Encoding, Field, MAX_BITS, Operand, Piece};
use exegete_tablegen::{Bit, Bits, Record, Result, Value};

use super::operands::OperandList;
use super::report::field_error;
use super::{Reader, hooks};

/// A run of `Inst` that holds consecutive bits of the field with this name.
type Run<'a> = (&'a str, Piece);

/// What an encoding says of an operand's value.
enum Source {
    Nothing,
    /// It is declared as `bits<0>`.
    Implicit,
    Field(Field),
}

impl<'a> Reader<'a> {
    /// Fills in `encoding`. Its width stays 0 if `definition` gives no bits.
    pub(super) fn fixed(
        &mut self,
        definition: Record<'a>,
        instruction: Record<'a>,
        inst: Bits<'a>,
        encoding: &mut Encoding<'a>,
    ) -> Result<()> {
        let size = definition.int("Size")?;
        if size == 0 || inst.iter().all(|bit| bit == Bit::Unset) {
            return Ok(());
        }
        let most = inst.len().min(MAX_BITS as usize) / 8;
        if !(1..=most as i64).contains(&size) {
            let cause = match size {
                ..0 => "which is negative".to_owned(),
                _ if inst.len() / 8 > most => format!("over the limit of {most}"),
                _ => format!("but `Inst` has only {} bits", inst.len()),
            };
            let message = format!("the `Size` of `{definition}` is {size} bytes, {cause}");
            return Err(field_error(definition, "Size", message));
        }
        encoding.width = 8 * size as u32;
        let runs = match self.reversed {
            true => read_bits(definition, inst.iter().rev(), encoding)?,
            false => read_bits(definition, inst.iter(), encoding)?,
        };
        soften(definition, inst.len(), encoding)?;
        let list = self.operand_lists.of(instruction)?;
        self.fixed_operands(definition, &list, &runs, encoding)
    }

    fn fixed_operands(
        &mut self,
        definition: Record<'a>,
        list: &OperandList<'a>,
        runs: &[Run],
        encoding: &mut Encoding<'a>,
    ) -> Result<()> {
        // An instruction's own hook does the decoding. Its operands are then only for information.
        let strict = encoding.hook.is_none();
        let error = |name: &str, cause: &str| {
            definition.error(format!("the operand `${name}` of `{definition}` {cause}"))
        };
        let mut flat = Vec::with_capacity(list.operands.len());
        for operand in &list.operands {
            let (name, kind) = (operand.name, operand.kind);
            let has_hook = self.hooks.of_type(kind)?.is_some();
            match (
                has_hook,
                operand.parts.is_some(),
                operand.part_names.is_empty(),
            ) {
                (true, _, false) if strict => {
                    let method = hooks::method(kind).unwrap_or("its hook");
                    return Err(error(
                        name,
                        &format!("names its sub-operands, yet `{method}` decodes it whole"),
                    )
                    .help(format!(
                        "drop the names, or the `DecoderMethod` of `{kind}`"
                    )));
                }
                (false, true, true) if strict => {
                    let help = format!(
                        "name them, as in `({kind} $a, $b):${name}`, or give `{kind}` a `DecoderMethod`"
                    );
                    return Err(
                        error(name, "has sub-operands, and no way to decode them").help(help)
                    );
                }
                (_, _, true) => flat.push((name, kind)),
                (_, _, false) => flat.extend(
                    operand
                        .part_names
                        .iter()
                        .copied()
                        .zip(operand.part_kinds()?),
                ),
            }
        }
        encoding.operands.reserve_exact(flat.len());
        for (name, kind) in flat {
            let hook = self.hooks.of_type(kind)?;
            let field = match source(definition, name, list.partner(name), runs) {
                Source::Field(field)
                    if field.pieces.is_empty() && self.options.ignore_fully_defined_operands =>
                {
                    continue;
                }
                Source::Field(field) => Some(field),
                Source::Nothing | Source::Implicit if !strict => None,
                Source::Nothing if self.options.ignore_non_decodable_operands => continue,
                Source::Nothing => {
                    return Err(error(name, "has no bits in the encoding")
                        .help(format!("declare `bits<N> {name};` and place it in `Inst`; for an implicit operand, declare `bits<0> {name};`"))
                        .note("-ignore-non-decodable-operands leaves such operands out"));
                }
                Source::Implicit if hook.is_none() => {
                    return Err(error(
                        name,
                        &format!("is `bits<0>`, so its type `{kind}` needs a `DecoderMethod`"),
                    ));
                }
                Source::Implicit => None,
            };
            self.push_operand(definition, Operand { name, hook, field }, encoding);
        }
        Ok(())
    }
}

/// Records the fixed bits in `encoding`, and returns the runs of the others.
fn read_bits<'a>(
    definition: Record,
    inst: impl Iterator<Item = Bit<'a>>,
    encoding: &mut Encoding,
) -> Result<Vec<Run<'a>>> {
    let mut runs: Vec<Run> = Vec::with_capacity(16);
    for (start, bit) in (0..).zip(inst) {
        match bit {
            _ if start >= encoding.width => check_spare(definition, "Inst", start, bit)?,
            Bit::Known(one) => {
                encoding.mask.set(start);
                if one {
                    encoding.value.set(start);
                }
            }
            Bit::Field { name, index } => match runs.last_mut() {
                Some((last, piece))
                    if piece.start + piece.width == start
                        && (piece.offset + piece.width) as usize == index
                        && *last == name =>
                {
                    piece.width += 1;
                }
                _ => runs.push((
                    name,
                    Piece {
                        start,
                        width: 1,
                        offset: index as u32,
                    },
                )),
            },
            Bit::Unset | Bit::Unresolved(_) => {}
        }
    }
    Ok(runs)
}

fn check_spare(definition: Record, field: &str, position: u32, bit: Bit) -> Result<()> {
    if matches!(bit, Bit::Unset | Bit::Known(false)) {
        return Ok(());
    }
    let message =
        format!("`{definition}` sets `{field}{{{position}}}`, which lies beyond its `Size`");
    Err(field_error(definition, field, message).help("bits beyond the size must be 0 or `?`"))
}

/// Moves the bits that `SoftFail` names from the mask to the soft mask.
fn soften(definition: Record, inst_length: usize, encoding: &mut Encoding) -> Result<()> {
    let Some(value) = definition.value("SoftFail") else {
        return Ok(());
    };
    let error = |message| field_error(definition, "SoftFail", message);
    let Some(bits) = value.as_bits().filter(|bits| bits.len() == inst_length) else {
        return Err(error(format!(
            "the `SoftFail` of `{definition}` must be `bits<{inst_length}>`, like its `Inst`"
        )));
    };
    if bits.to_u64() == Some(0) {
        return Ok(());
    }
    for (position, bit) in (0..).zip(bits.iter()) {
        if position >= encoding.width {
            check_spare(definition, "SoftFail", position, bit)?;
        } else if bit == Bit::Known(true) {
            if encoding.mask.field(position, 1) == 0 {
                return Err(error(format!(
                    "`{definition}` sets `SoftFail{{{position}}}`, so `Inst{{{position}}}` must be 0 or 1"
                )));
            }
            encoding.soft_mask.set(position);
        }
    }
    encoding.mask = encoding.mask & !encoding.soft_mask;
    Ok(())
}

/// Finds an operand's bits, under its own name or that of the operand that it is tied to.
fn source(definition: Record, name: &str, partner: Option<&str>, runs: &[Run]) -> Source {
    let Some(value) = definition
        .value(name)
        .or_else(|| definition.value(partner?))
    else {
        return Source::Nothing;
    };
    let own = runs
        .iter()
        .filter(|run| run.0 == name || Some(run.0) == partner);
    let mut pieces: Vec<_> = own.map(|run| run.1).collect();
    let mut constant = None;
    match value {
        Value::Bit(bit) => constant = Some(bit.into()),
        Value::Bits(bits) if bits.is_empty() => return Source::Implicit,
        Value::Bits(bits) => {
            for (position, bit) in (0..).zip(bits.iter()) {
                if let Bit::Known(one) = bit {
                    *constant.get_or_insert(0) |= u64::from(one).unbounded_shl(position);
                }
            }
        }
        // LLVM reads adjacent copies of a `bit` as one number.
        _ => pieces.dedup_by(|next, piece| {
            let adjacent = piece.start + piece.width == next.start;
            piece.width += u32::from(adjacent);
            adjacent
        }),
    }
    if constant.is_none() && pieces.is_empty() {
        return Source::Nothing;
    }
    Source::Field(Field {
        constant: constant.unwrap_or(0),
        pieces,
    })
}
