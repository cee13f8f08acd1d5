//! Chooses between an instruction's aliases and its own form.

use exegete_model::PackError;
use exegete_model::bitfield::{self, Line, Lookup, Sections, Selector, Variants};
use exegete_model::container::{Container, U16};

use super::Selection;
use crate::Inst;

pub(super) struct Selectors {
    variants: &'static [Variants],
    rows: &'static [Selector],
    tests: &'static [Lookup],
    masks: &'static [U16],
}

/// The index of the entry that `lookup` has for `inst`, in the table for a style.
#[inline(always)]
pub(super) fn entry(lookup: &Lookup, inst: &Inst, hex: bool) -> usize {
    let second = inst
        .value(lookup.second.into())
        .wrapping_mul(lookup.factor.into());
    let key = inst
        .value(lookup.first.into())
        .wrapping_add(second)
        .wrapping_sub(lookup.lowest.get().into());
    lookup.starts[usize::from(hex)].get() as usize
        + (key as u64).min(lookup.last.get().into()) as usize
}

impl Selectors {
    pub fn new(container: Sections<Container<'static>>) -> Result<Self, PackError> {
        Ok(Self {
            variants: container.section(bitfield::VARIANTS)?,
            rows: container.section(bitfield::SELECTORS)?,
            tests: container.section(bitfield::TESTS)?,
            masks: container.section(bitfield::MASKS)?,
        })
    }

    /// The first line of the variant that applies, if the opcode has any.
    #[inline(always)]
    pub fn line<'l>(
        &self,
        inst: &Inst,
        selection: &Selection,
        lines: &'l [Line],
    ) -> Option<&'l Line> {
        let mask = |test| Some(self.masks.get(entry(test, inst, false))?.get());
        let mut group = inst.opcode().index();
        loop {
            let variants = self.variants.get(group)?;
            let selector = self.rows.get(usize::from(variants.selector.get()))?;
            let [first, second, third] = &selector.tests;
            let mut passing = mask(first)? & mask(second)? & mask(third)?;
            if !selector.more_tests.is_empty() {
                for test in selector.more_tests.of(self.tests) {
                    passing &= mask(test)?;
                }
            }
            while passing != 0 {
                let line = lines
                    .get(usize::from(variants.lines.get()) + passing.trailing_zeros() as usize)?;
                if selection.holds(line.condition) {
                    return Some(line);
                }
                passing &= passing - 1;
            }
            group = selector.next.get().into();
        }
    }
}
