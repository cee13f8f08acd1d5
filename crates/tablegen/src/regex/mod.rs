//! POSIX extended regular expressions over bytes, with back-references, as LLVM reads them.
//!
//! The regex crates have another syntax, and none that matches back-references tells how much work it did.

mod parse;
mod search;

use self::parse::Parser;

/// One bit for each byte.
#[derive(Clone, Copy, Default)]
struct ByteSet([u64; 4]);

impl ByteSet {
    fn add(&mut self, wanted: impl Fn(&u8) -> bool) {
        for byte in (0..=u8::MAX).filter(wanted) {
            self.0[usize::from(byte / 64)] |= 1 << (byte % 64);
        }
    }

    fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }
}

/// A state of the matcher. Jumps are relative, so that a repetition can copy what it repeats.
#[derive(Clone, Copy)]
enum State {
    Byte(u8),
    Any,
    /// A byte of the set with this index.
    Set(u32),
    Start,
    End,
    WordStart,
    WordEnd,
    /// Tries the next state, and failing that the one at this distance.
    Fork(i32),
    Jump(i32),
    /// Keeps the position in a register.
    Save(u32),
    /// Skips the next state at the position in a register, so that a loop ends once it reads nothing.
    Advanced(u32),
    /// The text between the positions in a register and in the next.
    Again(u32),
}

pub struct Regex {
    states: Vec<State>,
    sets: Vec<ByteSet>,
    registers: u32,
    has_references: bool,
}

impl Regex {
    /// The error completes "is no regular expression: ".
    pub fn new(pattern: &str) -> Result<Self, String> {
        Parser::run(pattern.as_bytes())
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.states[..]) + size_of_val(&self.sets[..])
    }

    /// Text with which every match starts, at the start of its subject.
    pub fn prefix(&self) -> Vec<u8> {
        let [State::Start, rest @ ..] = &self.states[..] else {
            return Vec::new();
        };
        let byte = |state: &State| match *state {
            State::Byte(byte) => Some(byte),
            _ => None,
        };
        rest.iter().map_while(byte).collect()
    }
}
