//! BOLT Address Translation: the note that maps an optimized binary back to its input.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::cursor::Cursor;

const NT_BOLT_BAT: u32 = 1;

#[derive(Debug, Default)]
pub(crate) struct Bat {
    /// By output address.
    fragments: FxHashMap<u64, Fragment>,
    functions: Vec<BatFunction>,
}

/// A function of the input.
#[derive(Debug, Default)]
pub(crate) struct BatFunction {
    /// That of its main fragment in the output.
    pub address: u64,
    pub hash: u64,
    pub block_count: u32,
    /// The index and hash of blocks, by input offset.
    pub blocks: BTreeMap<u32, (u32, u64)>,
    /// The input offsets of its secondary entry points.
    pub entries: Vec<u32>,
}

#[derive(Debug)]
pub(crate) struct Fragment {
    function: usize,
    /// In order of output offset.
    points: Vec<Point>,
}

/// The start of a block, or a branch or call.
#[derive(Clone, Copy, Debug)]
struct Point {
    output: u32,
    input: u32,
    is_branch: bool,
}

impl Bat {
    pub fn parse(note: &[u8]) -> Option<Self> {
        let mut note = Cursor(note);
        let (name_size, size, kind) = (note.u32()?, note.u32()?, note.u32()?);
        let name = note.bytes(u64::from(name_size).next_multiple_of(4))?;
        let mut note = Cursor(
            note.bytes(size.into())
                .filter(|_| name.starts_with(b"BOLT") && kind == NT_BOLT_BAT)?,
        );
        let mut bat = Self::default();
        let mut address = 0u64;
        for _ in 0..note.uleb()? {
            address = address.wrapping_add(note.uleb()?);
            let (hash, block_count) = (note.u64()?, note.uleb()? as u32);
            let entry_count = note.uleb()?;
            bat.functions.push(BatFunction {
                address,
                hash,
                block_count,
                ..Default::default()
            });
            bat.read_fragment(&mut note, &mut address, bat.functions.len() - 1, 0)?;
            let mut entry = 0u32;
            for _ in 0..entry_count {
                entry = entry.wrapping_add(note.uleb()? as u32);
                bat.functions.last_mut()?.entries.push(entry);
            }
        }
        let mut function = 0usize;
        for _ in 0..note.uleb()? {
            address = address.wrapping_add(note.uleb()?);
            function = function.wrapping_add(note.uleb()? as usize);
            let skew = note.uleb()?;
            bat.read_fragment(&mut note, &mut address, function, skew)?;
        }
        // The note has no version, and earlier ones of BOLT lay it out in other ways.
        note.0.is_empty().then_some(bat)
    }

    /// Each `address` is a distance from the last. Leading points are `skew` from their input.
    fn read_fragment(
        &mut self,
        note: &mut Cursor,
        address: &mut u64,
        function: usize,
        skew: u64,
    ) -> Option<()> {
        let start = *address;
        let blocks = &mut self.functions.get_mut(function)?.blocks;
        let (count, unmoved) = (note.uleb()?, note.uleb()?);
        let branch_bits = note.bytes(unmoved.div_ceil(8))?;
        let mut points = Vec::new();
        // The input offset, above a bit that marks a branch.
        let mut tagged = 0u64;
        let mut block = 0u32;
        for index in 0..count {
            *address = address.wrapping_add(note.uleb()?);
            let output = address.wrapping_sub(start);
            tagged = if index < unmoved {
                let is_branch = branch_bits[index as usize / 8] >> (index % 8) & 1;
                output.wrapping_add(skew) << 1 | u64::from(is_branch)
            } else {
                tagged.wrapping_add_signed(note.sleb()?)
            };
            let point = Point {
                output: output as u32,
                input: tagged as u32 >> 1,
                is_branch: tagged & 1 != 0,
            };
            if !point.is_branch {
                let hash = note.u64()?;
                block = block.wrapping_add(note.uleb()? as u32);
                blocks.entry(point.input).or_insert((block, hash));
            }
            points.push(point);
        }
        points.sort_by_key(|point| point.output);
        self.fragments
            .entry(start)
            .or_insert(Fragment { function, points });
        Some(())
    }

    /// The fragment at an output address, and the function that it is part of.
    pub fn fragment(&self, address: u64) -> Option<(&Fragment, &BatFunction)> {
        let fragment = self.fragments.get(&address)?;
        Some((fragment, &self.functions[fragment.function]))
    }
}

impl BatFunction {
    /// The offset, index and hash of the block that holds an input offset.
    pub fn block_at(&self, offset: u32) -> Option<(u32, u32, u64)> {
        let (&start, &(index, hash)) = self.blocks.range(..=offset).next_back()?;
        Some((start, index, hash))
    }
}

impl Fragment {
    fn up_to(&self, output: u32) -> &[Point] {
        &self.points[..self.points.partition_point(|point| point.output <= output)]
    }

    pub fn input_offset(&self, output: u32) -> u32 {
        let point = self.up_to(output).last();
        point.map_or(output, |point| {
            point.input.wrapping_add(output - point.output)
        })
    }

    /// A branch that BOLT added has no place in the input, so it stands at the start of its block.
    pub fn input_offset_of_branch(&self, output: u32) -> u32 {
        self.up_to(output)
            .last()
            .map_or(output, |point| point.input)
    }

    /// The pairs of input blocks that control passes between, running from `start` to `end`.
    pub fn fall_throughs(&self, start: u32, end: u32) -> impl Iterator<Item = (u32, u32)> {
        let first = self.up_to(start).iter().rposition(|point| !point.is_branch);
        let passed = first
            .filter(|_| start < end)
            .and_then(|first| self.up_to(end).get(first..));
        let blocks = passed
            .unwrap_or_default()
            .iter()
            .filter(|point| !point.is_branch);
        blocks
            .clone()
            .zip(blocks.skip(1))
            .map(|(from, to)| (from.input, to.input))
    }
}
