//! Reads branch samples from perf's ring buffer.

use std::ops::Range;

use perf_event_open_sys::bindings::PERF_RECORD_SAMPLE;

use crate::{Branch, Branches};

/// In `perf_branch_entry`, 16 bits of cycles follow four flags.
const CYCLES_SHIFT: u32 = 4;

/// The `unread` samples of `ring`, whose only field is a branch stack. Each keeps its first
/// unbroken run of branches within `code`.
pub fn branches(ring: &[u8], unread: Range<u64>, code: &Range<u64>) -> Vec<Branches> {
    // Records are whole words, so no word straddles the ring's end.
    let (words, _) = ring.as_chunks::<8>();
    let word = |at: u64| u64::from_le_bytes(words[(at / 8) as usize % words.len()]);
    let offset = |address| {
        code.contains(&address)
            .then(|| (address - code.start) as u32)
    };
    let branch = |entry: u64| {
        Some(Branch {
            from: offset(word(entry))?,
            to: offset(word(entry + 8))?,
            cycles: (word(entry + 16) >> CYCLES_SHIFT) as u16,
        })
    };
    let mut samples = Vec::new();
    let mut at = unread.start;
    while at < unread.end {
        let (kind, size) = (word(at) as u32, (word(at) >> 48).max(8));
        if kind == PERF_RECORD_SAMPLE {
            let entries = (at + 16..at + size).step_by(24).take(word(at + 8) as usize);
            let inside = entries.map(branch).skip_while(Option::is_none);
            samples.push(inside.map_while(|branch| branch).collect());
        }
        at += size;
    }
    samples
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_that_wraps_around_the_ring_keeps_the_branches_of_the_program() {
        let lost = [2 | 24 << 48, 0, 0];
        let (outside, inside) = ([0x9000, 0x9008, 5 << 4], [0x1040, 0x1010, 300 << 4 | 0b10]);
        let sample = [&[9 | 88 << 48, 3][..], &outside, &inside, &outside].concat();
        let mut ring: Vec<u64> = [&lost[..], &sample, &[0; 2]].concat();
        ring.rotate_right(10);
        let bytes: Vec<u8> = ring.iter().flat_map(|word| word.to_le_bytes()).collect();
        let expected = Branch {
            from: 0x40,
            to: 0x10,
            cycles: 300,
        };
        assert_eq!(branches(&bytes, 80..192, &(0x1000..0x1100)), [[expected]]);
    }
}
