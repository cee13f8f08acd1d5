//! Turns a pattern into states.

use super::{ByteSet, Regex, State};
use crate::limits;

/// The largest number in `{m,n}`, as in POSIX.
const MOST_REPEATS: usize = 255;
/// The groups that a back-reference can name. Each has two registers.
const NUMBERED: u32 = 9;

type Parsed<T> = Result<T, String>;

pub struct Parser<'a> {
    rest: &'a [u8],
    regex: Regex,
    groups: u32,
    /// A bit for each numbered group that has ended.
    closed: u32,
}

impl<'a> Parser<'a> {
    pub fn run(pattern: &'a [u8]) -> Parsed<Regex> {
        let regex = Regex {
            states: Vec::new(),
            sets: Vec::new(),
            registers: 2 * NUMBERED,
            has_references: false,
        };
        let mut parser = Self {
            rest: pattern,
            regex,
            groups: 0,
            closed: 0,
        };
        parser.alternatives(0)?;
        match parser.rest {
            [] => Ok(parser.regex),
            _ => Err("a `)` has no `(`".into()),
        }
    }

    fn eat(&mut self, text: &str) -> bool {
        let rest = self.rest.strip_prefix(text.as_bytes());
        rest.map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self, missing: &str) -> Parsed<u8> {
        let byte = self.rest.split_off_first().copied();
        byte.ok_or_else(|| format!("it ends before {missing}"))
    }

    fn len(&self) -> usize {
        self.regex.states.len()
    }

    fn push(&mut self, states: &[State]) -> Parsed<()> {
        if self.len() + states.len() > limits::REGEX_STATES {
            return Err(limits::exceeded(limits::REGEX_STATES, "states"));
        }
        self.regex.states.extend(states);
        Ok(())
    }

    fn alternatives(&mut self, depth: usize) -> Parsed<()> {
        let mut exits = Vec::new();
        loop {
            let start = self.len();
            if let [] | [b'|' | b')', ..] = self.rest {
                return Err("it is empty, or an alternative is".into());
            }
            while !matches!(self.rest, [] | [b'|' | b')', ..]) {
                self.piece(depth)?;
            }
            if !self.eat("|") {
                break;
            }
            self.push(&[State::Jump(0)])?;
            let fork = State::Fork((self.len() - start + 1) as i32);
            self.regex.states.insert(start, fork);
            exits.push(self.len() - 1);
        }
        for exit in exits {
            self.regex.states[exit] = State::Jump((self.len() - exit) as i32);
        }
        Ok(())
    }

    fn at_repetition(&self) -> bool {
        matches!(
            self.rest,
            [b'*' | b'+' | b'?', ..] | [b'{', b'0'..=b'9', ..]
        )
    }

    /// An atom, and the repetition that may follow it.
    fn piece(&mut self, depth: usize) -> Parsed<()> {
        if self.at_repetition() {
            return Err("a repetition has nothing to repeat".into());
        }
        let (start, is_anchor) = (self.len(), self.rest.starts_with(b"^"));
        self.atom(depth)?;
        if is_anchor || !self.at_repetition() {
            return Ok(());
        }
        let (least, most) = self.bounds()?;
        let atom = self.regex.states.split_off(start);
        let len = atom.len() as i32;
        (0..least).try_for_each(|_| self.push(&atom))?;
        let Some(most) = most else {
            let register = self.regex.registers;
            self.regex.registers += 1;
            self.push(&[State::Fork(len + 4), State::Save(register)])?;
            self.push(&atom)?;
            return self.push(&[State::Advanced(register), State::Jump(-len - 3)]);
        };
        for left in (1..=(most - least) as i32).rev() {
            self.push(&[State::Fork(left * (len + 1))])?;
            self.push(&atom)?;
        }
        Ok(())
    }

    fn bounds(&mut self) -> Parsed<(usize, Option<usize>)> {
        match self.next("a repetition")? {
            b'*' => return Ok((0, None)),
            b'+' => return Ok((1, None)),
            b'?' => return Ok((0, Some(1))),
            _ => {}
        }
        let least = self.number().unwrap_or(0);
        let most = if self.eat(",") {
            self.number()
        } else {
            Some(least)
        };
        if !self.eat("}") || !(least..=MOST_REPEATS).contains(&most.unwrap_or(least)) {
            return Err(format!(
                "a count is not `{{m}}`, `{{m,}}` or `{{m,n}}` with m <= n <= {MOST_REPEATS}"
            ));
        }
        Ok((least, most))
    }

    fn number(&mut self) -> Option<usize> {
        let mut number = None;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.rest {
            let so_far = number.unwrap_or(0).min(MOST_REPEATS);
            (number, self.rest) = (Some(10 * so_far + usize::from(digit - b'0')), rest);
        }
        number
    }

    fn atom(&mut self, depth: usize) -> Parsed<()> {
        let state = match self.next("an atom")? {
            b'(' => return self.group(depth + 1),
            b'^' => State::Start,
            b'$' => State::End,
            b'.' => State::Any,
            b'[' if self.eat("[:<:]]") => State::WordStart,
            b'[' if self.eat("[:>:]]") => State::WordEnd,
            b'[' => {
                let set = self.bracket()?;
                self.regex.sets.push(set);
                State::Set(self.regex.sets.len() as u32 - 1)
            }
            b'\\' => match self.next("the character that `\\` escapes")? {
                digit @ b'1'..=b'9' => self.reference(u32::from(digit - b'1'))?,
                byte => State::Byte(byte),
            },
            byte => State::Byte(byte),
        };
        self.push(&[state])
    }

    fn reference(&mut self, group: u32) -> Parsed<State> {
        if self.closed >> group & 1 == 0 {
            return Err(format!(
                "`\\{0}` comes before the end of group {0}",
                group + 1
            ));
        }
        self.regex.has_references = true;
        Ok(State::Again(2 * group))
    }

    fn group(&mut self, depth: usize) -> Parsed<()> {
        if depth > limits::REGEX_NESTING {
            return Err(limits::exceeded(limits::REGEX_NESTING, "nested groups"));
        }
        let number = Some(self.groups).filter(|&number| number < NUMBERED);
        self.groups += 1;
        self.push(number.map(|number| State::Save(2 * number)).as_slice())?;
        if !matches!(self.rest, [] | [b')', ..]) {
            self.alternatives(depth)?;
        }
        self.next("the `)` of a group")?;
        self.closed |= number.map_or(0, |number| 1 << number);
        self.push(number.map(|number| State::Save(2 * number + 1)).as_slice())
    }

    /// A set, after its `[`. A backslash in it is itself.
    fn bracket(&mut self) -> Parsed<ByteSet> {
        let (mut set, is_inverted) = (ByteSet::default(), self.eat("^"));
        if let [first @ (b']' | b'-'), rest @ ..] = self.rest {
            set.add(|byte| byte == first);
            self.rest = rest;
        }
        while !self.eat("]") {
            if self.eat("[:") {
                set.add(self.class()?);
            } else if self.eat("[=") {
                let only = self.enclosed("=]")?;
                set.add(|&byte| byte == only);
            } else if self.rest.starts_with(b"-") && !self.rest.starts_with(b"-]") {
                return Err("a range in brackets has no start".into());
            } else {
                let first = self.member()?;
                let is_range = !self.rest.starts_with(b"-]") && self.eat("-");
                let last = if is_range { self.member()? } else { first };
                if last < first {
                    return Err("a range in brackets runs backwards".into());
                }
                set.add(|byte| (first..=last).contains(byte));
            }
        }
        Ok(ByteSet(
            set.0.map(|bits| if is_inverted { !bits } else { bits }),
        ))
    }

    fn member(&mut self) -> Parsed<u8> {
        if self.eat("[.") {
            self.enclosed(".]")
        } else {
            self.next("the `]` of a set")
        }
    }

    fn enclosed(&mut self, close: &str) -> Parsed<u8> {
        let byte = self.next("the `]` of a set")?;
        let found = self.eat(close).then_some(byte);
        found.ok_or_else(|| format!("`{close}` must follow a single character"))
    }

    fn class(&mut self) -> Parsed<fn(&u8) -> bool> {
        type Class = (&'static str, fn(&u8) -> bool);
        const CLASSES: [Class; 12] = [
            ("alnum:]", u8::is_ascii_alphanumeric),
            ("alpha:]", u8::is_ascii_alphabetic),
            ("blank:]", |byte| b" \t".contains(byte)),
            ("cntrl:]", u8::is_ascii_control),
            ("digit:]", u8::is_ascii_digit),
            ("graph:]", u8::is_ascii_graphic),
            ("lower:]", u8::is_ascii_lowercase),
            ("print:]", |byte| (b' '..=b'~').contains(byte)),
            ("punct:]", u8::is_ascii_punctuation),
            ("space:]", |byte| matches!(byte, b'\t'..=b'\r' | b' ')),
            ("upper:]", u8::is_ascii_uppercase),
            ("xdigit:]", u8::is_ascii_hexdigit),
        ];
        let found = CLASSES.into_iter().find(|(name, _)| self.eat(name));
        Ok(found.ok_or("`[:` starts no known class of characters")?.1)
    }
}
