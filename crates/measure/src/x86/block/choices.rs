//! The values that a block starts from, in each attempt to run it.

use crate::plan::numbers;
use exegete_isa::{Flags, Inst, Opcode};
use exegete_sandbox::Space;
use exegete_sandbox::layout::PAGE;

use super::flow::{Flow, MEMORY, numbers};
use crate::block::addresses::{POINTERS, POOL};
use crate::plan::{File, Value, View};
use crate::x86::{RSP, X86, values, x87};

/// Pages that the first-level TLB of any core holds, beside the harness's own.
const FEW_PAGES: u32 = 48;
const LINE: u64 = 64;
/// Room for 1 MiB on either side. The odd page spreads pointers over the sets of the TLB.
const POINTER_SPACING: u64 = 0x20_1000;
/// A prime, so that words at any regular distance differ, and a chase visits many cells.
const POOL_CELLS: u64 = 61;
const CELL_SPACING: u64 = 3 * LINE;
/// Not zero in either half, for a divisor.
const SMALL_WORDS: u64 = numbers::INTEGER << 32 | numbers::INTEGER;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Integers {
    /// An index or a stride is some cache lines, and memory holds what the code seems to need.
    Apart,
    /// An index is zero, which no scaling moves, and memory holds pointers.
    Zero,
    /// Everything is a pointer, for values that reach an address through memory.
    Pointers,
    /// No byte of memory is zero, for a narrow divisor, and none is large, for a loaded count.
    SmallBytes,
    /// Memory holds the least number that is not zero in each word.
    SmallWords,
}

#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub integers: Integers,
    pub most_pages: u32,
    /// Values that run away get their first value again after every pass.
    pub resets_each_pass: bool,
}

impl Attempt {
    /// Those that leave the code as it is come first. A block with a loop of its own gets few, as each
    /// may take half a second to fault.
    pub fn number(index: usize, has_loop: bool) -> Option<Self> {
        use Integers::{Apart, Pointers, SmallBytes, SmallWords, Zero};
        let stages: [(&[Integers], _, _); 4] = [
            (
                &[Apart, Zero, Pointers, SmallWords, SmallBytes],
                FEW_PAGES,
                false,
            ),
            (&[Apart, Pointers], Space::MOST_PAGES, false),
            (&[Apart, Zero, Pointers, SmallWords], FEW_PAGES, true),
            (&[Apart], Space::MOST_PAGES, true),
        ];
        let looping: [(&[Integers], _, _); 3] = [
            (&[Apart], FEW_PAGES, false),
            (&[Apart], Space::MOST_PAGES, false),
            (&[Apart], Space::MOST_PAGES, true),
        ];
        let stages = if has_loop { &looping[..] } else { &stages };
        let mut all = stages
            .iter()
            .flat_map(|&(choices, most_pages, resets_each_pass)| {
                choices.iter().map(move |&integers| Self {
                    integers,
                    most_pages,
                    resets_each_pass,
                })
            });
        all.nth(index)
    }

    pub fn note(self) -> Option<String> {
        (self.most_pages > FEW_PAGES)
            .then(|| format!("it touches over {FEW_PAGES} pages, so the figure may include misses"))
    }

    /// A value for each integer register.
    pub fn registers(self, flow: &Flow) -> [u64; 32] {
        let mut pointers = flow.pointers & flow.live;
        if self.integers == Integers::Pointers {
            pointers |= flow.live & !flow.upper_halves & !flow.counting;
        }
        let count = u64::from(pointers.count_ones().max(1));
        let mut values = [numbers::INTEGER; 32];
        let indices = flow.addressing & flow.live & !pointers;
        for (rank, number) in (1..).zip(numbers(indices)) {
            let is_zero = self.integers == Integers::Zero && flow.dividing >> number & 1 == 0;
            values[usize::from(number)] = if is_zero { 0 } else { rank * LINE };
        }
        numbers(flow.counting).for_each(|number| values[usize::from(number)] = LINE);
        numbers(flow.upper_halves).for_each(|number| values[usize::from(number)] = 0);
        // A load waits for an earlier store with the same low 12 bits, so the pointers share a page
        // evenly between them.
        for (rank, number) in (0..).zip(numbers(pointers).chain(numbers(1 << RSP & !pointers))) {
            let within = (PAGE / 16 + rank * PAGE / count) % PAGE / LINE * LINE;
            let start = POINTERS + (u64::from(number) + 1) * POINTER_SPACING;
            values[usize::from(number)] = start + within + best_shift(flow, number);
        }
        values
    }
}

/// The distance from a cache line that aligns the most accesses through a register.
fn best_shift(flow: &Flow, number: u8) -> u64 {
    let cost = |&shift: &u64| -> u64 {
        let through = flow
            .accesses
            .iter()
            .filter(|access| access.base == 1 << number);
        let misaligned =
            through.filter(|access| access.offset.wrapping_add(shift as i64) % access.bytes != 0);
        misaligned
            .map(|access| if access.must_align { 1 << 32 } else { 1 })
            .sum()
    };
    (0..LINE).min_by_key(cost).unwrap_or(0)
}

/// The value of a register that is no integer.
pub fn other_value(view: View, opcode: Opcode) -> Value {
    let is_index = ["gather", "scatter"]
        .iter()
        .any(|part| opcode.mnemonic().contains(part));
    Value::Bits(match view.file {
        File::Mask => u64::MAX,
        _ if is_index => 0,
        _ => values::lanes(opcode),
    })
}

impl X86 {
    /// What untouched memory holds.
    pub(super) fn memory_pattern(
        &self,
        attempt: Attempt,
        flow: &Flow,
        instructions: &[(usize, Inst)],
    ) -> Vec<u8> {
        let opcodes = instructions
            .iter()
            .map(|(_, inst)| self.isa.opcode(inst.opcode()));
        let mut loads = opcodes.filter(|opcode| opcode.is(Flags::MAY_LOAD));
        let word = match attempt.integers {
            Integers::SmallBytes => 0x0101_0101_0101_0101,
            Integers::SmallWords => numbers::INTEGER,
            Integers::Apart if flow.pointers & MEMORY == 0 => {
                match loads.find_map(needed_pattern) {
                    Some(pattern) if flow.addressing & MEMORY == 0 => return pattern,
                    _ => SMALL_WORDS,
                }
            }
            // Stores through two loaded pointers then rarely meet, and all cells fit the cache.
            _ => {
                let cell = |index: u64| POOL + PAGE + index * 2 % POOL_CELLS * CELL_SPACING;
                return (0..POOL_CELLS)
                    .flat_map(|index| cell(index).to_le_bytes())
                    .collect();
            }
        };
        word.to_le_bytes().to_vec()
    }
}

/// What a load needs in order to stay on its normal path, if it is no integer load.
fn needed_pattern(opcode: Opcode) -> Option<Vec<u8>> {
    let has_type = |name| opcode.operands().any(|operand| operand.type_name() == name);
    let is_vector = |operand: exegete_isa::OperandInfo| {
        operand
            .class()
            .is_some_and(|class| !class.name().starts_with("GR"))
    };
    Some(match opcode.mnemonic() {
        "ldmxcsr" | "vldmxcsr" => (values::MXCSR as u32).to_le_bytes().to_vec(),
        "fldcw" | "fldenv" => x87::CONTROL_WORD.to_le_bytes().to_vec(),
        "fld" if has_type("f80mem") => (0x3fff_u128 << 64 | 1 << 63).to_le_bytes().to_vec(),
        _ if has_type("f64mem") => numbers::DOUBLE.to_le_bytes().to_vec(),
        _ if has_type("f32mem") || opcode.operands().any(is_vector) => {
            values::lanes(opcode).to_le_bytes().to_vec()
        }
        _ => return None,
    })
}
