//! The function around a snippet: set-up, the loop, and the way back.

use exegete_sandbox::layout::{CODE_ALIGNMENT, HARNESS, STACK};
use exegete_sandbox::{Fill, Program};

use super::Risc;
use crate::Error;
use crate::plan::{Definition, Snippet, Value, View, encode};

pub const STACK_POINTER: u64 = STACK.start + 0x2_0000;

/// The caller's stack pointer and return address lie before this offset in the harness's page.
const CONSTANTS: i64 = 64;

impl Risc {
    pub(super) fn program(&self, snippet: &Snippet) -> Result<Program, Error> {
        let missing = || Error::Architecture(self.isa.arch());
        let mut code = Vec::with_capacity(2048);
        let constants = self.set_up(snippet, &mut code)?;
        // Compressed code in the prologue could leave the address at two bytes over.
        let nop = [self.dialect.nop(self).ok_or_else(missing)?];
        while code.len() % CODE_ALIGNMENT >= 4 {
            encode(self.isa, &nop, &mut code)?;
        }
        let top = code.len();
        encode(self.isa, snippet.instructions(), &mut code)?;
        let unit = top..code.len();
        (1..snippet.units).for_each(|_| code.extend_from_within(unit.clone()));
        encode(self.isa, &snippet.tail, &mut code)?;
        let end = self
            .dialect
            .loop_end(self, (code.len() - top) as i64)
            .zip(self.dialect.way_back(self));
        let (loop_end, way_back) = end.ok_or_else(missing)?;
        encode(self.isa, loop_end.iter().chain(&way_back), &mut code)?;

        let mut memory = snippet.memory.clone();
        if !constants.is_empty() {
            let pattern: Vec<u8> = constants
                .iter()
                .flat_map(|bits| bits.to_le_bytes())
                .collect();
            memory.push(Fill {
                address: HARNESS.start + CONSTANTS as u64,
                length: pattern.len() as u32,
                pattern,
            });
        }
        Ok(Program {
            code,
            memory,
            ..Program::default()
        })
    }

    /// Appends everything before the loop, and gives the constants that it loads.
    pub(super) fn set_up(&self, snippet: &Snippet, code: &mut Vec<u8>) -> Result<Vec<u64>, Error> {
        let mut constants: Vec<u64> = Vec::new();
        let mut instructions = self.dialect.entry(self);
        for definition in &snippet.definitions {
            let bits = if let Value::Bits(bits) = definition.value {
                bits
            } else {
                0
            };
            let index = constants
                .iter()
                .position(|&known| known == bits)
                .unwrap_or(constants.len());
            constants.extend((index == constants.len()).then_some(bits));
            let View { number, span, .. } = definition.register;
            for number in number..number + span {
                let member = Definition {
                    register: View {
                        number,
                        span: 1,
                        ..definition.register
                    },
                    ..*definition
                };
                let more = self
                    .dialect
                    .define(self, &member, CONSTANTS + 8 * index as i64);
                instructions = instructions
                    .zip(more)
                    .map(|(instructions, more)| [instructions, more].concat());
            }
        }
        let instructions = instructions.ok_or(Error::Architecture(self.isa.arch()))?;
        encode(self.isa, instructions.iter().chain(&snippet.prologue), code)?;
        Ok(constants)
    }
}
