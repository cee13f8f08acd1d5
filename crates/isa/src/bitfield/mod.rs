//! The engine of the instruction sets that are bit fields: AArch64 and RISC-V.
//!
//! It is driven by the pack's tables. The little that they do not hold is in a [`Family`].

mod codec;
mod decode;
mod effects;
mod encode;
mod print;
mod select;
mod values;

use exegete_model::bitfield::{ASSUMED, Sections};
use exegete_model::container::U16;
use exegete_model::decode_table::{DecodeTable, Enabled};
use exegete_model::{FeatureId, FeatureSet, Opcode, Pack, PackError};

use crate::{Flow, Inst};

pub(crate) use print::Figure;
pub use values::Values;

/// What an architecture's folder states.
pub(crate) struct Family {
    /// Whether it has RISC-V's two usual lengths. Otherwise it has AArch64's one.
    pub has_short_forms: bool,
    /// The length of whatever starts with these bytes, instruction or not.
    pub length: fn(&[u8]) -> usize,
    /// The features of a decoder for which none were chosen.
    pub usual_features: fn(&Pack<'_>) -> FeatureSet,
    /// The flow of a call or an indirect jump, given that of its opcode.
    pub flow: fn(Flow, Opcode<'_>, &Inst) -> Flow,
}

/// The conditions that hold for some features.
#[derive(Clone, Debug)]
pub(crate) struct Selection {
    enabled: Enabled,
    /// The same for the quick path: none, unless its assumptions hold.
    quick: Enabled,
}

pub(crate) struct Engine {
    family: Family,
    /// The bits of an address.
    address_mask: u64,
    table: DecodeTable<'static>,
    codecs: codec::Codecs,
    assumed: &'static [U16],
    selectors: select::Selectors,
    formats: print::Formats,
    pub(crate) usual: Selection,
}

impl Engine {
    pub(crate) fn new(
        pack: &Pack<'static>,
        family: Family,
        address_bits: u16,
    ) -> Result<Self, PackError> {
        let container = Sections {
            container: pack.container(),
            address_bits,
        };
        let table = DecodeTable::new(container)?;
        let assumed = container.section(ASSUMED)?;
        Ok(Self {
            usual: Selection::new(&table, assumed, &(family.usual_features)(pack)),
            family,
            address_mask: u64::MAX >> (64 - address_bits),
            table,
            codecs: codec::Codecs::new(container)?,
            assumed,
            selectors: select::Selectors::new(container)?,
            formats: print::Formats::new(container)?,
        })
    }

    pub(crate) fn selection(&self, features: &FeatureSet) -> Selection {
        Selection::new(&self.table, self.assumed, features)
    }

    pub(crate) fn usual_features(&self, pack: &Pack<'_>) -> FeatureSet {
        (self.family.usual_features)(pack)
    }

    pub(crate) fn skip(&self, bytes: &[u8]) -> usize {
        (self.family.length)(bytes)
    }
}

impl Selection {
    fn new(table: &DecodeTable<'_>, assumed: &[U16], features: &FeatureSet) -> Self {
        let enabled = table.enabled(|feature| features.contains(FeatureId(feature)));
        let is_quick = assumed
            .iter()
            .all(|condition| enabled.contains(condition.get()));
        Self {
            quick: if is_quick {
                enabled.clone()
            } else {
                Enabled::NONE
            },
            enabled,
        }
    }

    #[inline(always)]
    fn holds(&self, condition: U16) -> bool {
        self.enabled.contains(condition.get())
    }
}
