//! Tells another build from the binary by whether addresses fall on its instructions.

use super::decode::{Decoder, find};
use crate::binary::{Binary, FunctionId};

/// How many distinct addresses are checked against the code.
const MOST_CHECKED: usize = 400;
/// This many addresses that fit are more than chance.
const CONVINCING: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Check {
    fitting: usize,
    /// Those in code that decodes.
    judged: usize,
}

impl Check {
    /// Each of `addresses` should be that of an instruction, and of a branch where the flag says so.
    pub fn new(binary: &Binary, addresses: impl Iterator<Item = (u64, bool)>) -> Self {
        let mut check = Self::default();
        let Some(decoder) = Decoder::new(binary) else {
            return check;
        };
        let place = |(address, is_branch)| {
            binary
                .locate(address)
                .map(|(id, offset)| (id, offset, is_branch))
        };
        let mut places: Vec<(FunctionId, u32, bool)> = addresses.filter_map(place).collect();
        places.sort_unstable();
        places.dedup();
        let some = Vec::from_iter(
            places
                .iter()
                .step_by(places.len().div_ceil(MOST_CHECKED).max(1)),
        );
        let stripes = binary.code_stripes(&some, |place| place.0);
        for group in stripes.flat_map(|stripe| stripe.chunk_by(|a, b| a.0 == b.0)) {
            let mut instructions = Vec::new();
            if !decoder.for_each(group[0].0, |instruction, _| instructions.push(instruction)) {
                continue;
            }
            for &&(_, offset, is_branch) in group {
                let fits = find(&instructions, offset)
                    .is_some_and(|found| !is_branch || found.role.is_branch());
                check.fitting += usize::from(fits);
                check.judged += 1;
            }
        }
        check
    }

    pub fn wrong(self) -> usize {
        self.judged - self.fitting
    }

    pub fn is_convincing(self) -> bool {
        self.fitting >= CONVINCING
    }

    /// Why the addresses are not the binary's, if they are not.
    pub fn misfit(self, binary_name: &str) -> Option<String> {
        let (wrong, judged) = (self.wrong(), self.judged);
        (wrong >= 2 && wrong * 5 >= judged).then(|| {
            format!(
                "{wrong} of {judged} sampled addresses do not fit the instructions of {binary_name}"
            )
        })
    }
}
