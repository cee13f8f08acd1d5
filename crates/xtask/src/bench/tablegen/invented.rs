//! A target of any size, which nothing was tuned to.

use std::fmt::Write;

const PRELUDE: &str = include_str!("invented.td");

/// A description with about this many instructions, at most 131,072.
pub fn description(instructions: usize) -> String {
    let mut operations: Vec<u32> = (0..1 << 15).collect();
    fastrand::Rng::with_seed(7).shuffle(&mut operations);
    let mut text = PRELUDE.to_owned();
    for (number, operation) in operations.iter().take(instructions / 4).enumerate() {
        if let feature @ 0..8 = number % 12 {
            let _ = write!(text, "let Predicates = [Has{feature}] in ");
        }
        let _ = writeln!(text, "defm OP{number} : Family<{operation}>;");
    }
    text
}
