//! Matches by backtracking.

use super::{Regex, State};

const UNSET: u32 = u32::MAX;

/// What to do when a path fails.
enum Retreat {
    Resume { state: u32, at: u32 },
    Restore { register: u32, at: u32 },
}

impl Regex {
    /// Whether it matches a part of `text`, and the steps that this took. It gives up after `most` steps.
    pub fn search(&self, text: &str, most: usize) -> (bool, usize) {
        let text = text.as_bytes();
        // Without back-references a fork fails at a place as it did before, so each is taken only once.
        let forks = match self.has_references {
            true => 0,
            false => self.states.len().saturating_mul(text.len() + 1),
        };
        let mut steps = forks / 64 + self.registers as usize / 8;
        if steps > most {
            return (false, steps);
        }
        let mut taken = vec![0u64; forks.div_ceil(64)];
        let mut registers = vec![UNSET; self.registers as usize];
        let mut retreats = Vec::new();
        let is_word = |at: usize| {
            let byte = text.get(at);
            byte.is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let last_start = match self.states[..] {
            [State::Start, ..] => 0,
            _ => text.len(),
        };
        let (mut start, mut state, mut at) = (0, 0, 0);
        while steps <= most {
            steps += 1;
            let Some(&current) = self.states.get(state) else {
                return (true, steps);
            };
            let (mut distance, mut length) = (1, 0);
            let passes = match current {
                State::Byte(_) | State::Any | State::Set(_) => {
                    length = 1;
                    text.get(at)
                        .is_some_and(|&byte| self.accepts(current, byte))
                }
                State::Start => at == 0,
                State::End => at == text.len(),
                State::WordStart => is_word(at) && !is_word(at.wrapping_sub(1)),
                State::WordEnd => !is_word(at) && is_word(at.wrapping_sub(1)),
                State::Fork(other) => {
                    let index = state * (text.len() + 1) + at;
                    let is_new = taken.get_mut(index / 64).is_none_or(|bits| {
                        std::mem::replace(bits, *bits | 1 << (index % 64)) != *bits
                    });
                    retreats.extend(is_new.then_some(Retreat::Resume {
                        state: (state as u32).wrapping_add_signed(other),
                        at: at as u32,
                    }));
                    is_new
                }
                State::Jump(to) => {
                    distance = to;
                    true
                }
                State::Save(register) => {
                    let at = std::mem::replace(&mut registers[register as usize], at as u32);
                    retreats.push(Retreat::Restore { register, at });
                    true
                }
                State::Advanced(register) => {
                    distance += i32::from(registers[register as usize] == at as u32);
                    true
                }
                State::Again(register) => {
                    let [from, to] = [0, 1].map(|end| registers[register as usize + end] as usize);
                    text.get(from..to).is_some_and(|group| {
                        length = group.len();
                        steps += length / 16;
                        text[at..].starts_with(group)
                    })
                }
            };
            if passes {
                (state, at) = (state.wrapping_add_signed(distance as isize), at + length);
                continue;
            }
            (state, at) = loop {
                match retreats.pop() {
                    Some(Retreat::Resume { state, at }) => break (state as usize, at as usize),
                    Some(Retreat::Restore { register, at }) => registers[register as usize] = at,
                    None if start == last_start => return (false, steps),
                    None => {
                        start += 1;
                        break (0, start);
                    }
                }
            };
        }
        (false, steps)
    }

    fn accepts(&self, state: State, byte: u8) -> bool {
        match state {
            State::Byte(wanted) => byte == wanted,
            State::Set(set) => self.sets[set as usize].contains(byte),
            _ => true,
        }
    }
}
