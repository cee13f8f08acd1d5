//! Lays out the tests that choose between an opcode's variants.

use exegete_model::bitfield::{self, COMPARISONS, Comparison, Lookup, NO_ROW, Sections, Selector};
use exegete_model::container::{ContainerWriter, Pool, U16, index16};
use exegete_model::reach::ReachPool;
use exegete_model::{NEAR_SLOTS, PackError};

use super::{Key, Test};

/// Tests of one key share a table unless it would be longer than this.
const SHARED_KEYS: i64 = 512;

pub struct Selectors {
    rows: ReachPool<Selector>,
    tests: Pool<Lookup>,
    masks: ReachPool<U16>,
}

/// Tests that one look-up answers, each with the number of its variant.
struct Lane<'t> {
    key: Key,
    lowest: i64,
    highest: i64,
    tests: Vec<(usize, &'t Test)>,
}

/// A flat operand, if the printer can name it.
pub fn near(operand: u8) -> Result<u8, PackError> {
    (operand < NEAR_SLOTS)
        .then_some(operand)
        .ok_or(PackError::TooLarge)
}

/// A look-up of `key` whose entries, the one for other keys included, are `count` from `starts`.
pub fn lookup(
    key: Key,
    lowest: i64,
    count: usize,
    starts: [usize; 2],
) -> Result<Lookup, PackError> {
    Ok(Lookup {
        starts: [index16(starts[0])?, index16(starts[1])?],
        lowest: i32::try_from(lowest)
            .map_err(|_| PackError::TooLarge)?
            .into(),
        last: index16(count - 1)?,
        first: near(key.first)?,
        second: near(key.second)?,
        factor: key.factor,
    })
}

impl Selectors {
    /// It starts with the selector that picks nothing.
    pub fn new() -> Self {
        let mut rows = ReachPool::default();
        rows.place(&[Selector {
            next: NO_ROW.into(),
            ..Selector::default()
        }]);
        Self {
            rows,
            tests: Pool::default(),
            masks: ReachPool::default(),
        }
    }

    /// The number of the selector for variants with these tests.
    pub fn add(&mut self, variants: &[&[Test]], next: U16) -> Result<U16, PackError> {
        let all = u16::MAX >> (bitfield::GROUP - variants.len());
        let passes_all = Comparison {
            masks: [all.into(); 2],
            ..Comparison::default()
        };
        let (mut comparisons, mut lanes) = (Vec::new(), Vec::<Lane<'_>>::new());
        for (variant, tests) in variants.iter().enumerate() {
            for test in *tests {
                if let Some(masks) = compare(&mut comparisons, test, passes_all) {
                    masks[usize::from(!test.is_among)] &= !(1 << variant);
                    continue;
                }
                let ends = [test.values.first(), test.values.last()];
                let [lowest, highest] = ends.map(|end| end.copied().unwrap_or(0));
                let is_near = |lane: &Lane<'_>| {
                    let joint = lane.highest.max(highest) - lane.lowest.min(lowest);
                    joint <= SHARED_KEYS.max(2 * (lane.highest - lane.lowest))
                };
                match lanes
                    .iter_mut()
                    .find(|lane| lane.key == test.key && is_near(lane))
                {
                    Some(lane) => {
                        (lane.lowest, lane.highest) =
                            (lane.lowest.min(lowest), lane.highest.max(highest));
                        lane.tests.push((variant, test));
                    }
                    None => lanes.push(Lane {
                        key: test.key,
                        lowest,
                        highest,
                        tests: vec![(variant, test)],
                    }),
                }
            }
        }
        let lookups = lanes.iter().map(|lane| {
            let mask = |key| {
                let failing = lane.tests.iter().filter(|(_, test)| !test.passes(key));
                U16::new(failing.fold(all, |mask, (variant, _)| mask & !(1 << variant)))
            };
            let masks: Vec<U16> = (lane.lowest..=lane.highest + 1).map(mask).collect();
            lookup(
                lane.key,
                lane.lowest,
                masks.len(),
                [self.masks.place(&masks); 2],
            )
        });
        let lookups = lookups.collect::<Result<Vec<_>, _>>()?;
        let more_tests = self.tests.add(&lookups)?;
        self.rows.place16(&[Selector {
            comparisons: std::array::from_fn(|index| {
                *comparisons.get(index).unwrap_or(&passes_all)
            }),
            more_tests,
            next,
        }])
    }

    pub fn write(self, sections: &mut Sections<&mut ContainerWriter>) {
        sections.reach(bitfield::SELECTORS, &self.rows);
        sections.section(bitfield::TESTS, self.tests.rows());
        sections.reach(bitfield::MASKS, &self.masks);
    }
}

/// The masks of the comparison that answers `test`, if it is of one operand and one value and
/// there is room for it.
fn compare<'c>(
    comparisons: &'c mut Vec<Comparison>,
    test: &Test,
    fresh: Comparison,
) -> Option<&'c mut [U16; 2]> {
    let (&[value], 0) = (&test.values[..], test.key.factor) else {
        return None;
    };
    let (operand, value) = (
        near(test.key.first).ok()?,
        i32::try_from(value).ok()?.into(),
    );
    let is_same = |other: &Comparison| (other.operand, other.value) == (operand, value);
    if comparisons.len() < COMPARISONS && !comparisons.iter().any(is_same) {
        comparisons.push(Comparison {
            operand,
            value,
            ..fresh
        });
    }
    Some(&mut comparisons.iter_mut().find(|other| is_same(other))?.masks)
}
