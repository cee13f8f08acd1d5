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

/// The index of the entry that `lookup` has for `inst`, in the table for a style. `PAIRS` says
/// whether it may have a second operand.
#[inline(always)]
pub(super) fn entry<const PAIRS: bool>(lookup: &Lookup, inst: &Inst, hex: bool) -> usize {
    let value = |operand: u8| inst.value(operand.into()) as i32;
    let mut key = value(lookup.first).wrapping_sub(lookup.lowest.get());
    if PAIRS {
        key = key.wrapping_add(value(lookup.second).wrapping_mul(lookup.factor.into()));
    }
    (key as u32)
        .min(lookup.last.get())
        .wrapping_add(lookup.starts[usize::from(hex)].get().into()) as usize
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

    /// The first line of the variant that applies, if the opcode has any. Without `FULL` it gives
    /// up unless the first variant that passes its tests is enabled. Without `WIDE` it expects
    /// tests of one operand.
    #[inline(always)]
    pub fn line<'l, const FULL: bool, const WIDE: bool>(
        &self,
        inst: &Inst,
        selection: &Selection,
        lines: &'l [Line],
    ) -> Option<&'l Line> {
        let mask = |index: usize| Some(self.masks.get(index)?.get());
        let of_one = |test| mask(entry::<false>(test, inst, false));
        let of_two = |test| mask(entry::<true>(test, inst, false));
        let mut group = inst.opcode().index();
        loop {
            let variants = self.variants.get(group)?;
            let selector = self.rows.get(usize::from(variants.selector.get()))?;
            let [first, second, third] = &selector.tests;
            let first = if WIDE || first.factor != 0 {
                of_two(first)
            } else {
                of_one(first)
            };
            let mut passing = first? & of_one(second)? & of_one(third)?;
            if !selector.more_tests.is_empty() {
                for test in selector.more_tests.of(self.tests) {
                    passing &= of_two(test)?;
                }
            }
            while passing != 0 {
                let line = lines
                    .get(usize::from(variants.lines.get()) + passing.trailing_zeros() as usize)?;
                if selection.holds(line.condition) {
                    return Some(line);
                }
                passing &= FULL.then(|| passing - 1)?;
            }
            group = FULL.then(|| selector.next.get().into())?;
        }
    }
}
