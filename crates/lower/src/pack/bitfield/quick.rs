//! The decode table, and the formulas of its quick path.

use exegete_decodergen::{
    Encoding, Field, Formula, InstructionSet, PackTarget, QuickOperands, Word, pack_table, subsets,
};
use exegete_model::bitfield::Sections;
use exegete_model::container::ContainerWriter;
use exegete_model::decode_table::Key;
use exegete_tablegen::{Diagnostic, Result};
use rustc_hash::FxHashMap;

use super::codecs::LISTED_BITS;
use super::conditions::feature_number;
use crate::encodings::Encodings;
use crate::pack::features::Features;

/// The bits of a field that no operand sets. The quick path tests them with the opcode's own.
pub fn zero_bits(field: &Field, value: impl Fn(u64) -> Option<i64>) -> Word {
    let bits = field
        .pieces
        .iter()
        .map(|piece| piece.offset + piece.width)
        .max()
        .filter(|&bits| bits <= LISTED_BITS);
    let used = bits.map_or(u64::MAX, |bits| {
        (0..1 << bits)
            .filter(|&raw| value(raw).is_some())
            .fold(0, |used, raw| used | raw)
    });
    let places = field
        .pieces
        .iter()
        .map(|piece| (!used >> piece.offset & !(u64::MAX << piece.width)) << piece.start);
    places.fold(0, |zeros, bits| zeros | bits).into()
}

/// The formula of a flat operand, with any guards that it needs.
pub fn operand(
    field: &Field,
    is_register: bool,
    value: impl Fn(u64) -> Option<i64>,
) -> Option<QuickOperands> {
    let mask = u32::try_from((field.mask() & !zero_bits(field, &value)).0[0]).ok()?;
    let value = |word: u32| value(field.extract(Word::from_le_bytes(&word.to_le_bytes())));
    let formula = |value: &dyn Fn(u32) -> Option<i64>| match is_register {
        true => vec![Formula::register(mask, value)],
        false => vec![Formula::immediate(mask, value)],
    };
    let words = || subsets(mask);
    let is_spread = mask.unbounded_shr(mask.trailing_zeros()) >> LISTED_BITS != 0;
    if !is_spread
        || mask.count_ones() > LISTED_BITS
        || words().all(|word| word == 0 || value(word).is_some())
    {
        return Some(QuickOperands {
            operands: formula(&value),
            guards: Vec::new(),
        });
    }
    // Pieces too far apart for one look-up, with reserved values: sum the bits, and guard each piece.
    let base = value(0)?;
    let weight = |bit: u32| value(1 << bit).map_or(0, |value| value - base);
    let total = |word: u32| {
        base + (0..32)
            .filter(|bit| word >> bit & 1 != 0)
            .map(weight)
            .sum::<i64>()
    };
    let pieces: Vec<u32> = field
        .pieces
        .iter()
        .map(|piece| ((1 << piece.width) - 1) << piece.start & mask)
        .collect();
    let passes = |word: u32| pieces.iter().all(|piece| value(word & piece).is_some());
    let can_fail = |&&piece: &&u32| words().any(|word| value(word & piece).is_none());
    let guards = pieces
        .iter()
        .filter(can_fail)
        .map(|&piece| Formula::guard(piece, |word| value(word).is_some()));
    words()
        .all(|word| value(word) == passes(word).then(|| total(word)))
        .then(|| QuickOperands {
            operands: formula(&|word| Some(total(word))),
            guards: guards.collect(),
        })
}

/// Adds the decode table. It has one tree, which tries `order`'s tables in turn.
pub fn decode_table(
    encodings: &Encodings<'_>,
    order: &[&str],
    keys: &[Key],
    quick: FxHashMap<u32, QuickOperands>,
    features: &Features<'_>,
    sections: &mut Sections<&mut ContainerWriter>,
) -> Result<()> {
    let present: Vec<String> = encodings
        .set
        .tables
        .iter()
        .map(|table| table.name())
        .collect();
    if let Some(name) = present.iter().find(|name| !order.contains(&name.as_str())) {
        return Err(Diagnostic::error(format!(
            "the place of `{name}` among the decoder tables is not known"
        )));
    }
    let order: Vec<&str> = order
        .iter()
        .copied()
        .filter(|name| present.iter().any(|other| other == name))
        .collect();
    pack_table(
        &encodings.decoder()?,
        &order,
        keys,
        &mut Numbers { quick, features },
        sections,
    )
    .map_err(|error| Diagnostic::error(error.to_string()))
}

struct Numbers<'f, 'a> {
    quick: FxHashMap<u32, QuickOperands>,
    features: &'f Features<'a>,
}

impl PackTarget for Numbers<'_, '_> {
    fn hook(&mut self, name: &str) -> Option<u16> {
        name.parse().ok()
    }

    fn feature(&mut self, name: &str) -> Option<u16> {
        feature_number(self.features, name)
    }

    fn quick_operands(&mut self, _: &InstructionSet, encoding: &Encoding) -> Option<QuickOperands> {
        self.quick.remove(&encoding.opcode)
    }
}
