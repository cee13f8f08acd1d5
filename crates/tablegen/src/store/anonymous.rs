//! The names `anonymous_N`. Most defs have one, and few are ever looked up, so they are not interned.

use super::DefId;

const PREFIX: &str = "anonymous_";

#[derive(Default)]
pub struct Anonymous {
    /// The def that has each number.
    pub defs: Vec<Option<DefId>>,
    /// Whether some def was given a name of this form.
    pub imitated: bool,
    /// All names so far, end to end.
    names: String,
}

/// Where the name with this number starts: each power of ten below it adds a digit to those from it on.
fn offset(number: usize) -> usize {
    let powers = std::iter::successors(Some(10), |power| Some(power * 10));
    number * (PREFIX.len() + 1)
        + powers
            .take_while(|&power| power < number)
            .map(|power| number - power)
            .sum::<usize>()
}

fn number_in(name: &str) -> Option<usize> {
    let digits = name.strip_prefix(PREFIX)?;
    digits
        .parse()
        .ok()
        .filter(|_| digits == "0" || !digits.starts_with(['0', '+']))
}

impl Anonymous {
    pub fn next(&mut self) -> u32 {
        let number = self.defs.len() as u32;
        self.defs.push(None);
        self.names.push_str(PREFIX);
        self.names.push_str(itoa::Buffer::new().format(number));
        number
    }

    pub fn name(&self, number: u32) -> &str {
        &self.names[offset(number as usize)..offset(number as usize + 1)]
    }

    pub fn def(&self, name: &str) -> Option<DefId> {
        *self.defs.get(number_in(name)?)?
    }

    pub fn could_be(&self, name: &str) -> bool {
        number_in(name).is_some()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.defs[..]) + self.names.len()
    }
}
