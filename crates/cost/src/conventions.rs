//! The constants and functions that scheduling predicates name, and that `.td` files do not define.

use crate::Argument;

/// x86's condition codes, in the order of their encodings.
const CONDITIONS: [&str; 16] = [
    "O", "NO", "B", "AE", "E", "NE", "BE", "A", "S", "NS", "P", "NP", "L", "GE", "LE", "G",
];

/// AArch64's shifts and then its extensions, each in the order of their encodings.
const MODIFIERS: [&str; 13] = [
    "LSL", "LSR", "ASR", "ROR", "MSL", "UXTB", "UXTH", "UXTW", "UXTX", "SXTB", "SXTH", "SXTW",
    "SXTX",
];
const FIRST_EXTENSION: i64 = 5;

pub(crate) fn constant(name: &str) -> Option<i64> {
    let (names, name): (&[&str], _) = match name.strip_prefix("COND_") {
        Some(condition) => (&CONDITIONS, condition),
        None => (&MODIFIERS, name),
    };
    Some(names.iter().position(|&known| known == name)? as i64)
}

/// One field of an immediate that packs several.
pub(crate) fn map(function: &str, value: i64) -> Option<i64> {
    Some(match function {
        "getShiftValue" => value & 63,
        "getShiftType" => value >> 6 & 7,
        "getArithShiftValue" => value & 7,
        "getArithExtendType" => FIRST_EXTENSION + (value >> 3 & 7),
        "getMemDoShift" => value & 1,
        "getMemExtendType" => FIRST_EXTENSION + (value >> 1 & 7),
        _ => return None,
    })
}

pub(crate) fn call(function: &str, operands: &[Argument], is_locked: bool) -> Option<bool> {
    let has_register_in = |files: &[char]| {
        operands.iter().any(|operand| {
            matches!(operand, Argument::Register(name)
                if name.strip_prefix(files).is_some_and(|number| number.parse::<u8>().is_ok()))
        })
    };
    Some(match function {
        "hasLockPrefix" => is_locked,
        "isHForm" => has_register_in(&['H']),
        "isQForm" => has_register_in(&['Q']),
        "isFpOrNEON" => has_register_in(&['B', 'H', 'S', 'D', 'Q']),
        _ => return None,
    })
}
