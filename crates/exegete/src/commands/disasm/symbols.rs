//! Names for addresses.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::OnceLock;

/// A short mangled name can stand for a vast one. Those longer than this stay mangled.
const LONGEST_NAME: usize = 1 << 16;

pub struct Symbol<'a> {
    pub space: usize,
    pub address: u64,
    /// 0 if the file gives none.
    pub size: u64,
    /// The end of its section, past which it names nothing.
    pub limit: u64,
    pub raw_name: Cow<'a, [u8]>,
    /// Of the symbols at one address, the highest rank names it.
    pub rank: u8,
    pub is_data: bool,
    pub name: OnceLock<String>,
}

/// Symbols by address. Every section of an object file starts at 0, so there each is a space of
/// its own; a linked file has the one space 0.
#[derive(Default)]
pub struct Symbols<'a> {
    all: Vec<Symbol<'a>>,
    /// The space and address of each, apart, so that a search touches little memory.
    places: Vec<(usize, u64)>,
    demangles: bool,
}

impl<'a> Symbols<'a> {
    pub fn new(mut all: Vec<Symbol<'a>>, demangles: bool) -> Self {
        all.sort_by(|a, b| {
            (a.space, a.address, a.rank, &a.raw_name).cmp(&(
                b.space,
                b.address,
                b.rank,
                &b.raw_name,
            ))
        });
        let places = all
            .iter()
            .map(|symbol| (symbol.space, symbol.address))
            .collect();
        Self {
            all,
            places,
            demangles,
        }
    }

    pub fn all(&self) -> &[Symbol<'a>] {
        &self.all
    }

    /// The index of the first symbol after an address.
    pub fn after(&self, space: usize, address: u64) -> usize {
        self.places
            .partition_point(|&place| place <= (space, address))
    }

    /// The index of the nearest symbol at or before an address, in the same section.
    pub fn holding(&self, space: usize, address: u64) -> Option<usize> {
        let index = self.after(space, address).checked_sub(1)?;
        (self.all[index].space == space && address < self.all[index].limit).then_some(index)
    }

    /// The name to show.
    pub fn name(&self, index: usize) -> &str {
        let symbol = &self.all[index];
        symbol.name.get_or_init(|| {
            let raw = printable(&symbol.raw_name);
            self.demangles
                .then(|| demangle(&raw))
                .flatten()
                .unwrap_or(raw)
        })
    }
}

/// Control characters from a file must not reach the terminal.
pub fn printable(name: &[u8]) -> String {
    String::from_utf8_lossy(name).replace(char::is_control, "\u{fffd}")
}

/// The C++ or Rust name, followed by any `@plt` or `@VERSION`.
pub fn demangle(name: &str) -> Option<String> {
    let (mangled, suffix) = name.split_at(name.find('@').unwrap_or(name.len()));
    let mut text = Bounded(String::new());
    if let Ok(rust) = rustc_demangle::try_demangle(mangled) {
        write!(text, "{rust:#}").ok()?;
    } else {
        let symbol =
            cpp_demangle::Symbol::new(mangled.starts_with("_Z").then_some(mangled)?).ok()?;
        symbol
            .structured_demangle(&mut text, &Default::default())
            .ok()?;
    }
    Some(printable(text.0.as_bytes()) + suffix)
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() <= LONGEST_NAME {
            Ok(())
        } else {
            Err(fmt::Error)
        }
    }
}
