//! Lays out the tests that choose between an opcode's variants.

use exegete_model::PackError;
use exegete_model::bitfield::{self, Lookup, Sections, Selector};
use exegete_model::container::{ContainerWriter, Pool, U16, index16};

use super::{Key, Test};

/// Tests of one key share a table unless it would be longer than this.
const SHARED_KEYS: i64 = 512;

#[derive(Default)]
pub struct Selectors {
    rows: Pool<Selector>,
    tests: Pool<Lookup>,
    masks: Pool<U16>,
}

/// Tests that one look-up answers, each with the number of its variant.
struct Lane<'t> {
    key: Key,
    lowest: i64,
    highest: i64,
    tests: Vec<(usize, &'t Test)>,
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
        last: u32::from(index16(count - 1)?.get()).into(),
        first: key.first,
        second: key.second,
        factor: key.factor,
        padding: 0,
    })
}

impl Selectors {
    /// The number of the selector for variants with these tests.
    pub fn add(&mut self, variants: &[&[Test]], next: U16) -> Result<U16, PackError> {
        let mut lanes: Vec<Lane<'_>> = Vec::new();
        for (variant, tests) in variants.iter().enumerate() {
            for test in *tests {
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
        let empty = || Lane {
            key: Key::default(),
            lowest: 0,
            highest: -1,
            tests: Vec::new(),
        };
        lanes.sort_by_key(|lane| lane.key.factor == 0);
        let pairs = lanes.iter().filter(|lane| lane.key.factor != 0).count();
        lanes.resize_with(lanes.len().max(pairs.max(1) + 2), empty);
        // Of the first three, only the first may have two operands.
        lanes[1..].rotate_left(pairs.saturating_sub(1));
        let all = u16::MAX >> (bitfield::GROUP - variants.len());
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
        let more_tests = self.tests.add(&lookups[3..])?;
        index16(self.rows.place(&[Selector {
            tests: [lookups[0], lookups[1], lookups[2]],
            more_tests,
            next,
            ..Selector::default()
        }]))
    }

    pub fn write(self, sections: &mut Sections<&mut ContainerWriter>) {
        sections.section(bitfield::SELECTORS, self.rows.rows());
        sections.section(bitfield::TESTS, self.tests.rows());
        sections.section(bitfield::MASKS, self.masks.rows());
    }
}
