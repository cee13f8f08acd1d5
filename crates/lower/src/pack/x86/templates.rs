//! How each opcode prints, in AT&T and in Intel syntax.

use exegete_model::schema::Kind;
use exegete_model::x86::{Attributes, Codec, Comparison, Field};
use exegete_tablegen::Result;

use super::encoding::Encoding;
use super::operands::{hook, size_word};
use crate::pack::asm::{self, Template, Token};
use crate::pack::opcodes::{Opcode, Operand};

const ATT: usize = 0;
const INTEL: usize = 1;

/// The instructions whose last operand joins the mnemonic, as in `vcmpltps`, by their stems.
const COMPARISONS: [(&str, Comparison); 4] = [
    ("cmp", Comparison::Sse),
    ("vcmp", Comparison::Avx),
    ("vpcmp", Comparison::Integer),
    ("vpcom", Comparison::Xop),
];

/// Sets the opcode's templates and its mnemonic.
pub fn make(opcode: &mut Opcode<'_>, encoding: &Encoding<'_>) -> Result<()> {
    // The one alias that LLVM prefers in 64-bit mode.
    let string = match opcode.record.name() {
        "XSTORE" => "xstorerng",
        _ => opcode.record.string("AsmString")?,
    };
    opcode.mnemonic = asm::mnemonic(opcode.record.string("AsmString")?, INTEL, &["rep", "rex64"]);
    for syntax in [ATT, INTEL] {
        let template = template(opcode, encoding, &asm::tokens(string, syntax), syntax)?;
        opcode.templates.push(template);
    }
    Ok(())
}

fn template(
    opcode: &Opcode<'_>,
    encoding: &Encoding<'_>,
    tokens: &[Token],
    syntax: usize,
) -> Result<Template> {
    let mut template = Template::default();
    // The NF bit of `cfcmov` picks the direction, and says nothing of flags.
    let no_flags = encoding.has(Attributes::NF) && opcode.mnemonic != "cfcmovcc";
    let prefixes = [
        (encoding.has(Attributes::LOCK), "lock "),
        (encoding.has(Attributes::NOTRACK), "notrack "),
        (no_flags, "{nf} "),
    ];
    prefixes
        .iter()
        .filter(|prefix| prefix.0)
        .for_each(|prefix| template.text(prefix.1));
    if let Some(prefix) = encoding.explicit_prefix {
        template.text(&format!("{{{prefix}}} "));
    }
    let predicate = opcode
        .operands
        .last()
        .filter(|operand| operand.name == "cc");
    let comparison = COMPARISONS
        .iter()
        .find(|(stem, _)| opcode.mnemonic.starts_with(stem))
        .zip(predicate);
    // A comparison's number prints with its own comma, so that both can be left out.
    let mut skip_comma = false;
    for (index, token) in tokens.iter().enumerate() {
        match (token, comparison) {
            (Token::Text(text), Some(((stem, numbering), predicate))) if index == 0 => {
                template.text(stem);
                template.operand(
                    Codec::ComparisonName as u16,
                    predicate.first,
                    *numbering as u8,
                );
                template.text(text.strip_prefix(stem).unwrap_or(text));
            }
            (Token::Text(text), _) if std::mem::take(&mut skip_comma) => {
                template.text(text.trim_start_matches([',', ' ']));
            }
            (Token::Text(text), _) => template.text(text),
            (Token::Operand(name), Some(((_, numbering), predicate))) if name == "cc" => {
                let tail = template.tail();
                tail.truncate(tail.strip_suffix(", ").unwrap_or(tail).len());
                template.operand(
                    Codec::ComparisonNumber as u16,
                    predicate.first,
                    *numbering as u8,
                );
                skip_comma = true;
            }
            (Token::Operand(name), _) => {
                append(&mut template, opcode.operand_named(name)?.1, syntax)?
            }
        }
    }
    Ok(template.finish())
}

fn append(template: &mut Template, operand: &Operand<'_>, syntax: usize) -> Result<()> {
    let (codec, sigil) = match (operand.kind, hook(operand)) {
        (Kind::Memory | Kind::Address, _) => (Codec::Memory, ""),
        (Kind::Absolute, _) => (Codec::Absolute, ""),
        (Kind::SourceIndex, _) => (Codec::SourceIndex, ""),
        (Kind::DestinationIndex, _) => (Codec::DestinationIndex, ""),
        (Kind::Register, "Operand") => (Codec::Register, "%"),
        (_, "STiRegOperand") => (Codec::Stack, "%"),
        (_, "VKPair") => (Codec::MaskPair, "%"),
        (_, "Operand") => (Codec::Immediate, "$"),
        (_, "U8Imm") => (Codec::Byte, "$"),
        (_, "PCRelImm") => (Codec::PcRelative, ""),
        (_, "CondCode") if operand.field == Field::SourceCondition as u8 => {
            (Codec::SourceCondition, "")
        }
        (_, "CondCode") => (Codec::Condition, ""),
        (_, "CondFlags") => (Codec::DefaultFlags, ""),
        (_, "RoundingControl") => (Codec::Rounding, ""),
        (_, other) => {
            return Err(operand.record.error(format!(
                "exegete cannot print an operand with `print{other}`"
            )));
        }
    };
    let is_memory = !matches!(operand.kind, Kind::Immediate | Kind::PcRelative);
    match size_word(operand.bytes) {
        _ if syntax == ATT => template.text(sigil),
        Some(word) if is_memory => template.text(&format!("{word} ptr ")),
        _ => {}
    }
    template.operand(codec as u16, operand.first, 0);
    Ok(())
}
