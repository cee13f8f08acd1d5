//! Chooses between an instruction's aliases and its own form.

use std::hint::select_unpredictable;

use exegete_model::PackError;
use exegete_model::bitfield::{
    self, Comparison, Format, Line, Lookup, Sections, Selector, Variants,
};
use exegete_model::container::{Container, U16};
use exegete_model::reach::Reach;

use super::Selection;
use crate::Inst;

pub(super) struct Selectors {
    first_opcode: usize,
    variants: &'static [Variants],
    rows: Reach<'static, Selector>,
    tests: &'static [Lookup],
    masks: Reach<'static, U16>,
    lines: Reach<'static, Line>,
}

/// The index of the entry that `lookup` has for `inst`, in the table for a style. `PAIRS` says
/// whether it may have a second operand.
#[inline(always)]
pub(super) fn entry<const PAIRS: bool>(lookup: &Lookup, inst: &Inst, hex: bool) -> usize {
    let value = |operand: u8| inst.near(operand) as i32;
    let mut key = value(lookup.first).wrapping_sub(lookup.lowest.get());
    if PAIRS {
        key = key.wrapping_add(value(lookup.second).wrapping_mul(lookup.factor.into()));
    }
    let within = (key as u32).min(lookup.last.get().into());
    usize::from(lookup.starts[usize::from(hex)]) + within as usize
}

impl Selectors {
    pub fn new(container: Sections<Container<'static>>) -> Result<Self, PackError> {
        Ok(Self {
            first_opcode: container
                .single::<U16>(bitfield::FIRST_OPCODE)?
                .get()
                .into(),
            variants: container.section(bitfield::VARIANTS)?,
            rows: container.reach(bitfield::SELECTORS)?,
            tests: container.section(bitfield::TESTS)?,
            masks: container.reach(bitfield::MASKS)?,
            lines: container.reach(bitfield::LINES)?,
        })
    }

    /// The first group of variants of the opcode, if it has any.
    #[inline(always)]
    pub fn variants(&self, inst: &Inst) -> Option<&'static Variants> {
        self.variants
            .get(inst.opcode().index().wrapping_sub(self.first_opcode))
    }

    /// The line of the variant that applies and the index of its format.
    /// Without `FULL` it gives up unless the first variant that passes its tests is enabled.
    #[inline(always)]
    pub fn variant<const FULL: bool>(
        &self,
        mut variants: &'static Variants,
        inst: &Inst,
        selection: &Selection,
    ) -> Option<(&Line, usize)> {
        let compare = |passing: u32, test: &Comparison| {
            let [unequal, equal] = test.masks.map(u32::from);
            let is_equal = inst.near(test.operand) as i32 == test.value.get();
            passing & select_unpredictable(is_equal, equal, unequal)
        };
        loop {
            let selector = self.rows.at(variants.selector);
            let mut passing = selector.comparisons.iter().fold(u32::MAX, compare);
            if !selector.more_tests.is_empty() {
                for test in selector.more_tests.of(self.tests) {
                    passing &= u32::from(*self.masks.at(entry::<true>(test, inst, false)));
                }
            }
            while passing != 0 {
                let variant = passing.trailing_zeros() as usize;
                let line = usize::from(variants.lines) + variant * Reach::<Line>::STEP;
                let line = self.lines.at(line);
                if selection.holds(line.condition) {
                    let first = usize::from(variants.formats);
                    return Some((line, first + variant * Reach::<Format>::STEP));
                }
                passing &= FULL.then(|| passing - 1)?;
            }
            variants = self
                .variants
                .get(FULL.then(|| usize::from(selector.next))?)?;
        }
    }
}
