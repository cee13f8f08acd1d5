//! Interned names and strings.

use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::FxHasher;

use super::table::Table;
use super::{Arena, DefId, Res, Store, Val};
use crate::limits;

/// An interned string: equal texts have equal symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sym(pub u32);

/// A symbol's text, and what it names.
#[derive(Clone, Copy, Default)]
pub struct Meaning {
    start: u32,
    len: u32,
    pub def: Option<DefId>,
    /// One more than the slot where a field of this name was last found; 0 if none was ever declared.
    pub slot_hint: u16,
    /// Whether an expression refers to a field of this name.
    pub read_as_field: bool,
    /// Whether a variable or template argument ever had this name.
    pub names_variable: bool,
}

pub struct Strings {
    text: String,
    meanings: Arena<Meaning>,
    table: Table,
}

impl Default for Strings {
    fn default() -> Self {
        Self {
            text: String::new(),
            meanings: Arena::filled(Meaning::default(), 1),
            table: Table::default(),
        }
    }
}

fn hash(text: &[u8]) -> u32 {
    let mut hasher = FxHasher::default();
    hasher.write(text);
    hasher.finish() as u32
}

impl Strings {
    fn range(&self, sym: Sym) -> Range<usize> {
        let Meaning { start, len, .. } = self[sym];
        start as usize..start as usize + len as usize
    }

    pub fn get(&self, sym: Sym) -> &str {
        &self.text[self.range(sym)]
    }

    /// The texts that were interned after the first `count`.
    pub fn after(&self, count: usize) -> impl Iterator<Item = &str> {
        (count + 1..self.meanings.len()).map(|id| self.get(Sym(id as u32)))
    }

    pub fn len(&self, sym: Sym) -> usize {
        self[sym].len as usize
    }

    fn is(&self, id: u32, text: &[u8]) -> bool {
        &self.text.as_bytes()[self.range(Sym(id))] == text
    }

    pub fn find(&self, text: &str) -> Option<Sym> {
        let text = text.as_bytes();
        self.table.find(hash(text), |id| self.is(id, text)).map(Sym)
    }

    pub fn intern(&mut self, text: &str) -> Sym {
        let hash = hash(text.as_bytes());
        self.table
            .find(hash, |id| self.is(id, text.as_bytes()))
            .map(Sym)
            .unwrap_or_else(|| {
                self.text.push_str(text);
                self.add_tail(self.text.len() - text.len(), hash)
            })
    }

    /// Interns the text from `start` on, which was written in place to save a copy.
    fn intern_tail(&mut self, start: usize) -> Sym {
        let text = &self.text.as_bytes()[start..];
        let hash = hash(text);
        match self.table.find(hash, |id| self.is(id, text)) {
            Some(id) => {
                self.text.truncate(start);
                Sym(id)
            }
            None => self.add_tail(start, hash),
        }
    }

    fn add_tail(&mut self, start: usize, hash: u32) -> Sym {
        let id = self.meanings.len() as u32;
        self.meanings.push(Meaning {
            start: start as u32,
            len: (self.text.len() - start) as u32,
            ..Meaning::default()
        });
        self.table.insert(hash, id);
        Sym(id)
    }

    pub fn count(&self) -> usize {
        self.table.count()
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.meanings[..]) + self.table.bytes()
    }
}

impl std::ops::Index<Sym> for Strings {
    type Output = Meaning;

    fn index(&self, sym: Sym) -> &Meaning {
        &self.meanings[sym.0 as usize]
    }
}

impl std::ops::IndexMut<Sym> for Strings {
    fn index_mut(&mut self, sym: Sym) -> &mut Meaning {
        &mut self.meanings[sym.0 as usize]
    }
}

impl Store {
    /// The text of a string or code value.
    pub fn text(&self, value: Val) -> Option<&str> {
        value.as_sym().map(|sym| self.strings.get(sym))
    }

    /// Accounts for a string of `len` bytes that is about to be made.
    pub fn reserve_string(&mut self, len: usize) -> Res<()> {
        self.within(len, limits::STRING_BYTES, "bytes in a string")?;
        self.charge(12 + len / 8)
    }

    pub fn string(&mut self, text: &str) -> Res<Val> {
        self.reserve_string(text.len())?;
        Ok(Val::string(self.strings.intern(text)))
    }

    /// Pops the strings from `base` up and joins them. The result is code if any of them is.
    pub fn join_stack(&mut self, base: usize) -> Res<Val> {
        let parts = self.stack[base..].iter().filter_map(|part| part.as_sym());
        self.reserve_string(parts.map(|sym| self.strings.len(sym)).sum())?;
        let start = self.strings.text.len();
        let mut code = false;
        for part in self.stack.drain(base..) {
            code |= part.is_code();
            if let Some(sym) = part.as_sym() {
                let range = self.strings.range(sym);
                self.strings.text.extend_from_within(range);
            }
        }
        Ok(Val::text(self.strings.intern_tail(start), code))
    }
}
