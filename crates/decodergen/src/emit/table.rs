//! The compact table that generated decoders walk.
//!
//! Numbers are little-endian *cells*: two bytes each, or four if the target needs that. Everything starts at a
//! multiple of four bytes, and an address counts those. Kinds of node have ranges of addresses, not tags:
//!
//! | part | contents |
//! |---|---|
//! | header | cells: the root, the first list, the first record, the width in bits; 32 bits each: the mask and the value that all encodings share |
//! | switches | four bytes: start and length of the low field, then of the high one; a cell for each case |
//! | lists | the addresses of records to try in order, then 0 |
//! | records | cells: the opcode and the shape's address; the value of the fixed bits |
//! | shapes | cells: the action and the predicate (0 for none); the mask of the fixed bits |
//!
//! Values and masks have as many 32-bit limbs as the width needs.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::tree::{Node, Tree};
use crate::{Decoder, InstructionSet, Table, Word};

/// The bytes of each of a decoder's tables.
pub(super) struct Tables {
    pub cell_bytes: usize,
    pub bytes: Vec<Vec<u8>>,
}

impl Tables {
    /// `actions` holds, for each encoding, the number by which the output knows how to read its operands.
    pub fn new(decoder: &Decoder, actions: &[u32]) -> Self {
        let summary = Summary::new(decoder.set(), actions);
        let lay_out = |cell_bytes| {
            let mut largest = 0;
            let tables = decoder.tables().map(|(table, tree)| {
                let mut writer = Writer {
                    bytes: Vec::new(),
                    cell_bytes,
                    largest: 0,
                };
                writer.table(&summary, table, tree);
                largest |= writer.largest;
                writer.bytes
            });
            let bytes = tables.collect();
            (Self { cell_bytes, bytes }, largest)
        };
        match lay_out(2) {
            (narrow, ..=0xffff) => narrow,
            _ => lay_out(4).0,
        }
    }
}

/// What tables hold of each encoding. They list encodings by precedence, and in that order nearly
/// every visit to a whole one would miss the cache.
struct Summary {
    records: Vec<Record>,
    /// The action, the predicate and the mask.
    shapes: IndexSet<(u32, u32, Word), FxBuildHasher>,
}

#[derive(Clone, Copy)]
struct Record {
    opcode: u32,
    shape: u32,
    value: Word,
}

impl Summary {
    fn new(set: &InstructionSet, actions: &[u32]) -> Self {
        let mut shapes = IndexSet::default();
        let records = set
            .encodings
            .iter()
            .zip(actions)
            .map(|(encoding, &action)| {
                let shape = (action, encoding.predicate_number(), encoding.mask);
                Record {
                    opcode: encoding.opcode,
                    shape: shapes.insert_full(shape).0 as u32,
                    value: encoding.value & encoding.mask,
                }
            });
        let records = records.collect();
        Self { records, shapes }
    }
}

struct Writer {
    bytes: Vec<u8>,
    cell_bytes: usize,
    /// All the cells, ORed.
    largest: u32,
}

impl Writer {
    fn table(&mut self, summary: &Summary, table: &Table, tree: &Tree) {
        let limbs = table.width.div_ceil(32);
        let cell_bytes = self.cell_bytes;
        let units = |cells: usize| (cells * cell_bytes).div_ceil(4) as u32;
        let nodes = || tree.nodes.iter().enumerate();

        let mut address = vec![0; tree.nodes.len()];
        let mut next = units(4) + 2;
        for (id, node) in nodes() {
            if let Node::Switch(_, cases) = node {
                address[id] = next;
                next += 1 + units(cases.len());
            }
        }
        let first_list = next;
        for (id, node) in nodes() {
            if let Node::Candidates(list) = node
                && list.len() != 1
            {
                address[id] = next;
                next += units(list.len() + 1);
            }
        }
        let record = |index: usize| next + index as u32 * (units(2) + limbs);
        for (id, node) in nodes() {
            if let Node::Candidates(list) = node
                && let [only] = list[..]
            {
                address[id] = record(only as usize);
            }
        }

        self.cells([
            address[tree.root as usize],
            first_list,
            record(0),
            table.width,
        ]);
        let records = tree.ranked.iter().map(|&id| summary.records[id as usize]);
        let records: Vec<_> = records.collect();
        let value = records.first().map_or(Word::ZERO, |first| first.value);
        let shared = records.iter().fold(!Word::ZERO, |shared, record| {
            let (_, _, mask) = summary.shapes[record.shape as usize];
            shared & mask & !(record.value ^ value)
        });
        self.limbs(shared, 1);
        self.limbs(value & shared, 1);
        for node in &tree.nodes {
            if let Node::Switch(selector, cases) = node {
                let (low, high) = (&selector.low, &selector.high);
                let high_start = if high.is_empty() {
                    low.start
                } else {
                    high.start
                };
                self.bytes.extend([
                    low.start as u8,
                    low.len() as u8,
                    high_start as u8,
                    high.len() as u8,
                ]);
                self.cells(cases.iter().map(|&case| address[case as usize]));
            }
        }
        for node in &tree.nodes {
            if let Node::Candidates(list) = node
                && list.len() != 1
            {
                self.cells(list.iter().map(|&rank| record(rank as usize)).chain([0]));
            }
        }
        let mut shapes = IndexSet::<_, FxBuildHasher>::default();
        for Record {
            opcode,
            shape,
            value,
        } in records
        {
            let (shape, _) = shapes.insert_full(shape);
            self.cells([opcode, record(tree.ranked.len() + shape)]);
            self.limbs(value, limbs);
        }
        for shape in shapes {
            let (action, predicate, mask) = summary.shapes[shape as usize];
            self.cells([action, predicate]);
            self.limbs(mask, limbs);
        }
    }

    /// Writes cells, and pads them to an address.
    fn cells(&mut self, cells: impl IntoIterator<Item = u32>) {
        for cell in cells {
            self.largest |= cell;
            match self.cell_bytes {
                2 => self.bytes.extend((cell as u16).to_le_bytes()),
                _ => self.bytes.extend(cell.to_le_bytes()),
            }
        }
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }

    fn limbs(&mut self, word: Word, limbs: u32) {
        for limb in 0..limbs {
            self.bytes
                .extend((word.field(32 * limb, 32) as u32).to_le_bytes());
        }
    }
}
