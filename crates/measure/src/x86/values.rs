//! Values and addresses that keep instructions on their normal path.

use exegete_isa::{Flags, Opcode, OperandInfo};
use exegete_sandbox::Fill;
use exegete_sandbox::layout::{SCRATCH, STACK};

use crate::plan::numbers::{DOUBLE, HALF, SINGLE};

/// What address registers hold. Copies spread over the 256 bytes around it, which one byte of
/// displacement reaches.
pub const DATA: u64 = SCRATCH.start + 0x1100;
const WINDOW: i64 = 256;

/// Where string instructions write: in another part of the page than [`DATA`], since a load
/// waits for a store whose address has the same low 12 bits.
pub const DESTINATION: u64 = SCRATCH.start + 0x2900;

/// Room for the whole register state.
pub const STATE: u64 = SCRATCH.start + 0x8000;

/// An iteration's pushes or pops stay clear of [`DATA`]'s low 12 bits.
pub const STACK_POINTER: u64 = STACK.start + 0x2_0980;

/// All exceptions masked, and denormals flushed to zero: a chain that drifts needs no assist.
pub const MXCSR: u64 = 0x9fc0;

/// Linux's selector of the user's data segment.
pub const DATA_SELECTOR: u64 = 0x2b;

/// The lanes of an opcode's vector inputs.
pub fn lanes(opcode: Opcode) -> u64 {
    let mnemonic = opcode.mnemonic().trim_end_matches(['x', 'y', 'z']);
    let source = if mnemonic.contains("cvt") {
        mnemonic.split('2').next().unwrap_or(mnemonic)
    } else {
        mnemonic
    };
    match source.get(source.len().saturating_sub(2)..) {
        Some("pd" | "sd") => DOUBLE,
        Some("ph" | "sh") => HALF,
        _ => SINGLE,
    }
}

/// An immediate that needs the width of its encoding.
pub fn immediate(operand: OperandInfo, bytes: u16) -> i64 {
    const NOT_EQUAL: i64 = 5;
    match (operand.type_name(), bytes) {
        ("ccode", _) => NOT_EQUAL,
        ("AVX512RC" | "cflags", _) => 0,
        (_, 2) => 0x1234,
        (_, 4) => 0x1234_5678,
        (_, 8) => 0x1234_5678_9abc_def0,
        _ => 2,
    }
}

/// Aligned displacements from [`DATA`] that do not overlap, starting with 0.
pub fn cells(bytes: u16) -> Vec<i64> {
    let stride = usize::from(bytes.next_power_of_two().max(8));
    (0..WINDOW)
        .step_by(stride)
        .map(|offset| i64::from(offset as i8))
        .collect()
}

/// The cells of an operand of `opcode`. Stores of part of a word go to neighbouring words, since
/// each block of the cache that they leave with gaps may cost an extra step.
pub fn cells_of(opcode: Opcode, bytes: u16) -> Vec<i64> {
    let is_narrow = bytes < 4 && opcode.is(Flags::MAY_STORE);
    let packed = |cell| if is_narrow { cell / 2 } else { cell };
    cells(bytes).into_iter().map(packed).collect()
}

/// The memory around [`DATA`], filled with `pattern`.
pub fn data(pattern: &[u8]) -> Fill {
    Fill {
        address: DATA - WINDOW as u64 / 2,
        length: WINDOW as u32,
        pattern: pattern.to_vec(),
    }
}
