//! The first pass over a function, and the few bytes that are kept of it.

use exegete_isa::OpcodeId;

use super::references::References;
use super::tables::TableKind;
use super::{Decoder, Instruction, Role};
use crate::binary::FunctionId;

/// A function, decoded on its own.
#[derive(Debug, Default)]
pub(super) struct Scan {
    pub instructions: Packed,
    /// Whether all of it decodes.
    pub is_whole: bool,
    /// Whether BOLT leaves it alone for one of its instructions.
    pub is_refused: bool,
    /// The addresses inside functions that its operands take.
    pub code_addresses: Vec<u64>,
    /// In order of first use.
    pub tables: Vec<(u64, TableKind)>,
    /// The offsets of the instructions whose memory operand is a jump table.
    pub table_loads: Vec<u32>,
}

/// In order of function.
#[derive(Debug, Default)]
pub(super) struct Scans(pub Vec<(FunctionId, Scan)>);

impl Scans {
    pub fn get(&self, id: FunctionId) -> Option<&Scan> {
        let found = self.0.binary_search_by_key(&id, |scan| scan.0);
        found.ok().map(|index| &self.0[index].1)
    }
}

/// Instructions in about six bytes each.
#[derive(Debug, Default)]
pub(super) struct Packed {
    /// A bit for each offset at which one starts.
    starts: Box<[u64]>,
    /// The opcode, size and role of each.
    shapes: Box<[(OpcodeId, u8, Role)]>,
    /// Of those whose role has a target.
    targets: Box<[u64]>,
}

fn has_target(role: Role) -> bool {
    role.is_direct() || role == Role::Switch
}

impl Packed {
    fn new(instructions: &[Instruction]) -> Self {
        let words = instructions
            .last()
            .map_or(0, |last| last.offset as usize / 64 + 1);
        let mut starts = vec![0; words];
        let mut targets =
            Vec::with_capacity(instructions.iter().filter(|i| has_target(i.role)).count());
        for instruction in instructions {
            starts[instruction.offset as usize / 64] |= 1 << (instruction.offset % 64);
            targets.extend(has_target(instruction.role).then_some(instruction.target));
        }
        Self {
            starts: starts.into(),
            shapes: instructions
                .iter()
                .map(|i| (i.opcode, i.size, i.role))
                .collect(),
            targets: targets.into(),
        }
    }

    pub fn starts_at(&self, offset: u32) -> bool {
        let word = self.starts.get(offset as usize / 64);
        word.is_some_and(|word| word >> (offset % 64) & 1 != 0)
    }

    pub fn ranks(&self) -> Ranks<'_> {
        let mut count = 0;
        let before = |word: &u64| {
            count += word.count_ones();
            count - word.count_ones()
        };
        Ranks {
            packed: self,
            before: self.starts.iter().map(before).collect(),
        }
    }

    pub fn unpack(&self) -> Vec<Instruction> {
        let (mut word, mut bits) = (0, self.starts.first().copied().unwrap_or(0));
        let mut targets = self.targets.iter();
        let unpack = |&(opcode, size, role)| {
            while bits == 0 {
                word += 1;
                bits = self.starts[word];
            }
            let offset = word as u32 * 64 + bits.trailing_zeros();
            bits &= bits - 1;
            let target = has_target(role).then(|| targets.next()).flatten();
            Instruction {
                offset,
                size,
                role,
                opcode,
                target: target.copied().unwrap_or(0),
            }
        };
        self.shapes.iter().map(unpack).collect()
    }
}

/// Finds instructions by their offsets, with no search.
pub(super) struct Ranks<'a> {
    packed: &'a Packed,
    /// How many start before each word of bits.
    before: Vec<u32>,
}

impl Ranks<'_> {
    /// The position of the instruction that starts at `offset`.
    pub fn position(&self, offset: u32) -> Option<usize> {
        let word = offset as usize / 64;
        self.packed.starts_at(offset).then(|| {
            let earlier = self.packed.starts[word] & ((1 << (offset % 64)) - 1);
            (self.before[word] + earlier.count_ones()) as usize
        })
    }
}

impl Decoder<'_> {
    pub(super) fn scan(&self, id: FunctionId, references: &References) -> Scan {
        let function = self.binary.function(id);
        let mut scan = Scan::default();
        let mut instructions = Vec::with_capacity(function.size as usize / 4);
        scan.is_whole = self.for_each(id, |mut instruction, inst| {
            let is_padded = function.padded_size > function.size;
            let leaves = !function.contains(instruction.target);
            instruction.role = match instruction.role {
                Role::Call | Role::Jump | Role::ConditionalJump
                    if is_padded && instruction.target == function.end() =>
                {
                    Role::Unreachable
                }
                Role::Jump if leaves => Role::TailCall,
                Role::ConditionalJump if leaves => Role::ConditionalTailCall,
                role => role,
            };
            if self.is_x86() {
                self.inspect_x86(
                    id,
                    &instructions,
                    &mut instruction,
                    inst,
                    references,
                    &mut scan,
                );
            } else {
                let address = function.address + u64::from(instruction.offset);
                let taken = self
                    .aarch64_relative_address(inst, address)
                    .filter(|_| instruction.role == Role::Plain);
                scan.code_addresses.extend(taken);
            }
            instructions.push(instruction);
        });
        scan.table_loads.sort_unstable();
        scan.instructions = Packed::new(&instructions);
        scan.code_addresses
            .retain(|&address| self.binary.locate(address).is_some_and(|place| place.1 > 0));
        scan
    }
}
