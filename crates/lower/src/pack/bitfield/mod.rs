//! What AArch64 and RISC-V have in common: instructions that are bit fields.
//!
//! A [`Target`] says what each of LLVM's C++ hooks means, as a plain function. Those functions are
//! tabulated here, so a pack holds data alone, and encoding inverts the table that decoding reads.

pub mod addresses;
mod aliases;
mod codecs;
mod conditions;
mod drafts;
mod encodings;
mod layout;
mod quick;
mod selectors;
mod syntax;
mod variants;

use std::rc::Rc;

use exegete_decodergen::Encoding;
use exegete_model::bitfield::Sections;
use exegete_model::{Flags, decode_table};
use exegete_tablegen::{Record, Records, Result};

pub use codecs::{Coding, signed};
pub use conditions::{Condition, features_in};
pub use encodings::Declared;
pub use syntax::{Method, Site, Syntax};
pub use variants::{Key, Named, Number, Piece, Test, Variant};

use super::features::Features;
use super::opcodes::Opcode;
use super::registers::Registers;
use super::{Output, too_large};

/// The values that a flat operand can have, in order. Empty if there are too many to list.
pub type Domain = Rc<[i64]>;

/// A flat operand of an opcode that has an encoding.
#[derive(Clone)]
pub struct Flat {
    pub is_register: bool,
    pub domain: Domain,
}

/// What the C++ of a target says, and its descriptions do not.
pub trait Target<'a> {
    /// The decoder tables, in the order in which they are tried.
    const TABLES: &'static [&'static str];
    /// The keys of the quick path.
    const KEYS: &'static [decode_table::Key];

    /// Whether the encodings of a decoder namespace are common enough to earn the room that the
    /// quick path takes.
    fn is_common(_namespace: &str) -> bool {
        true
    }

    /// The width of an address.
    fn address_bits(&self) -> u16;

    /// The setting of a feature that is the same wherever addresses have that width.
    fn fixed_feature(&self, record_name: &str) -> Option<bool>;

    /// Completes an encoding whose operands `hook` decodes all at once, and says whether its
    /// fields must differ. `None` if the hook is unknown.
    fn whole_hook(&self, hook: &str, encoding: &mut Encoding<'a>) -> Option<bool>;

    /// The meaning of an operand's field: one coding for each flat operand that it yields.
    fn codings(&self, operand: &Declared<'a>) -> Result<Option<Vec<Coding<'a>>>>;

    /// The ways in which an operand prints, of which the first that fits applies.
    fn print(&self, method: &Method<'_>, site: &Site<'_>) -> Result<Option<Vec<Variant<'a>>>>;

    /// Whether `value` passes the `MCOperandPredicate` of an operand type.
    fn admits(&self, operand_type: Record<'a>, value: i64) -> Option<bool>;

    /// The forms of an opcode that take precedence over its `InstAlias` records.
    fn preferred(
        &self,
        opcode: Record<'a>,
        syntax: &Syntax<'a, '_, Self>,
    ) -> Result<Vec<Variant<'a>>>;
}

/// Adds the sections of the bit-field engine, and completes `opcodes`.
pub fn lower<'a, T: Target<'a>>(
    target: &T,
    records: &'a Records,
    (registers, features): (&Registers<'a>, &Features<'a>),
    opcodes: &mut [Opcode<'a>],
    output: &mut Output,
) -> Result<()> {
    let mut encodings = crate::encodings::lower(records, Default::default())?;
    let fixed = |name: &str| target.fixed_feature(name);
    let mut conditions = conditions::Conditions::new(&encodings.set, &fixed);
    let mut codecs = codecs::Codecs::default();
    let flattened = encodings::flatten(
        target,
        &mut encodings,
        registers,
        &mut codecs,
        &mut conditions,
    )?;

    let syntax = Syntax::new(target, records, registers, opcodes, &flattened.operands)?;
    let mut layout = layout::Layout::new(opcodes.len());
    let mut mnemonics = Vec::new();
    for (number, opcode) in opcodes.iter().enumerate() {
        if flattened.operands[number].is_some() {
            let variants = syntax.variants(opcode.record)?;
            layout
                .add(number, variants, &mut conditions)
                .map_err(too_large)?;
        }
        mnemonics.push(super::asm::mnemonic(
            opcode.record.string("AsmString")?,
            0,
            &[],
        ));
    }
    drop(syntax);
    let mut sections = Sections {
        container: &mut output.sections,
        address_bits: target.address_bits(),
    };
    layout.write(&mut sections);
    codecs.write(&mut sections);

    for ((opcode, operands), mnemonic) in opcodes.iter_mut().zip(&flattened.operands).zip(mnemonics)
    {
        if operands.is_some() {
            opcode.flags |= Flags::ENCODABLE;
        }
        opcode.features =
            conditions::required_features(crate::encodings::required(opcode.record)?, features);
        opcode.mnemonic = mnemonic;
    }
    encodings.set.predicates = conditions.into_list();
    quick::decode_table(
        &encodings,
        T::TABLES,
        T::KEYS,
        flattened.quick,
        features,
        &mut sections,
    )
}
